"""Labelled sets that a program draws."""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy.ndimage import gaussian_filter
from skimage.draw import polygon2mask

import covcascade
from covcascade.detections import Detections
from covcascade.geometry.outlines import Outlines
from covcascade.scenes import LabelledSet, Scene


def painted(count, seed, paint, size=(24, 24), shape=(150, 200), names=("object",)):
    """Scenes with up to four objects each. `paint(y, x, kind)` gives colours on the square from -1 to 1."""
    rng, scenes = np.random.default_rng(seed), []
    y, x = np.meshgrid(*(np.linspace(-1, 1, side) for side in size), indexing="ij")
    for number in range(count):
        image = 0.3 + gaussian_filter(rng.normal(0, 0.3, (*shape, 3)), (2, 2, 2))
        corners = [
            (left + rng.integers(0, shape[1] // 2 - size[1]), top + rng.integers(0, shape[0] // 2 - size[0]))
            for top in (0, shape[0] // 2)
            for left in (0, shape[1] // 2)
        ]
        kinds = rng.integers(0, len(names), len(corners))
        for (left, top), kind in zip(corners, kinds, strict=True):
            image[top : top + size[0], left : left + size[1]] += paint(y[..., None], x[..., None], kind)
        boxes = np.tile(corners, 2) + np.array([0.0, 0, *size[::-1]])
        scenes.append(Scene(str(number), partial(np.copy, image), boxes, kinds))
    return LabelledSet(tuple(scenes), names)


def disc(y, x, kind):
    return (x * x + y * y < 1) * np.roll([0.6, 0.1, 0.1], kind)


def ap50(detector, labelled):
    return covcascade.evaluate(detector, labelled).overall.ap50


def discs(seed=0, count=12, shape=(200, 200), level=100.0, contrast=300.0, noise=10.0):
    """A float image of dim discs, and their boxes."""
    rng, (y, x) = np.random.default_rng(seed), np.indices(shape) + 0.5
    places = rng.permutation((shape[0] // 48) * (shape[1] // 48))[:count]
    centres = np.c_[np.divmod(places, shape[1] // 48)][:, ::-1] * 48 + rng.uniform(22, 26, (count, 2))
    radii, image = rng.uniform(9, 14, (count, 1)), np.full(shape, level, float)
    for (cx, cy), radius in zip(centres, radii, strict=True):
        image += contrast * (radius + 0.5 - np.hypot(x - cx, y - cy)).clip(0, 1)
    return image + rng.normal(0, noise, shape), np.hstack([centres - radii, centres + radii])


def rods(count, seed):
    """Scenes of twelve rods at all angles, with outlines."""
    rng, scenes, turns = np.random.default_rng(seed), [], np.linspace(-np.pi / 2, np.pi / 2, 9)
    for number in range(count):
        image, outlines = rng.normal(0.2, 0.04, (170, 220)), []
        for row, column in np.ndindex(3, 4):
            end = rng.uniform(10, 16) + rng.uniform(4, 6) * np.exp(1j * turns)
            points = np.r_[end, -end] * np.exp(1j * rng.uniform(0, 7)) + complex(
                35 + 50 * column, 35 + 50 * row
            )
            outlines.append(np.c_[points.real, points.imag] + rng.uniform(-5, 5, 2))
            image += 0.5 * polygon2mask(image.shape, outlines[-1][:, ::-1] - 0.5)
        shapes = Outlines.of(outlines)
        objects = replace(Detections.of_boxes(shapes.boxes), outlines=shapes)
        scenes.append(Scene(str(number), gaussian_filter(image, 0.7).copy, objects=objects))
    return LabelledSet(tuple(scenes))
