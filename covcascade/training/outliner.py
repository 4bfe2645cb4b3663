"""Teaching an outliner from labelled outlines: first from jittered boxes, then from its own first tries."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from covcascade.imaging.windows import join_windows
from covcascade.outlining.network import QUALITY, RADIUS, Activations
from covcascade.outlining.outliner import SHAPES, SHORTEST, Outliner
from covcascade.outlining.rays import (
    BLOCK,
    RAYS,
    REACH,
    box_windows,
    outline_windows,
    placed,
    true_radii,
    unroll,
    vertices_of,
)
from covcascade.parallel import spans
from covcascade.simd import workspace
from covcascade.simd.linear import Layer, Weights
from covcascade.training.adam import Adam
from covcascade.training.augment import Augmentation, draw_classes
from covcascade.training.run import Run
from covcascade.training.training_set import TrainingSet

_BLOCKS_A_STEP, _STEPS_A_ROUND = 2, 24
_FROM_BOXES = 0.45
_BOX_JITTER, _OUTLINE_JITTER = 0.07, 0.04
_RATE, _WARM_RATE, _DECAY = 2e-3, 1e-3, 0.05
_TIME_SHARE = 0.14
_HUBER_WIDTH, _QUALITY_WEIGHT = 0.006, 0.5


class _Samples(NamedTuple):
    windows: np.ndarray
    objects: np.ndarray


def fit_outliner(
    data: TrainingSet,
    augmentation: Augmentation,
    start: Outliner | None,
    steps: float,
    rng: np.random.Generator,
    run: Run,
) -> Outliner:
    """From the fitted objects that have outlines. Under a time budget it stops at its share of that."""
    outlines = data.all_objects.outlines
    assert outlines is not None
    usable = np.flatnonzero(outlines.present & (data.is_fitted | ~(outlines.present & data.is_fitted).any()))
    adam, batch = Adam(start.weights if start else _random_weights(rng)), _BLOCKS_A_STEP * BLOCK
    count, began = _STEPS_A_ROUND * batch, run.spent
    tried, step, done = _Samples(join_windows([]), np.zeros(0, np.intp)), 0, 0.0
    while done < 1:
        again = rng.permutation(len(tried.objects))[: round(count * (1 - _FROM_BOXES))]
        fresh = usable[draw_classes(data.all_objects.classes[usable], rng, count - len(again))]
        shapes = [
            _turned_boxes(data, fresh, augmentation, rng),
            _jittered(tried.windows[again], _OUTLINE_JITTER, rng),
        ]
        order = rng.permutation(count)
        windows, objects = (
            augmentation.tinted(join_windows(shapes), rng)[order],
            np.r_[fresh, tried.objects[again]][order],
        )
        windows["mirror"] = rng.choice([-1, 1], count)
        windows["angle"] += np.pi * rng.integers(0, 2, count)
        targets, radii = (
            true_radii(windows, outlines, objects).clip(SHORTEST, REACH + 0.1),
            np.empty((count, RAYS)),
        )
        learn = partial(_gradients, data, adam.weights, windows, targets, radii)
        for first in range(0, count, batch):
            blocks = list(
                run.map(learn, [slice(first + each.start, first + each.stop) for each in spans(batch, BLOCK)])
            )
            for layer, *parts in zip(adam.gradients, *blocks, strict=True):
                for total, one, other in zip(layer, *parts, strict=True):
                    np.add(one, other, out=total)
            step += 1
            done = min(max(step / steps, (run.spent - began) / _TIME_SHARE), 1)
            adam.step((_WARM_RATE if start else _RATE) * min(step / 30, 1, 1.5 * (1 - done)), _DECAY)
        # An outline that has lost its object is not followed further.
        near = _overlaps(radii, targets) > 0.2
        vertices = vertices_of(windows, radii.clip(SHORTEST, REACH))
        tried = _Samples(outline_windows(vertices[near], windows["picture"][near]), objects[near])
        run.report("outlines", done)
    run.report("outlines", 1, f"Outlines: learnt from {len(usable)} objects")
    return Outliner(tuple(Layer.of(each) for each in adam.weights))


def _random_weights(rng: np.random.Generator) -> list[Weights]:
    spreads = [1.0, *[0.5] * (len(SHAPES) - 2), 0.1]
    return [
        (rng.normal(0, spread / math.sqrt(shape[0]), shape), np.zeros(shape[1]))
        for shape, spread in zip(SHAPES, spreads, strict=True)
    ]


def _turned_boxes(
    data: TrainingSet, objects: np.ndarray, augmentation: Augmentation, rng: np.random.Generator
) -> np.ndarray:
    """The boxes that the objects would have in a turned image, as a detector would find them."""
    assert data.all_objects.outlines is not None
    own = data.all_objects.outlines[objects]
    turns = np.exp(
        1j * (rng.uniform(-np.pi, np.pi, len(objects)) if augmentation.turns else np.zeros(len(objects)))
    )
    turned = (own.vertices.view(complex)[:, 0] / turns[own.owners]).view(float).reshape(-1, 2)
    boxes = type(own)(turned, own.starts).boxes + np.array([-0.01, -0.01, 0.01, 0.01])
    windows = box_windows(boxes, data.object_pieces[objects])
    centres = (windows["x"] + 1j * windows["y"]) * turns
    windows["x"], windows["y"], windows["angle"] = centres.real, centres.imag, np.angle(turns)
    return _jittered(windows, _BOX_JITTER, rng)


def _jittered(windows: np.ndarray, usual: float, rng: np.random.Generator) -> np.ndarray:
    result = windows.copy()
    x, y, growth, elongation = rng.normal(0, usual, (4, len(windows))) * rng.uniform(0.2, 1.6, len(windows))
    centres = placed(windows, (x + 1j * y)[:, None] * 0.8)[:, 0]
    result["x"], result["y"] = centres.real, centres.imag
    result["size"] *= np.exp(growth)
    result["elongation"] += elongation
    return result


def _overlaps(radii: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """The IoU of outlines about the same centres."""
    return (np.minimum(radii, targets).clip(0) ** 2).sum(axis=1) / (np.maximum(radii, targets) ** 2).sum(
        axis=1
    )


def _gradients(
    data: TrainingSet,
    weights: tuple[Weights, ...],
    windows: np.ndarray,
    targets: np.ndarray,
    radii: np.ndarray,
    block: slice,
) -> list[Weights]:
    """Of one block's absolute errors in radius, and log-loss in quality. Fills its part of `radii`."""
    with workspace() as room:
        seen = Activations(weights, unroll(data.pyramids.source, windows[block], room), room, kept=True)
        radii[block], errors = seen.radii, np.zeros(seen.outputs.shape, np.float32)
        misses = ((radii[block] - targets[block]) / _HUBER_WIDTH).clip(-1, 1)
        errors[RADIUS] = misses.T.ravel()
        errors[QUALITY] = (
            np.tile(seen.qualities - _overlaps(radii[block], targets[block]), RAYS) * _QUALITY_WEIGHT * 8
        )
        return seen.gradients(weights, errors / (RAYS * BLOCK))
