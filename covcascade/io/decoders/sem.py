"""The pixel size and the data bar in the TIFFs of FEI, Zeiss and Tescan electron microscopes."""

import re

import numpy as np
import tifffile

from covcascade.io.calibration import Calibration, stated_calibration

_TESCAN_TAG = 50431
_MAX_BAR_SHARE = 0.25


def calibration(tiff: tifffile.TiffFile) -> Calibration | None:
    # `ap_pixel_size` is that of the microscope's screen, whatever the size of the stored picture.
    if zeiss := (tiff.sem_metadata or {}).get("ap_image_pixel_size"):
        return stated_calibration(zeiss[1], None, zeiss[-1]) if len(zeiss) == 3 else None
    fei, tescan = (tiff.fei_metadata or {}).get("Scan", {}), _tescan_settings(tiff)
    width = fei.get("PixelWidth") or tescan.get("PixelSizeX", 0)
    height = fei.get("PixelHeight") or tescan.get("PixelSizeY", 0)
    return stated_calibration(float(width) * 1e9, float(height) * 1e9, "nm")


def _tescan_settings(tiff: tifffile.TiffFile) -> dict[str, float]:
    block = tiff.pages.first.tags.valueof(_TESCAN_TAG)
    pattern = rb"(PixelSize[XY]|ImageStripSize)=(\d+\.?\d*(?:[eE][-+]?\d+)?)"
    lines = re.findall(pattern, block) if isinstance(block, bytes) else []
    return {name.decode(): float(value) for name, value in lines}


def stated_bar_height(tiff: tifffile.TiffFile) -> int | None:
    """The rows of text below the picture, or None for Zeiss, which draws over it and does not say where."""
    if tiff.is_sem:
        return None
    fei, height = tiff.fei_metadata or {}, tiff.pages.first.imagelength
    rows = fei.get("PrivateFei", {}).get("DatabarHeight") or _tescan_settings(tiff).get("ImageStripSize")
    if isinstance(scanned := fei.get("Image", {}).get("ResolutionY"), int):
        rows = height - scanned  # This holds for a copy whose bar was cut off, too.
    return int(rows) if isinstance(rows, int | float) and 0 < rows < height / 2 else 0


def drawn_bar_height(pixels: np.ndarray) -> int:
    """The rows from the top edge of a panel in the picture's last quarter; 0 if it has none.

    A panel starts with a line of one value that the row above lacks, and is mostly fill and ink.
    """
    rows = pixels[-int(len(pixels) * _MAX_BAR_SHARE) - 1 :]
    rows = rows if rows.ndim == 2 else rows[..., 0]
    fills = np.sort(rows, axis=1)[1:, rows.shape[1] // 2, None]
    is_edge = ((rows[1:] == fills).mean(axis=1) > 0.9) & ((rows[:-1] == fills).mean(axis=1) < 0.5)
    for top in np.flatnonzero(is_edge) + 1:
        counts = np.sort(np.unique(rows[top:], return_counts=True)[1])
        if len(counts) > 1 and counts[-2:].sum() > 0.7 * counts.sum():
            return len(rows) - int(top)
    return 0
