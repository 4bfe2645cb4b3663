"""Label images, in which each object has its own value or colour, and images of dots."""

import re
from pathlib import Path

import numpy as np

from covcascade.errors import InputError
from covcascade.geometry.boxes import box_centres
from covcascade.geometry.outlines import Outlines
from covcascade.io.files import reading, suffix_of
from covcascade.io.images import frame_count, read_masks
from covcascade.io.labels.builder import DEFAULT_CLASS, Drawn, SetBuilder
from covcascade.io.labels.locate import ImageFinder
from covcascade.io.labels.numbers import parse_index
from covcascade.io.labels.request import Request
from covcascade.io.labels.rows import cell_at, read_rows
from covcascade.io.labels.shapes import Shape, point, union
from covcascade.io.tables import unmarked
from covcascade.scenes import LabelledSet

_DOT_FOLDER = re.compile(r"(.*[ _-])?(dots|points|dotted|dot_?maps?)", re.IGNORECASE)
_MASK_FOLDER = re.compile(
    rf".*masks?|labels?|gt|ground_?truth|annotations|instances|segmaps?|segmentation(object)?|{_DOT_FOLDER.pattern}",
    re.IGNORECASE,
)
_DOT_MARK = re.compile(r"([ _.-]|(?<=\d))(dots?|points?)$|^dots?[ _-]", re.IGNORECASE)
_MASK_MARK = re.compile(
    rf"[ _.-](cp_)?(masks?|labels?|seg|gt)$|^masks?[ _-]|{_DOT_MARK.pattern}", re.IGNORECASE
)
_IMAGE_MARKS = ("", "_img", "_im", "_image", "_raw", "cell")
_BY_PRODUCT = re.compile(r"(.+?)_(cp_)?(outlines|flows|output|dP)(_cp_masks)?")
_MOST_PIECES_AN_OBJECT = 3
_LARGEST_DOT, _MOST_DOT_CLASSES = 3, 8
_VOID, _VOID_COLOUR = 255, 0xE0E0C0
"""Pascal VOC's mark for the rim of an object, and for objects that are too hard."""


def mask_files_in(request: Request) -> list[Path]:
    """Images in a folder such as `masks`; or else those with a name such as `a_mask.png`."""
    folder = request.source
    by_products = _by_products(images := request.pictures(folder))
    images = [path for path in images if path not in by_products]
    below = [path for path in images if any(map(_MASK_FOLDER.fullmatch, path.relative_to(folder).parts[:-1]))]
    marked = [path for path in images if _MASK_MARK.search(path.stem)]
    return below or marked or (images if _MASK_FOLDER.fullmatch(folder.absolute().name) else [])


def _by_products(images: list[Path]) -> set[Path]:
    """What Cellpose saves beside its masks."""
    stems = {path.stem for path in images}
    matches = ((path, _BY_PRODUCT.fullmatch(path.stem)) for path in images)
    return {
        path
        for path, match in matches
        if match and not stems.isdisjoint([f"{match[1]}_masks", f"{match[1]}_cp_masks"])
    }


def read_mask_files(request: Request, masks: list[Path]) -> LabelledSet:
    builder, finder = SetBuilder(request), ImageFinder(request, excluded=masks)
    labelled: set[tuple[Path, Path]] = set()
    shapes: list[tuple[int, Drawn]] = []
    # A user's own mask goes before the one that Cellpose predicted.
    for path in sorted(masks, key=lambda path: path.stem.endswith("_cp_masks")):
        if suffix_of(path) in (".jpg", ".jpeg"):
            raise InputError(f"{path}: JPEG blurs the values of a mask: save it as PNG or TIFF")
        stem = _MASK_MARK.sub("", path.stem)
        stems = [path.stem, *(stem + mark for mark in _IMAGE_MARKS)]
        own_image = next(filter(None, (finder.paired_with(path, each) for each in stems)), None)
        if (path.parent, own_image) in labelled:
            builder.note("left out a second mask of an image", path.name)
            continue
        labelled |= {(path.parent, own_image)} if own_image else set()
        # In the Data Science Bowl's layout, NAME/masks has one file an object of NAME/images/NAME.png.
        shared_image = own_image or finder.paired_with(path, path.absolute().parent.parent.name)
        is_stack, classes = frame_count(path) > 1, _classes_of(path)
        for frame, mask in enumerate(read_masks(path)):
            size = mask.shape[1], mask.shape[0]
            image = builder.add_image(shared_image or path.with_name(stem), size, frame if is_stack else None)
            shapes += [(image, each) for each in _objects(path, mask, classes, own_image is None)]
    has_dot_classes = _has_dot_classes(shapes)
    for image, drawn in shapes:
        label = str(drawn.group) if has_dot_classes and drawn.shape.is_point else drawn.label
        builder.add_shape(image, drawn.shape, label, drawn.ignore, drawn.literal)
    builder.note_unlabelled(besides=[*masks, *_by_products(request.pictures(request.source))])
    return builder.build()


def _classes_of(mask: Path) -> dict[int, str] | None:
    """Each value's class, where a table with `value` and `class` has the mask's name."""
    path = mask.with_suffix(".csv")
    for delimiter in ",;" if path.is_file() else ():
        rows = (row for _, row in read_rows(path, delimiter))
        header = [cell.lower() for cell in next(rows, [])]
        if {"value", "class"} <= set(header):
            value, name = header.index("value"), header.index("class")
            with reading(path, "a mask's classes"):
                return {parse_index(cell_at(row, value)): unmarked(cell_at(row, name)) for row in rows}
    return None


