"""An image with its objects' outlines and numbers, their count, and a scale bar."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageDraw

from covcascade.drawing.boxes import Color
from covcascade.drawing.display import to_display
from covcascade.drawing.strokes import draw_figures, draw_lines, font
from covcascade.geometry.boxes import box_centres, box_sizes
from covcascade.geometry.outlines import Outlines

_SMALLEST_FONT, _CLEAR_FONT = 8, 10
_DIGIT_WIDTH = 0.64
"""In font sizes."""
_NUMBER_SHARE = 0.55
"""How much of a usual object's width its number may cover."""
_MOST_ZOOM, _MOST_ZOOMED_PIXELS = 4, 6_000_000
_LEAST_CAPTIONED_SIDE = 128


@dataclass(frozen=True, eq=False)
class Overlay:
    """What is drawn over an image, in its pixels."""

    outlines: Outlines
    colors: np.ndarray
    """(n, 3)."""
    dashed: np.ndarray
    """(n,) booleans."""
    legend: Sequence[tuple[str, Color]] = ()
    numbered: bool | None = False
    """Objects are numbered from 1. None means only if the numbers fit in them."""
    scores: np.ndarray | None = None
    scale: tuple[float, str] | None = None
    """A pixel's width and its unit, for the scale bar."""

    def zoom_for_numbers(self, shape: Sequence[int]) -> int:
        """The whole factor to enlarge a picture by, so that clear numbers don't hide its objects."""
        wanted = 1 if self.numbered is False else math.ceil(_CLEAR_FONT / max(self._font_size(1.0), 1))
        return max(min(wanted, _MOST_ZOOM, math.isqrt(_MOST_ZOOMED_PIXELS // (shape[0] * shape[1]))), 1)

    def draw(self, image: np.ndarray, zoom: float = 1.0) -> np.ndarray:
        """An 8-bit RGB picture, `zoom` times as wide and high as the image."""
        picture = _resized(image, zoom)
        factors = np.divide(picture.shape[1::-1], image.shape[1::-1])
        outlines = Outlines(self.outlines.vertices * factors, self.outlines.starts)
        side = max(picture.shape[:2])
        width = np.floor(2 * np.clip(self._usual_size() * zoom / 28, 1, max(side / 1200, 1.5))) / 2
        draw_lines(picture, outlines, self.colors, width, self.dashed)
        size, centres = self._font_size(zoom), box_centres(outlines.boxes)
        texts: list[str] = []
        if self.numbered or (self.numbered is None and size >= _SMALLEST_FONT * _NUMBER_SHARE):
            texts += map(str, range(1, len(centres) + 1))
        if self.scores is not None:
            texts += map("{:.2f}".format, self.scores.tolist())
        if texts:
            size = round(np.clip(size, _SMALLEST_FONT, max(side / 90, 12)))
            draw_figures(picture, texts, np.resize(centres, (len(texts), 2)), size)
        if min(picture.shape[:2]) >= _LEAST_CAPTIONED_SIDE:
            self._caption(picture, factors[0], max(round(side / 75), 11))
        return picture

    def _usual_size(self) -> float:
        return float(np.median(box_sizes(self.outlines.boxes))) if len(self.outlines) else math.inf

    def _font_size(self, zoom: float) -> float:
        digits = max(len(str(len(self.outlines))), 2 if self.scores is None else 4)
        return min(self._usual_size(), 1e6) * zoom * _NUMBER_SHARE / (digits * _DIGIT_WIDTH)

    def _caption(self, picture: np.ndarray, zoom: float, size: int) -> None:
        """The legend in the top left corner, and the scale bar in the bottom right."""
        height, width, gap = *picture.shape[:2], size // 3
        if self.legend:
            lines = [(" ".join(text.split())[:60], color) for text, color in self.legend]
            lines = lines[: max(height // 2 // (size + gap), 1)]
            longest = max(font(size).getlength(text) for text, _ in lines)
            corner = picture[: len(lines) * (size + gap) + gap, : round(longest) + 2 * gap]
            panel = Image.fromarray(corner // 3)
            for row, (text, color) in enumerate(lines):
                ImageDraw.Draw(panel).text((gap, gap // 2 + row * (size + gap)), text, color, font(size))
            corner[:] = panel
        if self.scale:
            pixel, unit = self.scale
            length = round_length(width / 5 / zoom * pixel)
            bar, text = round(length / pixel * zoom), f"{length:g} {unit}"
            inner = max(bar, round(font(size).getlength(text)))
            corner = picture[-(size + 4 * gap) :, -(inner + 2 * gap) :]
            panel = Image.fromarray(corner // 3)
            pen, left = ImageDraw.Draw(panel), (panel.width - bar) // 2
            pen.text((panel.width // 2, gap // 2), text, "white", font(size), "ma")
            pen.rectangle((left, size + 2 * gap, left + bar - 1, size + 3 * gap - 1), "white")
            corner[:] = panel


def round_length(most: float) -> float:
    """The greatest of 1, 2 or 5 times a power of ten that is no more than this.

    >>> round_length(730), round_length(0.3)
    (500.0, 0.2)
    """
    power = 10.0 ** math.floor(math.log10(most))
    return power * max(step for step in (1, 2, 5) if step == 1 or step * power <= most)


def _resized(image: np.ndarray, zoom: float) -> np.ndarray:
    """A displayable picture that may be drawn on."""
    if zoom == 1:
        shown = to_display(image)
        return shown.copy() if np.may_share_memory(shown, image) else shown
    size = max(round(image.shape[1] * zoom), 1), max(round(image.shape[0] * zoom), 1)
    step = max(int(0.7 / zoom), 1)  # Most pixels of a far larger image need not be looked at.
    return np.array(
        Image.fromarray(to_display(image[::step, ::step])).resize(size, Image.Resampling.BILINEAR)
    )
