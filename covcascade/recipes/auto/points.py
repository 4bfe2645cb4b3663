"""Boxes for labels that are clicks, from what the general model sees at each."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from covcascade.detection.sizes import SMALLEST_SIZE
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
"""The sizes in pixels that are tried when nothing else tells."""
_SURVEYED_SCENES, _SURVEYED_POINTS = 8, 30
_LEAST_SPREAD, _MOST_SPREAD, _REACH = 0.2, 0.7, 2.5
_UNSEEN = 0.03
"""The weight of the usual size beside that of a sure sighting."""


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

    def pyramid_of(scene: Scene) -> Pyramids:
        picture = look.render(scene)
        return build_pyramid(picture.pixels, look.color, find_exposures(*picture)[0].levels)

    usual, spread, gain = _size_prior(clicked, pyramid_of, run)
    ladder = usual * np.exp(np.linspace(-_REACH, _REACH, 2 * round(_REACH * spread / 0.25) + 1) * spread)

    def boxed(scene: Scene) -> Scene:
        centres = box_centres(scene.boxes[_clicks(scene)])
        if not len(centres):
            return scene
        sides, weights = _sightings(pyramid_of(scene), centres, ladder)
        weights *= np.exp(-(((sides.mean(axis=2) - np.log(usual)) / spread) ** 2) / 4)
        best = np.take_along_axis(sides.mean(axis=2), weights.argmax(axis=1)[:, None], 1)
        weights *= np.abs(sides.mean(axis=2) - best) < 0.2
        total = (sides * weights[:, :, None]).sum(axis=1) + _UNSEEN * np.log(usual)
        return _boxed(scene, gain * np.exp(total / (weights.sum(axis=1, keepdims=True) + _UNSEEN)))

    scenes = list(run.map(boxed, labelled.scenes))
    run.notes.append(f"Points: taken for objects of about {usual * gain:.0f} px; --size gives another size")
    return replace(labelled, scenes=tuple(scenes))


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


def _sightings(pyramids: Pyramids, centres: np.ndarray, ladder: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(points, sizes, 2) log widths and heights that windows at the points lead to, and a weight for each."""
    x, y = np.repeat(centres, len(ladder), axis=0).T
    windows = make_windows(x, y, np.tile(ladder, len(centres)))
    seen = general_cascade().network.predict(pyramids, oriented(pyramids, windows))
    boxes, astray = boxes_of(seen, 1.0), np.hypot(seen["x"] - x, seen["y"] - y) / seen["size"]
    weights = logistic(seen["score"].astype(float)) * np.exp(-((astray / 0.25) ** 2))
    return np.log(boxes[:, 2:] - boxes[:, :2]).reshape(len(centres), -1, 2), weights.reshape(len(centres), -1)


def _size_prior(
    scenes: list[Scene], pyramid_of: Callable[[Scene], Pyramids], run: Run
) -> tuple[float, float, float]:
    """The usual size that is seen, the spread of its logarithm, and how much larger the user's boxes are."""

    def look(scene: Scene) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        rows = np.argsort(_clicks(scene) + np.random.default_rng(0).random(len(scene.boxes)))[
            :_SURVEYED_POINTS
        ]
        sides, weights = _sightings(pyramid_of(scene), box_centres(scene.boxes[rows]), _LADDER)
        return sides.mean(axis=2), weights, box_sizes(scene.boxes[rows])

    surveyed = sorted(scenes, key=lambda scene: _clicks(scene).all())[:_SURVEYED_SCENES]
    logs, weights, stated = map(np.concatenate, zip(*run.map(look, surveyed), strict=True))
    boxed = np.log(stated[stated > 0])
    if len(boxed):
        weights *= np.exp(-(((logs - boxed.mean()) / (2 * max(boxed.std(), 0.4))) ** 2) / 2)
    grid = np.log(np.geomspace(_LADDER[0], _LADDER[-1], 80))
    support = (
        (weights[:, :, None] * np.exp(-(((logs[:, :, None] - grid) / 0.3) ** 2) / 2)).max(axis=1).sum(axis=0)
    )
    weights *= np.exp(-(((logs - grid[support.argmax()]) / _MOST_SPREAD) ** 2) / 4)
    best, trust = (
        np.take_along_axis(logs, weights.argmax(axis=1)[:, None], 1)[:, 0],
        weights.max(axis=1) + 1e-9,
    )
    usual = np.average(best, weights=trust)
    spread = np.clip(np.sqrt(np.average((best - usual) ** 2, weights=trust)), _LEAST_SPREAD, _MOST_SPREAD)
    return (
        float(np.exp(usual)),
        float(spread),
        float(np.exp(np.median(boxed - best[stated > 0]))) if len(boxed) else 1.0,
    )
