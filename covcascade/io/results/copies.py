"""Putting each searched picture beside its exported labels."""

import shutil
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from covcascade.errors import InputError
from covcascade.io.files import IMAGE_SUFFIXES, VIDEO_SUFFIXES, suffix_of
from covcascade.io.images import is_stored_upright, read_frames, read_image
from covcascade.io.results.record import ImageResult
from covcascade.io.video import read_video


class PictureCopier:
    """Copies, not links: an edit in the labelling tool must not reach the user's original."""

    def __init__(self) -> None:
        self._path: Path | None = None
        self._frames: Iterator[tuple[int, np.ndarray]] = iter(())
        self._next_frame = 0

    def copy(self, result: ImageResult, path: Path, folder: Path, stem: str) -> Path:
        suffix = suffix_of(path)
        if result.frame is not None:
            return _save(self._frame(path, result.frame), folder, stem, lossy=suffix in VIDEO_SUFFIXES)
        if suffix == ".json":
            from covcascade.io.labels.labelme import read_embedded_image

            return _save(read_embedded_image(path), folder, stem)
        if suffix in IMAGE_SUFFIXES and is_stored_upright(path):
            return Path(shutil.copyfile(path, folder / f"{stem}{path.suffix}"))
        # Labelling tools disagree about EXIF orientation, so they get the pixels as they were searched.
        return _save(read_image(path, 0, (result.width, result.height)), folder, stem)

    def _frame(self, path: Path, index: int) -> np.ndarray:
        """Results come in order, so one pass over a video serves all its frames."""
        if path != self._path or index < self._next_frame:
            self._path = path
            self._frames = enumerate(
                read_video(path) if suffix_of(path) in VIDEO_SUFFIXES else read_frames(path)
            )
        for number, pixels in self._frames:
            if number == index:
                self._next_frame = index + 1
                return pixels
        raise InputError(f"{path}: it has no frame {index}")


def _save(pixels: np.ndarray, folder: Path, stem: str, lossy: bool = False) -> Path:
    if pixels.dtype == np.uint8:
        from PIL import Image

        path = folder / f"{stem}{'.jpg' if lossy else '.png'}"
        Image.fromarray(pixels).save(path, quality=95, compress_level=1)
    else:
        import tifffile

        path = folder / f"{stem}.tif"
        tifffile.imwrite(path, pixels, photometric="rgb" if pixels.ndim == 3 else "minisblack")
    return path
