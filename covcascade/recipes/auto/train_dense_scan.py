"""Training the dense scan: stages of trees, each on the background that the earlier ones let through."""

import dataclasses
import math

import numpy as np

from covcascade.detection.grid import Grid, Layer, layers_of
from covcascade.imaging.windows import join_windows, plain_windows
from covcascade.parallel import spans
from covcascade.recipes.auto.dense_scan import MAX_WINDOW_CELLS, DenseScan, bundles
from covcascade.recipes.auto.model import PER_OCTAVE
from covcascade.recipes.auto.train_trees import NO_REJECTION, fit_trees
from covcascade.recipes.auto.trees import SCORE_STEPS, Trees, joined
from covcascade.simd import WIDE, padded
from covcascade.training.augment import Augmentation, draw_objects, jittered
from covcascade.training.run import NoStage, Run
from covcascade.training.training_set import TrainingSet

STAGES = ((48, 0.07), (160, 0.15), (400, 0.2))
"""The trees of each stage, and the part of its negatives that it lets through."""
_FEWEST_CELLS, _MOST_CELLS, _CELL_PIXELS = 5, 7, 5
"""The cells along a typical object's side, and the pixels along theirs that make them worth having."""
_MARGIN_CELLS = 1.5
_SAMPLES, _LIKELY_SHARE = 45_000, 0.4
_MINED_WINDOWS, _BUNDLE = 8_000_000, 100_000
_MOST_RESCANS, _TILE_COST = 8, 700
_MOST_CHECKED, _WINDOWS_AN_OBJECT, _MOST_OBJECTS_LOST = 1000, 6, 0.015
_LOOSENING, _MOST_LOOSENINGS, _AFFORDABLE = 0.25, 4, 16
"""The last is in windows for each object. Beyond that, more of them found no more objects."""
_MOST_LOST = 0.055
"""The part of the positives that one stage may reject."""


def empty_scan(data: TrainingSet) -> DenseScan:
    root = math.sqrt(data.aspect)
    cells = max(
        min(max(round(data.typical_size / _CELL_PIXELS), _FEWEST_CELLS), _MOST_CELLS),
        2 * max(root, 1 / root),
    )
    margin = -0.4 if data.crops else _MARGIN_CELLS
    columns, rows = (
        min(max(round(cells * side + 2 * margin), 1), MAX_WINDOW_CELLS) for side in (root, 1 / root)
    )
    return DenseScan(1 / cells, columns, rows, ())


def object_samples(data: TrainingSet, scan: DenseScan, rng: np.random.Generator, count: int) -> np.ndarray:
    """Objects as the scan's nearest window sees them."""
    drawn = data.object_windows[draw_objects(data, rng, count, odd_weight=1)]
    if len(data.likely):
        swapped = rng.random(count) < min(len(data.likely) / len(data.objects), 1) * _LIKELY_SHARE
        drawn[swapped] = rng.choice(data.likely, swapped.sum())
    return _off_grid(drawn, scan, rng)


def _off_grid(objects: np.ndarray, scan: DenseScan, rng: np.random.Generator) -> np.ndarray:
    windows = jittered(objects, rng, scan.cell * 0.55, math.log(2) / PER_OCTAVE * 0.6)
    windows["stretch"] = rng.normal(0, 0.04, len(windows))
    return windows


def lenient_enough(data: TrainingSet, scan: DenseScan, rng: np.random.Generator) -> DenseScan:
    """Loosened while it loses whole objects, and passes few windows for each.

    The stages count lost windows, which may be all those of the odd objects.
    """
    objects = rng.permutation(data.whole().object_windows)[:_MOST_CHECKED]
    windows, regions = _off_grid(objects.repeat(_WINDOWS_AN_OBJECT), scan, rng), data.first_regions()
    shapes = data.pyramids.shapes
    tiles = scan.tiles(
        [each for region in regions for each in layers_of(region, shapes, data.aspect, PER_OCTAVE, scan.cell)]
    )
    affordable = _AFFORDABLE * np.isin(data.object_pieces, [region.picture for region in regions]).sum()
    for _ in range(_MOST_LOOSENINGS):
        passed = scan.predict(data.pyramids, windows)[0].reshape(len(objects), -1).max(axis=1)
        if np.mean(passed < len(scan.stages)) <= _MOST_OBJECTS_LOST:
            break
        looser = scan.loosened(_LOOSENING)
        if sum(len(looser.scan(data.pyramids, tiles[part])) for part in bundles(tiles, _BUNDLE)) > affordable:
            break
        scan = looser
    return scan


def _shifted_layers(data: TrainingSet, scan: DenseScan, rng: np.random.Generator) -> list[Layer]:
    layers = []
    for region in data.scan_regions():
        sizes = (region.sizes[0] * 2 ** (rng.uniform(-0.3, 0.7) / PER_OCTAVE), region.sizes[1] * 1.2)
        layers += layers_of(
            region._replace(sizes=sizes), data.pyramids.shapes, data.aspect, PER_OCTAVE, scan.cell
        )
    return layers


