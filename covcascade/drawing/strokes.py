"""Smooth lines and small figures, drawn in place on RGB or RGBA uint8 pictures, many thousands at a time."""

import importlib.util
import math
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from covcascade.geometry.outlines import Outlines
from covcascade.simd import inline, kernel

_CHARACTERS = "0123456789."
_DASH = 3.0
"""The length of a dash and of a gap, in widths of the line."""


@lru_cache(maxsize=16)
def font(size: int) -> ImageFont.FreeTypeFont:
    """Matplotlib's copy of DejaVu Sans, which has µ, Å, Greek and Cyrillic, without that slow import."""
    package = importlib.util.find_spec("matplotlib")
    assert package and package.origin
    path = Path(package.origin).parent / "mpl-data/fonts/ttf/DejaVuSans.ttf"
    return ImageFont.truetype(path, size, layout_engine=ImageFont.Layout.BASIC)


def draw_lines(
    picture: np.ndarray, outlines: Outlines, colors: np.ndarray, width: float, dashed: np.ndarray
) -> None:
    """Each outline in its own of (n, 3) colours, and broken where `dashed` is true."""
    _lines(picture, outlines.vertices, outlines.starts, colors.astype(float), float(width), dashed)


def draw_figures(picture: np.ndarray, texts: Sequence[str], centres: np.ndarray, size: int) -> None:
    """Numbers in white with a dark rim, about (n, 2) centres. One moves down if its place is taken."""
    characters = np.array(texts, "S").reshape(-1, 1).view(np.uint8)
    taken = np.zeros(picture.shape[:2], bool)
    _figures(picture, characters, np.ascontiguousarray(centres, float), *_glyphs(size), taken)


@lru_cache(maxsize=16)
def _glyphs(size: int) -> tuple[np.ndarray, np.ndarray]:
    """By ASCII code: the opacities (128, 2, h, w) of rim and ink, and the widths to advance by."""
    _, top, right, bottom = map(int, font(size).getbbox("0"))
    opacities = np.zeros((128, 2, bottom - top + 2, right + 2), np.float32)
    advances = np.zeros(128, np.int64)
    for character in _CHARACTERS:
        advances[ord(character)] = round(font(size).getlength(character))
        for layer, (stroke, strength) in enumerate([(1, 0.7), (0, 1.4)]):
            tile = Image.new("L", opacities.shape[:1:-1])
            ImageDraw.Draw(tile).text((1, 1 - top), character, 255, font(size), stroke_width=stroke)
            opacities[ord(character), layer] = np.minimum(np.asarray(tile) / 255 * strength, 1)
    return opacities, advances


@inline
def _blend(picture: np.ndarray, x: int, y: int, color: tuple[float, float, float], opacity: float) -> None:
    if opacity > 0 and 0 <= y < picture.shape[0] and 0 <= x < picture.shape[1]:
        for channel in range(3):
            picture[y, x, channel] = picture[y, x, channel] * (1 - opacity) + color[channel] * opacity + 0.5
        if picture.shape[2] > 3:
            picture[y, x, 3] = picture[y, x, 3] * (1 - opacity) + 255 * opacity + 0.5


@kernel
def _lines(
    picture: np.ndarray,
    vertices: np.ndarray,
    starts: np.ndarray,
    colors: np.ndarray,
    width: float,
    dashed: np.ndarray,
) -> None:
    for number in range(len(colors)):
        polygon, travelled = vertices[starts[number] : starts[number + 1]], 0.0
        color = colors[number, 0], colors[number, 1], colors[number, 2]
        for end in range(len(polygon)):
            x, y = polygon[end - 1, 0], polygon[end - 1, 1]
            run, rise = polygon[end, 0] - x, polygon[end, 1] - y
            length = math.sqrt(run * run + rise * rise)
            if not 0 < length < math.inf:
                continue
            # Step along the longer axis, and shade the pixels across it by their distance from the line.
            steep = abs(rise) > abs(run)
            u, v, du, dv = (y, x, rise, run) if steep else (x, y, run, rise)
            reach = width / 2 * length / abs(du) + 0.5
            first = max(min(u, u + du) - width / 2, 0.0)
            last = min(max(u, u + du) + width / 2, picture.shape[0 if steep else 1])
            for along in range(math.ceil(first - 0.5), math.ceil(last - 0.5)):
                share = (along + 0.5 - u) / du
                if dashed[number] and (travelled + share * length) / (_DASH * width) % 2 > 1:
                    continue
                middle = v + share * dv - 0.5
                for across in range(math.ceil(middle - reach), math.floor(middle + reach) + 1):
                    column, row = (across, along) if steep else (along, across)
                    _blend(picture, column, row, color, min(reach - abs(across - middle), 1.0))
            travelled += length


@kernel
def _figures(
    picture: np.ndarray,
    texts: np.ndarray,
    centres: np.ndarray,
    opacities: np.ndarray,
    advances: np.ndarray,
    taken: np.ndarray,
) -> None:
    height, tile_width = opacities.shape[2:]
    for number in range(len(texts)):
        if not (0 <= centres[number, 0] <= taken.shape[1] and 0 <= centres[number, 1] <= taken.shape[0]):
            continue
        width = 2
        for character in texts[number]:
            width += advances[character]
        left = max(min(round(centres[number, 0] - width / 2), taken.shape[1] - width), 0)
        top = max(min(round(centres[number, 1] - height / 2), taken.shape[0] - height), 0)
        lowest = min(top + height, taken.shape[0] - height)
        for y in range(top, min(top + 2 * height, taken.shape[0])):
            for x in range(max(left - 1, 0), min(left + width + 1, taken.shape[1])):
                if taken[y, x] and top <= y < top + height:
                    top = min(y + 1, lowest)
        for y in range(top + 1, min(top + height - 1, taken.shape[0])):
            for x in range(left, min(left + width, taken.shape[1])):
                taken[y, x] = True
        for layer in range(2):
            start, shade = left, 255.0 * layer
            for character in texts[number]:
                for y in range(height):
                    for x in range(tile_width):
                        opacity = opacities[character, layer, y, x]
                        _blend(picture, start + x, top + y, (shade, shade, shade), opacity)
                start += advances[character]