def _has_dot_classes(shapes: list[tuple[int, Drawn]]) -> bool:
    """Dots of a few values or colours stand for classes, unless each dot has its own."""
    dots = [(image, drawn.group) for image, drawn in shapes if drawn.shape.is_point]
    kinds, values = set(dots), {value for _, value in dots}
    is_mixed = len(kinds) > len({image for image, _ in kinds})
    return None not in values and len(values) <= _MOST_DOT_CLASSES and is_mixed and len(kinds) < len(dots)


def _as_integers(mask: np.ndarray) -> np.ndarray:
    """One int32 a pixel, equal where the mask is, with its own values where they fit."""
    if mask.ndim == 3 and mask.dtype == np.uint8 and mask.shape[2] <= 3:
        return np.bitwise_or.reduce(
            [mask[..., n].astype(np.int32) << 16 - 8 * n for n in range(mask.shape[2])]
        )
    if (
        mask.ndim == 2
        and (mask.dtype.kind != "f" or (mask == mask.round()).all())
        and abs(mask).max() < 2**31
    ):
        return mask.astype(np.int32)
    pixels = np.nan_to_num(mask.reshape(mask.shape[0] * mask.shape[1], -1))
    pixels = np.ascontiguousarray(np.vstack([np.zeros_like(pixels[:1]), pixels]))
    numbers = np.unique(pixels.view(f"V{pixels[0].nbytes}").ravel(), return_inverse=True)[1]
    return (numbers[1:] - numbers[0]).reshape(mask.shape[:2]).astype(np.int32)


def _on_zero(labels: np.ndarray) -> np.ndarray:
    """With 0 for the background, which is otherwise the commonest value at the rim."""
    rim = np.concatenate([labels[0], labels[-1], labels[:, 0], labels[:, -1]])
    if np.mean(rim != 0) <= 0.9:
        return labels
    values, counts = np.unique(rim, return_counts=True)
    background = values[counts.argmax()]
    if labels.all():
        return np.where(labels == background, 0, labels)
    return (labels == 0).astype(np.int32) if ((labels == 0) | (labels == background)).all() else labels


def _void_in(path: Path, labels: np.ndarray, values: np.ndarray) -> tuple[int, np.ndarray] | None:
    """The value that is VOC's void, and a mask of the objects and their neighbours; or None."""
    is_voc = "segmentationobject" in path.absolute().parent.name.lower()
    void = _VOID_COLOUR if _VOID_COLOUR in values else _VOID
    others = np.unique(values[values != void])
    # Objects that are numbered up to 255, or spread over the grey scale, are no void.
    is_apart = len(others) > 0 and (
        void == _VOID_COLOUR or others.max() < min(_VOID - 1, 4 * len(others) + 8)
    )
    if void not in values or not (is_voc or is_apart):
        return None
    from scipy.ndimage import binary_dilation

    is_void, is_object = labels == void, (labels != void) & (labels != 0)
    near = binary_dilation(is_object, np.ones((3, 3), bool))
    is_rim = np.count_nonzero(near & is_void) > np.count_nonzero(near & ~is_object) / 2
    return (void, near) if is_voc or is_rim else None


def _objects(
    path: Path, mask: np.ndarray, classes: dict[int, str] | None, is_one_object: bool
) -> list[Drawn]:
    """A dot's group is its value."""
    from covcascade.io.labels.tracing import trace

    labels = _as_integers(mask) if classes is not None else _on_zero(_as_integers(mask))
    rings, values = trace(labels)
    if not len(rings):
        return []
    if classes is not None:
        names = set(classes.values())
        unlisted = names.pop() if len(names) == 1 else DEFAULT_CLASS
        return [
            Drawn(shape, classes.get(value, unlisted), literal=True)
            for value, shape in _by_value(rings, values)
        ]
    is_named_dots = _DOT_MARK.search(path.stem) or _DOT_FOLDER.fullmatch(path.absolute().parent.name)
    if is_named_dots or (
        not is_one_object and np.ptp(rings.boxes.reshape(-1, 2, 2), axis=1).max() <= _LARGEST_DOT
    ):
        dots, _ = trace(labels != 0)
        groups = [_value_name(value, mask) for value in values.tolist()]
        if len(dots) < len(rings) / 1.5:  # Soft dots have many values each.
            rings, groups = dots, [None] * len(dots)
        centres = box_centres(rings.boxes).tolist()
        return [
            Drawn(point(*centre), DEFAULT_CLASS, group) for centre, group in zip(centres, groups, strict=True)
        ]
    ignored, is_binary = [], len(np.unique(values)) == 1
    if found := _void_in(path, labels, values):
        void, near = found
        for x0, y0, x1, y1 in rings.boxes[values == void].astype(int).tolist():
            if not (near[y0:y1, x0:x1] & (labels[y0:y1, x0:x1] == void)).any():
                ignored.append(Drawn(Shape((x0, y0, x1, y1)), DEFAULT_CLASS, ignore=True))
        rings, values = rings[values != void], values[values != void]
    elif is_binary and not is_one_object:
        values = np.arange(len(rings))
    elif not is_one_object and len(rings) > _MOST_PIECES_AN_OBJECT * len(np.unique(values)):
        raise InputError(
            f"{path}: it has {len(rings)} regions but only {len(np.unique(values))} values: "
            "give each object its own value, or all of them the same one"
        )
    return [Drawn(shape, DEFAULT_CLASS) for _, shape in _by_value(rings, values)] + ignored


def _value_name(value: int, mask: np.ndarray) -> str | None:
    return f"#{value:06x}" if mask.ndim == 3 else str(value)


def _by_value(rings: Outlines, values: np.ndarray) -> list[tuple[int, Shape]]:
    parts: dict[int, list[Shape]] = {}
    for value, corners, ring in zip(values.tolist(), rings.boxes.tolist(), rings, strict=True):
        parts.setdefault(value, []).append(Shape(corners, [ring]))
    return [(value, union(parts[value])) for value in sorted(parts)]