def survivors(
    data: TrainingSet,
    augmentation: Augmentation,
    scan: DenseScan,
    rng: np.random.Generator,
    run: Run,
    budget: float,
    peaks: bool,
) -> np.ndarray:
    """What passes in scans of about `budget` windows. Small sets are scanned again, rescaled and retinted."""
    scans: list[np.ndarray] = []
    while budget > 0 and len(scans) < _MOST_RESCANS:
        fresh = rng.permutation(scan.tiles(_shifted_layers(data, scan, rng)))
        costs = fresh["window_count"] + _TILE_COST
        scans.append(fresh[np.cumsum(costs) - costs < budget])
        budget -= costs.sum()
    tiles = np.concatenate(scans)
    tints = augmentation.tinted(plain_windows(len(tiles)), rng)
    parts = bundles(tiles, _BUNDLE)
    found = run.map(lambda part: scan.scan(data.pyramids, tiles[part], tints[part], peaks), parts)
    return join_windows(list(found))


def fit_dense_stage(
    data: TrainingSet,
    augmentation: Augmentation,
    scan: DenseScan,
    effort: float,
    rng: np.random.Generator,
    run: Run,
) -> Trees | NoStage:
    """The next stage of `scan`, unless too little background is left to fit one."""
    tree_count, passing = STAGES[len(scan.stages)]
    half = padded(int(_SAMPLES * effort), WIDE)
    if scan.stages:
        found = survivors(data, augmentation, scan, rng, run, _MINED_WINDOWS * effort, peaks=False)
        found = found[rng.permutation(len(found))[: 2 * half]]
    else:
        grid = Grid(_shifted_layers(data, scan, rng))
        found = grid[rng.integers(0, len(grid), 2 * half)]
        found = augmentation.varied(found, rng)
    negatives = found[data.is_background(found)][:half]
    if len(negatives) < (100 if scan.stages else 1):
        return NoStage()
    positives = augmentation.varied(object_samples(data, scan, rng, half), rng)
    windows = join_windows([positives, np.resize(negatives, half)])
    codes = np.empty((scan.value_count, 2 * half), np.uint8)

    def describe(part: slice) -> None:
        codes[:, part] = scan.codes(data.pyramids, windows[part])

    list(run.map(describe, spans(2 * half, 320)))
    scores = np.zeros(2 * half, np.int16)
    for trees in scan.stages:
        dataclasses.replace(
            trees, rejection_thresholds=NO_REJECTION.repeat(len(trees.rejection_thresholds))
        ).score(codes, scores)
    # The thresholds are set on a part of the samples that the trees were not fitted to.
    spare = np.r_[np.arange(half) % 5 == 0, np.resize(np.arange(len(negatives)) % 5 == 0, half)]
    signs = np.repeat(np.array([1, -1], np.float32), half)
    fitted = fit_trees(codes, signs * ~spare, scores, max(round(tree_count * effort), 8), rng, run)
    checked = np.resize(np.flatnonzero(spare), padded(spare.sum(), WIDE))
    stage, rejected = _with_rejection_thresholds(
        fitted,
        np.ascontiguousarray(codes[:, checked]),
        signs[checked],
        scores[checked],
        passing,
        _most_lost(data),
    )
    outcome = f"{len(fitted)} trees reject {rejected:.0%} of {len(negatives)} negatives"
    run.report(
        "stages", (len(scan.stages) + 1) / (len(STAGES) + 1), f"Stage {len(scan.stages) + 1}: {outcome}"
    )
    return stage


def _most_lost(data: TrainingSet) -> float:
    """The copies of a few objects flatter the trees, which lose far more of new ones."""
    return _MOST_LOST * float(np.clip(data.labelled_count / 300, 0.1, 1))


def _with_rejection_thresholds(
    fitted: list[Trees], codes: np.ndarray, signs: np.ndarray, scores: np.ndarray, passing: float, lost: float
) -> tuple[Trees, float]:
    """Join the trees, with thresholds that thin the negatives steadily down to the part `passing`."""
    thresholds = []
    for number, tree in enumerate(fitted, 1):
        tree.score(codes, scores)
        done = number / len(fitted)
        by_rate = np.quantile(scores[signs < 0], 1 - passing ** math.sqrt(done), method="higher") + 1
        thresholds.append(min(by_rate, np.quantile(scores[signs > 0], lost * done, method="lower")))
    values, cuts, leaves = (joined(fitted, name) for name in ("values", "cuts", "leaves"))
    rejected = float((scores[signs < 0] < thresholds[-1]).mean())
    return Trees(values, cuts, leaves, np.array(thresholds, np.float32) / SCORE_STEPS), rejected
