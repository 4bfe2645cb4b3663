"""The `svm` recipe: the moments paper's detector, on one descriptor of the whole window."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from covcascade.descriptors.catalogue import region_descriptor
from covcascade.descriptors.extractor import PatchGroup
from covcascade.descriptors.geodesic import PlainCovariance
from covcascade.descriptors.radial import RadialMoments
from covcascade.detection.grid import Grid, Layer
from covcascade.imaging.windows import join_windows
from covcascade.parallel import spans
from covcascade.recipes.svm.model import SCALES, SvmScan
from covcascade.records import require
from covcascade.training.augment import Augmentation, draw_objects, jittered
from covcascade.training.background import candidate_windows
from covcascade.training.run import Run
from covcascade.training.training_set import TrainingSet
from covcascade.training.validation import Trained
from covcascade.training.views import CROP_EXTENT, fitting_stride, lattice_view, view_for

_STRIDE, _EXTENT = 1 / 6, 8 / 6
_LINEAR_ROUNDS = 2
"""Later rounds fit a Gaussian kernel to moments, for the windows that the linear SVM passes."""
_MINING_ROUNDS, _MINED_WINDOWS = 3, 300_000
_BAND, _BANDS_AT_ONCE = 30, 16
_SAMPLES, _KERNEL_SAMPLES = 3000, 500
"""Positives, and negatives a round. A kernel's cost grows with their square."""
_FEWEST_NEGATIVES = 10


def train_svm(data: TrainingSet, augmentation: Augmentation, run: Run) -> Trained:
    scan = _untrained(data, run)
    grid = candidate_windows(scan.layers, data, augmentation, run.rng(3))
    count = _KERNEL_SAMPLES if isinstance(scan.group.descriptor, PlainCovariance) else _SAMPLES
    rng = run.rng(2)
    drawn = data.object_windows[draw_objects(data, rng, _SAMPLES)]
    positives = jittered(drawn, rng, scan.stride / 2, math.log(scan.scale_step) / 2)
    positives = _varied(positives, augmentation, rng)
    negatives = join_windows([])
    for number in range(1, _MINING_ROUNDS + 2):
        fresh = _false_alarms(scan, data, grid, run.rng(2, number), run)[:count]
        if len(fresh) < _FEWEST_NEGATIVES:
            require(scan.classifiers, "the images hold no background to learn from: add background images")
            break
        negatives = join_windows([negatives, _varied(fresh, augmentation, rng)])
        scan = run.step(partial(_fit, scan, data, positives[:count], negatives, number)) or scan
        run.report(
            "stages",
            number / (_MINING_ROUNDS + 1),
            f"Round {number}: an SVM from {count} positives and {len(negatives)} negatives",
        )
        if run.spent > 0.4:
            break
    return Trained(scan)


def _varied(windows: np.ndarray, augmentation: Augmentation, rng: np.random.Generator) -> np.ndarray:
    """For both classes alike, or an SVM would lean on the few tints that its scenes have."""
    windows = replace(augmentation, crops=False, fading=0).tinted(augmentation.posed(windows, rng), rng)
    if augmentation.any_hue:
        windows["hue"] = rng.uniform(-np.pi, np.pi, len(windows))
    return windows


def _untrained(data: TrainingSet, run: Run) -> SvmScan:
    settings, color = run.settings, data.pyramids.color
    name, geometry = settings.descriptor or "rm", settings.geometry or "straight"
    descriptor = region_descriptor(name, color, settings.features, settings.order)
    if isinstance(descriptor, RadialMoments):  # Every higher order is blind at the window's centre.
        descriptor = replace(descriptor, first_order=0)
    run.notes.append(f"Classifiers: SVMs on {name} descriptors of {geometry} windows")
    stride = fitting_stride(_STRIDE, data.aspect)
    if geometry == "straight" and not data.crops:
        view = lattice_view(data.aspect, stride, _EXTENT, spectral=False)
    else:
        extent = CROP_EXTENT if data.crops else _EXTENT
        view = view_for(geometry, data.aspect, extent / _STRIDE, extent, spectral=False)
    step = max((data.sizes[1] / data.sizes[0]) ** (1 / SCALES), 1.03)
    group = PatchGroup(view, descriptor, view.whole[None], np.zeros((1, 0, 0), np.float32))
    return SvmScan(data.aspect, step, group, (), stride, by_mean_shift=True)


def _false_alarms(
    scan: SvmScan, data: TrainingSet, grid: Grid | np.ndarray, rng: np.random.Generator, run: Run
) -> np.ndarray:
    """The background windows that pass, in random order, among a bounded number."""
    if scan.classifiers and isinstance(grid, Grid):
        windows = _scanned(scan, data, grid.layers, rng, run)
    else:
        tried = min(len(grid), _MINED_WINDOWS // 3 if scan.classifiers else 4 * _SAMPLES)
        windows = grid[np.sort(rng.choice(len(grid), tried, replace=False))]
        if scan.classifiers:
            windows = windows[scan.stages_passed(data.pyramids, windows) == len(scan.classifiers)]
    return rng.permutation(windows[data.is_background(windows)])


def _scanned(
    scan: SvmScan, data: TrainingSet, layers: list[Layer], rng: np.random.Generator, run: Run
) -> np.ndarray:
    """The windows that pass in random bands of the layers, which can share their integrals."""
    bands = [
        layer._replace(y=layer.y + part.start * layer.stride, rows=part.stop - part.start)
        for layer in layers
        for part in spans(layer.rows, _BAND)
    ]
    bands = [bands[number] for number in rng.permutation(len(bands))]
    most = _MINED_WINDOWS // (3 if isinstance(scan.group.descriptor, PlainCovariance) else 1)
    bands = bands[: 1 + np.searchsorted(np.cumsum([band.rows * band.columns for band in bands]), most)]

    def passing(part: slice) -> np.ndarray:
        grid = Grid(bands[part])
        return grid[np.flatnonzero(scan.margins_on(data.pyramids, grid, 1) >= 0)]

    return join_windows(list(run.map(passing, spans(len(bands), _BANDS_AT_ONCE))))


def _fit(
    scan: SvmScan,
    data: TrainingSet,
    positives: np.ndarray,
    negatives: np.ndarray,
    number: int,
    rng: np.random.Generator,
) -> SvmScan:
    from covcascade.recipes.svm import train_classifiers  # scikit-learn is slow to import.

    # In the pictures' order, so that cross-validation keeps the copies of one object in one fold.
    windows = join_windows([np.sort(each, order=["picture", "x"]) for each in (positives, negatives)])
    vectors = scan.extractor.vectors(data.pyramids, windows)[:, : len(windows)]
    is_object = np.arange(len(windows)) < len(positives)
    if not isinstance(scan.group.descriptor, PlainCovariance):
        if number <= _LINEAR_ROUNDS:
            return replace(scan, classifiers=(train_classifiers.fit_linear(vectors, is_object),))
        return replace(
            scan, classifiers=(scan.classifiers[0], train_classifiers.fit_gaussian(vectors, is_object, rng))
        )
    # The gate's work is the plain background, which only the first round samples fairly.
    gate = scan.classifiers[0] if scan.classifiers else train_classifiers.fit_gate(vectors, is_object)
    return replace(scan, classifiers=(gate, train_classifiers.fit_geodesic(vectors, is_object)))
