"""Pictures of images and what was found in them."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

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
_MOST_CAPTIONS = 200


def class_color(index: int) -> Color:
    """The colour that every picture gives this class."""
    return PALETTE[index % len(PALETTE)]


def to_display(image: np.ndarray) -> np.ndarray:
    """Any grey or colour image as (h, w, 3) uint8. Values that are not 8-bit are stretched to fit."""
    pixels = np.atleast_3d(image)
    pixels = pixels[:, :, :3] if pixels.shape[2] >= 3 else pixels[:, :, :1]
    if pixels.dtype != np.uint8:
        pixels = _stretch(pixels)
    return np.repeat(pixels, 3, axis=2) if pixels.shape[2] == 1 else np.ascontiguousarray(pixels)


def draw_boxes(
    image: np.ndarray,
    boxes: np.ndarray,
    colors: Sequence[Color],
    captions: Sequence[str] = (),
    *,
    ellipses: bool = False,
) -> np.ndarray:
    """A displayable copy of the image with each box, or the ellipse inside it, outlined."""
    picture = Image.fromarray(to_display(image))
    pen = ImageDraw.Draw(picture)
    outline = pen.ellipse if ellipses else pen.rectangle
    corners = np.rint(boxes).astype(int).tolist()
    for (x0, y0, x1, y1), color in zip(corners, colors, strict=True):
        width = min(max(min(x1 - x0, y1 - y0) // 24, 1), 3)
        outline((x0, y0, max(x1 - 1, x0), max(y1 - 1, y0)), outline=color, width=width)
    for (x0, y0, _, _), color, caption in zip(corners, colors, captions, strict=False):
        corner = (max(x0, 0), max(y0 - 12, 0))
        pen.text(corner, caption, fill=color, stroke_width=1, stroke_fill="black")
    return np.array(picture)


def draw_detections(
    image: np.ndarray,
    boxes: np.ndarray,
    scores: np.ndarray,
    classes: np.ndarray,
    class_names: Sequence[str],
) -> np.ndarray:
    """Boxes in their classes' colours, with scores unless so many would hide the picture."""
    names = [f"{name} " if len(class_names) > 1 else "" for name in class_names]
    captions = []
    if len(boxes) <= _MOST_CAPTIONS:
        captions = [f"{names[index]}{score:.2f}" for index, score in zip(classes, scores, strict=True)]
    return draw_boxes(image, boxes, [class_color(index) for index in classes], captions)


def save_picture(path: str | Path, picture: np.ndarray) -> None:
    """Write an 8-bit picture in the format that the path's suffix names."""
    Image.fromarray(picture).save(path, compress_level=1, quality=90)


def _stretch(pixels: np.ndarray) -> np.ndarray:
    step = max(int(np.sqrt(pixels.shape[0] * pixels.shape[1] / 250_000)), 1)
    sample = pixels[::step, ::step].astype(float)
    sample = sample[np.isfinite(sample)]
    # Percentiles, so that a few hot pixels don't turn the picture black.
    low, high = np.percentile(sample, (0.05, 99.95)) if sample.size else (0.0, 1.0)
    gain = 255 / (high - low) if high > low else 0.0
    shown = np.empty(pixels.shape, np.uint8)
    for top in range(0, len(pixels), 256):
        with np.errstate(invalid="ignore"):
            rows = np.nan_to_num((pixels[top : top + 256].astype(float) - low) * gain)
        shown[top : top + 256] = np.rint(rows.clip(0, 255))
    return shown
