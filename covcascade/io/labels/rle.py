"""Run-length masks, as COCO writes them."""

import numpy as np

from covcascade.io.labels.tracing import trace
from covcascade.io.pictures import MAX_PIXELS
from covcascade.simd import kernel


def rings_of(counts: str | list[int], height: int, width: int) -> list[np.ndarray]:
    """The outer ring of each part, from the lengths of runs down the columns. The first is background."""
    if isinstance(counts, str):
        codes = np.frombuffer(counts.encode(), np.uint8).astype(np.int64)
        runs = np.empty(len(codes), np.int64)
        runs = runs[: _unpack(codes, runs)]
    else:
        runs = np.array(counts, float).clip(-1, MAX_PIXELS + 1).astype(np.int64)
    left = top = right = bottom = -1
    if height > 0 and 0 < height * width <= MAX_PIXELS:
        left, top, right, bottom = _extent(runs, height, width)
    if left < 0:
        raise ValueError(f"a run-length mask is damaged, or does not fit its size, {width}×{height}")
    if right <= left:
        return []
    canvas = np.zeros((bottom - top, right - left), np.int32)
    _paint(runs, height, left, top, canvas)
    return [ring + np.array([left, top]) for ring in trace(canvas)[0]]


@kernel
def _unpack(codes: np.ndarray, runs: np.ndarray) -> int:
    """Each character holds five bits and a mark that more follow. Later runs are stated as differences."""
    count = value = shift = 0
    for character in codes:
        code = character - 48
        value, shift = value | (code & 31) << shift, min(shift + 5, 40)
        if not code & 32:
            runs[count] = value - ((code & 16) << shift - 4) + (runs[count - 2] if count > 2 else 0)
            count, value, shift = count + 1, 0, 0
    if shift:  # It is cut off, which a negative run will tell.
        runs[count], count = -1, count + 1
    return count


@kernel
def _extent(runs: np.ndarray, height: int, width: int) -> tuple[int, int, int, int]:
    """The box around the object, or -1s if the runs do not fit."""
    left, top, right, bottom, start = width, height, 0, 0, 0
    for number in range(len(runs)):
        if not 0 <= runs[number] <= height * width - start:
            return -1, -1, -1, -1
        last = start + runs[number] - 1
        if number % 2 and last >= start:
            left, right = min(left, start // height), last // height + 1
            wraps = start // height != last // height
            top, bottom = (0, height) if wraps else (min(top, start % height), max(bottom, last % height + 1))
        start = last + 1
    return left, top, right, bottom


@kernel
def _paint(runs: np.ndarray, height: int, left: int, top: int, canvas: np.ndarray) -> None:
    start = 0
    for number in range(len(runs)):
        x, y = divmod(start, height)
        for _ in range(runs[number] if number % 2 else 0):
            canvas[y - top, x - left] = 1
            x, y = (x, y + 1) if y + 1 < height else (x + 1, 0)
        start += runs[number]
