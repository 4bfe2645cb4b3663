"""Synthetic polymer micrographs with known answers: bubbles among fibres, scratches and dust."""

from functools import partial

import numpy as np
from PIL import Image
from scipy import ndimage

from covcascade.scenes import LabelledSet, Scene

_PIXELS_PER_BUBBLE = 4000
_PIXELS_PER_DISTRACTOR = 7000
_PLACING_TRIES = 30


def micrograph(
    rng: np.random.Generator,
    shape: tuple[int, int] = (256, 320),
    count: int | None = None,
    diameters: tuple[float, float] = (18.0, 56.0),
) -> tuple[np.ndarray, np.ndarray]:
    """A grey uint8 image and the (n, 4) boxes of its bubbles, which lie wholly inside it.

    `count` follows from the area unless given. Bubbles that find no room are left out.
    """
    area = shape[0] * shape[1]
    if count is None:
        count = round(area / _PIXELS_PER_BUBBLE * rng.uniform(0.7, 1.2))
    light = _smooth_field(rng, shape, 160, 135, 205)
    light *= _smooth_field(rng, shape, 7, 0.96, 1.04)
    for _ in range(round(area / _PIXELS_PER_DISTRACTOR)):
        draw = (_add_dust, _add_dust, _add_fibre, _add_scratch)[rng.integers(4)]
        draw(light, rng.uniform(0, 1, 2) * shape[::-1], rng)
    circles = _place_circles(rng, shape, count, diameters)
    for x, y, radius in circles:
        _add_bubble(light, np.array([x, y]), radius, rng)
    centres, radii = circles[:, :2], circles[:, 2:]
    return _expose(light, rng), np.hstack([centres - radii, centres + radii])


def micrographs(count: int, seed: int = 0, shape: tuple[int, int] = (256, 320)) -> LabelledSet:
    """`count` labelled micrographs. The same seed gives the same ones."""
    scenes = []
    for index in range(count):
        image, boxes = micrograph(np.random.default_rng([seed, index]), shape)
        name = f"synthetic-{index + 1:03d}.png"
        classes = np.zeros(len(boxes), np.intp)
        scenes.append(Scene(name, partial(np.copy, image), boxes, classes, image_id=index + 1))
    return LabelledSet(tuple(scenes), class_names=("bubble",), source="synthetic micrographs")


def _smooth_field(
    rng: np.random.Generator, shape: tuple[int, int], spacing: int, low: float, high: float
) -> np.ndarray:
    knots = rng.uniform(low, high, (shape[0] // spacing + 2, shape[1] // spacing + 2)).astype(np.float32)
    return np.array(Image.fromarray(knots).resize(shape[::-1], Image.Resampling.BICUBIC))


def _place_circles(
    rng: np.random.Generator, shape: tuple[int, int], count: int, diameters: tuple[float, float]
) -> np.ndarray:
    """Rows of x, y, radius. Circles may overlap, but none hides another."""
    cells: dict[tuple[int, int], list[tuple[float, float, float]]] = {}
    radii = np.exp(rng.uniform(np.log(diameters[0]), np.log(diameters[1]), count)) / 2
    for radius in sorted(radii[2 * radii < min(shape)].tolist(), reverse=True):
        for _ in range(_PLACING_TRIES):
            x, y = rng.uniform(radius, shape[1] - radius), rng.uniform(radius, shape[0] - radius)
            column, row = int(x // diameters[1]), int(y // diameters[1])
            near = (c for i in (-1, 0, 1) for j in (-1, 0, 1) for c in cells.get((column + i, row + j), ()))
            if all((x - u) ** 2 + (y - v) ** 2 > (0.75 * (radius + r)) ** 2 for u, v, r in near):
                cells.setdefault((column, row), []).append((x, y, radius))
                break
    return np.array([circle for cell in cells.values() for circle in cell]).reshape(-1, 3)


def _around(light: np.ndarray, centre: np.ndarray, reach: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A view of the pixels near `centre`, and their x and y offsets from it."""
    x0, y0 = np.maximum(centre - reach, 0).astype(int)
    x1, y1 = np.minimum(centre + reach + 1, light.shape[::-1]).astype(int)
    dx, dy = np.arange(x0, x1) + 0.5 - centre[0], np.arange(y0, y1) + 0.5 - centre[1]
    return light[y0:y1, x0:x1], dx[None, :].astype(np.float32), dy[:, None].astype(np.float32)


def _edge(distance_inside: np.ndarray, blur: float) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(distance_inside / blur)


def _add_bubble(light: np.ndarray, centre: np.ndarray, radius: float, rng: np.random.Generator) -> None:
    blur = rng.uniform(0.5, 0.6 + radius / 9)
    pixels, dx, dy = _around(light, centre, radius + 3 * blur)
    distance = np.hypot(dx, dy)
    core = _edge(radius * rng.uniform(0.55, 0.85) - distance, blur + radius / 14)
    rim = _edge(radius - distance, blur) * (1 - core)
    side_light = 1 + (rng.uniform(-0.25, 0.25) * dx + rng.uniform(-0.25, 0.25) * dy) / radius
    pixels *= 1 - rng.uniform(0.3, 0.72) * rim * side_light + rng.uniform(-0.12, 0.18) * core


def _add_dust(light: np.ndarray, centre: np.ndarray, rng: np.random.Generator) -> None:
    for _ in range(rng.integers(1, 6)):
        size = rng.uniform(1.0, 5.0, 2)
        grain = np.clip(centre + rng.normal(0, 4, 2), 0, light.shape[::-1])
        pixels, dx, dy = _around(light, grain, 3 * size.max())
        sheared = dx + rng.uniform(-0.8, 0.8) * dy
        pixels *= 1 - rng.uniform(0.2, 0.6) * _edge(1 - np.hypot(sheared / size[0], dy / size[1]), 0.3)


def _add_fibre(light: np.ndarray, centre: np.ndarray, rng: np.random.Generator) -> None:
    _add_line(light, centre, rng, rng.uniform(3, 14), rng.uniform(1.0, 2.4), -rng.uniform(0.25, 0.55))


def _add_scratch(light: np.ndarray, centre: np.ndarray, rng: np.random.Generator) -> None:
    _add_line(light, centre, rng, 0.0, rng.uniform(0.5, 1.0), rng.uniform(0.12, 0.3))


def _add_line(
    light: np.ndarray, centre: np.ndarray, rng: np.random.Generator, sway: float, width: float, gain: float
) -> None:
    reach, angle = rng.uniform(25, 70), rng.uniform(0, np.pi)
    pixels, dx, dy = _around(light, centre, reach + sway + 4)
    cos, sin = float(np.cos(angle)), float(np.sin(angle))
    along, across = dx * cos + dy * sin, dy * cos - dx * sin
    across -= sway * np.sin(along / rng.uniform(10, 25))
    pixels *= 1 + gain * _edge(width - np.abs(across), 0.8) * _edge(reach - np.abs(along), 2.0)


def _expose(light: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """What the camera records: the optics' blur, then sensor noise."""
    ndimage.gaussian_filter(light, rng.uniform(0.4, 0.9), output=light, truncate=2.5)
    noise = rng.uniform(2, 6)
    image = np.empty(light.shape, np.uint8)
    for top in range(0, len(light), 256):
        rows = light[top : top + 256]
        image[top : top + 256] = (rows + noise * rng.standard_normal(rows.shape, np.float32)).clip(0, 255)
    return image
