"""Folders of cut-out objects and of backgrounds."""

import re
from dataclasses import replace
from pathlib import Path

from covcascade.io.images import image_size
from covcascade.io.labels.builder import SetBuilder
from covcascade.io.labels.request import Request
from covcascade.io.labels.shapes import box
from covcascade.scenes import LabelledSet

_PREFIX, _ENDING = r"(train(ing)?[ _-]|test[ _-])?", r"s?([ _-]?(image|img|sample|crop|example)s?)?"
_POSITIVE = re.compile(rf"{_PREFIX}(p|pos|positive|object|foreground|fg|yes|true){_ENDING}", re.IGNORECASE)
_NEGATIVE = re.compile(
    rf"{_PREFIX}(n|neg|negative|background|bg|no|false){_ENDING}|(non[ _-]?|not?[ _-])(?P<opposite>.+)",
    re.IGNORECASE,
)


def crop_folders(folder: Path) -> tuple[list[Path], list[Path]]:
    """The folders of positives and of negatives in `folder`: pos and neg, cars and non-cars, and the like."""
    children = sorted(child for child in folder.iterdir() if child.is_dir())
    names = {child.name.lower().removesuffix("s") for child in children}
    negatives, opposites = [], set()
    for child in children:
        match = _NEGATIVE.fullmatch(child.name)
        opposite = (match["opposite"] or "").lower().removesuffix("s") if match else ""
        if match and (not opposite or opposite in names):
            negatives.append(child)
            opposites.add(opposite)
    positives = [
        child
        for child in children
        if _POSITIVE.fullmatch(child.name) or child.name.lower().removesuffix("s") in opposites - {""}
    ]
    return positives, negatives


def read_crops(request: Request, positives: list[Path], negatives: list[Path]) -> LabelledSet:
    builder = SetBuilder(request)
    for crops in positives:
        for path in request.images(crops):
            builder.add_shape(builder.add_image(path), box(0, 0, *image_size(path)))
    for backgrounds in negatives:
        for path in request.images(backgrounds):
            builder.add_image(path)
    return replace(builder.build(), crops=True)
