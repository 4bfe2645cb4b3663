"""COCO annotation files and results lists."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from covcascade.errors import InputError
from covcascade.io.labels.builder import DEFAULT_CLASS, SetBuilder, stated_size
from covcascade.io.labels.locate import ImageFinder
from covcascade.io.labels.rle import Rle, rings_of
from covcascade.io.labels.shapes import Ring, Shape, polygon
from covcascade.scenes import LabelledSet

_decode_segmentation = msgspec.json.Decoder(
    list[list[float | list[float]] | float] | Rle | None, strict=False
).decode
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


class Category(msgspec.Struct, gc=False):
    id: int
    name: str | int = ""
    supercategory: Any = None


class Result(msgspec.Struct, gc=False):
    image_id: int | str
    bbox: tuple[float, ...] | None = None
    segmentation: msgspec.Raw = msgspec.Raw()
    category_id: int = 1
    category_name: str = ""
    file_name: str = ""
    frame: int | None = None
    image_size: tuple[float, float] = (0, 0)


class Document(msgspec.Struct):
    images: list[Image] | None = None
    annotations: list[Annotation] = []
    categories: list[Category] = []
    info: Any = None
    shapes: msgspec.Raw = msgspec.Raw()
    """Present only in labelme's files."""


def read_coco(path: Path, document: Document) -> LabelledSet:
    if document.images is None:
        raise InputError(f"{path}: it is neither COCO nor labelme: it has no 'images' and no 'shapes'")
    used = {annotation.category_id for annotation in document.annotations}
    # Roboflow lists the classes' parent as a category of its own.
    parents = {str(item.supercategory) for item in document.categories if item.id in used}
    names = {
        item.id: str(item.name).strip() or str(item.id)
        for item in document.categories
        if item.id in used or item.name not in parents
    }
    undeclared = sorted(used - names.keys())
    names |= {number: DEFAULT_CLASS if len(used) == 1 and not names else str(number) for number in undeclared}
    builder, finder = SetBuilder(path, names.values()), ImageFinder(path)
    numbers: dict[int | str, int] = {}
    for image in document.images:
        if image.id in numbers:
            raise InputError(f"{path}: two images have the id {image.id!r}")
        size = stated_size(image.width, image.height)
        number = builder.add_image(finder.locate(image.file_name), size, None, image.file_name, image.id)
        numbers[image.id] = number
    numbers_by_text = {str(image_id): number for image_id, number in numbers.items()}
    for annotation in document.annotations:
        number = numbers.get(annotation.image_id, -1)
        if number < 0 and (number := numbers_by_text.get(str(annotation.image_id), -1)) < 0:
            builder.note("left out a box whose image is not listed", f"image id {annotation.image_id!r}")
            continue
        ignore = bool(annotation.iscrowd or annotation.ignore)
        builder.add_shape(number, _shape(path, annotation, ignore), names[annotation.category_id], ignore)
    min_size = document.info.get("min_size") if isinstance(document.info, dict) else None
    return replace(_with_category_ids(builder.build(), names, used), min_size=float(min_size or 0))


def _parts(segmentation: msgspec.Raw) -> Sequence[Ring]:
    """Polygons or a run-length mask. Some tools leave out a level of the lists, or add one for x, y."""
    try:
        parts = _decode_polygons(segmentation)
    except msgspec.ValidationError:
        decoded = _decode_segmentation(segmentation) or []
        if isinstance(decoded, Rle):
            return rings_of(decoded)
        lists = decoded if all(isinstance(part, list) for part in decoded) else [decoded]
        parts = [np.array(part, float).ravel().tolist() for part in lists]
    if len(parts) > 2 and all(len(part) == 2 for part in parts):
        return [[value for part in parts for value in part]]
    return [part[: len(part) // 2 * 2] if len(part) % 2 else part for part in parts if len(part) > 1]


def _shape(path: Path, annotation: Annotation | Result, ignore: bool = False) -> Shape:
    """A stated box stays the box, whatever the outline is."""
    bbox = annotation.bbox
    parts = _parts(annotation.segmentation) if annotation.segmentation and not (ignore and bbox) else ()
    if bbox and len(bbox) == 4:
        x, y, width, height = bbox
        return Shape((x, y, x + width, y + height), parts)
    if bbox or not parts:
        raise InputError(
            f"{path}: an annotation of image {annotation.image_id!r} has no bbox of four numbers"
        )
    return polygon(*parts)


def _with_category_ids(labelled: LabelledSet, names: dict[int, str], used: set[int]) -> LabelledSet:
    # Where two categories share a name, an id in use wins.
    ids = {names[number].casefold(): number for number in sorted(names, key=used.__contains__)}
    return replace(labelled, category_ids=tuple(ids.get(name.casefold(), 1) for name in labelled.class_names))


def read_coco_results(path: Path, results: list[Result]) -> LabelledSet:
    """Take each detection for an object. Only lists that name their image files, as ours do, can be read."""
    if not results or not all(result.file_name for result in results):
        raise InputError(f"{path}: it is a results list that names no image files, not a set of labels")
    names = {
        result.category_id: result.category_name.strip() or str(result.category_id) for result in results
    }
    builder, finder = SetBuilder(path, (names[number] for number in sorted(names))), ImageFinder(path)
    files = {name: finder.locate(name) for name in dict.fromkeys(result.file_name for result in results)}
    for result in results:
        image = builder.add_image(files[result.file_name], stated_size(*result.image_size), result.frame)
        builder.add_shape(image, _shape(path, result), names[result.category_id])
    builder.note("these are a detector's results, which leave out images where it found nothing", path.name)
    return _with_category_ids(builder.build(), names, set(names))
