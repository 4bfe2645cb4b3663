"""The one image loader, for training and detection. Values keep their type, depth and scale."""

import io
import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

from covcascade.errors import InputError
from covcascade.io.calibration import Calibration, MapTransform
from covcascade.io.decoders import decoder_for
from covcascade.io.files import LABEL_SUFFIXES, VIDEO_SUFFIXES, reading, suffix_of
from covcascade.io.pictures import (
    PictureFile,
    check_pixel_limit,
    decoding,
    mislabelled,
    turned_upright,
    upright_points,
)

_TRANSPOSED = (5, 6, 7, 8)
_UNPLACED_SUFFIXES = VIDEO_SUFFIXES | LABEL_SUFFIXES
"""Videos, and label files that embed a picture, state neither a pixel's size nor its place."""


class _BoundedFile(io.BufferedReader):
    """Python allocates all that a read asks for, so a damaged length would pass for lack of memory."""

    def __init__(self, path: str | Path) -> None:
        super().__init__(io.FileIO(os.fspath(path)))
        self._size = os.fstat(self.fileno()).st_size

    def read(self, size: int | None = -1, /) -> bytes:
        return super().read(-1 if size is None or size > self._size else size)


@contextmanager
def open_picture(path: str | Path, content: bytes | None = None) -> Iterator[PictureFile]:
    """The file with its header read. What goes wrong inside the block becomes an `InputError`."""
    with (
        reading(path, "an image"),
        _BoundedFile(path) if content is None else io.BytesIO(content) as file,
        decoding(),
        closing(decoder_for(Path(path), file)) as picture,
    ):
        check_pixel_limit(path, *picture.size)
        with decoding(*picture.size):
            yield picture


def _upright_size(picture: PictureFile) -> tuple[int, int]:
    return picture.size[::-1] if picture.orientation in _TRANSPOSED else picture.size


def _turned(pixels: np.ndarray, orientation: int) -> np.ndarray:
    return np.ascontiguousarray(turned_upright(pixels, orientation), pixels.dtype.newbyteorder("="))


def upright_frame(
    path: str | Path, picture: PictureFile, frame: int, labelled_size: tuple[int, int] | None = None
) -> np.ndarray:
    """`read_image` for a file that is open."""
    if not 0 <= frame < picture.frame_count:
        raise InputError(f"{path}: it has no frame {frame}, only 0 to {picture.frame_count - 1}")
    stored = picture.frame(frame)
    size = stored.shape[1::-1]
    upright_size = size[::-1] if picture.orientation in _TRANSPOSED else size
    if labelled_size in (None, upright_size) or (picture.is_cropped and labelled_size == picture.size):
        return _turned(stored, picture.orientation)
    if labelled_size == size:
        return _turned(stored, orientation=1)
    raise mislabelled(path, upright_size, labelled_size)


def read_image(
    path: str | Path,
    frame: int = 0,
    labelled_size: tuple[int, int] | None = None,
    content: bytes | None = None,
) -> np.ndarray:
    """The picture as (h, w), or (h, w, channels) with all its channels, turned upright.

    Values keep the file's type and depth. `frame` picks from a stack, counting from 0.
    `labelled_size` is the width and height that a label file states. Some labelling tools ignore
    the orientation, and the size tells which way up they showed the picture.
    `content` is the bytes of an image that the file at `path` embeds.

    >>> import tifffile
    >>> path = getfixture("tmp_path") / "cells.tif"
    >>> tifffile.imwrite(path, np.zeros((2, 48, 64), np.uint16), imagej=True, metadata={"axes": "CYX"})
    >>> image = read_image(path)
    >>> image.shape, image.dtype.name
    ((48, 64, 2), 'uint16')
    """
    with open_picture(path, content) as picture:
        return upright_frame(path, picture, frame, labelled_size)


def numbered_frames(path: str | Path) -> Iterator[tuple[int | None, np.ndarray]]:
    """Each picture of a stack with its index, one at a time. Other images give one, with None."""
    with open_picture(path) as picture:
        for frame in range(picture.frame_count):
            yield frame if picture.frame_count > 1 else None, upright_frame(path, picture, frame)


def read_frames(path: str | Path) -> Iterator[np.ndarray]:
    """Each picture of a stack as `read_image` gives it, one at a time. Other images give one picture.

    >>> import tifffile
    >>> path = getfixture("tmp_path") / "stack.tif"
    >>> tifffile.imwrite(path, np.zeros((2, 48, 64), np.uint8))
    >>> [frame.shape for frame in read_frames(path)]
    [(48, 64), (48, 64)]
    """
    return (pixels for _, pixels in numbered_frames(path))


def read_masks(path: str | Path) -> Iterator[np.ndarray]:
    """As `read_frames`, but with the stored numbers where a palette would turn them into colours."""
    with open_picture(path) as picture:
        for frame in range(picture.frame_count):
            yield _turned(picture.frame(frame, raw=True), picture.orientation)


def is_stored_upright(path: str | Path) -> bool:
    """Whether any tool shows what `read_image` gives: there is nothing to turn or to cut off."""
    with open_picture(path) as picture:
        return picture.orientation not in range(2, 9) and not picture.is_cropped


def frame_count(path: str | Path) -> int:
    """The number of pictures that `read_frames` gives, from the header alone."""
    with open_picture(path) as picture:
        return picture.frame_count


