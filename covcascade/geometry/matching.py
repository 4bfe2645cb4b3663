"""Matching detections to labels by COCO's rules."""

from collections.abc import Sequence

import numpy as np

from covcascade.geometry.boxes import as_boxes, box_areas
from covcascade.geometry.overlap import BoxIndex, Pairs

FALSE_ALARM = -1
IGNORED = -2
RECALL_POINTS = np.linspace(0.0, 1.0, 101)


def match(
    boxes: np.ndarray,
    scores: np.ndarray,
    truth: np.ndarray,
    ignored: np.ndarray,
    min_size: float = 0.0,
    iou: float = 0.5,
) -> np.ndarray:
    """For each detection, the index of the true box that it found, `FALSE_ALARM` or `IGNORED`.

    Detections choose in order of falling score, each taking the free true box that it overlaps most.
    One that finds none is ignored if it is under `min_size`, matches a true box under `min_size`,
    or has `iou` of its own area inside an ignored region.
    """
    return match_at_overlaps(boxes, scores, truth, ignored, min_size, [iou])[0]


def match_at_overlaps(
    boxes: np.ndarray,
    scores: np.ndarray,
    truth: np.ndarray,
    ignored: np.ndarray,
    min_size: float,
    ious: Sequence[float] | np.ndarray,
) -> np.ndarray:
    """`match` for several IoU thresholds at once, as (thresholds, detections)."""
    boxes, truth, ignored = as_boxes(boxes), as_boxes(truth), as_boxes(ignored)
    cover = BoxIndex(ignored).overlaps(boxes).cover
    pairs = BoxIndex(truth).pairs(boxes)
    return assign(pairs, scores, cover, counted(boxes, min_size), counted(truth, min_size), ious)


def assign(
    candidates: Pairs,
    scores: np.ndarray,
    cover: np.ndarray,
    detections_count: np.ndarray,
    labels_count: np.ndarray,
    ious: Sequence[float] | np.ndarray,
) -> np.ndarray:
    """`match_at_overlaps` for any measure of overlap, given for pairs of a detection and a label.

    `cover` is each detection's share in an ignored region. One that doesn't count may still find a label,
    and one that finds a label that doesn't count is ignored.
    """
    thresholds = np.asarray(ious, float)
    outcomes = np.where((cover >= thresholds[:, None]) | ~detections_count, IGNORED, FALSE_ALARM)
    found, true, overlap, _ = candidates
    small = ~labels_count[true]
    # The last key sorts first. A tie in overlap goes to the later label, as in pycocotools.
    order = np.lexsort((-true, -overlap, small, found, -np.asarray(scores, float)[found]))
    # A detection that fits an ignored region better leaves a small label free for the next one.
    order = order[((overlap >= thresholds.min()) & (~small | (overlap > cover[found])))[order]]
    columns = (found, true, overlap, np.where(small, IGNORED, true))
    pairs = list(zip(*(column[order].tolist() for column in columns), strict=True))
    for row, threshold in zip(outcomes, thresholds.tolist(), strict=True):
        served, taken = set(), set()
        for detection, label, share, outcome in pairs:
            if share >= threshold and detection not in served and label not in taken:
                served.add(detection)
                taken.add(label)
                row[detection] = outcome
    return outcomes


def counted(boxes: np.ndarray, min_size: float) -> np.ndarray:
    """Which boxes are large enough to count in a set labelled down to `min_size`."""
    return box_areas(boxes) >= min_size**2


def precision_curve(scores: np.ndarray, hits: np.ndarray, object_count: int) -> np.ndarray:
    """The best precision at or beyond each of `RECALL_POINTS`; 0 where that recall is not reached."""
    order = np.argsort(-np.asarray(scores, float), kind="stable")
    found = np.cumsum(np.asarray(hits, bool)[order])
    precision = np.append(found / np.arange(1, len(found) + 1), 0.0)
    envelope = np.maximum.accumulate(precision[::-1])[::-1]
    return envelope[np.searchsorted(found / max(object_count, 1), RECALL_POINTS)]


def average_precision(scores: np.ndarray, hits: np.ndarray, object_count: int) -> float:
    """COCO's 101-point AP. Leave ignored detections out of `scores` and `hits`."""
    return float(precision_curve(scores, hits, object_count).mean())
