"""PNG, JPEG, JPEG 2000, AVIF, GIF, BMP, PNM and WebP files."""

import importlib
import re
import struct
from contextlib import suppress
from typing import Any, BinaryIO

import numpy as np
from PIL import Image

from covcascade.io.pictures import PictureFile, grey_if_colourless, without_alpha

_ORIENTATION_TAG = 0x0112
_PLUGINS = {
    rb"\x89P": "Png",
    rb"\xff\xd8": "Jpeg",
    rb"BM": "Bmp",
    rb"RIFF....WEBP": "WebP",
    rb"P[1-6f]": "Ppm",
    rb"GIF8": "Gif",
    rb"\xff\x4f\xff\x51|....jP  ": "Jpeg2K",
    rb"....ftypavi[fs]": "Avif",
}


def open_bitmap(file: BinaryIO, head: bytes) -> PictureFile | None:
    """None if the file's first bytes are those of no such format."""
    for signature, name in _PLUGINS.items():
        if re.match(signature, head, re.DOTALL):
            # Image.open would apply Pillow's own pixel limit, which is lower and global to the process.
            plugin = importlib.import_module(f"PIL.{name}ImagePlugin")
            return BitmapFile(getattr(plugin, f"{name}ImageFile")(file), file, head[:2])
    return None


class BitmapFile(PictureFile):
    """A `PictureFile` that Pillow decodes, except where it would lose depth."""

    def __init__(self, image: Any, file: BinaryIO, signature: bytes) -> None:
        self._image, self._file, self._signature = image, file, signature
        if image.format == "GIF":
            self.frame_count = image.n_frames
        self.size = self._image.size
        # Viewers show a photo whose EXIF is damaged as it is stored.
        with suppress(SyntaxError, struct.error):
            # The base class's method reads the header only; PNG's own decodes all the pixels.
            self.orientation = Image.Image.getexif(self._image).get(_ORIENTATION_TAG, 1)

    def frame(self, index: int, raw: bool = False) -> np.ndarray:
        image = self._image
        if image.format == "PNG" and image.mode != "I;16" and ";16" in str(image.tile and image.tile[0].args):
            return self._in_full_depth("png")
        if image.format == "JPEG2000" and image.mode not in ("P", "PA", "CMYK"):
            return self._in_full_depth("jpeg2k")
        if image.format == "AVIF":
            return self._in_full_depth("avif", index=0)
        if image.format == "GIF":
            image.seek(index)
        if self._signature in (b"P2", b"P3", b"P5", b"P6"):
            return self._netpbm_samples()
        if (image.mode in ("P", "PA") or image.format == "GIF") and not raw:
            return grey_if_colourless(without_alpha(np.array(image.convert("RGBA"))))
        if image.mode in ("1", "CMYK"):
            return np.array(image.convert("L" if image.mode == "1" else "RGB"))
        return without_alpha(np.array(image))

    def _in_full_depth(self, codec: str, **options: int) -> np.ndarray:
        import imagecodecs

        self._file.seek(0)
        return without_alpha(getattr(imagecodecs, f"{codec}_decode")(self._file.read(), **options))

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
