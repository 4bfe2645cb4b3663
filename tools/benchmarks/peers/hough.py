"""OpenCV's Hough circles, with settings from a grid search."""

from dataclasses import dataclass
from itertools import product
from pathlib import Path

import cv2
import numpy as np

from benchmarks.peers import boxes
from benchmarks.peers.interface import Runner, TrainingTask, scored
from benchmarks.peers.json_model import JsonModel
from benchmarks.peers.search import best_settings
from covcascade.detections import Detections

# Blur, edge threshold, method and circle threshold. The first method counts votes, and takes minutes
# with fainter edges than these; the second asks how perfect the circle is.
GRID = (
    *product((2.0, 3.0), (60, 100), [cv2.HOUGH_GRADIENT], (30, 60)),
    *product((1.0, 2.0), (30, 100, 300), [cv2.HOUGH_GRADIENT_ALT], (0.3, 0.6, 0.8)),
)


@dataclass(frozen=True)
class Hough(JsonModel):
    size_range: tuple[float, float]
    blur: float
    edge_threshold: float
    method: int
    circle_threshold: float

    def detect(self, image: np.ndarray) -> Detections:
        grey = image if image.ndim == 2 else cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
        smallest, largest = self.size_range
        circles = cv2.HoughCircles(
            cv2.GaussianBlur(grey, (0, 0), self.blur),
            self.method,
            dp=1.5,
            minDist=smallest,
            param1=self.edge_threshold,
            param2=self.circle_threshold,
            minRadius=int(smallest / 2),
            maxRadius=int(largest / 2) + 1,
        )
        if circles is None:
            return Detections.of_boxes()
        circles = circles.reshape(-1, 3)
        # OpenCV lists the strongest circles first, and gives no score.
        return scored(boxes.around(circles[:, :2], 2 * circles[:, 2:]), 1 / np.arange(1, len(circles) + 1))


def train(task: TrainingTask, model: Path) -> None:
    sizes = boxes.size_range(task.labels)
    grid = [Hough(sizes, *settings) for settings in GRID]
    best_settings(grid, task, image_count=12).save(model)


def load(model: Path) -> Runner:
    return Runner(Hough.load(model).detect)
