"""From a click, a box or a stroke to an object's outline."""

import numpy as np
import numpy.typing as npt

from covcascade.detection.detector import Detector
from covcascade.detection.finding import general_outliner, held_to_boxes
from covcascade.detection.sizes import SMALLEST_SIZE
from covcascade.detections import Detections
from covcascade.geometry.boxes import box_centres, box_sizes
from covcascade.geometry.outlines import Outlines
from covcascade.geometry.overlap import BoxIndex
from covcascade.imaging.pyramid import Pyramids
from covcascade.imaging.windows import boxes_of, make_windows
from covcascade.recipes.auto.general import general_cascade
from covcascade.recipes.auto.model import AutoCascade
from covcascade.recipes.auto.pooling import logistic
from covcascade.records import require

_LADDER = SMALLEST_SIZE * 2 ** (np.arange(28) / 4)
"""The sizes that are tried, in pixels."""
_OFFSETS = 0.15 * np.array([0, 1, 1j, -1, -1j])
"""Nobody clicks the very centre."""
_GUESSED_BOX_SHARE, _LEAST_SIDE, _ROUGH_SIZE = 0.3, 2, 24
_ASTRAY, _LEAST_SPREAD, _ANY_SIZE, _UNSEEN = 0.3, 0.35, 0.1, 1e-3


def drawn(points: npt.ArrayLike, shape: tuple[int, ...]) -> Outlines:
    """A box's corners or an outline's vertices, cut to a picture of this shape."""
    values = np.asarray(points, float)
    require(
        values.size >= 4 and values.size % 2 == 0 and np.isfinite(values).all(), "give finite pairs of x, y"
    )
    outlines = Outlines.of([values.reshape(-1, 2).clip(0, shape[1::-1])])
    problem = f"this shape is under {_LEAST_SIDE} px across within the image"
    require(np.ptp(outlines.vertices, axis=0).min() >= _LEAST_SIDE, problem)
    return outlines


def rough_box(x: float, y: float, sizes: np.ndarray) -> np.ndarray:
    """A (1, 4) box that is good enough to choose the channels and the exposure by."""
    reach = (np.median(sizes) if len(sizes) else _ROUGH_SIZE) / 2
    return np.array([[x - reach, y - reach, x + reach, y + reach]])


def box_at(
    model: Detector, pyramids: Pyramids, point: complex, sizes: np.ndarray, rejected: np.ndarray
) -> np.ndarray:
    """The (1, 4) box of what a model and the general one see at x + iy, leaning to the marks' `sizes`.

    It keeps clear of the `rejected` boxes, so that a click after a rejection is a second try.
    """
    ladder = _LADDER[(pyramids.shapes[0].min() >= _LADDER) | (_LADDER == SMALLEST_SIZE)]
    centres = (point + ladder[:, None] * _OFFSETS).ravel()
    windows = make_windows(centres.real, centres.imag, ladder.repeat(len(_OFFSETS)))
    sightings = [
        _sightings(cascade, pyramids, windows)
        for cascade in (model.finder, general_cascade())
        if isinstance(cascade, AutoCascade)
    ]
    boxes, weights = map(np.concatenate, zip(*sightings, strict=True))
    astray = np.hypot(*((box_centres(boxes) - (point.real, point.imag)) / (boxes[:, 2:] - boxes[:, :2])).T)
    weights = (weights + _UNSEEN) * np.exp(-((astray / _ASTRAY) ** 2)) * _size_prior(box_sizes(boxes), sizes)
    weights *= np.where(BoxIndex(rejected).overlaps(boxes).iou > 0.6, _UNSEEN, 1)
    # The boxes that agree vote together.
    first, second, ious, _ = BoxIndex(boxes).pairs(boxes)
    votes = weights[second] * (ious > 0.6)
    agreeing = first == np.bincount(first, votes).argmax()
    return np.average(boxes[second[agreeing]], axis=0, weights=votes[agreeing] + 1e-300)[None]


def _sightings(
    cascade: AutoCascade, pyramids: Pyramids, windows: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    seen = cascade.network.predict(pyramids, cascade.posed(pyramids, windows))
    return boxes_of(seen, cascade.aspect), logistic(seen["score"].astype(float))


def _size_prior(sizes: np.ndarray, known: np.ndarray) -> np.ndarray:
    if not len(known):
        return np.ones(len(sizes))
    apart = np.log(sizes[:, None] / np.quantile(known, np.linspace(0, 1, 32))) / _LEAST_SPREAD
    return np.exp(-(apart**2) / 2).mean(axis=1) + _ANY_SIZE * np.exp(-np.abs(apart).min(axis=1) / 2)


def outlined(model: Detector, pyramids: Pyramids, box: np.ndarray, is_exact: bool) -> Detections:
    """The object in a (1, 4) box. If that `is_exact`, the outline is stretched to fill it."""
    height, width = pyramids.shapes[0]
    boxed = Detections.of_boxes(box.clip(0, (width, height, width, height)))
    traced = (model.outliner or general_outliner()).outline(pyramids, 0, boxed, 1)[0]
    return held_to_boxes(traced, boxed, 1 if is_exact else _GUESSED_BOX_SHARE)
