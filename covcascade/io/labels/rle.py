"""COCO's run-length masks."""

import msgspec
import numpy as np

from covcascade.io.pictures import MAX_PIXELS


class Rle(msgspec.Struct, gc=False):
    size: tuple[int, int]
    """Height, width."""
    counts: str | list[int]
    """Lengths of runs down the columns, starting with one of background."""


def _unpacked(text: str) -> np.ndarray:
    """Each character holds five bits and a mark that more follow. Later runs are stated as differences."""
    codes = np.frombuffer(text.encode(), np.uint8).astype(np.int64) - 48
    ends = np.flatnonzero(codes & 32 == 0) + 1
    if not len(ends) or ends[-1] != len(codes):
        raise ValueError("a run-length mask is cut off")
    lengths = np.diff(ends, prepend=0)
    places = np.arange(len(codes)) - np.repeat(ends - lengths, lengths)
    runs = np.add.reduceat((codes & 31) << 5 * places, ends - lengths)
    runs -= (codes[ends - 1] & 16) << 5 * lengths - 4
    runs[1::2], runs[2::2] = runs[1::2].cumsum(), runs[2::2].cumsum()
    return runs


def rings_of(mask: Rle) -> list[np.ndarray]:
    """The outer ring of each part. Only the columns that the object spans are painted."""
    from covcascade.io.labels.tracing import trace

    height, width = mask.size
    runs = _unpacked(mask.counts) if isinstance(mask.counts, str) else np.array(mask.counts, np.int64)
    area = height * width
    if height < 1 or not 0 < area <= MAX_PIXELS or ((runs < 0) | (runs > area)).any() or runs.sum() > area:
        raise ValueError(f"a run-length mask does not fit its size, {width}×{height}")
    runs = runs[: len(runs) // 2 * 2]
    if not len(runs):
        return []
    left, runs[0] = divmod(runs[0], height)
    runs = np.append(runs, -runs.sum() % height)
    columns = np.repeat(np.arange(len(runs)) % 2 == 1, runs).reshape(-1, height)
    rows = np.flatnonzero(columns.any(axis=0))
    if not len(rows):
        return []
    rings, _ = trace(columns[:, rows[0] : rows[-1] + 1].T)
    return list(rings.shifted((left, rows[0])))
