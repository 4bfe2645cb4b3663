"""Boxes for labels that are clicks, from what the general model sees at each."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from covcascade.detection.sizes import SMALLEST_SIZE
from covcascade.detections import Detections
from covcascade.geometry.boxes import box_areas, box_centres, box_sizes
from covcascade.imaging.exposures import find_exposures
from covcascade.imaging.orientation import oriented
from covcascade.imaging.pyramid import Pyramids, build_pyramid
from covcascade.imaging.windows import boxes_of, make_windows
from covcascade.recipes.auto.general import general_cascade
from covcascade.recipes.auto.pooling import logistic
from covcascade.scenes import LabelledSet, Scene
from covcascade.training.channel_choice import choose_look
from covcascade.training.run import Run

_LADDER = 6 * 2 ** (np.arange(20) / 3)
"""The sizes in pixels that are tried at each point."""
_GRID = np.log(np.geomspace(SMALLEST_SIZE, _LADDER[-1], 60))
"""The log sizes over which beliefs are held. The spreads below are in these units."""
_SIGHT_SPREAD, _PRIOR_SPREAD, _LABEL_SPREAD, _CROWD_SPREAD = 0.12, 0.15, 0.45, 0.4
_UNSEEN, _ASTRAY = 0.02, 0.15
"""The weight of a size at which nothing is seen; and how far from its centre an object is clicked."""
_ROOM, _CROWDED = 1.5, 0.03
"""An object is seldom larger than so many distances to the next click, and then has this weight."""
_ROUNDS, _SET_WEIGHT, _BOX_WEIGHT = 3, 5.0, 0.3


class _Sightings(NamedTuple):
    """What windows of each size at each label lead to."""

    sides: np.ndarray
    """(labels, sizes, 2) log widths and heights."""
    weights: np.ndarray
    room: np.ndarray
    """The log size that the nearest other label leaves room for."""


def with_boxes_for_points(labelled: LabelledSet, run: Run) -> LabelledSet:
    """Every click gets a box about it: of the size asked for, or else of its object's."""
    if not any(_clicks(scene).any() for scene in labelled.scenes):
        return labelled
    if size := run.settings.size:
        scenes = [_boxed(scene, np.full((_clicks(scene).sum(), 2), size)) for scene in labelled.scenes]
        return replace(labelled, scenes=tuple(scenes))
    clicked = [scene for scene in labelled.scenes if len(scene.boxes)]
    # The channels are chosen on boxes, and a rough size is enough for that.
    rough = [_boxed(scene, np.full((_clicks(scene).sum(), 2), 24.0)) for scene in clicked]
    look = choose_look(rough, None, run.settings.channels or (), run)

    def sight(scene: Scene) -> _Sightings:
        picture = look.render(scene)
        pyramids = build_pyramid(picture.pixels, look.color, find_exposures(*picture)[0].levels)
        return _sightings(pyramids, scene.objects)

    seen = _Sightings(*map(np.concatenate, zip(*run.map(sight, clicked), strict=True)))
    counts = [len(scene.boxes) for scene in labelled.scenes]
    stated = box_sizes(np.concatenate([scene.boxes for scene in clicked]))
    sides = np.exp(_log_sides(seen, np.repeat(np.arange(len(counts)), counts), stated))
    usual = np.median(np.sqrt(sides.prod(axis=1)))
    run.notes.append(f"Points: taken for objects of about {usual:.0f} px; --size gives another size")
    parts = zip(labelled.scenes, np.split(sides, np.cumsum(counts)[:-1]), strict=True)
    return replace(labelled, scenes=tuple(_boxed(scene, own[_clicks(scene)]) for scene, own in parts))


def _clicks(scene: Scene) -> np.ndarray:
    points = scene.objects.points
    return (
        np.zeros(len(scene.boxes), bool)
        if points is None
        else ~np.isnan(points[:, 0]) & (box_areas(scene.boxes) == 0)
    )


