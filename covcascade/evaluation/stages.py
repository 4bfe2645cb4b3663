"""The covariance paper's measure: miss rate against false positives per window, after each stage."""

from dataclasses import dataclass

import numpy as np

from covcascade import matching
from covcascade.cascade.detector import Detector
from covcascade.parallel import ordered_map
from covcascade.scenes import LabelledSet, Scene


@dataclass(frozen=True, eq=False)
class StageRates:
    """Each array has one value for each stage."""

    learners: tuple[int, ...]
    miss_rates: np.ndarray
    """The share of objects whose own window this stage or an earlier one rejects."""
    fppw: np.ndarray
    """The share of background windows that pass this stage and all earlier ones."""
    objects: int
    windows: int

    @classmethod
    def from_survivors(
        cls, learners: tuple[int, ...], objects: np.ndarray, windows: np.ndarray
    ) -> "StageRates":
        """From the numbers that enter the cascade, and then pass each stage."""
        return cls(
            learners=learners,
            miss_rates=(objects[0] - objects[1:]) / max(objects[0], 1),
            fppw=windows[1:] / max(windows[0], 1),
            objects=int(objects[0]),
            windows=int(windows[0]),
        )

    def to_dict(self) -> dict[str, object]:
        return {
            "objects": self.objects,
            "windows": self.windows,
            "learners": list(self.learners),
            "miss_rates": self.miss_rates.tolist(),
            "fppw": self.fppw.tolist(),
        }


def stage_rates(detector: Detector, labelled: LabelledSet, jobs: int | None = None) -> StageRates:
    """Pass each object's window, and every window clear of the labels, down the cascade."""
    learners = tuple(detector.learner_counts)

    def survivors(scene: Scene) -> np.ndarray:
        image = scene.load()
        boxes = scene.boxes[matching.counted(scene.boxes, labelled.min_size)]
        counts = np.zeros((2, len(learners) + 1), np.int64)
        if len(boxes):
            passed = detector.stages_passed(image, boxes)
            counts[0] = (passed[:, None] >= np.arange(len(learners) + 1)).sum(axis=0)
        if not (labelled.crops and len(scene.boxes)):
            counts[1] = detector.scan_counts(image, np.vstack([scene.boxes, scene.ignored]))
        return counts

    objects, windows = np.sum(list(ordered_map(survivors, labelled.scenes, jobs)), axis=0)
    return StageRates.from_survivors(learners, objects, windows)
