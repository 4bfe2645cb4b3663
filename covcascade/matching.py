"""Box overlap, and matching detections to labels by COCO's rules."""

from collections.abc import Iterator, Sequence

import numpy as np

FALSE_ALARM = -1
IGNORED = -2
RECALL_POINTS = np.linspace(0.0, 1.0, 101)

_BLOCK = 256


def box_areas(boxes: np.ndarray) -> np.ndarray:
    """Width times height of (..., 4) boxes."""
    return (boxes[..., 2] - boxes[..., 0]) * (boxes[..., 3] - boxes[..., 1])


def box_sizes(boxes: np.ndarray) -> np.ndarray:
    """The square root of each box's area, which is what "size" means throughout."""
    return np.sqrt(box_areas(boxes))


def box_centres(boxes: np.ndarray) -> np.ndarray:
    """x, y of the middle of (..., 4) boxes."""
    return (boxes[..., :2] + boxes[..., 2:]) / 2


def pairwise_iou(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Intersection over union of (n, 4) and (m, 4) boxes, as (n, m)."""
    return _iou(_as_boxes(a)[:, None], _as_boxes(b)[None])


def overlapping_pairs(a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Indices into `a` and into `b` of the boxes that intersect, without trying every pair."""
    a, b = _as_boxes(a), _as_boxes(b)
    pairs = [(np.zeros(0, np.intp), np.zeros(0, np.intp))]
    for rows, columns in _neighbourhoods(a, b, np.arange(len(a)), np.arange(len(b))):
        row, column = np.nonzero(_intersection(a[rows, None], b[None, columns]) > 0)
        pairs.append((rows[row], columns[column]))
    return np.concatenate([pair[0] for pair in pairs]), np.concatenate([pair[1] for pair in pairs])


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
    boxes, truth, ignored = _as_boxes(boxes), _as_boxes(truth), _as_boxes(ignored)
    thresholds = np.asarray(ious, float)
    cover = _cover(boxes, ignored)
    outcomes = np.where((cover >= thresholds[:, None]) | ~counted(boxes, min_size), IGNORED, FALSE_ALARM)

    found, true = overlapping_pairs(boxes, truth)
    overlap = _iou(boxes[found], truth[true])
    small = ~counted(truth, min_size)[true]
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


def _as_boxes(boxes: np.ndarray) -> np.ndarray:
    return np.asarray(boxes, float).reshape(-1, 4)


def _intersection(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    width = np.minimum(a[..., 2], b[..., 2]) - np.maximum(a[..., 0], b[..., 0])
    height = np.minimum(a[..., 3], b[..., 3]) - np.maximum(a[..., 1], b[..., 1])
    return np.maximum(width, 0) * np.maximum(height, 0)


def _iou(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    shared = _intersection(a, b)
    return shared / np.maximum(box_areas(a) + box_areas(b) - shared, np.finfo(float).tiny)


def _cover(boxes: np.ndarray, regions: np.ndarray) -> np.ndarray:
    """The largest share of each box that lies in one region."""
    cover = np.zeros(len(boxes))
    if len(regions):
        box, region = overlapping_pairs(boxes, regions)
        np.maximum.at(cover, box, _intersection(boxes[box], regions[region]) / box_areas(boxes[box]))
    return cover


def _neighbourhoods(
    a: np.ndarray, b: np.ndarray, rows: np.ndarray, columns: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Halve `a` in space until the groups are small, each with the boxes of `b` that reach it."""
    if len(rows) == 0 or len(columns) == 0:
        return
    if len(rows) <= 16 or len(rows) * len(columns) <= _BLOCK**2:
        yield rows, columns
        return
    centres = box_centres(a[rows])
    order = np.argsort(centres[:, np.ptp(centres, axis=0).argmax()])
    for half in np.array_split(rows[order], 2):
        bounds = np.concatenate([a[half, :2].min(axis=0), a[half, 2:].max(axis=0)])
        yield from _neighbourhoods(a, b, half, columns[_intersection(bounds, b[columns]) > 0])
