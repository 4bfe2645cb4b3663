"""PNG, JPEG, BMP, PNM and WebP files."""

import re
import struct
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from PIL import BmpImagePlugin, Image, JpegImagePlugin, PngImagePlugin, PpmImagePlugin, WebPImagePlugin

from covcascade.errors import InputError
from covcascade.io.pictures import PictureFile, grey_if_colourless, without_alpha

_ORIENTATION_TAG = 0x0112
# Image.open would apply Pillow's own pixel limit, which is lower than ours and global to the process.
_DECODERS: dict[bytes, Callable[[BinaryIO], Any]] = {
    b"\x89P": PngImagePlugin.PngImageFile,
    b"\xff\xd8": JpegImagePlugin.JpegImageFile,
    b"BM": BmpImagePlugin.BmpImageFile,
    b"RI": WebPImagePlugin.WebPImageFile,
    **{b"P%c" % kind: PpmImagePlugin.PpmImageFile for kind in b"123456f"},
}


class BitmapFile(PictureFile):
    """A `PictureFile` that Pillow decodes, except where it would lose depth."""

    def __init__(self, path: Path, file: BinaryIO, signature: bytes) -> None:
        if signature not in _DECODERS:
            raise InputError(f"{path}: not a PNG, JPEG, TIFF, BMP, PNM or WebP image")
        self._file = file
        self._signature = signature
        self._image = _DECODERS[signature](file)
        self.size = self._image.size
        with suppress(
            SyntaxError, struct.error
        ):  # Viewers show a photo whose EXIF is damaged as it is stored.
            # The base class's method reads the header only; PNG's own decodes all the pixels.
            self.orientation = Image.Image.getexif(self._image).get(_ORIENTATION_TAG, 1)

    def frame(self, index: int, raw: bool = False) -> np.ndarray:
        image = self._image
        if image.format == "PNG" and image.mode != "I;16" and ";16" in str(image.tile[0].args):
            import imagecodecs

            self._file.seek(0)
            return without_alpha(imagecodecs.png_decode(self._file.read()))
        if self._signature in (b"P2", b"P3", b"P5", b"P6"):
            return self._netpbm_samples()
        if image.mode in ("P", "PA") and not raw:
            return grey_if_colourless(without_alpha(np.array(image.convert("RGBA"))))
        if image.mode in ("1", "CMYK"):
            return np.array(image.convert("L" if image.mode == "1" else "RGB"))
        return without_alpha(np.array(image))

    def _netpbm_samples(self) -> np.ndarray:
        """Pillow would stretch these values to the full range, and cut colour to 8 bits."""
        tile = self._image.tile[0]
        deep = self._image.mode == "I" or (isinstance(tile.args, tuple) and tile.args[-1] > 255)
        dtype = np.dtype(">u2" if deep else "u1")
        shape = (*self.size[::-1], len(self._image.getbands()))
        count = int(np.prod(shape))
        self._file.seek(tile.offset)
        if self._signature in (b"P2", b"P3"):
            samples = np.fromstring(re.sub(rb"#.*", b"", self._file.read()), dtype.newbyteorder("="), sep=" ")
        else:
            content = self._file.read()
            samples = np.frombuffer(content, dtype, len(content) // dtype.itemsize).copy()
        if len(samples) < count:
            raise EOFError("the file is cut off")
        return without_alpha(samples[:count].reshape(shape))
