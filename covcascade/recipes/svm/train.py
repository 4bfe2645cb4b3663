"""The `svm` recipe: the moments paper's detector, on one descriptor of the whole window."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from covcascade.descriptors.catalogue import region_descriptor
from covcascade.descriptors.extractor import PatchGroup
from covcascade.descriptors.geodesic import PlainCovariance
from covcascade.detection.grid import Grid
from covcascade.imaging.windows import join_windows
from covcascade.parallel import spans
from covcascade.recipes.svm.model import SCALES, STRIDE, SvmScan
from covcascade.records import require
from covcascade.training.augment import Augmentation, draw_objects, jittered
from covcascade.training.background import candidate_windows
from covcascade.training.run import Run
from covcascade.training.training_set import TrainingSet
from covcascade.training.validation import Trained
from covcascade.training.views import CROP_EXTENT, view_for

_CELLS, _EXTENT = 8, 1.0
_MINING_ROUNDS, _MINED_WINDOWS = 2, 200_000
_SAMPLES, _KERNEL_SAMPLES = 3000, 500
"""Positives, and negatives a round. A kernel's cost grows with their square."""
_FEWEST_NEGATIVES = 10


def train_svm(data: TrainingSet, augmentation: Augmentation, run: Run) -> Trained:
    settings = run.settings
    scan = _untrained(data, run)
    grid = candidate_windows(scan, data, augmentation, run.rng(3))
    count = _KERNEL_SAMPLES if isinstance(scan.group.descriptor, PlainCovariance) else _SAMPLES
    rng = run.rng(2)
    drawn = data.object_windows[draw_objects(data, rng, _SAMPLES)]
    positives = augmentation.posed(jittered(drawn, rng, STRIDE / 2, math.log(scan.scale_step) / 2), rng)
    if settings.invert:
        positives["gain"] = rng.choice([-1, 1], len(positives))
    negatives = join_windows([])
    for number in range(1, _MINING_ROUNDS + 2):
        fresh = _false_alarms(scan, data, grid, run.rng(2, number), run)[:count]
        if len(fresh) < _FEWEST_NEGATIVES:
            require(scan.classifiers, "the images hold no background to learn from: add background images")
            break
        negatives = join_windows([negatives, fresh])
        scan = run.step(partial(_fit, scan, data, positives[:count], negatives)) or scan
        run.report(
            "stages",
            number / (_MINING_ROUNDS + 1),
            f"Round {number}: an SVM from {count} positives and {len(negatives)} negatives",
        )
        if run.spent > 0.4:
            break
    return Trained(scan)


def _untrained(data: TrainingSet, run: Run) -> SvmScan:
    settings, color = run.settings, data.pyramids.color
    name, geometry = settings.descriptor or "rm", settings.geometry or "straight"
    descriptor = region_descriptor(name, color, settings.features, settings.order)
    kernel = "geodesic-kernel" if name == "covariance" else "linear"
    run.notes.append(f"Classifier: a {kernel} SVM on {name} descriptors of {geometry} windows")
    view = view_for(geometry, data.aspect, _CELLS, CROP_EXTENT if data.crops else _EXTENT, spectral=False)
    step = max((data.sizes[1] / data.sizes[0]) ** (1 / SCALES), 1.03)
    group = PatchGroup(view, descriptor, view.whole[None], np.zeros((1, 0, 0), np.float32))
    return SvmScan(data.aspect, step, group, ())


def _false_alarms(
    scan: SvmScan, data: TrainingSet, grid: Grid | np.ndarray, rng: np.random.Generator, run: Run
) -> np.ndarray:
    """The background windows that pass, in random order, among a bounded number."""
    tried = min(len(grid), _MINED_WINDOWS if scan.classifiers else 4 * _SAMPLES)
    windows = grid[np.sort(rng.choice(len(grid), tried, replace=False))]
    windows = windows[data.is_background(windows)]

    def passing(part: slice) -> np.ndarray:
        return windows[part][scan.stages_passed(data.pyramids, windows[part]) == len(scan.classifiers)]

    return rng.permutation(join_windows(list(run.map(passing, spans(len(windows), 2**13)))))


def _fit(
    scan: SvmScan, data: TrainingSet, positives: np.ndarray, negatives: np.ndarray, _: object
) -> SvmScan:
    from covcascade.recipes.svm import train_classifiers  # scikit-learn is slow to import.

    # In the pictures' order, so that cross-validation keeps the copies of one object in one fold.
    windows = join_windows([np.sort(each, order=["picture", "x"]) for each in (positives, negatives)])
    vectors = scan.extractor.vectors(data.pyramids, windows)[:, : len(windows)]
    is_object = np.arange(len(windows)) < len(positives)
    if not isinstance(scan.group.descriptor, PlainCovariance):
        return replace(scan, classifiers=(train_classifiers.fit_linear(vectors, is_object),))
    # The gate's work is the plain background, which only the first round samples fairly.
    gate = scan.classifiers[0] if scan.classifiers else train_classifiers.fit_gate(vectors, is_object)
    return replace(scan, classifiers=(gate, train_classifiers.fit_geodesic(vectors, is_object)))
