"""Any image as an 8-bit picture, and such pictures as files."""

from pathlib import Path

import numpy as np
from PIL import Image

_TINTS = ((1, 0, 0), (0, 1, 0), (0, 0, 1), (0.7, 0.7, 0.7), (0, 1, 1), (1, 0, 1), (1, 1, 0))
_STRIP, _SAMPLES = 64, 250_000


def to_display(image: np.ndarray) -> np.ndarray:
    """An (h, w) or (h, w, c) image of any type as (h, w, 3) uint8.

    8-bit grey and RGB stay as they are. Otherwise each channel is stretched over a range of its own, which
    specks, scale bars and fills don't widen, and several are added up in colours, red, green and blue first.

    >>> to_display(np.array([[1000, 1500, 2000]], np.uint16))[0, :, 0].tolist()
    [0, 128, 255]
    """
    pixels = np.atleast_3d(image)
    if pixels.dtype == np.uint8 and pixels.shape[2] in (2, 4) and pixels[:, :, -1].min(initial=255) == 255:
        pixels = pixels[:, :, :-1]  # An opaque alpha channel.
    count = pixels.shape[2]
    if pixels.dtype == np.uint8 and count in (1, 3):
        return np.repeat(pixels, 3, axis=2) if count == 1 else np.ascontiguousarray(pixels)
    tints = {1: [(1, 1, 1)], 2: [(1, 0, 1), (0, 1, 0)]}.get(count, np.resize(_TINTS, (count, 3)))
    # Many channels share the brightness, or their sum would be white.
    mix = np.float32(255 * min(4 / count, 1)) * np.array(tints, np.float32)
    low, high = np.transpose([display_range(pixels[:, :, channel]) for channel in range(count)])
    gain = np.divide(1, high - low, out=np.zeros(count), where=high > low)
    shown = np.empty((*pixels.shape[:2], 3), np.uint8)
    for top in range(0, len(pixels), _STRIP):
        with np.errstate(invalid="ignore", over="ignore"):
            levels = np.fmin(np.fmax((pixels[top : top + _STRIP] - low) * gain, 0), 1).astype(np.float32)
        shown[top : top + _STRIP] = np.rint(np.minimum(levels.dot(mix) if count > 1 else levels * 255, 255))
    return shown


def save_picture(path: str | Path, picture: np.ndarray) -> None:
    """Write an 8-bit picture in the format that the path's suffix names."""
    if Path(path).suffix.lower() == ".png":
        from imagecodecs import PNG, png_encode

        # Pillow tries every filter on every row, which takes twice as long.
        # Grey in RGB packs faster and smaller with no filter.
        sample = np.atleast_3d(picture[::16, ::16])
        row_filter = PNG.FILTER.NONE if np.mean(sample[..., 0] == sample[..., -1]) > 0.8 else PNG.FILTER.SUB
        Path(path).write_bytes(png_encode(np.ascontiguousarray(picture), level=1, filter=row_filter))
    else:
        Image.fromarray(picture).save(path, quality=90, subsampling=0)


def display_range(plane: np.ndarray) -> tuple[float, float]:
    """The values of one channel that are shown as black and as white."""
    rows = plane[:: max(plane.size // _SAMPLES, 1) | 1].astype(float)
    finite = np.isfinite(rows)
    # What was painted in or clipped has no noise, so it repeats along a row.
    repeats = np.pad(rows[:, 1:] == rows[:, :-1], ((0, 0), (1, 1)))
    values = np.sort(rows[finite & ~repeats[:, 1:] & ~repeats[:, :-1]])
    if len(values) < rows.size / 100 + 20 or values[0] == values[-1]:
        everywhere = plane[np.isfinite(plane)]
        return (float(everywhere.min()), float(everywhere.max())) if everywhere.size else (0.0, 0.0)
    # Outliers are few, and lie beyond a gap far wider than the range of everything nearer the middle.
    gaps = np.diff(values)
    first, last = len(values) // 100, len(values) - 1 - len(values) // 100
    if values[last] > values[first]:
        above = np.flatnonzero(gaps[last:] > 2 * (values[last:-1] - values[first]))
        below = np.flatnonzero(gaps[:first] > 2 * (values[last] - values[1 : first + 1]))
        values = values[below.max(initial=-1) + 1 : last + above.min(initial=len(values)) + 1]
    low, high = np.percentile(values, (0.05, 99.95))
    return (low, high) if high > low else (values[0], values[-1])
