"""Statistics of the pixels inside outlines."""

import math

import numpy as np

from covcascade.geometry.outlines import Outlines
from covcascade.geometry.raster import room_for_runs, rows_of, runs_in_row
from covcascade.simd import kernel


def intensity_columns(outlines: Outlines, image: np.ndarray) -> dict[str, np.ndarray]:
    """(n,) figures for each channel of an (h, w) or (h, w, c) image, counted from 1, in its own values.

    They are of the finite pixels whose centres lie inside, and NaN where there are none.

    >>> columns = intensity_columns(Outlines.of([[(0, 0), (2, 0), (2, 1), (0, 1)]]), np.array([[10, 30, 99]]))
    >>> {name.removeprefix("intensity_"): column.item() for name, column in columns.items()}
    {'mean_1': 20.0, 'std_1': 10.0, 'min_1': 10.0, 'max_1': 30.0, 'sum_1': 40.0}
    """
    native = image.dtype.str[1:]
    readable = {"b1": "u1", "f2": "f4", "f16": "f8"}
    pixels = np.ascontiguousarray(np.atleast_3d(image), readable.get(native, native)).view()
    pixels.flags.writeable = False  # One compiled kernel then serves both kinds of array.
    sums = np.zeros((pixels.shape[2], 6, len(outlines)))
    _sums(pixels, outlines.vertices, outlines.starts, room_for_runs(outlines), sums)
    columns: dict[str, np.ndarray] = {}
    for channel, (count, origin, total, squares, least, most) in enumerate(sums, 1):
        least[count == 0] = most[count == 0] = count[count == 0] = np.nan
        figures = {
            "mean": origin + total / count,
            "std": np.sqrt(np.maximum(squares / count - (total / count) ** 2, 0)),
            "min": least,
            "max": most,
            "sum": origin * count + total,
        }
        columns |= {f"intensity_{name}_{channel}": column for name, column in figures.items()}
    return columns


@kernel
def _sums(
    pixels: np.ndarray, vertices: np.ndarray, starts: np.ndarray, ends: np.ndarray, sums: np.ndarray
) -> None:
    """The count, the first value, the sums of differences from it and of their squares, and the extremes."""
    height, width, channels = pixels.shape
    for number in range(len(starts) - 1):
        polygon = vertices[starts[number] : starts[number + 1]]
        top, bottom = rows_of(polygon, height)
        for row in range(top, bottom):
            for run in range(runs_in_row(polygon, row, width, ends)):
                for channel in range(channels):
                    own = sums[channel, :, number]
                    count, origin, total, squares, least, most = (
                        own[0],
                        own[1],
                        own[2],
                        own[3],
                        own[4],
                        own[5],
                    )
                    for column in range(ends[2 * run], ends[2 * run + 1]):
                        value = np.float64(pixels[row, column, channel])
                        if math.isfinite(value):
                            if count == 0:
                                origin = least = most = value
                            count += 1
                            total += value - origin
                            squares += (value - origin) ** 2
                            least, most = min(least, value), max(most, value)
                    own[0], own[1], own[2], own[3], own[4], own[5] = (
                        count,
                        origin,
                        total,
                        squares,
                        least,
                        most,
                    )
