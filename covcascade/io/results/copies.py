"""Putting each searched picture beside its exported labels, in a file that the labelling tool opens."""

import shutil
import uuid
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import Image

from covcascade.drawing import to_display
from covcascade.errors import InputError
from covcascade.io.calibration import Calibration
from covcascade.io.files import VIDEO_SUFFIXES, suffix_of
from covcascade.io.images import (
    calibration,
    frame_count,
    is_stored_upright,
    read_frames,
    read_image,
)
from covcascade.io.results.record import ImageResult
from covcascade.io.video import read_video

COMMON_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff")
_USUAL_COMPRESSIONS = (1, 5, 7, 8, 32773)
"""None, LZW, JPEG, Deflate and PackBits."""


def is_plain(path: Path) -> bool:
    """Whether this is one 8-bit grey or colour picture, of a type that tools for photographs show."""
    if suffix_of(path) not in (*COMMON_SUFFIXES, ".webp"):
        return False
    try:
        if suffix_of(path) in (".tif", ".tiff"):
            return _is_plain_tiff(path)
        with Image.open(path) as image:
            is_deep = image.format == "PNG" and ";16" in str(image.tile[0].args)
            return image.format in ("PNG", "JPEG", "MPO", "BMP", "WEBP") and not is_deep
    except (OSError, ValueError, Image.DecompressionBombError):
        return False


def _is_plain_tiff(path: Path) -> bool:
    """Further pages and a fourth sample may be a microscope's channels."""
    import tifffile

    with tifffile.TiffFile(path) as tiff:
        page = tiff.pages.first
        kind = (page.photometric, page.samplesperpixel, page.bitspersample, page.dtype)
        is_grey_or_rgb = kind in ((1, 1, 8, np.uint8), (2, 3, 8, np.uint8))
        return is_grey_or_rgb and page.compression in _USUAL_COMPRESSIONS and len(tiff.pages) == 1


def save_view(file: Path | BinaryIO, picture: Path) -> None:
    """Save an 8-bit PNG that shows a picture of any depth and channels."""
    pixels = read_image(picture)
    shown = to_display(pixels)
    Image.fromarray(shown[:, :, 0] if pixels.ndim == 2 else shown).save(file, "PNG", compress_level=1)


class PictureCopier:
    """Copies, not links: an edit in the labelling tool must not reach the user's original.

    A file that the tool `opens` is copied as it is. Others are saved anew with all their values: as TIFF
    where PNG won't do, with the channels as pages or else `interleaved`.
    """

    def __init__(self, opens: Callable[[Path], bool], interleaved: bool) -> None:
        self._opens, self._interleaved = opens, interleaved
        self._path: Path | None = None
        self._frames: Iterator[tuple[int, np.ndarray]] = iter(())
        self._next_frame = 0

    def copy(self, result: ImageResult, path: Path, stem: Path) -> Path:
        """Write the picture at `stem` plus a suffix, and give that path."""
        suffix = suffix_of(path)
        if result.frame is not None:
            pixels = self._frame(path, result.frame)
            return self._save(pixels, stem, calibration(path, result.frame), lossy=suffix in VIDEO_SUFFIXES)
        if suffix == ".json":
            from covcascade.io.labels.labelme import read_embedded_image

            return self._save(read_embedded_image(path), stem, None)
        # Labelling tools disagree about EXIF orientation, so they get the pixels as they were searched.
        if self._opens(path) and is_stored_upright(path) and frame_count(path) == 1:
            return Path(shutil.copyfile(path, stem.with_suffix(path.suffix)))
        return self._save(read_image(path, 0, (result.width, result.height)), stem, calibration(path, 0))

    def _frame(self, path: Path, index: int) -> np.ndarray:
        """Results come in order, so one pass over a video serves all its frames."""
        if path != self._path or index < self._next_frame:
            is_video = suffix_of(path) in VIDEO_SUFFIXES
            self._path = path
            self._frames = enumerate(read_video(path) if is_video else read_frames(path))
        for number, pixels in self._frames:
            if number == index:
                self._next_frame = index + 1
                return pixels
        raise InputError(f"{path}: it has no frame {index}")

    def _save(self, pixels: np.ndarray, stem: Path, pixel: Calibration | None, lossy: bool = False) -> Path:
        channels = np.atleast_3d(pixels).shape[2]
        if pixels.dtype == np.uint8 and channels in (1, 3) and pixel is None:
            path = stem.with_suffix(".jpg" if lossy else ".png")
            Image.fromarray(pixels).save(path, quality=95, compress_level=1)
            return path
        import tifffile

        as_pages = channels not in (1, 3) and not self._interleaved
        metadata: dict[str, object] = {"axes": "CYX" if as_pages else "YXS"[: pixels.ndim]}
        if pixel:
            # Not a random one, so that a later export knows the same picture by its bytes.
            metadata["UUID"] = str(uuid.UUID(int=zlib.crc32(np.ascontiguousarray(pixels).data)))
            metadata |= {"PhysicalSizeX": pixel.width, "PhysicalSizeY": pixel.height}
            metadata |= dict.fromkeys(("PhysicalSizeXUnit", "PhysicalSizeYUnit"), pixel.unit)
        tifffile.imwrite(
            stem.with_suffix(".tif"),
            np.moveaxis(pixels, 2, 0) if as_pages else pixels,
            photometric="rgb" if channels == 3 else "minisblack",
            planarconfig=None if as_pages or channels == 1 else "contig",
            ome=pixel is not None and pixels.dtype.name not in ("int64", "uint64", "float16"),
            metadata=metadata,
        )
        return stem.with_suffix(".tif")
