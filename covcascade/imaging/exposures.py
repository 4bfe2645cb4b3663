"""The ranges of values in which an image may hold its objects.

A few places far brighter or darker than the rest may be debris, a scale bar or a no-data fill, or they may
be the objects of a sparse field. Values alone can't tell, so such an image has several exposures, and the
detections or the labels choose among them.
"""

from typing import NamedTuple

import numpy as np

from covcascade.geometry.overlap import BoxIndex
from covcascade.imaging.blank import Content, content_of
from covcascade.imaging.levels import TILE, Levels, levels_within, tile_extremes
from covcascade.simd import kernel

_GAP, _SPECK_GAP, _FILL_GAP = 1.5, 0.4, 0.1
"""How far outliers lie past the rest, in its range: any, those of a few tiles, and those all of one value."""
_MOST_EXPOSURES, _FEWEST_TILES, _SPECK_TILES, _BINS = 4, 6, 16, 256
_NO_TILES = np.zeros((0, 4))


class Exposure(NamedTuple):
    levels: tuple[Levels, ...]
    """For all the channels together, or for each."""
    outliers: np.ndarray = _NO_TILES
    """(n, 4) tiles whose values the next exposure cuts off."""
    content: Content = Content.STRUCTURE

    def touches_outliers(self, boxes: np.ndarray) -> np.ndarray:
        return BoxIndex(self.outliers).overlaps(boxes).nearest >= 0

    def widened(self, other: "Exposure") -> "Exposure":
        pairs = zip(self.levels, other.levels, strict=True)
        levels = tuple(Levels(min(a.black, b.black), max(a.white, b.white)) for a, b in pairs)
        return Exposure(levels, self.outliers, max(self.content, other.content))


def find_exposures(image: np.ndarray, by_channel: bool = False, jobs: int | None = 1) -> list[Exposure]:
    """Of a (h, w, channels) image, from the widest to the narrowest. Most images have one."""
    if not by_channel or image.shape[2] == 1:
        return _exposures(image, jobs)
    channels = [_exposures(image[:, :, k : k + 1], jobs) for k in range(image.shape[2])]
    steps = ([own[min(k, len(own) - 1)] for own in channels] for k in range(max(map(len, channels))))
    return [
        Exposure(
            tuple(each.levels[0] for each in step),
            np.vstack([each.outliers for each in step]),
            max(each.content for each in step),
        )
        for step in steps
    ]


def best_exposure(exposures: list[Exposure], objects: np.ndarray) -> Exposure:
    """The one that suits most of the (n, 4) labelled boxes."""
    for exposure in exposures[:-1]:
        if 2 * exposure.touches_outliers(objects).sum() > len(objects):
            return exposure
    return exposures[-1]


def _exposures(image: np.ndarray, jobs: int | None) -> list[Exposure]:
    lows, highs = tile_extremes(image, jobs)
    rest, levels = np.ones(lows.shape, bool), levels_within(image, lows, highs)
    exposures: list[Exposure] = []
    content = content_of(image, levels, rest)
    reach, bins = np.empty(lows.shape), np.empty((_BINS, 5))
    while len(exposures) < _MOST_EXPOSURES - 1 and content != Content.NOTHING:
        for ends in ((lows, highs), (-highs, -lows)):
            if (least := _least_outlier(*ends, rest, reach, bins)) < np.inf:
                break
        else:
            break
        corners = np.argwhere(rest & (ends[1] >= least))[:, ::-1] * float(TILE)
        rest &= reach < least
        narrower = levels_within(image, lows[rest], highs[rest])
        if (left := content_of(image, narrower, rest)) == Content.NOTHING:
            break
        exposures.append(Exposure((levels,), np.hstack([corners, corners + TILE]), content))
        levels, content = narrower, left
    return [*exposures, Exposure((levels,), content=content)]


@kernel
def _least_outlier(
    lows: np.ndarray, highs: np.ndarray, rest: np.ndarray, reach: np.ndarray, bins: np.ndarray
) -> float:
    """The high from which tiles of `rest`, with their fringes, leave a gap above all the others; or infinity.

    `reach` becomes the highest high around each tile.
    """
    rows, columns = highs.shape
    black, white, at_white = np.inf, -np.inf, 0
    for y in range(rows):
        for x in range(columns):
            around = -np.inf
            for row in range(max(y - 1, 0), min(y + 2, rows)):
                for column in range(max(x - 1, 0), min(x + 2, columns)):
                    around = max(around, highs[row, column] if rest[row, column] else -np.inf)
            reach[y, x] = around
            if rest[y, x]:
                at_white = 1 if highs[y, x] > white else at_white + (highs[y, x] == white)
                black, white = (
                    min(black, lows[y, x], highs[y, x] if highs[y, x] > -np.inf else np.inf),
                    max(white, highs[y, x]),
                )
    if not 0 < white - black < np.inf:
        return np.inf
    # For each bin of reach: its least, the tiles' lowest low and highest high, and all and textured tiles.
    bins[:, :2], bins[:, 2], bins[:, 3:], tiles, textured = np.inf, -np.inf, 0, 0.0, 0.0
    for y in range(rows):
        for x in range(columns):
            if rest[y, x] and highs[y, x] > -np.inf:
                own, varies = (
                    bins[int((reach[y, x] - black) / (white - black) * (_BINS - 1))],
                    highs[y, x] != lows[y, x],
                )
                own[0], own[1], own[2] = (
                    min(own[0], reach[y, x]),
                    min(own[1], lows[y, x]),
                    max(own[2], highs[y, x]),
                )
                own[3], own[4], tiles, textured = own[3] + 1, own[4] + varies, tiles + 1, textured + varies
    least, low, high, below = np.inf, np.inf, -np.inf, 0.0
    for own in bins:
        gap = _FILL_GAP if own[0] == white and at_white > 2 else _SPECK_GAP if tiles <= _SPECK_TILES else _GAP
        # A flat fill may cover any part of an image, and other outliers at most half of what is left.
        if own[3] and below >= max(textured / 2, _FEWEST_TILES) and own[0] - high > gap * (high - low) > 0:
            least = own[0]
        low, high, below, tiles = min(low, own[1]), max(high, own[2]), below + own[4], tiles - own[3]
    return least
