"""The one image loader, for training and detection. Values keep their type, depth and scale."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from covcascade.errors import InputError
from covcascade.io.calibration import Calibration, MapTransform
from covcascade.io.files import VIDEO_SUFFIXES, reading, suffix_of
from covcascade.io.pictures import PictureFile, check_pixel_limit, turned_upright


@contextmanager
def _opened(path: str | Path, content: bytes | None = None) -> Iterator[PictureFile]:
    with reading(path, "an image"), open(path, "rb") if content is None else io.BytesIO(content) as file:
        signature = file.read(2)
        file.seek(0)
        if not signature:
            raise InputError(f"{path}: the file is empty")
        picture: PictureFile
        if signature in (b"II", b"MM"):
            from covcascade.io.tiff import TiffFile

            picture = TiffFile(Path(path), file)
        else:
            from covcascade.io.bitmaps import BitmapFile

            picture = BitmapFile(Path(path), file, signature)
        check_pixel_limit(path, *picture.size)
        yield picture


def _upright_size(picture: PictureFile) -> tuple[int, int]:
    return picture.size[::-1] if picture.orientation in (5, 6, 7, 8) else picture.size


def _pixels(picture: PictureFile, frame: int, orientation: int, raw: bool = False) -> np.ndarray:
    pixels = turned_upright(picture.frame(frame, raw), orientation)
    return np.ascontiguousarray(pixels, pixels.dtype.newbyteorder("="))


def read_image(
    path: str | Path,
    frame: int = 0,
    labelled_size: tuple[int, int] | None = None,
    content: bytes | None = None,
) -> np.ndarray:
    """The picture as (h, w) or (h, w, channels), turned upright. `frame` picks from a stack.

    `labelled_size` is the width and height that a label file states. Some labelling tools ignore
    the orientation, and the size tells which way up they showed the picture.
    `content` is the bytes of an image that the file at `path` embeds.
    """
    with _opened(path, content) as picture:
        if not 0 <= frame < picture.frame_count:
            raise InputError(f"{path}: it has no frame {frame}, only 0 to {picture.frame_count - 1}")
        if labelled_size in (None, _upright_size(picture)):
            return _pixels(picture, frame, picture.orientation)
        if labelled_size == picture.size:
            return _pixels(picture, frame, orientation=1)
        actual, stated = ("×".join(map(str, size or ())) for size in (_upright_size(picture), labelled_size))
        raise InputError(
            f"{path}: it is {actual} pixels, but was labelled at {stated}: "
            "use the image that was labelled, or correct the size in the labels"
        )


def numbered_frames(path: str | Path) -> Iterator[tuple[int | None, np.ndarray]]:
    """Each picture of a TIFF stack with its index, one at a time. Other images give one, with None."""
    with _opened(path) as picture:
        for frame in range(picture.frame_count):
            yield frame if picture.frame_count > 1 else None, _pixels(picture, frame, picture.orientation)


def read_frames(path: str | Path) -> Iterator[np.ndarray]:
    """Each picture of a TIFF stack, one at a time. Other images give one picture."""
    return (pixels for _, pixels in numbered_frames(path))


def read_masks(path: str | Path) -> Iterator[np.ndarray]:
    """As `read_frames`, but with the stored numbers where a palette would turn them into colours."""
    with _opened(path) as picture:
        for frame in range(picture.frame_count):
            yield _pixels(picture, frame, picture.orientation, raw=True)


def is_stored_upright(path: str | Path) -> bool:
    """Whether tools that honour EXIF orientation and tools that don't show the same picture."""
    with _opened(path) as picture:
        return picture.orientation not in range(2, 9)


def hyperstack_shape(path: str | Path) -> tuple[int, int]:
    """The channels and the slices of an ImageJ hyperstack; (1, 1) for any other image."""
    from covcascade.io.tiff import TiffFile

    with _opened(path) as picture:
        return picture.hyperstack_shape() if isinstance(picture, TiffFile) else (1, 1)


def frame_count(path: str | Path) -> int:
    with _opened(path) as picture:
        return picture.frame_count


def image_size(path: str | Path) -> tuple[int, int]:
    """The width and height that `read_image` gives, from the header alone."""
    with _opened(path) as picture:
        return _upright_size(picture)


def calibration(path: str | Path) -> Calibration | None:
    """The size of a pixel of the upright picture, or None if the file does not state it."""
    from covcascade.io.tiff import TiffFile

    if suffix_of(path) in VIDEO_SUFFIXES:
        return None
    with _opened(path) as picture:
        stored = picture.calibration() if isinstance(picture, TiffFile) else None
        if stored and picture.orientation in (5, 6, 7, 8):
            return Calibration(stored.height, stored.width, stored.unit)
        return stored


def map_transform(path: str | Path) -> MapTransform | None:
    """Where a GeoTIFF's pixels lie on the map, or None for any other file."""
    from covcascade.io.tiff import TiffFile

    if suffix_of(path) in VIDEO_SUFFIXES:
        return None
    with _opened(path) as picture:
        return picture.map_transform() if isinstance(picture, TiffFile) else None


def pixel_size(path: str | Path) -> tuple[float, str] | None:
    """The width of a pixel and its unit, such as (0.65, "µm"), if the file is calibrated."""
    found = calibration(path)
    return (found.width, found.unit) if found else None
