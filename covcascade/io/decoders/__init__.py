"""A `PictureFile` for each family of image formats. Each library is imported when a file needs it."""

import importlib
import re
from pathlib import Path
from typing import BinaryIO

from covcascade.errors import InputError
from covcascade.io.files import CAMERA_RAW_SUFFIXES, UNREAD_SUFFIXES, suffix_of
from covcascade.io.pictures import PictureFile

_HEAD_BYTES = 16
_DECODERS = [
    (re.compile(signature, re.DOTALL), module, name)
    for signature, module, name in (
        (rb"II|MM", "tiff", "TiffFile"),
        (rb"ZISRAWFILE", "zeiss", "CziFile"),
        (rb"\xda\xce\xbe\x0a", "nikon", "Nd2File"),
        (rb"p\0\0\0....\*", "leica", "LifFile"),
        (rb"....ftyp(hei.|hev.|mif1|msf1)", "heif", "HeifFile"),
    )
]


def decoder_for(path: Path, file: BinaryIO) -> PictureFile:
    """The one that the file's first bytes call for, whatever its name."""
    head, suffix = file.read(_HEAD_BYTES), suffix_of(path)
    file.seek(0)
    if not head:
        raise InputError(f"{path}: the file is empty")
    # Many raw files are TIFFs whose first page is a thumbnail.
    if suffix not in CAMERA_RAW_SUFFIXES:
        for signature, module, name in _DECODERS:
            # The first ND2 files began as JPEG 2000 files do.
            if signature.match(head) or (module, suffix, head[4:6]) == ("nikon", ".nd2", b"jP"):
                return getattr(importlib.import_module(f"{__name__}.{module}"), name)(path, file)
        from covcascade.io.decoders.bitmaps import open_bitmap

        if picture := open_bitmap(file, head):
            return picture
    if suffix in UNREAD_SUFFIXES:
        raise InputError(f"{path}: {suffix[1:].upper()} files are not read: export it as TIFF or PNG")
    raise InputError(f"{path}: not a PNG, JPEG, TIFF or other image that can be read")
