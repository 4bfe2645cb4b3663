"""The `svm` recipe: the moments paper's detector, on one descriptor of the whole window."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from covcascade.cascade.grid import Grid
from covcascade.cascade.svm import SCALES, STRIDE, SvmScan
from covcascade.descriptors.bank import Probe
from covcascade.descriptors.catalogue import region_descriptor
from covcascade.descriptors.geodesic import PlainCovariance
from covcascade.imaging.windows import join_windows
from covcascade.parallel import ordered_map, spans
from covcascade.records import require
from covcascade.training.augment import Augmentation, draw_objects, jittered
from covcascade.training.background import candidate_windows
from covcascade.training.corpus import Corpus
from covcascade.training.run import Run
from covcascade.training.threshold import Trained
from covcascade.training.views import CROP_EXTENT, view_for

_CELLS, _EXTENT = 8, 1.0
_MINING_ROUNDS, _MINED_WINDOWS = 2, 200_000
_SAMPLES, _KERNEL_SAMPLES = 3000, 500
"""Positives, and negatives a round. A kernel's cost grows with their square."""
_FEWEST_NEGATIVES = 10


def train_svm(corpus: Corpus, augmentation: Augmentation, run: Run) -> Trained:
    settings = run.settings
    scan = _untrained(corpus, run)
    grid = candidate_windows(scan, corpus, augmentation, run.rng(3))
    count = _KERNEL_SAMPLES if isinstance(scan.probe.descriptor, PlainCovariance) else _SAMPLES
    rng = run.rng(2)
    drawn = corpus.object_windows[draw_objects(corpus, rng, _SAMPLES)]
    positives = augmentation.posed(jittered(drawn, rng, STRIDE / 2, math.log(scan.scale_step) / 2), rng)
    if settings.invert:
        positives["gain"] = rng.choice([-1, 1], len(positives))
    negatives = join_windows([])
    for number in range(1, _MINING_ROUNDS + 2):
        fresh = _false_alarms(scan, corpus, grid, run.rng(2, number), run.jobs)[:count]
        if len(fresh) < _FEWEST_NEGATIVES:
            require(scan.machines, "the images hold no background to learn from: add background images")
            break
        negatives = join_windows([negatives, fresh])
        scan = run.step(partial(_fit, scan, corpus, positives[:count], negatives)) or scan
        run.say(f"Round {number}: an SVM from {count} positives and {len(negatives)} negatives")
        if run.spent > 0.4:
            break
    return Trained(scan)


def _untrained(corpus: Corpus, run: Run) -> SvmScan:
    settings, color = run.settings, corpus.pyramids.color
    name, geometry = settings.descriptor or "rm", settings.geometry or "straight"
    descriptor = region_descriptor(name, color, settings.features, settings.order)
    kernel = "geodesic-kernel" if name == "covariance" else "linear"
    run.notes.append(f"Classifier: a {kernel} SVM on {name} descriptors of {geometry} windows")
    view = view_for(geometry, corpus.aspect, _CELLS, CROP_EXTENT if corpus.crops else _EXTENT, spectral=False)
    step = max((corpus.sizes[1] / corpus.sizes[0]) ** (1 / SCALES), 1.03)
    probe = Probe(view, descriptor, view.whole[None], np.zeros((1, 0, 0), np.float32))
    return SvmScan(corpus.aspect, step, probe, ())


def _false_alarms(
    scan: SvmScan, corpus: Corpus, grid: Grid | np.ndarray, rng: np.random.Generator, jobs: int | None
) -> np.ndarray:
    """The background windows that pass, in random order, among a bounded number."""
    tried = min(len(grid), _MINED_WINDOWS if scan.machines else 4 * _SAMPLES)
    windows = grid[np.sort(rng.choice(len(grid), tried, replace=False))]
    windows = windows[corpus.is_background(windows)]

    def passing(part: slice) -> np.ndarray:
        return windows[part][scan.stages_passed(corpus.pyramids, windows[part]) == len(scan.machines)]

    return rng.permutation(join_windows(list(ordered_map(passing, spans(len(windows), 2**13), jobs))))


def _fit(scan: SvmScan, corpus: Corpus, positives: np.ndarray, negatives: np.ndarray, _: object) -> SvmScan:
    from covcascade.training import svm_fits  # scikit-learn is slow to import.

    # In the pictures' order, so that cross-validation keeps the copies of one object in one fold.
    windows = join_windows([np.sort(each, order=["picture", "x"]) for each in (positives, negatives)])
    vectors = scan.bank.vectors(corpus.pyramids, windows)[:, : len(windows)]
    is_object = np.arange(len(windows)) < len(positives)
    if not isinstance(scan.probe.descriptor, PlainCovariance):
        return replace(scan, machines=(svm_fits.fit_linear(vectors, is_object),))
    # The gate's work is the plain background, which only the first round samples fairly.
    gate = scan.machines[0] if scan.machines else svm_fits.fit_gate(vectors, is_object)
    return replace(scan, machines=(gate, svm_fits.fit_geodesic(vectors, is_object)))
