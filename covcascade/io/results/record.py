"""One picture's results, as every writer takes them."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from covcascade.atomic import is_stream
from covcascade.detections import Detections


@dataclass(frozen=True, eq=False)
class ImageResult:
    name: str
    path: Path | None
    image_id: int | str
    frame: int | None
    """The index from 0 within a stack or video, or None for a single picture."""
    height: int
    width: int
    detections: Detections

    def objects(self) -> Iterator[tuple[list[float], float, int]]:
        """The corners, score and class index of each detection, rounded for text."""
        found = self.detections
        boxes, scores = np.round(found.boxes.astype(float), 3), np.round(found.scores.astype(float), 7)
        return zip(boxes.tolist(), scores.tolist(), found.classes.tolist(), strict=True)


class ImagePaths:
    """Each image's path as a file written to `output` must state it for a reader to find it."""

    def __init__(self, output: Path | None) -> None:
        self._home = None if output is None or is_stream(output) else Path(os.path.realpath(output.parent))
        self._folders: dict[Path, Path] = {}

    def of(self, result: ImageResult) -> str:
        if result.path is None:
            return result.name
        if self._home is None:
            return result.path.as_posix()
        parent = result.path.parent
        if parent not in self._folders:
            folder = Path(os.path.realpath(parent))
            near = folder.parts[:2] == self._home.parts[:2]  # Nothing is gained by a path through the root.
            self._folders[parent] = Path(os.path.relpath(folder, self._home)) if near else folder
        return (self._folders[parent] / result.path.name).as_posix()