def _boxed(scene: Scene, sides: np.ndarray) -> Scene:
    boxes, clicks = scene.boxes.copy(), _clicks(scene)
    boxes[clicks] += np.maximum(np.tile(sides, 2), SMALLEST_SIZE) * (-0.5, -0.5, 0.5, 0.5)
    return replace(scene, objects=replace(scene.objects, boxes=boxes))


def _bell(distances: np.ndarray, spread: float) -> np.ndarray:
    return np.exp(-((distances / spread) ** 2) / 2)


def _sightings(pyramids: Pyramids, labels: Detections) -> _Sightings:
    centres, count = box_centres(labels.boxes), len(labels)
    x, y = np.repeat(centres, len(_LADDER), axis=0).T
    windows = make_windows(x, y, np.tile(_LADDER, count))
    seen = general_cascade().network.predict(pyramids, oriented(pyramids, windows))
    boxes, astray = boxes_of(seen, 1.0), np.hypot(seen["x"] - x, seen["y"] - y) / seen["size"]
    weights = logistic(seen["score"].astype(float)) * _bell(astray, _ASTRAY)
    weights *= windows["size"] <= pyramids.shapes[0].min()  # A larger one sees the picture as the object.
    apart = np.full(count, np.inf)
    for members in (labels.classes == each for each in np.unique(labels.classes)):  # Classes may be nested.
        apart[members] = KDTree(centres[members]).query(centres[members], 2)[0][:, 1]
    return _Sightings(
        np.log(boxes[:, 2:] - boxes[:, :2]).reshape(count, -1, 2),
        weights.reshape(count, -1),
        np.log(_ROOM * np.maximum(apart, 1)),
    )


def _log_sides(seen: _Sightings, scenes: np.ndarray, stated: np.ndarray) -> np.ndarray:
    """(labels, 2). Labels with a `stated` size show how much larger the user's boxes are than those seen."""
    sizes, boxed = seen.sides.mean(axis=2), stated > 0
    likelihood = np.full((len(sizes), len(_GRID)), _UNSEEN)
    for size, weight in zip(sizes.T, seen.weights.T, strict=True):
        likelihood = np.maximum(likelihood, weight[:, None] * _bell(size[:, None] - _GRID, _SIGHT_SPREAD))
    likelihood *= _CROWDED + _bell((_GRID - seen.room[:, None]).clip(0), _CROWD_SPREAD)
    likelihood[boxed] *= _bell(np.log(stated[boxed, None]) - _GRID, _LABEL_SPREAD) + 1e-9
    beliefs = _beliefs(likelihood, scenes, boxed)
    best = _GRID[(beliefs @ _bell(_GRID[:, None] - _GRID, _SIGHT_SPREAD)).argmax(axis=1), None]
    weights = (seen.weights * _bell(sizes - best, _SIGHT_SPREAD))[:, :, None]
    sides = ((seen.sides * weights).sum(axis=1) + _UNSEEN * best) / (weights.sum(axis=1) + _UNSEEN)
    return sides + (np.median(np.log(stated[boxed]) - sides[boxed].mean(axis=1)) if boxed.any() else 0)


def _beliefs(likelihood: np.ndarray, scenes: np.ndarray, boxed: np.ndarray) -> np.ndarray:
    """By expectation-maximisation, with a distribution of sizes for each scene that leans on the set's."""
    smoothing, priors = _bell(_GRID[:, None] - _GRID, _PRIOR_SPREAD), np.ones((scenes.max() + 1, len(_GRID)))
    for _ in range(_ROUNDS):
        beliefs = likelihood * priors[scenes]
        beliefs /= beliefs.sum(axis=1, keepdims=True)
        usual = beliefs.mean(axis=0) + (_BOX_WEIGHT * beliefs[boxed].mean(axis=0) if boxed.any() else 0)
        priors[:] = _SET_WEIGHT * usual
        np.add.at(priors, scenes, beliefs)
        priors = priors @ smoothing
    return beliefs
