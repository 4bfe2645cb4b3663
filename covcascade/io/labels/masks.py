"""Instance masks: images in which each object has its own value or colour."""

import re
from pathlib import Path

import numpy as np

from covcascade.errors import InputError
from covcascade.io.files import IMAGE_SUFFIXES, list_files, suffix_of
from covcascade.io.images import frame_count, read_masks
from covcascade.io.labels.builder import SetBuilder
from covcascade.io.labels.locate import ImageFinder
from covcascade.io.labels.shapes import Shape, polygon
from covcascade.scenes import LabelledSet

_MASK_FOLDER = re.compile(
    r".*masks?|labels?|gt|ground_?truth|annotations|instances|segmaps?|segmentation(object)?", re.IGNORECASE
)
_MASK_MARK = re.compile(r"[ _.-](cp_)?(masks?|labels?|seg|gt)$|^masks?[ _-]", re.IGNORECASE)
_MOST_PIECES_AN_OBJECT = 3


def mask_files_in(folder: Path) -> list[Path]:
    """Images in a folder such as `masks`; or else those with a name such as `a_mask.png`."""
    images = list_files(folder, IMAGE_SUFFIXES)
    below = [path for path in images if any(map(_MASK_FOLDER.fullmatch, path.relative_to(folder).parts[:-1]))]
    marked = [path for path in images if _MASK_MARK.search(path.stem)]
    return below or marked or (images if _MASK_FOLDER.fullmatch(folder.absolute().name) else [])


def read_mask_files(source: Path, masks: list[Path]) -> LabelledSet:
    builder, finder = SetBuilder(source), ImageFinder(source, excluded=masks)
    for path in masks:
        if suffix_of(path) in (".jpg", ".jpeg"):
            raise InputError(f"{path}: JPEG blurs the values of a mask: save it as PNG or TIFF")
        own_image = finder.paired_with(path) or finder.paired_with(path, _MASK_MARK.sub("", path.stem))
        # In the Data Science Bowl's layout, NAME/masks has one file an object of NAME/images/NAME.png.
        shared_image = own_image or finder.paired_with(path, path.absolute().parent.parent.name)
        image_path = shared_image or path.with_name(_MASK_MARK.sub("", path.stem))
        is_stack = frame_count(path) > 1
        for frame, mask in enumerate(read_masks(path)):
            image = builder.add_image(image_path, (mask.shape[1], mask.shape[0]), frame if is_stack else None)
            for shape in _shapes(path, mask, is_one_object=own_image is None):
                builder.add_shape(image, shape)
    builder.note_unlabelled(source, besides=masks)
    return builder.build()


def _shapes(path: Path, mask: np.ndarray, is_one_object: bool) -> list[Shape]:
    from covcascade.io.labels.tracing import trace

    if mask.ndim == 3:
        mask = mask[..., :3].astype(np.int64) @ np.array([1 << 32, 1 << 16, 1])[: mask.shape[2]]
    values = np.unique(mask)
    rim = np.concatenate([mask[0], mask[-1], mask[:, 0], mask[:, -1]])
    rim_values, rim_counts = np.unique(rim, return_counts=True)
    has_other_background = 0 not in values or (len(values) == 2 and np.mean(rim != 0) > 0.9)
    background = rim_values[rim_counts.argmax()] if has_other_background else 0
    objects = np.searchsorted(values, mask).astype(np.int32) + 1
    objects[mask == background] = 0
    rings, owners = trace(objects)
    if not is_one_object and len(values) <= 2:
        owners = np.arange(len(rings))
    elif not is_one_object and len(rings) > _MOST_PIECES_AN_OBJECT * (len(values) - 1):
        raise InputError(
            f"{path}: it has {len(rings)} regions but only {len(values) - 1} values: "
            "give each object its own value, or all of them the same one"
        )
    parts: dict[int, list[np.ndarray]] = {}
    for owner, ring in zip(owners.tolist(), rings, strict=True):
        parts.setdefault(owner, []).append(ring)
    return [polygon(*parts[owner]) for owner in sorted(parts)]
