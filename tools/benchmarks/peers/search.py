"""Choosing a peer's settings on training images."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Protocol, TypeVar

import numpy as np

from benchmarks.peers.interface import TrainingTask
from benchmarks.peers.pixels import as_bytes
from benchmarks.peers.sampling import spread
from covcascade.detections import Detections


class Candidate(Protocol):
    def detect(self, image: np.ndarray) -> Detections: ...


Settings = TypeVar("Settings", bound=Candidate)


def best_settings(grid: Iterable[Settings], task: TrainingTask, image_count: int) -> Settings:
    sample = replace(task.labels, scenes=spread(task.labels.scenes, image_count))
    images = [as_bytes(scene.load()) for scene in sample.scenes]
    return max(grid, key=lambda settings: task.ap50(sample, map(settings.detect, images)))
