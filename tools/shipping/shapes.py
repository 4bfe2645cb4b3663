"""Drawn scenes of many kinds of object, with outlines, for the general models to learn variety from."""

import string
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage

from covcascade.detections import Detections
from covcascade.geometry.outlines import Outlines
from covcascade.scenes import Scene

_SIDE, _VERTICES = 256, 48
_ANGLES = np.arange(_VERTICES) * 2 * np.pi / _VERTICES


@dataclass(frozen=True)
class Kind:
    """What the objects of one scene share. Distances are in pixels, and colours in 0..1."""

    radius: float
    spread: float
    elongation: float
    squareness: float
    roughness: float
    fill: np.ndarray
    rim: np.ndarray
    rim_width: float
    halo: float
    dome: float
    shadow: np.ndarray
    grain: float
    variety: float
    opacity: float
    marks: np.ndarray
    """(n, 7): inner parts, as a centre and half sides in the object's own frame, and a change of colour."""


def scenes(count: int, seed: int, round_only: bool = False) -> list[Scene]:
    return [_scene(np.random.default_rng([seed, number]), round_only) for number in range(count)]


def mottled(count: int, seed: int) -> list[Scene]:
    """Empty scenes of smooth noise, whose blobs are no objects."""
    rng = np.random.default_rng(seed)
    fields = (
        ndimage.gaussian_filter(rng.normal(size=(_SIDE, _SIDE)), rng.uniform(1, 6)) for _ in range(count)
    )
    return [
        Scene("mottle", partial(np.copy, (128 + 28 * each / each.std()).clip(0, 255).astype(np.uint8)))
        for each in fields
    ]


def _field(rng: np.random.Generator, grain: float) -> np.ndarray:
    knots = rng.normal(size=(int(_SIDE / grain) + 2,) * 2).astype(np.float32)
    return np.array(Image.fromarray(knots).resize((_SIDE, _SIDE), Image.Resampling.BICUBIC))[:, :, None]


def _kind(rng: np.random.Generator, ground: np.ndarray, round_only: bool) -> Kind:
    is_hollow, is_round = rng.random() < 0.25, round_only or rng.random() < 0.4
    polarity = 1 if rng.random() > ground.mean() else -1
    contrast = polarity * rng.uniform(0.08, 0.55) + rng.normal(0, 0.08, 3)
    return Kind(
        radius=np.exp(rng.uniform(np.log(5), np.log(26))),
        spread=rng.uniform(0.05, 0.45),
        elongation=rng.uniform(0, 0.12 if is_round else 1.0),
        squareness=2.0 if is_round else rng.uniform(2, 4.5),
        roughness=rng.uniform(0, 0.03 if is_round else 0.1) * (rng.random() < 0.7),
        fill=ground + contrast * (rng.uniform(-0.2, 0.2) if is_hollow else 1),
        rim=contrast * (1 if is_hollow else rng.normal(0, 0.6) * (rng.random() < 0.5)),
        rim_width=rng.uniform(0.7, 3),
        halo=-polarity * rng.uniform(0, 0.25) * (rng.random() < 0.3),
        dome=rng.normal(0, 0.15),
        shadow=rng.normal(0, 0.12, 2) * (rng.random() < 0.4),
        grain=rng.uniform(0, 0.12) * (rng.random() < 0.6),
        variety=rng.uniform(0.01, 0.09 if rng.random() < 0.8 else 0.25),
        opacity=min(rng.uniform(0.4, 2), 1),
        marks=np.c_[
            rng.uniform((-0.6, -0.2, 0.08, 0.15), (0.6, 0.2, 0.35, 0.9), (3, 4)),
            rng.normal(0, 0.25, (3, 1)) + rng.normal(0, 0.05, (3, 3)),
        ][: rng.choice(4, p=(0.6, 0.2, 0.1, 0.1))],
    )


def _shape(rng: np.random.Generator, kind: Kind) -> np.ndarray:
    """Complex vertices about the origin, lying along x."""
    cos, sin = np.cos(_ANGLES), np.sin(_ANGLES)
    radii = (np.abs(cos) ** kind.squareness + np.abs(sin) ** kind.squareness) ** (-1 / kind.squareness)
    for order in range(3, 8):
        radii *= 1 + kind.roughness * 3 / order * rng.normal() * np.cos(order * _ANGLES + rng.uniform(0, 7))
    radii *= np.clip(kind.radius * np.exp(rng.normal(0, kind.spread)), 3.5, 50)
    stretch = np.exp(kind.elongation * rng.uniform(0.5, 1.1))
    x, y = radii * cos * stretch, radii * sin / stretch
    y += rng.normal(0, 0.08) * kind.elongation * x**2 / x.max()
    return x + 1j * y


def _marks(x: np.ndarray, y: np.ndarray, kind: Kind) -> np.ndarray:
    places, halves, colours = np.split(kind.marks, (2, 4), axis=1)
    offsets = np.abs(np.stack([x, y], axis=2)[:, :, None] - places) / halves
    return ((offsets**kind.squareness).sum(axis=3) < 1) @ colours


def _ground(rng: np.random.Generator, colour: np.ndarray) -> np.ndarray:
    image = colour + _field(rng, 120) * rng.uniform(0, 0.08)
    for grain in np.exp(rng.uniform(np.log(2), np.log(40), 3)):
        image = image + _field(rng, grain) * rng.uniform(0, 0.04) * rng.normal(1, 0.3, 3)
    for _ in range(rng.integers(0, 5) * (rng.random() < 0.5)):  # Edges and lines, which are no objects.
        clutter = Image.new("F", (_SIDE, _SIDE))
        ends = (rng.uniform(-200, _SIDE + 200, 4)).tolist()
        ImageDraw.Draw(clutter).line(ends, 1.0, int(rng.choice([1, 2, 3, 60, 120])))
        image += np.array(clutter)[:, :, None] * rng.normal(0, 0.15)
    for draw in (_print, _arcs, _fibres, _dust):
        if rng.random() < 0.22:
            clutter = Image.new("L", (_SIDE, _SIDE))
            draw(ImageDraw.Draw(clutter), rng)
            image += np.array(clutter)[:, :, None] / 255 * (rng.normal(0, 0.22) + rng.normal(0, 0.04, 3))
    return image


