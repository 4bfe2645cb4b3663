"""From the pixels of a label image, or of an image of dots, to shapes."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from covcascade.errors import InputError
from covcascade.geometry.boxes import box_centres
from covcascade.geometry.outlines import Outlines
from covcascade.io.labels.shapes import Shape, point, union
from covcascade.io.labels.tracing import trace

_MOST_PIECES_AN_OBJECT, _LARGEST_DOT = 3, 3
_VOID, _VOID_COLOUR = 255, 0xE0E0C0
"""Pascal VOC's mark for the rim of an object, and for objects that are too hard."""


class Region(NamedTuple):
    shape: Shape
    value: int | None
    """That of its pixels, with a colour as 0xRRGGBB; None if they have several."""
    ignore: bool = False


def regions_by_value(mask: np.ndarray) -> list[Region]:
    """An object for each value but 0."""
    return _by_value(*trace(_as_integers(mask)))


def dots_in(mask: np.ndarray) -> list[Region]:
    """A point at the middle of each spot."""
    labels = _on_zero(_as_integers(mask))
    (rings, values), (spots, _) = trace(labels), trace(labels != 0)
    if len(spots) < len(rings) / 1.5:  # Soft dots have many values each.
        return [Region(point(*centre), None) for centre in box_centres(spots.boxes).tolist()]
    centres = box_centres(rings.boxes).tolist()
    return [Region(point(*centre), value) for centre, value in zip(centres, values.tolist(), strict=True)]


def objects_in(path: Path, mask: np.ndarray, is_one_object: bool) -> list[Region]:
    """An object for each value, or for each region if they all have the same. Tiny ones alone are dots."""
    labels = _on_zero(_as_integers(mask))
    rings, values = trace(labels)
    if not len(rings):
        return []
    boxes, count = rings.boxes.astype(int), len(np.unique(values))
    if not is_one_object and (boxes[:, 2:] - boxes[:, :2]).max() <= _LARGEST_DOT:
        return dots_in(mask)
    if found := _void_in(path, labels, values):
        void, near = found
        return _by_value(rings[values != void], values[values != void]) + [
            Region(Shape((x0, y0, x1, y1)), void, ignore=True)
            for x0, y0, x1, y1 in boxes[values == void].tolist()
            if not (near[y0:y1, x0:x1] & (labels[y0:y1, x0:x1] == void)).any()
        ]
    if not is_one_object and count > 1 and len(rings) > _MOST_PIECES_AN_OBJECT * count:
        raise InputError(
            f"{path}: it has {len(rings)} regions but only {count} values: "
            "give each object its own value, or all of them the same one"
        )
    return _by_value(rings, values if is_one_object or count > 1 else np.arange(len(rings)))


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


def _by_value(rings: Outlines, values: np.ndarray) -> list[Region]:
    parts: dict[int, list[Shape]] = {}
    for value, corners, ring in zip(values.tolist(), rings.boxes.tolist(), rings, strict=True):
        parts.setdefault(value, []).append(Shape(corners, [ring]))
    return [Region(union(parts[value]), value) for value in sorted(parts)]
