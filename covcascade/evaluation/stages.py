"""The covariance paper's measure: miss rate against false positives per window, after each stage."""

from dataclasses import dataclass

import numpy as np

from covcascade.detection.detector import Detector
from covcascade.detection.grid import Grid, Layer, whole_picture
from covcascade.evaluation.matches import in_complete_regions, is_point
from covcascade.geometry import matching
from covcascade.imaging.channels import ChannelChoice
from covcascade.imaging.windows import windows_on
from covcascade.io.labels.builder import pixel_size_of
from covcascade.parallel import ordered_map
from covcascade.scenes import LabelledSet, Scene
from covcascade.simd import kernel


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


def pixel_size_for(detector: Detector, scene: Scene) -> float | None:
    """In µm, where both the scene's file and the model's training images are calibrated."""
    return pixel_size_of(scene) if detector.pixel_sizes else None


def stage_rates(
    detector: Detector,
    labelled: LabelledSet,
    jobs: int | None = None,
    *,
    scale: float | None = None,
    channels: ChannelChoice = None,
) -> StageRates:
    """Pass each object's window, and every window clear of the labels, down the cascade.

    >>> from covcascade import load, synthetic
    >>> rates = stage_rates(load("round"), synthetic.micrographs(1, shape=(128, 128)))
    >>> rates.miss_rates.shape == rates.fppw.shape == (len(rates.learners),)
    True
    """
    learners = tuple(detector.learner_counts)

    def survivors(number: int) -> list[np.ndarray]:
        scan = SceneScan(detector, labelled, number, scale, channels)
        objects = detector.finder.stages_passed(scan.pyramids, scan.objects)
        background = detector.finder.stages_passed_on(scan.pyramids, scan.grid, scan.is_clear)
        return [survivor_counts(each, len(learners)) for each in (objects, background)]

    objects, windows = np.sum(list(ordered_map(survivors, range(len(labelled.scenes)), jobs)), axis=0)
    return StageRates.from_survivors(learners, objects, windows)


def survivor_counts(confidences: np.ndarray, stage_count: int) -> np.ndarray:
    """How many windows enter the cascade, and then pass each stage."""
    return np.cumsum(np.bincount(confidences.astype(np.intp), minlength=stage_count + 1)[::-1])[::-1]


class SceneScan:
    """Of one scene: the objects' own windows, the windows of a scan, and which are clear of all labels."""

    def __init__(
        self,
        detector: Detector,
        labelled: LabelledSet,
        number: int,
        scale: float | None = None,
        channels: ChannelChoice = None,
    ) -> None:
        scene, finder = labelled.scenes[number], detector.finder
        sizes = detector.size_range(None, scale, pixel_size_for(detector, scene)).scanned
        points = is_point(scene.objects)
        # A point stands for an object of the model's middle size.
        boxes = scene.boxes + np.outer(points, [-0.5, -0.5, 0.5, 0.5]) * np.sqrt(np.prod(sizes))
        self.pyramids = detector.pyramid_of(scene.load(), boxes, channels)
        counted = (matching.counted(boxes, labelled.min_size) | points) & in_complete_regions(scene, boxes)
        self.objects = windows_on(boxes[counted])
        shapes, is_object = self.pyramids.shapes, labelled.crops and len(scene.boxes)
        self.grid = Grid([] if is_object else finder.layers(whole_picture(shapes, 0, sizes), shapes))
        self.is_clear = np.full(len(self.grid), not len(scene.complete))
        labels, reach = np.vstack([boxes, scene.ignored]), finder.aspect ** np.array([0.5, -0.5]) / 2
        for layer, clear in zip(self.grid.layers, self.grid.as_maps(self.is_clear), strict=True):
            _mark(clear, _spans(layer, scene.complete - 1e-6), True)
            _mark(clear, _spans(layer, labels + np.r_[-reach, reach] * layer.size), False)


def _spans(layer: Layer, boxes: np.ndarray) -> np.ndarray:
    """Columns and rows, as half-open boxes, of the windows whose centres lie inside each box."""
    places = (boxes - (layer.x, layer.y) * 2) / layer.stride
    return np.c_[np.floor(places[:, :2]) + 1, np.ceil(places[:, 2:])].clip(0, 2**31).astype(np.int64)


@kernel
def _mark(mask: np.ndarray, spans: np.ndarray, value: bool) -> None:
    for span in spans:
        mask[span[1] : span[3], span[0] : span[2]] = value
