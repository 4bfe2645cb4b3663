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

    def path_from(self, output: Path | None) -> str:
        """The image's path as a file written to `output` must state it for a reader to find it."""
        if self.path is None:
            return self.name
        if output is None or is_stream(output):
            return self.path.as_posix()
        image = Path(os.path.realpath(self.path.parent), self.path.name)
        folder = Path(os.path.realpath(output.parent))
        if image.parts[:2] != folder.parts[:2]:  # Nothing is gained by a path through the root.
            return image.as_posix()
        return Path(os.path.relpath(image, folder)).as_posix()
