"""TIFF files: stacks, channel layouts and calibration."""

import logging
import math
from pathlib import Path
from typing import BinaryIO

import numpy as np
import tifffile
from tifffile import PHOTOMETRIC, RESUNIT

from covcascade.errors import InputError
from covcascade.io.pictures import MAX_PIXELS, check_pixel_limit, grey_if_colourless, without_alpha

_PRINTER_DPI = 10_000
"""Resolutions up to this describe a screen, a printer or a scanner's paper, not the specimen."""
_UNIT_NAMES = {"micron": "µm", "microns": "µm", "um": "µm", "μm": "µm", "\\u00b5m": "µm", "\\u00B5m": "µm"}

# Damage is reported once, as an InputError; without a handler Python would print tifffile's log too.
logging.getLogger("tifffile").addHandler(logging.NullHandler())


class TiffFile:
    """A `PictureFile` whose frames are the planes of a stack, each with all its channels."""

    def __init__(self, path: Path, file: BinaryIO) -> None:
        self._path = path
        self._tiff = tifffile.TiffFile(file)
        self._check_limits(self._tiff.pages.first)
        self._check_complete()
        full_size = [series for series in self._tiff.series if not series.keyframe.is_reduced]
        self._frames = [
            (series, pages)
            for series in full_size or self._tiff.series
            for pages in self._channel_pages(series)
        ]
        self._page = self._frames[0][0].keyframe
        self.size = (int(self._page.imagewidth), int(self._page.imagelength))
        self.orientation = int(self._page.tags.valueof("Orientation", 1))
        self.frame_count = len(self._frames)

    def _check_limits(self, page: tifffile.TiffPage) -> None:
        check_pixel_limit(self._path, page.imagewidth, page.imagelength)
        if max(page.size, math.prod(page.chunks)) > 4 * MAX_PIXELS:
            raise InputError(f"{self._path}: a page is over the limit of {4 * MAX_PIXELS:,} values")

    def _check_complete(self) -> None:
        """tifffile reads a cut-off stack as a shorter one, which would lose frames without a word."""
        handle, pages = self._tiff.filehandle, self._tiff.pages
        stated = (self._tiff.imagej_metadata or {}).get("images", 1)
        handle.seek(pages.next_page_offset or 0)
        ends = handle.read(self._tiff.tiff.offsetsize) == bytes(self._tiff.tiff.offsetsize)
        if not ends or (len(pages) < stated and stated * pages.first.nbytes > handle.size):
            raise EOFError("the file is cut off")

    def _channel_pages(self, series: tifffile.TiffPageSeries) -> np.ndarray:
        """(frames, channels) page numbers within a series."""
        key, outer = series.keyframe, len(series.shape)
        self._check_limits(key)
        while outer and math.prod(series.shape[outer:]) < key.size:
            outer -= 1
        count = math.prod(series.shape[:outer])
        if count > self._tiff.filehandle.size:
            raise EOFError("the file is cut off")
        numbers = np.arange(count).reshape(series.shape[:outer])
        if "C" not in series.axes[:outer] or key.samplesperpixel > 1:
            return numbers.reshape(-1, 1)
        numbers = np.moveaxis(numbers, series.axes.index("C"), -1)
        return numbers.reshape(-1, numbers.shape[-1])

    def frame(self, index: int, raw: bool = False) -> np.ndarray:
        series, numbers = self._frames[index]
        stored = (self._samples(series, int(number)) for number in numbers[:3])
        planes = [
            without_alpha(samples) if raw else self._plain(samples, series.keyframe) for samples in stored
        ]
        return planes[0] if len(planes) == 1 else _merged_channels(np.stack(planes, axis=-1))

    def _samples(self, series: tifffile.TiffPageSeries, number: int) -> np.ndarray:
        """One page as (h, w, samples)."""
        key = series.keyframe
        if series.is_truncated and series.dataoffset is not None:
            # ImageJ describes only the first page of a very large stack.
            self._tiff.filehandle.seek(series.dataoffset + number * key.nbytes)
            samples = self._tiff.filehandle.read_array(self._tiff.byteorder + series.dtype.char, key.size)
        else:
            page = series[number]
            if (
                page is None
                or max(np.add(page.dataoffsets, page.databytecounts)) > page.parent.filehandle.size
            ):
                raise EOFError("the file is cut off")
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
        if page.photometric == PHOTOMETRIC.PALETTE and page.colormap is not None and not self._tiff.is_imagej:
            return grey_if_colourless(page.colormap.T[samples[..., 0]])
        if page.photometric == PHOTOMETRIC.SEPARATED and samples.shape[2] >= 4:
            light = 1 - samples[..., :4].astype(np.float32) / full
            return light[..., :3] * light[..., 3:] * np.float32(full)
        if page.photometric in (PHOTOMETRIC.CIELAB, PHOTOMETRIC.ICCLAB, PHOTOMETRIC.ITULAB):
            raise InputError(f"{self._path}: Lab files are not supported: save it as RGB")
        if page.photometric == PHOTOMETRIC.YCBCR and page.compression not in (6, 7):  # JPEG decodes to RGB.
            from PIL import Image

            return np.array(Image.frombytes("YCbCr", samples.shape[1::-1], samples.tobytes()).convert("RGB"))
        has_alpha = any(page.extrasamples)
        if page.photometric == PHOTOMETRIC.MINISBLACK and not has_alpha and samples.shape[2] > 1:
            return _merged_channels(samples)
        return without_alpha(samples)

    def hyperstack_shape(self) -> tuple[int, int]:
        metadata = self._tiff.imagej_metadata or {}
        return int(metadata.get("channels", 1)), int(metadata.get("slices", 1))

    def pixel_size(self) -> tuple[float, str] | None:
        if self._tiff.is_ome:
            from xml.etree import ElementTree

            pixels = ElementTree.fromstring(self._tiff.ome_metadata or "").find(".//{*}Pixels")
            if pixels is not None and float(pixels.get("PhysicalSizeX", 0)) > 0:
                return float(pixels.attrib["PhysicalSizeX"]), pixels.get("PhysicalSizeXUnit", "µm")
        pixel_count, length = self._page.tags.valueof("XResolution", (0, 0))
        if not (pixel_count and length):
            return None
        size = length / pixel_count
        unit = str((self._tiff.imagej_metadata or {}).get("unit", ""))
        if unit not in ("", "pixel", "pixels", "inch"):
            return size, _UNIT_NAMES.get(unit, unit)
        microns = {
            RESUNIT.INCH: 25_400,
            RESUNIT.CENTIMETER: 1e4,
            RESUNIT.MILLIMETER: 1e3,
            RESUNIT.MICROMETER: 1,
        }
        size *= microns.get(RESUNIT(self._page.resolutionunit), 0)
        return (size, "µm") if size and not _is_paper_resolution(25_400 / size) else None


def _is_paper_resolution(dpi: float) -> bool:
    """Screens, printers and scanners have a round number of dots an inch, and calibrations don't."""
    whole = round(dpi)
    common = whole == 1 or whole % 24 == 0 or whole % 10 == 0
    return dpi <= _PRINTER_DPI and common and abs(dpi - whole) < 0.05


def _merged_channels(channels: np.ndarray) -> np.ndarray:
    """A microscope's channels as RGB: the first three, with an empty blue if there are two."""
    if channels.shape[2] == 2:
        return np.dstack([channels, np.zeros_like(channels[..., 0])])
    return channels[..., :3]