def _print(pen: ImageDraw.ImageDraw, rng: np.random.Generator) -> None:
    lines = ("".join(rng.choice(list(string.ascii_letters + string.digits), 14)) for _ in range(3))
    font = ImageFont.load_default(rng.uniform(12, 48))
    pen.text(rng.uniform(-30, _SIDE - 70, 2).tolist(), "\n".join(lines), 255, font)


def _arcs(pen: ImageDraw.ImageDraw, rng: np.random.Generator) -> None:
    centre, radius = rng.uniform(-100, _SIDE + 100, 2), rng.uniform(150, 300)
    for own in radius + rng.uniform(-20, 20, 4):
        pen.circle(centre.tolist(), own, None, int(rng.integers(90, 256)), int(rng.integers(1, 7)))


def _fibres(pen: ImageDraw.ImageDraw, rng: np.random.Generator) -> None:
    heading, width = rng.uniform(0, np.pi), int(rng.integers(1, 5))
    for start in rng.uniform(-40, _SIDE + 40, (rng.integers(10, 120), 2)):
        headings = heading + rng.normal(0, 0.5) + np.cumsum(rng.normal(0, 0.25, 20))
        path = start + np.cumsum(8 * np.c_[np.cos(headings), np.sin(headings)], axis=0)
        pen.line(path.ravel().tolist(), int(rng.integers(60, 256)), width)


def _dust(pen: ImageDraw.ImageDraw, rng: np.random.Generator) -> None:
    for place in rng.uniform(0, _SIDE, (rng.integers(20, 400), 2)):
        pen.circle(place.tolist(), rng.uniform(0.3, 1.2), int(rng.integers(80, 256)))


def _scene(rng: np.random.Generator, round_only: bool) -> Scene:
    ground = rng.uniform(0.05, 0.9) + rng.normal(0, 0.08, 3)
    kind, image, taken = _kind(rng, ground, round_only), _ground(rng, ground), np.zeros((_SIDE, _SIDE), bool)
    grain, outlines, overlap = _field(rng, rng.uniform(1.5, 7)), [], rng.choice([0, 0.03, 0.15, 0.3])
    headings = _field(rng, 100) * rng.choice([0.7, 30])
    tries = int(min((_SIDE / kind.radius) ** 2 * np.exp(rng.uniform(-3.5, 1.8)), 1200)) + 3
    for centre in rng.uniform(0, _SIDE, (tries, 2)):
        if taken[int(centre[1]), int(centre[0])]:
            continue
        heading, shape = np.exp(1j * headings[int(centre[1]), int(centre[0]), 0]), _shape(rng, kind)
        outline = centre + (shape * heading).view(float).reshape(-1, 2)
        low, high = np.array([outline.min(axis=0) - 6, outline.max(axis=0) + 7]).clip(0, _SIDE).astype(int)
        part, fine = np.s_[low[1] : high[1], low[0] : high[0]], Image.new("L", tuple(4 * (high - low)))
        ImageDraw.Draw(fine).polygon((4 * (outline - low)).ravel().tolist(), 255)
        cover = np.array(fine.reduce(4)) / 255
        if (cover * taken[part]).sum() <= overlap * cover.sum():
            y, x = np.mgrid[part]
            own = (x - centre[0] + 1j * (y - centre[1])) / heading
            marks = _marks(own.real / shape.real.max(), own.imag / shape.imag.max(), kind)
            _paint(image[part], cover, kind.grain * grain[part] + marks, kind, rng)
            taken[part] |= cover > 0.5
            outlines.append(outline.clip(0, _SIDE))
    image = ndimage.gaussian_filter(image, (*[rng.uniform(0.3, 0.5 + kind.radius / 14)] * 2, 0))
    image += rng.normal(0, rng.uniform(0.003, 0.04), (_SIDE, _SIDE, 1))
    pixels = (255 * (image if rng.random() < 0.5 else image.mean(axis=2)).clip(0, 1)).astype(np.uint8)
    shapes = Outlines.of(outlines)
    name = ("long" if kind.elongation > 0.3 else "compact") + (" marked" if len(kind.marks) else "")
    return Scene(
        name, partial(np.copy, pixels), objects=replace(Detections.of_boxes(shapes.boxes), outlines=shapes)
    )


def _paint(
    image: np.ndarray, cover: np.ndarray, pattern: np.ndarray, kind: Kind, rng: np.random.Generator
) -> None:
    depth = ndimage.distance_transform_edt(np.pad(cover > 0.5, 4, "edge"))[4:-4, 4:-4]
    height = np.sqrt(depth / max(depth.max(), 1))
    light = kind.dome * (height - 0.7) + np.tensordot(kind.shadow, np.gradient(height), 1) * kind.radius
    rim = np.exp(-((depth / (1 + kind.rim_width)) ** 2))[:, :, None]
    colour = kind.fill + kind.variety * (rng.normal() + rng.normal(0, 0.5, 3))
    image += kind.halo * 2 * ndimage.gaussian_filter(cover, 2)[:, :, None]
    image += (
        kind.opacity
        * cover[:, :, None]
        * (colour + light[:, :, None] + 1.5 * rim * kind.rim + pattern - image)
    )
