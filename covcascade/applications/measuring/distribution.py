"""A weighted distribution of positive values, in bounded memory."""

import numpy as np
import numpy.typing as npt

_MOST_WAITING, _MOST_PARTS = 100_000, 1000
_BINS_AN_E_FOLD = 5000
SIZE_FIGURES = ("mean_diameter", "d10", "d50", "d90", "dv10", "dv50", "dv90", "sauter_mean")
_SHARES = (0.1, 0.5, 0.9)


class Distribution:
    """Exact for small batches. In a long one, values within 0.02% of each other are pooled.

    >>> sizes = Distribution()
    >>> sizes.add(np.array([1.0, 2.0, 3.0]), np.ones(3))
    >>> sizes.percentiles([0.5]).tolist()
    [2.0]
    """

    def __init__(self) -> None:
        self._parts = [np.zeros((3, 0))]
        """Each holds values, their weights, and how many objects each stands for."""
        self._waiting = 0

    def add(self, values: np.ndarray, weights: np.ndarray) -> None:
        """Objects with no weight, or no value above 0, are left out."""
        part = np.stack([values, weights, np.ones(len(values))])
        self._parts.append(part[:, (weights > 0) & (values > 0) & (values < np.inf)])
        self._waiting += len(values)
        if self._waiting > _MOST_WAITING or len(self._parts) > _MOST_PARTS:
            values, weights, counts = np.hstack(self._parts)
            bins = np.unique(np.rint(np.log(values) * _BINS_AN_E_FOLD), return_inverse=True)[1]
            moments, weights, counts = (
                np.bincount(bins, each) for each in (values * weights, weights, counts)
            )
            self._parts, self._waiting = [np.stack([moments / weights, weights, counts])], 0

    def _sorted(self) -> np.ndarray:
        table = np.hstack(self._parts)
        return table[:, table[0].argsort()]

    def percentiles(self, shares: npt.ArrayLike) -> np.ndarray:
        """NaN while it is empty."""
        values, weights, counts = self._sorted()
        return _percentiles(values, weights, counts, shares)

    def histogram(self, edges: np.ndarray, power: int = 0) -> np.ndarray:
        """Each bin's share of the weight times the value to a power. The end bins take what lies beyond."""
        values, weights, _ = np.hstack(self._parts)
        weights = weights * values**power
        return np.histogram(values.clip(edges[0], edges[-1]), edges, weights=weights / weights.sum())[0]

    def size_figures(self) -> dict[str, float]:
        """Of diameters: the mean, percentiles by number and by volume, and the Sauter mean, Σd³ / Σd²."""
        sizes, weights, counts = self._sorted()
        if not len(sizes):
            return dict.fromkeys(SIZE_FIGURES, np.nan)
        volumes = weights * sizes**3
        figures = [
            np.sum(weights * sizes) / weights.sum(),
            *_percentiles(sizes, weights, counts, _SHARES),
            *_percentiles(sizes, volumes, counts, _SHARES),
            volumes.sum() / np.sum(weights * sizes**2),
        ]
        return dict(zip(SIZE_FIGURES, map(float, figures), strict=True))


def _percentiles(
    values: np.ndarray, weights: np.ndarray, counts: np.ndarray, shares: npt.ArrayLike
) -> np.ndarray:
    """Each object stands at the middle of its weight, as in NumPy's "hazen" method."""
    if not len(values):
        return np.full(np.shape(shares), np.nan)
    ends, half = np.cumsum(weights), weights / counts / 2
    places = np.column_stack([ends - weights + half, ends - half]).ravel()
    return np.interp(np.multiply(shares, ends[-1]), places, np.repeat(values, 2))
