"""The covariance paper's measure: miss rate against false positives per window, after each stage."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from covcascade.detection.detector import Detector
from covcascade.detection.grid import Grid, whole_picture
from covcascade.evaluation.matches import in_complete_regions, is_point
from covcascade.geometry import matching
from covcascade.geometry.overlap import BoxIndex
from covcascade.imaging.channels import ChannelChoice
from covcascade.imaging.windows import boxes_of, windows_on
from covcascade.io.files import IMAGE_SUFFIXES, suffix_of
from covcascade.io.images import calibration
from covcascade.parallel import ordered_map, spans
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


def pixel_size_for(detector: Detector, scene: Scene) -> float | None:
    """In µm, where both the scene's file and the model's training images are calibrated."""
    path = scene.path
    stated = path and suffix_of(path) in IMAGE_SUFFIXES and detector.pixel_sizes and calibration(path)
    return stated.micrometres if stated else None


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

    def survivors(number: int) -> np.ndarray:
        counts = [
            [survivor_counts(each, len(learners)) for each in part]
            for part in window_confidences(detector, labelled, number, scale=scale, channels=channels)
        ]
        return np.sum(counts, axis=0)

    objects, windows = np.sum(list(ordered_map(survivors, range(len(labelled.scenes)), jobs)), axis=0)
    return StageRates.from_survivors(learners, objects, windows)


def survivor_counts(confidences: np.ndarray, stage_count: int) -> np.ndarray:
    """How many windows enter the cascade, and then pass each stage."""
    return np.cumsum(np.bincount(confidences.astype(int), minlength=stage_count + 1)[::-1])[::-1]


def window_confidences(
    detector: Detector,
    labelled: LabelledSet,
    number: int,
    most: int | None = None,
    *,
    scale: float | None = None,
    channels: ChannelChoice = None,
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Of one scene, a part at a time: the objects' own windows, and scanned windows clear of all labels.

    With `most`, no more than so many are scanned, picked at random but always the same.
    """
    scene, finder, nothing = labelled.scenes[number], detector.finder, np.zeros(0)
    sizes = detector.size_range(None, scale, pixel_size_for(detector, scene)).scanned
    points = is_point(scene.objects)
    # A point stands for an object of the model's middle size.
    boxes = scene.boxes + np.outer(points, [-0.5, -0.5, 0.5, 0.5]) * np.sqrt(np.prod(sizes))
    pyramids = detector.pyramid_of(scene.load(), boxes, channels)
    own = windows_on(
        boxes[(matching.counted(boxes, labelled.min_size) | points) & in_complete_regions(scene, boxes)]
    )
    yield finder.confidences(pyramids, own), nothing
    if labelled.crops and len(scene.boxes):
        return
    grid = Grid(finder.layers(whole_picture(pyramids.shapes, 0, sizes), pyramids.shapes))
    parts: Sequence[slice | np.ndarray] = spans(len(grid), 2**15)
    if most is not None:
        parts = [
            np.sort(np.random.default_rng(number).choice(len(grid), min(most, len(grid)), replace=False))
        ]
    labels = BoxIndex(np.vstack([boxes, scene.ignored]))
    for windows in map(grid.__getitem__, parts):
        places = boxes_of(windows, finder.aspect)
        clear = (labels.overlaps(places).nearest < 0) & in_complete_regions(scene, places)
        yield nothing, finder.confidences(pyramids, windows[clear])
