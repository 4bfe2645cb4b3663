"""Labelled images, whatever format they came from."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np


def _no_boxes() -> np.ndarray:
    return np.zeros((0, 4))


@dataclass(frozen=True, eq=False, slots=True)
class Scene:
    """One image and its labels. Boxes are float x0, y0, x1, y1: 0-based and half-open.

    A scene with no boxes is a background image.
    """

    name: str
    """The image's name, as results and messages give it."""
    load: Callable[[], np.ndarray]
    """Reads the pixels, (h, w) or (h, w, 3) of any dtype, the way up that they were labelled."""
    boxes: np.ndarray = field(default_factory=_no_boxes)
    classes: np.ndarray = field(default_factory=lambda: np.zeros(0, np.intp))
    """For each box, an index into `LabelledSet.class_names`."""
    ignored: np.ndarray = field(default_factory=_no_boxes)
    """Regions that count neither as objects nor as background."""
    image_id: int | str = 0
    path: Path | None = None


@dataclass(frozen=True, eq=False)
class LabelledSet:
    """The scenes that `train` learns from and `evaluate` scores against."""

    scenes: tuple[Scene, ...]
    class_names: tuple[str, ...] = ("object",)
    category_ids: tuple[int, ...] = ()
    """The COCO id of each class, where the labels had ids."""
    min_size: float = 0.0
    """Objects with a smaller square root of area were not labelled."""
    crops: bool = False
    """Each scene is one cut-out object (its box is the whole image) or a background."""
    source: str = "labels"
    """The file or folder that was read, for messages."""
    problems: tuple[str, ...] = ()
    """What the reader mended or left out, a line each."""
