"""Where a model is least sure."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from covcascade.applications.annotating.live_model import MOST_EXAMPLES, Goal, LiveModel
from covcascade.applications.annotating.marks import Marks
from covcascade.detections import Detections
from covcascade.errors import InputError
from covcascade.geometry.boxes import box_centres, box_sizes
from covcascade.geometry.overlap import BoxIndex
from covcascade.records import require
from covcascade.training.run import Run

Offer = tuple[int, np.ndarray]
"""A picture's number, and a box in it."""
_SIDE = 12
"""Of a region, in sizes of an object."""
_WIDTH, _TRIED, _HALVING_MARKS = 0.15, 200, 5


def with_more_searches(live: LiveModel, count: int, run: Run) -> LiveModel:
    """Of a few of so many pictures, those first that were never searched."""
    shuffled = run.rng(len(live.searches)).permutation(count).tolist()
    for picture in sorted(shuffled, key=live.searches.__contains__)[:MOST_EXAMPLES]:
        with suppress(InputError):  # A damaged file says so when it is opened.
            live = live.searched(picture, run)
    return live


def least_sure(live: LiveModel, goal: Goal, earlier: Sequence[Offer]) -> Offer:
    """Among the pictures that the model has searched. Those with few marks go first."""
    offers: dict[float, Offer] = {}
    for picture in filter(live.is_current, live.searches):
        own = goal.marks.get(picture, Marks())
        if len(found := own.undecided(live.found(picture))):
            passed = np.array([box for number, box in earlier if number == picture])
            doubt, region = _most_doubtful(found, goal.threshold, passed)
            offers[doubt / (1 + len(own) / _HALVING_MARKS)] = picture, region
    require(offers, "the model has no doubts left in these pictures")
    return offers[max(offers)]


def _most_doubtful(found: Detections, threshold: float, passed: np.ndarray) -> tuple[float, np.ndarray]:
    """How many scores lie near the threshold in the square that has most of them, and that square.

    What lies in the `passed` boxes counts little.
    """
    doubts = np.exp(-(((found.scores - threshold) / _WIDTH) ** 2))
    doubts *= 0.1 ** np.bincount(BoxIndex(passed).pairs(found.boxes).first, minlength=len(found))
    reach = _SIDE / 2 * np.average(box_sizes(found.boxes), weights=doubts + 1e-9)
    centres = box_centres(found.boxes[np.argsort(-doubts)[:_TRIED]])
    squares = np.hstack([centres - reach, centres + reach])
    pairs = BoxIndex(found.boxes).pairs(squares)
    totals = np.bincount(pairs.first, doubts[pairs.second], len(squares))
    return float(totals.max()), squares[totals.argmax()]
