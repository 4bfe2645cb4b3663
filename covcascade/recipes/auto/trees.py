"""Boosted trees on byte codes, with a running score that rejects after each tree. One lane is one window."""

from collections.abc import Sequence

import numpy as np

from covcascade.descriptors.cell_maps import BINS
from covcascade.records import record, require, require_array
from covcascade.simd import WIDE, Lanes, add_bytes, any_lane, inline, kernel, load, store, where

SPLITS, LEAVES = 7, 8
SCORE_STEPS = 64
"""Scores are summed as int16 and leaves are int8, with this many steps to 1."""
REJECTED = -(2**15)


@record("trees")
class Trees:
    """Trees of depth 3. Split k leads to split 2k + 2 where its value reaches its cut, else to 2k + 1."""

    values: np.ndarray
    """(trees, SPLITS): which of a window's (channel, row, column) values each split looks at."""
    cuts: np.ndarray
    leaves: np.ndarray
    rejection_thresholds: np.ndarray
    """The running score that a window needs after each tree."""

    def __post_init__(self) -> None:
        count = len(self.rejection_thresholds)
        require_array(self.values, np.int32, (count, SPLITS), "tree splits")
        require_array(self.cuts, np.float32, (count, SPLITS), "tree cuts")
        require_array(self.leaves, np.float32, (count, LEAVES), "tree leaves")
        require_array(self.rejection_thresholds, np.float32, (count,), "tree rejection_thresholds")
        require(count and self.values.min() >= 0, "bad tree splits")

    def score(self, codes: np.ndarray, scores: np.ndarray) -> None:
        """Carry running int16 `scores` on through these trees, for (values, a multiple of WIDE) codes."""
        run_trees(codes.reshape(-1), self.values.astype(np.int64) * codes.shape[1], rules_of([self]), scores)


def joined(parts: Sequence[Trees], name: str) -> np.ndarray:
    return np.concatenate([getattr(trees, name) for trees in parts])


def rules_of(parts: Sequence[Trees]) -> tuple[np.ndarray, ...]:
    """The cuts, leaves and rejection thresholds of consecutive trees, as `run_trees` takes them."""
    cuts, leaves, rejection_thresholds = (
        joined(parts, name).astype(float) for name in ("cuts", "leaves", "rejection_thresholds")
    )
    return (
        np.clip(np.ceil(cuts), 0, BINS).astype(np.uint8),
        np.clip(np.round(leaves * SCORE_STEPS), -127, 127).astype(np.int8),
        np.clip(np.ceil(rejection_thresholds * SCORE_STEPS), REJECTED + 1, -REJECTED - 1).astype(np.int16),
    )


@inline
def _split(
    codes: np.ndarray, at: int, splits: tuple, tree: int, split: int, low: Lanes, high: Lanes
) -> Lanes:
    places, cuts = splits
    return where(load(codes, at + places[tree, split]) < cuts[tree, split], low, high)


@kernel
def run_trees(codes: np.ndarray, places: np.ndarray, rules: tuple, scores: np.ndarray) -> None:
    """The code that a split looks at for window n is `codes[n + places[tree, split]]`."""
    cuts, leaves, rejection_thresholds = rules
    splits = places, cuts
    for at in range(0, len(scores), WIDE):
        score = load(scores, at)
        alive = score > REJECTED
        for tree in range(len(rejection_thresholds)):
            a = _split(codes, at, splits, tree, 3, leaves[tree, 0], leaves[tree, 1])
            b = _split(codes, at, splits, tree, 4, leaves[tree, 2], leaves[tree, 3])
            c = _split(codes, at, splits, tree, 5, leaves[tree, 4], leaves[tree, 5])
            d = _split(codes, at, splits, tree, 6, leaves[tree, 6], leaves[tree, 7])
            low, high = _split(codes, at, splits, tree, 1, a, b), _split(codes, at, splits, tree, 2, c, d)
            score = add_bytes(score, _split(codes, at, splits, tree, 0, low, high))
            alive &= score >= rejection_thresholds[tree]
            if not any_lane(alive):
                break
        store(scores, at, where(alive, score, REJECTED))
