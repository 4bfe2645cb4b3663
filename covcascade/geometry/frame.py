"""Which objects the edge of a picture cuts, and how to make up for leaving them out."""

import numpy as np

from covcascade.geometry.outlines import Outlines

_MARGIN = 1.0
"""An outline within so many pixels of the edge may go on beyond it."""
_LEAST_ROOM = 0.1
"""Along each side. It bounds the weight of an object that nearly spans the frame."""


def pixels_without_data(image: np.ndarray) -> np.ndarray | None:
    """(h, w) booleans for the pixels that are NaN in every channel, or None if there are none."""
    if image.dtype.kind != "f":
        return None
    blank = np.isnan(np.atleast_3d(image)).all(axis=2)
    return blank if blank.any() else None


def cut_by_frame(outlines: Outlines, image: np.ndarray) -> np.ndarray:
    """(n,) booleans: which outlines come within a pixel of the image's edge, or of an area of NaN."""
    frame, vertices = np.array(image.shape[1::-1]), outlines.vertices
    outside = (vertices < _MARGIN) | (vertices > frame - _MARGIN)
    touching = outside[:, 0] | outside[:, 1]
    if (blank := pixels_without_data(image)) is not None:
        for way in np.array([(1, 1), (1, -1), (-1, 1), (-1, -1)]):
            # Three in a line, so that scattered dead pixels cut nothing.
            places = ((vertices + way * step).clip(0, frame - 1).astype(int) for step in (1, 2, 3))
            touching |= np.all([blank[place[:, 1], place[:, 0]] for place in places], axis=0)
    return np.bincount(outlines.owners[touching], minlength=len(outlines)) > 0


def edge_weights(boxes: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """(n,) Miles–Lantuéjoul weights: 1 over the chance that an object of each box's extent is seen whole.

    >>> edge_weights(np.array([[10.0, 10, 58, 28]]), (100, 100)).tolist()
    [2.5]
    """
    room = 1 - (boxes[:, 2:] - boxes[:, :2] + 2 * _MARGIN) / shape[1::-1]
    return 1 / np.maximum(room, _LEAST_ROOM).prod(axis=1)
