"""A model's guesses as labels for its next round: corrected by the marks, and kept from drifting."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from covcascade.applications.annotating.marks import ACCEPTED, Marks
from covcascade.applications.annotating.propagation import Propagation, describe
from covcascade.detections import Detections
from covcascade.geometry.overlap import BoxIndex
from covcascade.imaging.pyramid import Pyramids
from covcascade.imaging.windows import join_windows, windows_on
from covcascade.recipes.auto.general import general_cascade
from covcascade.recipes.auto.model import AutoCascade
from covcascade.recipes.auto.network import by_name
from covcascade.simd.linear import Layer

LEAST_SCORE = 0.05
"""Detections are kept down to this, so that the threshold can change without another search."""
_LEAST_PROPOSAL, _MOST_MARKS = 0.3, 400
_SUPPORT, _TEMPER = 1.0, 1.5
"""A detection's log odds are about those of one window on it, plus the first, over the second."""
_BORDERLINE, _FEWEST_WATCHED, _MOST_WATCHED = 0.7, 5, 120


class Guesses(NamedTuple):
    """For one picture."""

    found: Detections
    """The column `own` tells the guesser's from the general model's proposals, which it no longer finds."""
    features: np.ndarray
    guesser: AutoCascade


class Example(NamedTuple):
    """One picture to learn from."""

    pyramids: Pyramids
    marks: Marks
    guesses: Guesses


def guesses_of(pyramids: Pyramids, guesser: AutoCascade, found: Detections, proposals: Detections) -> Guesses:
    """The proposals come last, at the least score, so that one click on a new kind can bring in its like."""
    is_new = BoxIndex(found.boxes).overlaps(proposals.boxes).iou < 0.4
    proposals = proposals[is_new & (proposals.scores > _LEAST_PROPOSAL)]
    both = Detections.concatenate([found, replace(proposals, scores=np.full(len(proposals), LEAST_SCORE))])
    both = replace(both, columns={"own": np.arange(len(both)) < len(found)})
    return Guesses(both, describe(pyramids, windows_on(both.boxes)), guesser)


def corrected(examples: Sequence[Example], pyramids: Pyramids, threshold: float) -> list[Detections]:
    """Each example's unmarked guesses with new scores. The column `change` is that of the log odds."""
    windows, signs = _marked_windows(examples)
    features = np.vstack([each.guesses.features for each in examples])
    propagation = Propagation(describe(pyramids, windows), signs, features) if len(signs) else None
    parts = []
    for _, marks, (found, features, guesser) in examples:
        believed = (_log_odds(guesser, pyramids, windows) + _SUPPORT) / _TEMPER - logit(threshold)
        change = propagation.changes(believed, features) if propagation else np.zeros(len(found))
        if propagation and guesser is general_cascade():  # It finds objects of every kind.
            change += propagation.likeness(features, found.scores >= threshold)
        scores = expit(logit(found.scores.clip(1e-3, 1 - 1e-3)) + change)
        parts.append(
            marks.undecided(replace(found, scores=scores, columns={**found.columns, "change": change}))
        )
    return parts


def steadied(
    new: AutoCascade,
    examples: Sequence[Example],
    guesses: Sequence[Detections],
    pyramids: Pyramids,
    threshold: float,
) -> AutoCascade:
    """With its bias set so that the borderline `guesses` have, on average, their corrected scores.

    A network that learns from its own guesses grows bolder with every round, whatever the marks say.
    """
    drifts, weights = [], []
    for picture, (example, found) in enumerate(zip(examples, guesses, strict=True)):
        found = found[found.columns["own"]]
        apart = np.abs(logit(found.scores) - logit(threshold))
        rows = np.argsort(apart)[: np.clip((apart < _BORDERLINE).sum(), _FEWEST_WATCHED, _MOST_WATCHED)]
        windows = windows_on(found.boxes[rows], picture)
        wanted = (
            _log_odds(example.guesses.guesser, pyramids, windows) + _TEMPER * found.columns["change"][rows]
        )
        drifts += (_log_odds(new, pyramids, windows) - wanted).tolist()
        weights += (np.exp(-apart[rows]) + 1e-9).tolist()
    if not drifts:
        return new
    network = new.network
    matrix, bias = (each.copy() for each in network.layers[-1].arrays)
    by_name(network.outputs, bias)["score"] -= np.average(drifts, weights=weights)
    return replace(new, network=replace(network, layers=(*network.layers[:-1], Layer.of((matrix, bias)))))


def _marked_windows(examples: Sequence[Example]) -> tuple[np.ndarray, np.ndarray]:
    """And their signs. Where there are too many, corrections go before what was merely accepted."""
    tables = [
        (table, picture, sign)
        for picture, each in enumerate(examples)
        for table, sign in ((each.marks.objects, 1), (each.marks.rejected, -1))
    ]
    windows = join_windows([windows_on(table.boxes, picture) for table, picture, _ in tables])
    signs = np.concatenate([np.full(len(table), sign) for table, _, sign in tables])
    is_accepted = np.concatenate([table.columns["origin"] == ACCEPTED for table, *_ in tables])
    rows = np.argsort(is_accepted + np.random.default_rng(0).random(len(signs)))[:_MOST_MARKS]
    return windows[rows], signs[rows]


def _log_odds(cascade: AutoCascade, pyramids: Pyramids, windows: np.ndarray) -> np.ndarray:
    return cascade.network.predict(pyramids, cascade.posed(pyramids, windows))["score"]
