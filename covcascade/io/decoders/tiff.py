"""TIFF files: stacks, channel layouts and calibration."""

import math
from pathlib import Path
from typing import BinaryIO

import numpy as np
import tifffile
from tifffile import PHOTOMETRIC

from covcascade.errors import InputError
from covcascade.io.calibration import Calibration
from covcascade.io.decoders import ome, sem, tiff_metadata
from covcascade.io.pictures import (
    MAX_VALUES,
    PictureFile,
    check_value_limit,
    grey_if_colourless,
    side_by_side,
    without_alpha,
)

_MIN_OPAQUE_SHARE = 0.1


class TiffFile(PictureFile):
    """A `PictureFile` whose frames are the planes of a stack, each with all its channels."""

    def __init__(self, path: Path, file: BinaryIO) -> None:
        self._path = path
        # Micro-Manager's own index spans the files of a set, as does OME's, and each file is read alone.
        tiff = tifffile.TiffFile(file, is_mmstack=False)
        self._ome = ome.own_part(tiff.ome_metadata, path.name) if tiff.ome_metadata else None
        if self._ome and self._ome.is_partial:
            file.seek(0)
            tiff = tifffile.TiffFile(file, is_mmstack=False, omexml=self._ome.xml)
        self.tiff = tiff
        self._check_limits(tiff.pages.first)
        self._check_complete()
        full_size = [series for series in tiff.series if not series.keyframe.is_reduced]
        self._frames = [
            (series, pages) for series in full_size or tiff.series for pages in self._channel_pages(series)
        ]
        series, channels = self._frames[0]
        self.size = (int(series.keyframe.imagewidth), int(series.keyframe.imagelength))
        self.orientation = int(series.keyframe.tags.valueof("Orientation", 1))
        self.frame_count = len(self._frames)
        self.hyperstack_shape = (len(channels), series.sizes.get("depth", 1))
        self._bar_height = sem.stated_bar_height(tiff)
        self.is_cropped = self._bar_height != 0

    def _check_limits(self, page: tifffile.TiffPage) -> None:
        check_value_limit(self._path, page.imagewidth, page.imagelength, page.samplesperpixel)
        if max(page.size, math.prod(page.chunks)) > MAX_VALUES:
            raise InputError(f"{self._path}: a page is over the limit of {MAX_VALUES:,} values")

    def _check_complete(self) -> None:
        """tifffile reads a cut-off stack as a shorter one, which would lose frames without a word."""
        handle, pages = self.tiff.filehandle, self.tiff.pages
        stated = (self.tiff.imagej_metadata or {}).get("images", 1)
        handle.seek(pages.next_page_offset or 0)
        ends = handle.read(self.tiff.tiff.offsetsize) == bytes(self.tiff.tiff.offsetsize)
        if not ends or (len(pages) < stated and stated * pages.first.nbytes > handle.size):
            raise EOFError("the file is cut off")

    def _channel_pages(self, series: tifffile.TiffPageSeries) -> list[list[int]]:
        """For each frame, the numbers of its channels' pages within the series."""
        key, outer = series.keyframe, len(series.shape)
        self._check_limits(key)
        while outer and math.prod(series.shape[outer:]) < key.size:
            outer -= 1
        count = math.prod(series.shape[:outer])
        if count > self.tiff.filehandle.size:
            raise EOFError("the file is cut off")
        numbers = np.arange(count).reshape(series.shape[:outer])
        if "C" in series.axes[:outer] and key.samplesperpixel == 1:
            numbers = np.moveaxis(numbers, series.axes.index("C"), -1)
        else:
            numbers = numbers[..., None]
        frames = numbers.reshape(-1, numbers.shape[-1]).tolist()
        if self._ome and self._ome.is_partial:
            frames = [[number for number in frame if series[number] is not None] for frame in frames]
        return [frame for frame in frames if frame]

    def frame(self, index: int, raw: bool = False) -> np.ndarray:
        series, numbers = self._frames[index]
        check_value_limit(self._path, series.keyframe.imagewidth, series.keyframe.imagelength, len(numbers))
        stored = (self._samples(series, number) for number in numbers)
        planes = [
            without_alpha(samples) if raw else self._plain(samples, series.keyframe) for samples in stored
        ]
        pixels = side_by_side(planes)
        if raw:
            return pixels
        bar_height = sem.drawn_bar_height(pixels) if self._bar_height is None else self._bar_height
        return pixels[: len(pixels) - bar_height]

    def _samples(self, series: tifffile.TiffPageSeries, number: int) -> np.ndarray:
        """One page as (h, w, samples)."""
        key = series.keyframe
        if series.is_truncated and series.dataoffset is not None:
            # ImageJ describes only the first page of a very large stack.
            self.tiff.filehandle.seek(series.dataoffset + number * key.nbytes)
            samples = self.tiff.filehandle.read_array(self.tiff.byteorder + series.dtype.char, key.size)
        else:
            page = series[number]
            if (
                page is None
                or max(np.add(page.dataoffsets, page.databytecounts)) > page.parent.filehandle.size
            ):
                raise EOFError("the file is cut off")
            # tifffile would fill the rest with black, one strip at a time.
            if not page.is_contiguous and len(page.dataoffsets) < math.prod(key.chunked):
                raise EOFError("it has fewer strips or tiles than its size needs")
            samples = page.asarray()
        if samples.dtype.kind not in "buif" or key.imagedepth > 1:
            raise InputError(f"{self._path}: complex values and volume tiles are not supported")
        planar, _, height, width, packed = key.shaped
        samples = samples.reshape(planar, height, width, packed)
        return np.moveaxis(samples[..., 0], 0, -1) if planar > 1 else samples[0]

    def _plain(self, samples: np.ndarray, page: tifffile.TiffPage) -> np.ndarray:
        if samples.dtype == bool:
            samples = samples.astype(np.uint8)
        full = 1.0 if samples.dtype.kind == "f" else 2**page.bitspersample - 1
        if page.photometric == PHOTOMETRIC.MINISWHITE:
            return ~samples[..., 0] if samples.dtype.kind == "i" else full - samples[..., 0]
        # ImageJ keeps its display look-up table in the palette; the measured values are the indices.
        if page.photometric == PHOTOMETRIC.PALETTE and page.colormap is not None and not self.tiff.is_imagej:
            return grey_if_colourless(page.colormap.T[samples[..., 0]])
        if page.photometric == PHOTOMETRIC.SEPARATED and samples.shape[2] >= 4:
            light = 1 - samples[..., :4].astype(np.float32) / full
            return light[..., :3] * light[..., 3:] * np.float32(full)
        if page.photometric in (PHOTOMETRIC.CIELAB, PHOTOMETRIC.ICCLAB, PHOTOMETRIC.ITULAB):
            raise InputError(f"{self._path}: Lab files are not supported: save it as RGB")
        if page.photometric == PHOTOMETRIC.YCBCR and page.compression not in (6, 7):  # JPEG decodes to RGB.
            from PIL import Image

            return np.array(Image.frombytes("YCbCr", samples.shape[1::-1], samples.tobytes()).convert("RGB"))
        kept = [index for index in range(samples.shape[2]) if not self._is_alpha(samples, index, page)]
        if len(kept) == 1:
            return samples[..., 0]
        return samples if len(kept) == samples.shape[2] else samples[..., kept]

    def _is_alpha(self, samples: np.ndarray, index: int, page: tifffile.TiffPage) -> bool:
        is_grey = page.photometric in (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.PALETTE)
        extra = index - (1 if is_grey else 3)
        if extra < 0:
            return False
        is_marked = any(page.extrasamples[extra : extra + 1])
        # tifffile and GDAL call any fourth channel alpha, and OpenCV marks none, so there the values decide.
        is_default = self.tiff.is_shaped or self.tiff.is_ome or self.tiff.is_geotiff
        if is_grey or extra > 0 or (is_marked and not is_default):
            return is_marked
        opaque = (1, 255) if samples.dtype.kind == "f" else (2**page.bitspersample - 1,)
        return bool(np.isin(samples[::4, ::4, index], opaque).mean() > _MIN_OPAQUE_SHARE)

    def calibrations(self) -> list[Calibration | None]:
        shared = tiff_metadata.calibration(self.tiff)
        own = self._ome.calibrations if self._ome else []
        if len(own) != len(self.tiff.series):
            own = own[:1] * len(self.tiff.series)
        by_series = dict(zip(map(id, self.tiff.series), own, strict=False))
        return [by_series.get(id(series)) or shared for series, _ in self._frames]
