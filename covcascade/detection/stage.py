"""One LogitBoost classifier of a cascade."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from covcascade.descriptors.extractor import FeatureExtractor, PatchGroup
from covcascade.imaging.pyramid import Pyramids
from covcascade.records import record, require, require_array
from covcascade.simd import padded, workspace
from covcascade.simd.linear import add_dot


@record("stage")
class Stage:
    """Each patch of each group is a weak learner, with its slice of `weights` as the regressor."""

    groups: tuple[PatchGroup, ...]
    weights: np.ndarray
    bias: float
    """The learners' intercepts, less the stage's threshold."""
    rejection_thresholds: tuple[float, ...] = ()
    """What `weights` must have summed to after each learner, for a cascade to go on with a window."""
    coarse_stride: float = 0.0
    """Of the coarse grid that it has learnt to scan, if any, as a part of the window's size."""

    def __post_init__(self) -> None:
        require(self.groups, "a stage needs a learner")
        require_array(
            self.weights, np.float32, (sum(group.length for group in self.groups),), "stage weights"
        )
        require(not self.coarse_stride or 0.1 <= self.coarse_stride <= 1, "bad stage stride")
        fits = len(self.rejection_thresholds) <= self.learner_count
        require(fits and all(abs(each) < 1e30 for each in self.rejection_thresholds), "bad stage thresholds")

    @property
    def learner_count(self) -> int:
        return sum(len(group.patches) for group in self.groups)

    @cached_property
    def _extractor(self) -> FeatureExtractor:
        return FeatureExtractor(self.groups)

    def margins(self, pyramids: Pyramids, windows: np.ndarray) -> np.ndarray:
        """How far above the threshold each window scores. Those below 0 are rejected."""
        margins = np.zeros(padded(len(windows)), np.float32)
        margins[: len(windows)] = windows["score"] + np.float32(self.bias)
        with workspace() as room:
            for part, vectors in self._extractor.chunks(pyramids, windows, room):
                add_dot(self.weights, vectors, margins[part.start : padded(part.stop)])
        return margins[: len(windows)]


def run_stages(
    stages: Sequence[Stage], pyramids: Pyramids, windows: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """How many stages each window passes, and the sum of its margins in those.

    The survivors of each stage are repacked into full vectors for the next.
    """
    passed, total = np.zeros(len(windows), int), np.zeros(len(windows))
    alive = np.arange(len(windows))
    for stage in stages:
        margins = stage.margins(pyramids, windows.take(alive))
        alive = alive[margins >= 0]
        passed[alive] += 1
        total[alive] += margins[margins >= 0]
    return passed, total


def survivors_of(stages: Sequence[Stage], pyramids: Pyramids, windows: np.ndarray) -> np.ndarray:
    """The windows that pass every stage."""
    return windows[run_stages(stages, pyramids, windows)[0] == len(stages)] if stages else windows
