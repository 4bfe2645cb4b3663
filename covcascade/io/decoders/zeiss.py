"""Zeiss CZI files, through pylibCZIrw."""

import os
import struct
from collections import defaultdict
from pathlib import Path
from typing import Any, BinaryIO
from xml.etree import ElementTree

import numpy as np

from covcascade.io.calibration import Calibration, stated_calibration
from covcascade.io.files import import_decoder
from covcascade.io.pictures import PictureFile, check_value_limit, side_by_side

_FRAME_AXES = "SBVIRHTZ"
"""From the slowest to the fastest. S is the scene."""
_MAX_AXES = 40
_DIRECTORY_PLACE = struct.Struct("<84xq")
_DIRECTORY_HEAD = struct.Struct("<32xi124x")
"""The number of entries."""
_ENTRY = struct.Struct("<6xq14xI")
"""A block's place in the file, and its number of axes."""
_AXIS_BYTES = 20
_BLOCK_HEAD = struct.Struct("<32xIIQ28xI")
"""The bytes of its metadata, attachment and pixels, and its number of axes again."""


def _check_blocks(file: BinaryIO) -> None:
    """libCZI trusts these counts and lengths, and crashes the process where they are damaged."""
    size = file.seek(0, os.SEEK_END)

    def fields(layout: struct.Struct, place: int) -> tuple[int, ...]:
        if not 0 <= place <= size - layout.size:
            raise EOFError("the file is damaged or cut off")
        file.seek(place)
        return layout.unpack(file.read(layout.size))

    (directory,) = fields(_DIRECTORY_PLACE, 0)
    (count,), entry = fields(_DIRECTORY_HEAD, directory), directory + _DIRECTORY_HEAD.size
    for _ in range(count):
        block, axes = fields(_ENTRY, entry)
        *lengths, own_axes = fields(_BLOCK_HEAD, block)
        if max(axes, own_axes) > _MAX_AXES or block + sum(lengths) > size:
            raise EOFError("the file is damaged or cut off")
        entry += _ENTRY.size + axes * _AXIS_BYTES


class CziFile(PictureFile):
    """A frame for each scene, time point and slice, with a mosaic's tiles put together."""

    def __init__(self, path: Path, file: BinaryIO) -> None:
        self._path = path
        library = import_decoder(path, "pylibCZIrw.czi", "czi")
        _check_blocks(file)
        self._czi = library.CziReader(os.fspath(path))
        places: dict[tuple[int, ...], set[int]] = defaultdict(set)

        def note(_: int, block: Any) -> bool:
            plane = block.coordinate.to_dict()
            places[tuple(plane.get(axis, 0) for axis in _FRAME_AXES)].add(plane.get("C", 0))
            return True

        # The blocks tell which planes were recorded. An interrupted run has fewer than its bounds span.
        self._czi.enumerate_subblocks(note)
        if not places:
            raise EOFError("it has no pictures")
        self._planes = [dict(zip(_FRAME_AXES, place, strict=True)) for place in sorted(places)]
        self._channels = sorted(set().union(*places.values()))
        self._scenes = self._czi.scenes_bounding_rectangle_no_pyramid
        self.size = self._region(0)[2:]
        self.frame_count = len(self._planes)
        self.hyperstack_shape = (len(self._channels), len({plane["Z"] for plane in self._planes}))

    def _region(self, index: int) -> Any:
        return self._scenes.get(self._planes[index]["S"]) or self._czi.total_bounding_rectangle_no_pyramid

    def frame(self, index: int, raw: bool = False) -> np.ndarray:
        plane, region = self._planes[index], self._region(index)
        check_value_limit(self._path, region.w, region.h, len(self._channels))
        scene = plane["S"] if self._scenes else None
        stored = (self._czi.read(region, plane | {"C": channel}, scene) for channel in self._channels)
        return side_by_side([pixels[..., ::-1] for pixels in stored])  # Colour is stored as BGR.

    def calibrations(self) -> list[Calibration | None]:
        root = ElementTree.fromstring(self._czi.raw_metadata)
        metres = (root.findtext(f"Metadata/Scaling/Items/Distance[@Id='{axis}']/Value") for axis in "XY")
        width, height = (float(size or 0) * 1e6 for size in metres)
        return [stated_calibration(width, height, "µm")] * self.frame_count

    def close(self) -> None:
        self._czi.close()
