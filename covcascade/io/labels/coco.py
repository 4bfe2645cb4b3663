"""COCO annotation files and results lists."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from covcascade.errors import InputError
from covcascade.io.images import image_size, read_image
from covcascade.io.labels.builder import SetBuilder, stated_size
from covcascade.io.labels.classes import DEFAULT_CLASS
from covcascade.io.labels.locate import ImageFinder, folded
from covcascade.io.labels.request import Request
from covcascade.io.labels.shapes import Ring, Shape, centred_box, mean_point, polygon, turned_box
from covcascade.scenes import LabelledSet


class Rle(msgspec.Struct, gc=False):
    size: tuple[int, int]
    """Height, width."""
    counts: str | list[int]


_decode_segmentation = msgspec.json.Decoder(
    list[list[float | list[float]] | float] | None, strict=False
).decode
_decode_rle = msgspec.json.Decoder(Rle, strict=False).decode
_decode_numbers = msgspec.json.Decoder(list[float] | None, strict=False).decode
_decode_polygons = msgspec.json.Decoder(list[list[float]]).decode


class Image(msgspec.Struct, gc=False):
    id: int | str
    file_name: str
    width: float | None = None
    height: float | None = None


class Annotation(msgspec.Struct, gc=False):
    image_id: int | str
    category_id: int = 1
    bbox: tuple[float, ...] | None = None
    iscrowd: int | bool | None = 0
    ignore: int | bool | None = 0
    segmentation: msgspec.Raw = msgspec.Raw()
    keypoints: msgspec.Raw = msgspec.Raw()
    attributes: msgspec.Raw = msgspec.Raw()


class Category(msgspec.Struct, gc=False):
    id: int
    name: str | int = ""
    supercategory: Any = None


class Result(msgspec.Struct, gc=False):
    image_id: int | str
    bbox: tuple[float, ...] | None = None
    segmentation: msgspec.Raw = msgspec.Raw()
    keypoints: msgspec.Raw = msgspec.Raw()
    category_id: int = 1
    category_name: str = ""
    file_name: str = ""
    frame: int | None = None
    image_size: tuple[float, float] = (0, 0)


class Header(msgspec.Struct):
    """All but the annotations."""

    images: list[Image] | None = None
    categories: list[Category] = []
    info: Any = None


class Document(Header):
    annotations: list[Annotation] | None = None


def schema(request: Request) -> Any:
    return (Document if request.with_shapes else Header) | list[Result]


def _read_upright(path: Path, size: tuple[int, int]) -> np.ndarray:
    """Label Studio shows a photo upright, but may state the size that it is stored at."""
    return read_image(path, 0, size[::-1] if image_size(path) == size[::-1] else size)


def read_coco(request: Request, document: Header) -> LabelledSet:
    path, info = request.source, document.info if isinstance(document.info, dict) else {}
    annotations: list[Annotation] = getattr(document, "annotations", None) or []
    used = {annotation.category_id for annotation in annotations}
    # Roboflow lists the classes' parent as a category of its own.
    parents = {str(item.supercategory) for item in document.categories if item.id in used or not used}
    names = {
        item.id: str(item.name).strip() or str(item.id)
        for item in document.categories
        if item.id in used or item.name not in parents or item.name == item.supercategory
    }
    undeclared = sorted(used - names.keys())
    names |= {number: DEFAULT_CLASS if len(used) == 1 and not names else str(number) for number in undeclared}
    builder, finder = SetBuilder(request, names.values()), ImageFinder(request)
    numbers: dict[int | str, int] = {}
    for image in document.images or ():
        if image.id in numbers:
            raise InputError(f"{path}: two images have the id {image.id!r}")
        file, size = finder.locate(image.file_name), stated_size(image.width, image.height)
        load = (
            partial(_read_upright, file, size) if size and info.get("contributor") == "Label Studio" else None
        )
        numbers[image.id] = builder.add_image(file, size, None, image.file_name, image.id, load)
    numbers_by_text = {str(image_id): number for image_id, number in numbers.items()}
    radius = _length(info.get("radius")) or None
    are_all_crowds = all(annotation.iscrowd for annotation in annotations)
    for annotation in annotations:
        number = numbers.get(annotation.image_id, -1)
        if number < 0 and (number := numbers_by_text.get(str(annotation.image_id), -1)) < 0:
            builder.note("left out a box whose image is not listed", f"image id {annotation.image_id!r}")
            continue
        # CVAT and some converters mark every run-length mask as a crowd.
        attributes = _attributes(annotation.attributes) if annotation.attributes else {}
        is_mask = (
            annotation.iscrowd
            and (are_all_crowds or "occluded" in attributes)
            and _is_rle(annotation.segmentation)
        )
        ignore = bool((annotation.iscrowd and not is_mask) or annotation.ignore)
        shape = _shape(builder, annotation, ignore)
        if shape is None:
            builder.note("left out an object with no visible key point", f"image id {annotation.image_id!r}")
            continue
        if is_mask and shape.parts:  # Its bbox is a pixel short.
            shape = polygon(*shape.parts)
        elif isinstance(attributes.get("rotation"), int | float) and not shape.parts and not shape.is_point:
            shape = turned_box(shape.corners, math.radians(attributes["rotation"]))
        elif shape.is_point and ignore and radius:
            shape = centred_box(shape.corners[0], shape.corners[1], 2 * radius, 2 * radius)
        builder.add_shape(number, shape, names[annotation.category_id], ignore, is_sure=shape.is_point)
    labelled = _with_category_ids(builder.build(), names, used)
    return replace(labelled, min_size=_length(info.get("min_size")), radius=radius)


def _length(stated: Any) -> float:
    """0 for anything but a number of pixels: `info` is free text."""
    with suppress(TypeError, ValueError, OverflowError):
        return float(stated) if 0 < float(stated) < math.inf else 0.0
    return 0.0


def _attributes(stated: msgspec.Raw) -> dict[str, Any]:
    attributes = msgspec.json.decode(stated)
    return attributes if isinstance(attributes, dict) else {}


def _is_rle(segmentation: msgspec.Raw) -> bool:
    return memoryview(segmentation)[:1] == b"{"


def _parts(segmentation: msgspec.Raw) -> Sequence[Ring]:
    """Polygons or a run-length mask. Some tools leave out a level of the lists, or add one for x, y."""
    if _is_rle(segmentation):
        from covcascade.io.labels.rle import rings_of

        mask = _decode_rle(segmentation)
        return rings_of(mask.counts, *mask.size)
    try:
        parts = _decode_polygons(segmentation)
    except msgspec.ValidationError:
        decoded = _decode_segmentation(segmentation) or []
        lists = decoded if all(isinstance(part, list) for part in decoded) else [decoded]
        parts = [np.array(part, float).ravel().tolist() for part in lists]
    if len(parts) > 2 and all(len(part) == 2 for part in parts):
        return [[value for part in parts for value in part]]
    return [part[: len(part) // 2 * 2] if len(part) % 2 else part for part in parts if len(part) > 1]


def _shape(builder: SetBuilder, annotation: Annotation | Result, ignore: bool = False) -> Shape | None:
    """A stated box stays the box, whatever the outline is. Key points count only where there is neither."""
    bbox = annotation.bbox
    parts: Sequence[Ring] = ()
    if annotation.segmentation and not (ignore and bbox):
        try:
            parts = _parts(annotation.segmentation)
        except (ValueError, OverflowError, msgspec.MsgspecError):
            if not bbox:
                raise
            builder.note(
                "kept only the box of an object whose outline is damaged", f"image id {annotation.image_id!r}"
            )
    if bbox and len(bbox) == 4:
        x, y, width, height = bbox
        if (width or height) or not (parts or annotation.keypoints):
            return Shape((x, y, x + width, y + height), parts)
    elif bbox or not (parts or annotation.keypoints):
        raise InputError(
            f"{builder.source}: an annotation of image {annotation.image_id!r} has no bbox of four numbers"
        )
    if parts:
        return polygon(*parts)
    values = _decode_numbers(annotation.keypoints) or []
    if len(values) % 3 and len(values) != 2:
        raise ValueError(f"keypoints in image {annotation.image_id!r} are not in threes of x, y, visibility")
    visible = [values[at : at + 2] for at in range(0, len(values), 3) if values[at + 2 : at + 3] != [0]]
    return mean_point(visible) if visible else None


def _with_category_ids(labelled: LabelledSet, names: dict[int, str], used: set[int]) -> LabelledSet:
    # Where two categories share a name, an id in use wins.
    ids = {folded(names[number]): number for number in sorted(names, key=used.__contains__)}
    return replace(labelled, category_ids=tuple(ids.get(folded(name), 1) for name in labelled.class_names))


def read_coco_results(request: Request, results: list[Result]) -> LabelledSet:
    """Take each detection for an object. Only lists that name their image files, as ours do, can be read."""
    path = request.source
    if not results or not all(result.file_name for result in results):
        raise InputError(f"{path}: it is a results list that names no image files, not a set of labels")
    names = {
        result.category_id: result.category_name.strip() or str(result.category_id) for result in results
    }
    builder, finder = SetBuilder(request, (names[number] for number in sorted(names))), ImageFinder(request)
    files = {name: finder.locate(name) for name in dict.fromkeys(result.file_name for result in results)}
    for result in results:
        image = builder.add_image(files[result.file_name], stated_size(*result.image_size), result.frame)
        if request.with_shapes and (shape := _shape(builder, result)):
            builder.add_shape(image, shape, names[result.category_id], is_sure=shape.is_point)
    builder.note("these are a detector's results, which leave out images where it found nothing", path.name)
    return _with_category_ids(builder.build(), names, set(names))
