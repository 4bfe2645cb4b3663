"""HEIC and other HEIF photos, through pillow-heif."""

from pathlib import Path
from typing import BinaryIO

import numpy as np

from covcascade.io.files import import_decoder
from covcascade.io.pictures import PictureFile, check_pixel_limit, without_alpha


class HeifFile(PictureFile):
    """The main picture, then any others of a burst. libheif turns them upright itself."""

    def __init__(self, path: Path, file: BinaryIO) -> None:
        library = import_decoder(path, "pillow_heif", "heic")
        heif = library.open_heif(file, convert_hdr_to_8bit=False, hdr_to_16bit=False)
        self._path, self._heif = path, heif
        self._order = sorted(range(len(heif)), key=lambda number: number != heif.primary_index)
        self.size, self.frame_count = heif.size, len(heif)

    def frame(self, index: int, raw: bool = False) -> np.ndarray:
        image = self._heif[self._order[index]]
        check_pixel_limit(self._path, *image.size)
        return without_alpha(np.array(image))
