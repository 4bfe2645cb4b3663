"""Averages over any rectangles of a whole image, from float64 integrals with local origins.

Regions of like size that lie close together share one integral image about their common centre. It is
swept row by row and read at the regions' edges, so it is never held whole.
"""

from collections.abc import Iterator

import numpy as np

from covcascade.descriptors.precision import degree_of, widest_span
from covcascade.imaging.averages import Average, Recentring, terms_for
from covcascade.imaging.features import FEATURES, feature_flags, pixel_features
from covcascade.imaging.pyramid import LUMA_BLUE, LUMA_RED
from covcascade.parallel import spans
from covcascade.records import require
from covcascade.simd import WIDTH, kernel, padded

_ROUNDING_GROWTH = 1e10
_STRIP_PIXELS, _GROUP_SUMS, _RECENTRED_VALUES = 2**17, 2**22, 2**17


class RegionIntegrator:
    def __init__(self, averages: tuple[Average, ...]) -> None:
        terms = terms_for(averages)
        self._degree = degree_of(averages)
        self._recentring = Recentring(averages, terms)
        self._flags = feature_flags(
            frozenset(name for term in terms for name in term.features), "rgb", spectral=False
        )
        # Terms that differ only in their power of x share one running sum down each column.
        columns = sorted({(term.q, term.features) for term in terms})
        self._columns = np.array(
            [[q, *map(FEATURES.index, (*names, "one", "one")[:2])] for q, names in columns]
        )
        self._terms = np.array([[term.p, columns.index((term.q, term.features))] for term in terms])

    def groups(self, regions: np.ndarray) -> Iterator[np.ndarray]:
        """The indices of the regions that can share an origin, a bounded number at a time."""
        span = widest_span(self._degree, _ROUNDING_GROWTH)
        keys = [regions[:, 1]]
        for starts, ends in regions.T.reshape(2, 2, -1).swapaxes(0, 1):
            sides = ends - starts
            level = (np.log(sides / sides.min()) / np.log((span + 1) / 2)).astype(int)
            least, most = np.full(level.max() + 1, sides.max()), np.zeros(level.max() + 1, int)
            np.minimum.at(least, level, sides)
            np.maximum.at(most, level, sides)
            keys += [(starts / (span * least - most)[level]).astype(int), level]
        order = np.lexsort(keys)
        for group in np.split(order, np.flatnonzero(np.diff(np.array(keys[1:])[:, order]).any(axis=0)) + 1):
            yield from (group[part] for part in spans(len(group), _GROUP_SUMS // len(self._terms)))

    def averages(self, pixels: np.ndarray, regions: np.ndarray) -> np.ndarray:
        """(averages, regions) for one group."""
        corner, end = regions[:, :2].min(axis=0), regions[:, 2:].max(axis=0)
        local, recentring = regions - np.tile(corner, 2), self._recentring
        sums = self._sums(pixels, local, corner, end - corner)
        x, y = ((local[:, :2] + local[:, 2:] - (end - corner)) / 2).T
        areas = (local[:, 2:] - local[:, :2]).prod(axis=1)
        firsts = np.flatnonzero(np.diff(recentring.rows, prepend=-1))
        out = np.empty((len(firsts), len(regions)))
        for part in spans(len(regions), _RECENTRED_VALUES // len(recentring.rows) + 1):
            entries = recentring.coefficients(x[part], y[part], np.sqrt(areas[part]))
            entries *= sums[part][:, recentring.terms]
            out[:, part] = np.add.reduceat(entries, firsts, axis=1).T / areas[part]
        return out

    def _sums(
        self, pixels: np.ndarray, local: np.ndarray, corner: np.ndarray, size: np.ndarray
    ) -> np.ndarray:
        (left, top), (width, height) = corner.tolist(), size.tolist()
        x, y = (
            np.vander(np.arange(n) - (n - 1) / 2, self._degree + 1, increasing=True) for n in (width, height)
        )
        rows = local[:, 1::2].ravel()
        edges = np.argsort(rows, kind="stable")  # 2r is region r's top, and 2r + 1 its bottom.
        first_edges = np.searchsorted(rows[edges], np.arange(1, height + 2))
        sums = np.zeros((len(local), len(self._terms)))
        buffers = (
            np.zeros((len(FEATURES), padded(width)), np.float32),
            np.zeros((len(self._columns), width)),
            np.zeros((width + 1, len(self._terms))),
        )
        for strip in spans(height, _STRIP_PIXELS // width + 1):
            planes = _planes(pixels, top + strip.start, top + strip.stop, left, width)
            plan = (self._flags, self._columns, self._terms, x, y[strip])
            _sweep(
                planes, plan, np.ascontiguousarray(local), edges, first_edges[strip.start :], buffers, sums
            )
        return sums


def _planes(pixels: np.ndarray, top: int, bottom: int, left: int, width: int) -> np.ndarray:
    """Intensity and two colour differences, with a border of one pixel. The image's edge continues."""
    y0, x0 = max(top - 1, 0), max(left - 1, 0)
    inside = pixels[y0 : bottom + 1, x0 : left + width + 1].transpose(2, 0, 1).astype(np.float32, order="C")
    require(np.isfinite(inside).all(), "the image holds NaN or infinity")
    if pixels.dtype.kind == "u":
        inside /= np.float32(np.iinfo(pixels.dtype).max)
    red, green, blue = inside if len(inside) == 3 else [inside[0]] * 3
    intensity = green + (red - green) * LUMA_RED + (blue - green) * LUMA_BLUE
    above, before = y0 - top + 1, x0 - left + 1
    below, after = bottom - top + 2 - above - len(red), padded(width) + 2 - before - red.shape[1]
    return np.pad(
        [intensity, red - intensity, blue - intensity], ((0, 0), (above, below), (before, after)), "edge"
    )


@kernel
def _sweep(
    planes: np.ndarray,
    plan: tuple,
    regions: np.ndarray,
    edges: np.ndarray,
    first_edges: np.ndarray,
    buffers: tuple,
    sums: np.ndarray,
) -> None:
    flags, columns, terms, x_powers, y_powers = plan
    features, column_sums, integral = buffers
    width, pitch = len(x_powers), planes.shape[2]
    strides = (1, pitch, planes.shape[1] * pitch)
    for row in range(len(y_powers)):
        for x in range(0, width, WIDTH):
            pixel_features(planes, (row + 1) * pitch + x + 1, strides, flags, features, x, features.shape[1])
        for k in range(len(columns)):
            power, totals = y_powers[row, columns[k, 0]], column_sums[k]
            first, second = features[columns[k, 1]], features[columns[k, 2]]
            for x in range(width):
                totals[x] += power * first[x] * second[x]
        if first_edges[row] == first_edges[row + 1]:
            continue
        for x in range(width):
            for t in range(len(terms)):
                added = x_powers[x, np.uint64(terms[t, 0])] * column_sums[np.uint64(terms[t, 1]), x]
                integral[x + 1, t] = integral[x, t] + added
        for edge in edges[first_edges[row] : first_edges[row + 1]]:
            region, sign = edge // 2, edge % 2 * 2.0 - 1.0
            left, right, totals = integral[regions[region, 0]], integral[regions[region, 2]], sums[region]
            for t in range(len(terms)):
                totals[t] += sign * (right[t] - left[t])
