"""Labelled images, whatever format they came from."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import numpy.typing as npt

from covcascade.detections import Detections
from covcascade.geometry.boxes import as_boxes
from covcascade.records import require


@dataclass(frozen=True, eq=False, init=False, slots=True)
class Scene:
    """One image and its labels. A scene with no objects is a background image.

    Give (n, 4) `boxes` with their (n,) `classes`, or a table of `objects`, which may have outlines or points.

    >>> Scene("first", lambda: np.zeros((60, 80)), [[10, 10, 30, 40]]).classes.tolist()
    [0]
    """

    name: str
    """The image's name, as results and messages give it."""
    load: Callable[[], np.ndarray]
    """Reads the pixels, (h, w) or (h, w, channels) of any dtype, the way up that they were labelled."""
    objects: Detections
    """Their classes are indices into `LabelledSet.class_names`."""
    ignored: np.ndarray
    """(n, 4) regions that count neither as objects nor as background."""
    image_id: int | str
    path: Path | None
    complete: np.ndarray
    """(n, 4) regions that are marked as wholly labelled: what has no label in them is background."""

    def __init__(
        self,
        name: str,
        load: Callable[[], np.ndarray],
        boxes: npt.ArrayLike | None = None,
        classes: npt.ArrayLike | None = None,
        ignored: npt.ArrayLike = (),
        image_id: int | str = 0,
        path: Path | None = None,
        *,
        objects: Detections | None = None,
        complete: npt.ArrayLike = (),
    ) -> None:
        if boxes is not None or objects is None:
            objects = Detections.of_boxes(() if boxes is None else boxes)
        if classes is not None and np.size(classes):
            require(np.shape(classes) == (len(objects),), f"{name}: it needs one class for each box")
            objects = replace(objects, classes=np.asarray(classes, np.intp))
        values = (name, load, objects, as_boxes(ignored), image_id, path, as_boxes(complete))
        for field, value in zip(self.__slots__, values, strict=True):
            object.__setattr__(self, field, value)

    @property
    def boxes(self) -> np.ndarray:
        return self.objects.boxes

    @property
    def classes(self) -> np.ndarray:
        return self.objects.classes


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
    radius: float | None = None
    """In pixels: how near to a labelled point a detection has to be, where the labels say."""
