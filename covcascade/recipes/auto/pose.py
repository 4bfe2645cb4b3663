"""What a network may be told of a window besides what it shows: where the frame runs, and its own shape."""

import math

import numpy as np

from covcascade.imaging.pyramid import Pyramids
from covcascade.imaging.windows import FRAME_ROWS, distance_to_edge, load_frame
from covcascade.simd import WIDTH, Workspace, kernel, store

POSE_ROWS = 16
_RAYS, _REACH = 13, 1.2
_STEP = 0.2
"""That of a coarse octave, of which even a piece of a training image keeps wide margins."""
_EDGE_GAIN, _STRETCH_GAIN = 4, 8
"""So that these few inputs weigh up against thousands of standardised ones."""


def describe_pose(pyramids: Pyramids, windows: np.ndarray, out: np.ndarray, room: Workspace) -> None:
    """Fill (POSE_ROWS, windows in whole vectors), unless `out` has no rows."""
    if len(out):
        _describe(pyramids.octaves, windows, room.floats("frame", FRAME_ROWS, WIDTH), out)


@kernel
def _describe(octaves: np.ndarray, windows: np.ndarray, frame: np.ndarray, out: np.ndarray) -> None:
    count = out.shape[1]
    for first in range(0, count, WIDTH):
        load_frame(octaves, windows, first, _STEP, frame)
        for ray in range(_RAYS):
            angle = ray * 2 * math.pi / _RAYS
            distance = distance_to_edge(frame, math.cos(angle), math.sin(angle), _REACH)
            store(out, ray * count + first, (_REACH - distance) * _EDGE_GAIN)
    for number in range(count):
        window = windows[min(number, len(windows) - 1)]
        stretch = window.stretch * _STRETCH_GAIN
        out[_RAYS, number] = stretch * math.cos(2 * window.angle)
        out[_RAYS + 1, number] = stretch * math.sin(2 * window.angle) * window.mirror
        out[_RAYS + 2, number] = abs(stretch)
