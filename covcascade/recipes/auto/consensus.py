"""Candidates of one image that look alike are probably of one kind, so each borrows from the others' scores.

The network judges a window alone, and its errors are partly chance. That matters most after few labels.
"""

from collections.abc import Iterator

import numpy as np

from covcascade.geometry.boxes import box_centres, box_sizes
from covcascade.geometry.overlap import pairwise_iou
from covcascade.simd import padded
from covcascade.simd.linear import ROWS, affine

CONSENSUS = 0.55
"""The share that new models give it."""
_MOST_NEIGHBOURS = 128
_SHARPNESS, _SIZE_WEIGHT = 5.0, 4.0
"""A vote's weight is exp(sharpness * the features' cosine - size weight * the log sizes' difference²)."""
_OWN_COSINE, _SAME_OBJECT = 0.7, 0.1
_LOWEST, _HIGHEST = -4.5, 7.5
"""Log odds beyond these say nothing more."""


def agreed_log_odds(
    boxes: np.ndarray, log_odds: np.ndarray, features: np.ndarray, share: float
) -> np.ndarray:
    """Each moved by `share` of the way to the mean of its like. `features` has a row for each box."""
    result = log_odds.copy()
    for rows in _neighbourhoods(box_centres(boxes), np.arange(len(boxes))):
        sizes, votes = np.log(box_sizes(boxes[rows])), log_odds[rows].clip(_LOWEST, _HIGHEST)
        weights = np.exp(_SHARPNESS * _cosines(features[rows]) - _SIZE_WEIGHT * (sizes[:, None] - sizes) ** 2)
        weights[pairwise_iou(boxes[rows], boxes[rows]) > _SAME_OBJECT] = 0
        np.fill_diagonal(weights, np.exp(_SHARPNESS * _OWN_COSINE))
        result[rows] += share * ((weights * votes).sum(axis=1) / weights.sum(axis=1) - votes)
    return result


def _neighbourhoods(centres: np.ndarray, rows: np.ndarray) -> Iterator[np.ndarray]:
    """Halved along the longer side until each is small, so that time grows with the number of candidates."""
    if len(rows) > _MOST_NEIGHBOURS:
        along = centres[rows, np.ptp(centres[rows], axis=0).argmax()]
        for half in np.array_split(rows[np.argsort(along, kind="stable")], 2):
            yield from _neighbourhoods(centres, half)
    elif len(rows) > 2:
        yield rows


def _cosines(features: np.ndarray) -> np.ndarray:
    """Between each two rows, about their mean."""
    count, centred = len(features), features - features.mean(axis=0)
    units = np.zeros((features.shape[1], padded(count, ROWS)), np.float32)
    units[:, :count] = centred.T / (np.linalg.norm(centred, axis=1) + 1e-9)
    cosines = np.empty((units.shape[1],) * 2, np.float32)
    affine(units, np.zeros(len(cosines), np.float32), units, -1.0, cosines)
    return cosines[:count, :count]
