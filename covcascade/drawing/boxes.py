"""The colours of classes, and plain boxes."""

import colorsys
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw

from covcascade.drawing.display import to_display

Color = tuple[int, int, int]

# Okabe and Ito's colours, which colour-blind readers can tell apart, the brightest first.
PALETTE: tuple[Color, ...] = (
    (230, 159, 0),
    (86, 180, 233),
    (0, 158, 115),
    (240, 228, 66),
    (204, 121, 167),
    (213, 94, 0),
    (0, 114, 178),
)


def class_color(index: int) -> Color:
    """The colour that every picture gives this class. After the palette, hues go by the golden angle."""
    if index < len(PALETTE):
        return PALETTE[index]
    red, green, blue = colorsys.hsv_to_rgb(index * 0.382 % 1, (0.9, 0.5)[index % 2], 255)
    return round(red), round(green), round(blue)


def draw_boxes(image: np.ndarray, boxes: np.ndarray, colors: Sequence[Color]) -> np.ndarray:
    """A displayable copy of the image with each of (n, 4) boxes outlined in its colour."""
    picture = Image.fromarray(to_display(image))
    pen = ImageDraw.Draw(picture)
    for (x0, y0, x1, y1), color in zip(np.rint(boxes).astype(int).tolist(), colors, strict=True):
        width = min(max(min(x1 - x0, y1 - y0) // 24, 1), 3)
        pen.rectangle((x0, y0, max(x1 - 1, x0), max(y1 - 1, y0)), outline=color, width=width)
    return np.array(picture)
