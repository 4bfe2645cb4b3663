"""The coarse grid, and the fine windows that each of its windows stands for."""

import math
from itertools import product

import numpy as np

from covcascade.detection.grid import Layer, ScanRegion, layers_of
from covcascade.geometry.overlap import BoxIndex, box_overlap, neighbours
from covcascade.imaging.windows import boxes_of
from covcascade.simd import kernel

PER_OCTAVE = 5 / 3
_CORNERS = np.array(list(product((-1, 1), repeat=3))).T
_CHILDREN, _BEST_CHILDREN = _CORNERS.shape[1], 3
_GOLDEN_ANGLE = math.pi * (3 - math.sqrt(5))


def layers(region: ScanRegion, shapes: np.ndarray, aspect: float, stride: float) -> list[Layer]:
    """The smaller children of the first layer have the least size."""
    low, high = region.sizes
    inset = min(2 ** (1 / PER_OCTAVE / 4), math.sqrt(high / low))
    return layers_of(region._replace(sizes=(low * inset, high)), shapes, aspect, PER_OCTAVE, stride)


def children(parents: np.ndarray, stride: float) -> np.ndarray:
    """Eight windows for each in turn: a grid of half the stride, and twice the scales."""
    windows = parents.repeat(_CHILDREN)
    across, down, outward = np.tile(_CORNERS / 4, len(parents))
    windows["x"] += across * stride * windows["size"]
    windows["y"] += down * stride * windows["size"]
    windows["size"] *= 2 ** (outward / PER_OCTAVE)
    return windows


def pose_children(windows: np.ndarray, mirrors: bool, turns: bool) -> None:
    """Siblings see their object in different poses, so that mean-shift averages their errors away."""
    ranks = np.arange(len(windows)) % _CHILDREN
    if mirrors:
        windows["mirror"] = _CORNERS.prod(axis=0)[ranks]
    if turns:
        windows["angle"] = ranks * _GOLDEN_ANGLE


def best_children(margins: np.ndarray) -> np.ndarray:
    """The places of each parent's best few, among those with a margin of 0 or more."""
    ranked = np.argsort(-margins.reshape(-1, _CHILDREN), axis=1, kind="stable")[:, :_BEST_CHILDREN]
    places = (ranked + np.arange(0, len(margins), _CHILDREN)[:, None]).ravel()
    return places[margins[places] >= 0]


def leaders(windows: np.ndarray, aspect: float, iou: float, count: int) -> np.ndarray:
    """The windows that are among the best `count` of those that overlap them by over `iou`."""
    kept = np.empty(len(windows), bool)
    _find_leaders(BoxIndex(boxes_of(windows, aspect)).tables, windows["score"].copy(), iou, count, kept)
    return windows[kept]


@kernel
def _find_leaders(index: tuple, scores: np.ndarray, iou: float, count: int, kept: np.ndarray) -> None:
    boxes = index[0]
    for own in range(len(boxes)):
        better = 0
        for other in index[-1][: neighbours(index, boxes[own], 0, iou)]:
            if scores[other] > scores[own] and box_overlap(boxes[own], boxes[other])[0] > iou:
                better += 1
        kept[own] = better < count
