"""What every image decoder shares: the pixel limit, and the interface of an open file."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from covcascade.errors import InputError
from covcascade.io.calibration import Calibration

MAX_PIXELS = 20_000 * 20_000
MAX_VALUES = 4 * MAX_PIXELS
"""In all the channels of a frame."""
_CODEC_BYTES = 256 << 20
_CODEC_BYTES_A_PIXEL = 16


class PictureFile(ABC):
    """An open image file whose header has been read."""

    size: tuple[int, int]
    """The first frame's width and height as stored."""
    orientation = 1
    """The EXIF code that says how to turn it for display."""
    frame_count = 1
    hyperstack_shape = (1, 1)
    """Its numbers of channels and of slices."""
    is_cropped = False
    """Whether `frame` may leave out a part of what is stored."""

    @abstractmethod
    def frame(self, index: int, raw: bool = False) -> np.ndarray:
        """The pixels as stored, (h, w) or (h, w, channels). If `raw`, a palette is not applied."""

    def calibrations(self) -> list[Calibration | None]:
        """The size of each frame's pixels as stored."""
        return [None] * self.frame_count

    def close(self) -> None:  # noqa: B027
        """Release what the decoder opened itself."""


def mislabelled(path: str | Path, size: tuple[int, ...], labelled_size: tuple[int, int] | None) -> InputError:
    actual, stated = ("×".join(map(str, each or ())) for each in (size, labelled_size))
    return InputError(
        f"{path}: it is {actual} pixels, but was labelled at {stated}: "
        "use the image that was labelled, or correct the size in the labels"
    )


def check_pixel_limit(path: str | Path, width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise InputError(f"{path}: {width}×{height} pixels is over the limit of {MAX_PIXELS:,}")
    if width < 1 or height < 1:
        raise InputError(f"{path}: the image has no pixels")


def check_value_limit(path: str | Path, width: int, height: int, channels: int) -> None:
    check_pixel_limit(path, width, height)
    if width * height * channels > MAX_VALUES:
        raise InputError(
            f"{path}: {channels} channels of {width}×{height} are over the limit of {MAX_VALUES:,} values"
        )


@contextmanager
def decoding(width: int = 0, height: int = 0) -> Iterator[None]:
    """Many codecs report lack of memory as damage. If one fails and memory is short, raise MemoryError."""
    try:
        yield
    except (InputError, EOFError):
        raise
    except Exception:
        np.empty(_CODEC_BYTES + _CODEC_BYTES_A_PIXEL * width * height, np.uint8)  # Reserved, never touched.
        raise


def side_by_side(planes: list[np.ndarray]) -> np.ndarray:
    """Planes of (h, w) or (h, w, samples) as one picture, which is (h, w) if it has one channel."""
    pixels = planes[0] if len(planes) == 1 else np.dstack(planes)
    return pixels[..., 0] if pixels.shape[2:] == (1,) else pixels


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


def upright_points(points: np.ndarray, orientation: int, size: tuple[int, int]) -> np.ndarray:
    """Where `turned_upright` takes (n, 2) x, y of a picture with this stored width and height.

    >>> upright_points([[1, 2]], 6, (30, 20)).tolist()
    [[18.0, 1.0]]
    """
    step = -1 if orientation in (5, 6, 7, 8) else 1
    turned = np.asarray(points, float)[..., ::step]
    return np.where([orientation in (2, 3, 6, 7), orientation in (3, 4, 7, 8)], size[::step] - turned, turned)
