"""Telling points that are objects from key points and stray clicks, in a set that has boxes too."""

import numpy as np

from covcascade.geometry.boxes import box_centres

_KEY_POINTS_INSIDE = 0.8
"""A name is a key point's if this share of its points lies in boxes."""
_MOST_KEY_POINTS = 25
"""Of one name in a box. More are objects that were counted in a field."""
_STRAYS_A_BOX = 0.25


def reasons_to_leave_out(
    boxes: np.ndarray, images: np.ndarray, labels: np.ndarray, is_doubtful: np.ndarray
) -> dict[str, np.ndarray]:
    """For each reason, the rows that are no objects. A point is a box of no area."""
    from covcascade.geometry.overlap import BoxIndex

    is_point = boxes[:, 0] == boxes[:, 2]
    boxed, doubtful = np.flatnonzero(~is_point), np.flatnonzero(is_doubtful)
    dots = boxes[doubtful] + np.array([-0.01, -0.01, 0.01, 0.01])
    pairs = BoxIndex(boxes[boxed], images[boxed]).pairs(dots, images[doubtful])
    point, box = doubtful[pairs.first], boxed[pairs.second]

    def counts(rows: np.ndarray) -> np.ndarray:
        return np.bincount(rows, minlength=labels.max() + 1)

    inside = counts(labels[np.unique(point)])
    hosts = counts(np.unique(np.stack([labels[point], box]), axis=1)[0])
    is_key_label = (inside >= _KEY_POINTS_INSIDE * counts(labels[doubtful])) & (
        inside <= _MOST_KEY_POINTS * hosts
    )
    keys = doubtful[is_key_label[labels[doubtful]]]

    # People click every object, and then box a few of them to give the size.
    offsets = np.abs(boxes[point, :2] - box_centres(boxes[box])) / (boxes[box, 2:] - boxes[box, :2])
    distances = offsets.max(axis=1, initial=0)
    central = np.flatnonzero((labels[point] == labels[box]) & (distances < 0.3))
    central = central[np.argsort(distances[central], kind="stable")]
    repeats = np.setdiff1d(point[central[np.unique(box[central], return_index=True)[1]]], keys)

    others = np.setdiff1d(doubtful, np.concatenate([keys, repeats]))
    count = len(others) + is_point.sum() - len(doubtful)
    are_strays = count < len(boxed) and count <= max(2, _STRAYS_A_BOX * len(boxed))
    return {
        "left out a key point of a boxed object": keys,
        "left out a point on an object that has a box": repeats,
        "left out a stray point in a set of boxes": others if are_strays else others[:0],
    }
