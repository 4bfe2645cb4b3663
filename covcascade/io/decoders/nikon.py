"""Nikon ND2 files, through the nd2 package."""

import math
import os
from pathlib import Path
from typing import BinaryIO

import numpy as np

from covcascade.io.calibration import Calibration, stated_calibration
from covcascade.io.files import import_decoder
from covcascade.io.pictures import PictureFile, check_value_limit, side_by_side


class Nd2File(PictureFile):
    """The frames in the order that they were recorded."""

    def __init__(self, path: Path, file: BinaryIO) -> None:
        self._nd2 = import_decoder(path, "nd2", "nd2").ND2File(file)
        stated, sizes = self._nd2.attributes, self._nd2.sizes
        self.size = (stated.widthPx, stated.heightPx)
        check_value_limit(path, *self.size, stated.componentCount)
        planned = math.prod(size for axis, size in sizes.items() if axis not in "CYXS")
        # An interrupted run has fewer frames than its loops plan, and nd2 would give black ones for the rest.
        self.frame_count = planned if self._nd2.is_legacy else stated.sequenceCount
        self.hyperstack_shape = (sizes.get("C", 1), sizes.get("Z", 1))
        is_plain = not (self._nd2.is_legacy or stated.compressionType)
        least_bytes = stated.widthBytes * stated.heightPx if is_plain else 1
        if not 0 < self.frame_count * max(least_bytes, 1) <= file.seek(0, os.SEEK_END):
            raise EOFError("the file is cut off")
        if stated.componentCount < (stated.channelCount or 1):
            raise ValueError("it states more channels than it stores")
        # nd2 steps through its map of the file by these figures.
        if is_plain and stated.widthBytes < stated.widthPx * stated.componentCount * self._nd2.dtype.itemsize:
            raise ValueError("its rows are shorter than its width")

    def frame(self, index: int, raw: bool = False) -> np.ndarray:
        # A copy, as the pixels lie in a map of the file that ends with `close`.
        planes = np.array(self._nd2.read_frame(index)).reshape(self.hyperstack_shape[0], *self.size[::-1], -1)
        return side_by_side(list(planes if self._nd2.is_legacy else planes[..., ::-1]))  # Colour is BGR.

    def calibrations(self) -> list[Calibration | None]:
        channels = self._nd2.metadata.channels
        if not (channels and all(channels[0].volume.axesCalibrated[:2])):
            return super().calibrations()
        width, height, _ = channels[0].volume.axesCalibration
        return [stated_calibration(width, height, "µm")] * self.frame_count

    def close(self) -> None:
        self._nd2.close()
