"""How many objects like the labelled ones have no label, and which they are.

The general model proposes all that looks like an object. A linear discriminant then tells the labelled
proposals from the rest as well as it can. More of the same kind can't be told from them, and so score as a
label does that the discriminant has not seen. Unwanted look-alikes score lower.
"""

from typing import NamedTuple

import numpy as np

from covcascade.detection.finding import find_objects
from covcascade.detection.grid import ScanRegion
from covcascade.detections import Detections
from covcascade.geometry.boxes import box_sizes
from covcascade.geometry.overlap import BoxIndex
from covcascade.imaging.mean_object import cell_means
from covcascade.imaging.orientation import oriented
from covcascade.imaging.views import View
from covcascade.imaging.windows import windows_on
from covcascade.recipes.auto.general import general_cascade, general_embedding
from covcascade.recipes.auto.model import AutoCascade
from covcascade.training.run import Run
from covcascade.training.training_set import TrainingSet

_MANY_UNLABELLED, _FEWEST_UNLABELLED, _FEW_LABELS = 0.6, 6, 200
_FAINTEST, _SHRINKAGE, _FEWEST_SEEN = 0.3, 0.6, 3
_VIEW = View("straight", 6, 6, 1.5, 1.5)
_INSIDE = np.hypot(*(np.indices((6, 6)) - 2.5)) < 1.7
_APPEARANCE_WEIGHT, _SCORE_WEIGHT = 2.0, 3.0


class Proposals(NamedTuple):
    found: Detections
    pieces: np.ndarray
    label: np.ndarray
    """The row in `all_objects` of the label that each is the best proposal for, or -1."""
    is_open: np.ndarray
    """Whether the labels say nothing of its place."""


class Survey(NamedTuple):
    proposals: Proposals
    likeness: np.ndarray
    """Of each proposal to the labels. It only ranks them."""
    labelled: int
    unlabelled: int
    """An estimate of the objects of the labelled kind that have no label, in the images looked through."""

    @property
    def is_scattered(self) -> bool:
        least = _MANY_UNLABELLED * self.labelled * (1 if self.labelled <= _FEW_LABELS else 3)
        return self.unlabelled >= max(least, _FEWEST_UNLABELLED)


def survey(data: TrainingSet, regions: list[ScanRegion], run: Run) -> Survey:
    proposals = propose(general_cascade(), data, regions, _FAINTEST, run)
    labelled = int(np.isin(data.object_pieces, [region.picture for region in regions]).sum())
    on_labels = proposals.label >= 0
    if on_labels.sum() < max(_FEWEST_SEEN, labelled / 3) or not proposals.is_open.any():
        return Survey(proposals, proposals.found.scores, labelled, 0)
    likeness = _likeness(_features(data, proposals), on_labels)
    # The better half of the labels stands for the better half of the objects.
    above = (likeness[proposals.is_open] >= np.median(likeness[on_labels])).sum()
    return Survey(proposals, likeness, labelled, round(2 * above * labelled / on_labels.sum()))


def propose(
    cascade: AutoCascade, data: TrainingSet, regions: list[ScanRegion], least: float, run: Run
) -> Proposals:
    parts = []
    for region in regions:
        run.check()
        parts.append(find_objects(cascade, None, data.pyramids, region, least, jobs=run.jobs))
    found = Detections.concatenate(parts)
    pieces = np.repeat([region.picture for region in regions], list(map(len, parts))).astype(int)
    scenes, boxes = data.pictures.scenes[pieces], found.boxes
    labels = BoxIndex(data.all_objects.boxes, data.object_scenes).overlaps(boxes, scenes)
    marked = BoxIndex(
        np.vstack([data.ignored, data.complete]), np.r_[data.ignored_scenes, data.complete_scenes]
    )
    # A proposal across the seam of two marked regions is in neither by half, so their shares are added.
    pairs = marked.pairs(boxes, scenes)
    is_open = (
        (labels.iou < 0.3) & (labels.cover < 0.7) & (np.bincount(pairs.first, pairs.cover, len(found)) < 0.2)
    )
    label = np.full(len(found), -1)
    matched, first = np.unique(np.where(labels.iou > 0.4, labels.nearest, -1), return_index=True)
    label[first] = matched
    return Proposals(found, pieces, label, is_open & (box_sizes(boxes) >= data.min_size))


def _features(data: TrainingSet, proposals: Proposals) -> np.ndarray:
    """What the general network makes of each proposal, and the size and colours that it ignores."""
    windows = oriented(data.pyramids, windows_on(proposals.found.boxes, proposals.pieces))
    cells = cell_means(data.pyramids, windows, _VIEW, ("c0", "c1", "c2"))
    inside, around = cells[:, _INSIDE].mean(axis=1), cells[:, ~_INSIDE].mean(axis=1)
    appearance = np.c_[np.log(windows["size"]), inside, inside - around]
    usual = np.median(appearance[proposals.label >= 0], axis=0)
    scores = proposals.found.scores.clip(0.01, 0.999)
    parts = (
        (general_embedding(data.pyramids, windows), 1.0),
        (np.c_[appearance, np.abs(appearance - usual)], _APPEARANCE_WEIGHT),
        (np.log(scores / (1 - scores))[:, None], _SCORE_WEIGHT),
    )
    return np.hstack(
        [(part - part.mean(axis=0)) / (part.std(axis=0) + 0.003) * weight for part, weight in parts]
    )


def _likeness(features: np.ndarray, on_labels: np.ndarray) -> np.ndarray:
    """Fisher's discriminant, with each label scored by one fitted to the others alone."""
    covariance = features.T @ features / len(features) + _SHRINKAGE * np.eye(features.shape[1]) * (
        1 + features.shape[1] / len(features)
    )
    whitened = np.linalg.solve(covariance, features[on_labels].T).T
    total, count = whitened.sum(axis=0), len(whitened)
    likeness = features @ total / count
    likeness[on_labels] = (features[on_labels] * (total - whitened)).sum(axis=1) / (count - 1)
    return likeness
