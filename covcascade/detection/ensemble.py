"""Several finders as one, for a model that has gone on to learn objects that its first finder can't see."""

from dataclasses import replace

import numpy as np

from covcascade.descriptors.extractor import FeatureSpec, PatchGroup
from covcascade.detection.finder import Finder
from covcascade.detection.grid import Grid, Layer, ScanRegion
from covcascade.detection.suppression import merge_searches
from covcascade.detections import Detections
from covcascade.geometry.overlap import BoxIndex
from covcascade.imaging.pyramid import Pyramids
from covcascade.records import record, require


@record("member")
class Member:
    finder: Finder
    classes: tuple[int, ...]
    """The model's number for each of the finder's classes."""
    threshold: float
    defers: bool = False
    """Whether an earlier member names an object that both are sure of."""

    def __post_init__(self) -> None:
        require(len(self.classes) == self.finder.class_count and min(self.classes) >= 0, "bad classes")
        require(0 < self.threshold < 1, "bad threshold")


@record("ensemble")
class Ensemble(Finder):
    """The last member is the newest. Its threshold is the model's, and its stages are shown."""

    members: tuple[Member, ...]

    def __post_init__(self) -> None:
        require(self.members, "an ensemble needs a member")

    @property
    def newest(self) -> Finder:
        return self.members[-1].finder

    @property
    def aspect(self) -> float:  # type: ignore[override]
        return self.newest.aspect

    @property
    def class_count(self) -> int:
        return 1 + max(max(member.classes) for member in self.members)

    @property
    def learner_counts(self) -> list[int]:
        return self.newest.learner_counts

    @property
    def chosen_patches(self) -> list[PatchGroup]:
        return self.newest.chosen_patches

    def feature_spec(self, color: str) -> FeatureSpec:
        return self.newest.feature_spec(color)

    def layers(self, region: ScanRegion, shapes: np.ndarray) -> list[Layer]:
        return self.newest.layers(region, shapes)

    def stages_passed(self, pyramids: Pyramids, windows: np.ndarray) -> np.ndarray:
        return self.newest.stages_passed(pyramids, windows)

    def stages_passed_on(self, pyramids: Pyramids, grid: Grid, wanted: np.ndarray) -> np.ndarray:
        return self.newest.stages_passed_on(pyramids, grid, wanted)

    def find(self, pyramids: Pyramids, region: ScanRegion, jobs: int | None) -> Detections:
        found, threshold = Detections.of_boxes(), self.members[-1].threshold
        leading = [member for member in reversed(self.members) if not member.defers]
        for member in leading + [member for member in self.members if member.defers]:
            own = member.finder.find(pyramids, region, jobs)
            odds = threshold / (1 - threshold) * (1 - member.threshold) / member.threshold
            scores = own.scores * odds / (1 - own.scores + own.scores * odds)
            own = replace(own, scores=scores, classes=np.array(member.classes, np.intp)[own.classes])
            taken = BoxIndex(found.boxes[found.scores >= threshold]).overlaps(own.boxes).iou > 0.5
            found = merge_searches([found, own[~taken]])
        return found
