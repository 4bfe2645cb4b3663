"""Leica LIF files, through liffile."""

import bisect
import itertools
import math
import os
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from covcascade.io.calibration import Calibration, stated_calibration
from covcascade.io.files import import_decoder
from covcascade.io.pictures import PictureFile, check_value_limit, side_by_side


class LifFile(PictureFile):
    """The frames of each series in turn. A series has a size and a magnification of its own."""

    def __init__(self, path: Path, file: BinaryIO) -> None:
        self._path = path
        lif = import_decoder(path, "liffile", "lif").LifFile(file)
        # Photon counts and line scans are no pictures.
        self._series = [_Series(image) for image in lif.images if not image.is_flim and len(_axes(image)) > 1]
        if not self._series:
            raise EOFError("it has no pictures")
        if sum(series.image.nbytes for series in self._series) > file.seek(0, os.SEEK_END):
            raise EOFError("the file is cut off")
        self._starts = [0, *itertools.accumulate(series.frame_count for series in self._series)]
        first = self._series[0]
        self.size, self.frame_count = first.size, self._starts[-1]
        self.hyperstack_shape = (len(first.channels), first.stack.get("Z", 1))

    def frame(self, index: int, raw: bool = False) -> np.ndarray:
        number = bisect.bisect_right(self._starts, index) - 1
        series = self._series[number]
        check_value_limit(self._path, *series.size, len(series.channels))
        return series.frame(index - self._starts[number])

    def calibrations(self) -> list[Calibration | None]:
        return [each for series in self._series for each in [series.calibration()] * series.frame_count]


def _axes(image: Any) -> list[str]:
    """Those that are not of channels or colours, from the slowest in the file to the fastest."""
    return [axis for axis in image.sizes if axis[0] not in "CS"]


class _Series:
    def __init__(self, image: Any) -> None:
        self.image, sizes = image, image.sizes
        *others, self._rows, self._columns = _axes(image)
        self.size = (sizes[self._columns], sizes[self._rows])
        self.stack = {axis: sizes[axis] for axis in sorted(others, key=lambda axis: "TZ".find(axis))}
        self.frame_count = math.prod(self.stack.values())
        self._channel_axes = [axis for axis in sizes if axis[0] == "C"]
        self.channels = range(math.prod(sizes[axis] for axis in self._channel_axes))

    def frame(self, index: int) -> np.ndarray:
        axes = {**self.stack, **{axis: self.image.sizes[axis] for axis in self._channel_axes}}
        numbers = (index * len(self.channels) + channel for channel in self.channels)
        places = (map(int, np.unravel_index(number, tuple(axes.values()))) for number in numbers)
        planes = [self._plane(dict(zip(axes, place, strict=True))) for place in places]
        if any(plane.shape[1::-1] != self.size for plane in planes):
            raise ValueError("its pixels do not fit the size that it states")
        return side_by_side(planes)

    def _plane(self, place: dict[str, int]) -> np.ndarray:
        image = self.image
        is_plain = self._rows in image.frames.frame_sizes and self._channel_axes in ([], ["C"])
        if is_plain and image.memory_block.size == image.nbytes:
            return image.frame(**place)
        # `frame` does not step over padding or other channels between rows.
        return image.asarray()[tuple(place.get(axis, slice(None)) for axis in image.sizes)]

    def calibration(self) -> Calibration | None:
        metres = self.image.coords
        if not {self._columns, self._rows} <= metres.keys() & set("XYZ"):
            return None
        width, height = (abs(metres[axis][1] - metres[axis][0]) * 1e6 for axis in (self._columns, self._rows))
        return stated_calibration(width, height, "µm")
