"""What a comparison measures of one trained model."""

from collections.abc import Callable
from time import process_time, thread_time

import numpy as np

from covcascade.detection.detector import Detector
from covcascade.evaluation.evaluating import evaluate
from covcascade.evaluation.stages import SceneScan, StageRates, survivor_counts
from covcascade.parallel import ordered_map
from covcascade.records import record
from covcascade.scenes import LabelledSet

ROC_RATES = np.geomspace(1e-5, 1, 101)
"""The false positives per window at which an ROC curve is kept."""
_BACKGROUND_WINDOWS = 300_000


@record("comparison-run")
class Outcome:
    detector: Detector
    figures: tuple[tuple[str, float], ...]
    """By name. Crops hold no positions to find, so they give no AP and no detection time."""
    survivors: np.ndarray
    """(2, 1 + stages): the objects, then the background windows, that enter and that pass each stage."""
    roc: np.ndarray
    """The share of objects that pass at each of ROC_RATES."""

    @property
    def stage_rates(self) -> StageRates:
        return StageRates.from_survivors(tuple(self.detector.learner_counts), *self.survivors)


def cpu_clock(jobs: int | None) -> Callable[[], float]:
    """With one job, other threads' work is not ours."""
    return thread_time if jobs == 1 else process_time


def measure(detector: Detector, test: LabelledSet, train_seconds: float, jobs: int | None) -> Outcome:
    figures = {}
    if not test.crops:
        clock = cpu_clock(jobs)
        started = clock()
        accuracy = evaluate(detector, test, jobs=jobs).overall
        assert accuracy is not None
        figures = {name: getattr(accuracy, name) for name in ("ap50", "ap", "f1")}
        figures["detect_seconds"] = (clock() - started) / len(test.scenes)
    objects, background = _confidences(detector, test, jobs)
    stages = len(detector.learner_counts)
    survivors = np.array([survivor_counts(each, stages) for each in (objects, background)], np.int32)
    figures |= {
        "miss_rate": 1 - survivors[0, -1] / max(len(objects), 1),
        "fppw": survivors[1, -1] / max(len(background), 1),
        "stages": stages,
        "learners": sum(detector.learner_counts),
        "train_seconds": train_seconds,
    }
    # The threshold for a rate lies at the best background window that must be rejected.
    thresholds = np.r_[background[::-1], -np.inf][(ROC_RATES * len(background)).astype(int)]
    roc = 1 - np.searchsorted(objects, thresholds, side="right") / max(len(objects), 1)
    return Outcome(detector, tuple((name, float(value)) for name, value in figures.items()), survivors, roc)


def _confidences(detector: Detector, test: LabelledSet, jobs: int | None) -> tuple[np.ndarray, np.ndarray]:
    """Sorted: of the objects' own windows, and of a fixed sample of scanned windows clear of all labels."""
    share = -(-_BACKGROUND_WINDOWS // len(test.scenes))

    def of_scene(number: int) -> list[np.ndarray]:
        scan = SceneScan(detector, test, number)
        count = len(scan.grid)
        sample = np.sort(np.random.default_rng(number).choice(count, min(share, count), replace=False))
        parts = scan.objects, scan.grid[sample[scan.is_clear[sample]]]
        return [detector.finder.confidences(scan.pyramids, each) for each in parts]

    objects, background = zip(*ordered_map(of_scene, range(len(test.scenes)), jobs), strict=True)
    return np.sort(np.concatenate(objects)), np.sort(np.concatenate(background))