def image_size(path: str | Path) -> tuple[int, int]:
    """The upright width and height that labelling tools show, with any data bar, from the header alone."""
    with open_picture(path) as picture:
        return _upright_size(picture)


def _stored_calibrations(picture: PictureFile) -> list[Calibration | None]:
    """Metadata that makes no sense does not cost the picture."""
    try:
        with np.errstate(all="ignore"):
            return picture.calibrations()
    except (ArithmeticError, AttributeError, LookupError, NameError, SyntaxError, TypeError, ValueError):
        return [None] * picture.frame_count


def frame_calibrations(path: str | Path) -> list[Calibration | None]:
    """The size of a pixel in each upright frame of an image file. Its series may differ in magnification."""
    with open_picture(path) as picture:
        stored = _stored_calibrations(picture)
        if picture.orientation in _TRANSPOSED:
            return [each and Calibration(each.height, each.width, each.unit) for each in stored]
        return stored


@lru_cache(maxsize=8)
def _kept_calibrations(path: str | Path, *_version: int) -> list[Calibration | None]:
    """Kept from frame to frame, as opening a stack takes time in proportion to its length."""
    return frame_calibrations(path)


def calibration(path: str | Path, frame: int | None = None) -> Calibration | None:
    """The size of a pixel of the upright picture: that of one `frame`, or else one that all frames share.

    >>> import tifffile
    >>> path = getfixture("tmp_path") / "cells.tif"
    >>> pixels = np.zeros((48, 64), np.uint8)
    >>> tifffile.imwrite(path, pixels, imagej=True, resolution=(4, 2), metadata={"unit": "um"})
    >>> calibration(path)
    Calibration(width=0.25, height=0.5, unit='µm')
    """
    if suffix_of(path) in _UNPLACED_SUFFIXES:
        return None
    if frame is None:
        stated = set(frame_calibrations(path))
        return stated.pop() if len(stated) == 1 else None
    with reading(path, "an image"):
        status = os.stat(path)
    by_frame = _kept_calibrations(path, status.st_ino, status.st_size, status.st_mtime_ns)
    return by_frame[frame] if 0 <= frame < len(by_frame) else None


def map_transform(path: str | Path) -> MapTransform | None:
    """Where the pixels of a GeoTIFF's upright picture lie on the map, or None for any other file.

    >>> import tifffile
    >>> path = getfixture("tmp_path") / "field.tif"
    >>> scale, corner = (33550, "d", 3, (2, 2, 0)), (33922, "d", 6, (0, 0, 0, 500, 900, 0))
    >>> tifffile.imwrite(path, np.zeros((48, 64), np.uint8), extratags=[scale, corner])
    >>> map_transform(path).apply([[10, 10]]).tolist()
    [[520.0, 880.0]]
    """
    from covcascade.io.decoders import tiff, tiff_metadata

    if suffix_of(path) in _UNPLACED_SUFFIXES:
        return None
    with open_picture(path) as picture:
        stored = tiff_metadata.map_transform(picture.tiff) if isinstance(picture, tiff.TiffFile) else None
        if stored is None:
            return None
        origin, across, down = upright_points(np.eye(3, 2, -1), picture.orientation, picture.size)
        turn = np.vstack([np.column_stack([across - origin, down - origin, origin]), [0, 0, 1]])
        return MapTransform(tuple(map(tuple, (stored.matrix @ np.linalg.inv(turn)).tolist())), stored.crs)


@dataclass(frozen=True)
class ImageJView:
    """A file as ImageJ shows it, which its ROIs and Results refer to. It ignores a stored orientation."""

    size: tuple[int, int]
    orientation: int
    frame_count: int
    channels: int
    slices: int
    slices_vary_fastest: bool
    calibration: Calibration | None
    """The unit of its Results, which may come from a printer's resolution."""
    origin: tuple[float, float]
    """The pixel at which calibrated coordinates are 0."""

    def frame_at(self, z: int, t: int) -> int:
        """The frame of a slice and a time point, all counted from 0."""
        return t * self.slices + z if self.slices_vary_fastest else z * (self.frame_count // self.slices) + t

    def to_upright(self, points: np.ndarray) -> np.ndarray:
        """ImageJ's (n, 2) x, y in pixels as those of `read_image`."""
        return upright_points(points, self.orientation, self.size)


def imagej_view(path: str | Path) -> ImageJView:
    """How ImageJ's coordinates, slices and units relate to those of `read_image`."""
    from covcascade.io.decoders import tiff, tiff_metadata

    with open_picture(path) as picture:
        scale, origin, slices_vary_fastest = None, (0.0, 0.0), True
        if isinstance(picture, tiff.TiffFile):
            scale, stated = tiff_metadata.imagej_calibration(picture.tiff), picture.tiff.imagej_metadata or {}
            origin = (float(stated.get("xorigin", 0)), float(stated.get("yorigin", 0)))
            slices_vary_fastest = "ZT" not in picture.tiff.series[0].axes.replace("C", "")
        return ImageJView(
            picture.size,
            picture.orientation,
            picture.frame_count,
            *picture.hyperstack_shape,
            slices_vary_fastest,
            scale or _stored_calibrations(picture)[0],
            origin,
        )
