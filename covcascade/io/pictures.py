"""What every image decoder shares: the pixel limit, and the interface of an open file."""

from pathlib import Path
from typing import Protocol

import numpy as np

from covcascade.errors import InputError

MAX_PIXELS = 20_000 * 20_000


class PictureFile(Protocol):
    """An open image file whose header has been read."""

    size: tuple[int, int]
    """Width and height as stored."""
    orientation: int
    """The EXIF code that says how to turn it for display."""
    frame_count: int

    def frame(self, index: int, raw: bool = False) -> np.ndarray:
        """The pixels as stored, (h, w) or (h, w, channels). If `raw`, a palette is not applied."""


def check_pixel_limit(path: str | Path, width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise InputError(f"{path}: {width}×{height} pixels is over the limit of {MAX_PIXELS:,}")
    if width < 1 or height < 1:
        raise InputError(f"{path}: the image has no pixels")


def without_alpha(pixels: np.ndarray) -> np.ndarray:
    """Grey from grey and alpha, RGB from RGB and alpha."""
    if pixels.ndim == 2:
        return pixels
    return pixels[..., 0] if pixels.shape[2] < 3 else pixels[..., :3]


def grey_if_colourless(pixels: np.ndarray) -> np.ndarray:
    return pixels[..., 0] if (pixels == pixels[..., :1]).all() else pixels


def turned_upright(pixels: np.ndarray, orientation: int) -> np.ndarray:
    """Apply an EXIF orientation, 1 to 8."""
    if orientation in (5, 6, 7, 8):
        pixels = pixels.swapaxes(0, 1)
    if orientation in (2, 3, 6, 7):
        pixels = pixels[:, ::-1]
    if orientation in (3, 4, 7, 8):
        pixels = pixels[::-1]
    return pixels
