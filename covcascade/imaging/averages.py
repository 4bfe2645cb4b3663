"""What a descriptor asks of a patch: averages of polynomials in x and y times pixel features.

x and y are measured from the patch's centre, in units of the square root of its area. Integral images
hold sums about another origin, so each average is a short linear combination of those.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from math import comb
from typing import NamedTuple

import numpy as np


class Term(NamedTuple):
    """x^p y^q times up to two features; two only where p = q = 0."""

    p: int = 0
    q: int = 0
    features: tuple[str, ...] = ()


Average = tuple[tuple[float, Term], ...]
"""A sum of terms, each with its coefficient."""


def single(p: int = 0, q: int = 0, *features: str) -> Average:
    return ((1.0, Term(p, q, features)),)


def product(left: Average, right: Average) -> Average:
    total: defaultdict[Term, float] = defaultdict(float)
    for a, first in left:
        for b, second in right:
            features = tuple(sorted(first.features + second.features))
            total[Term(first.p + second.p, first.q + second.q, features)] += a * b
    return tuple((coefficient, term) for term, coefficient in total.items())


RADIUS_SQUARED = single(2, 0) + single(0, 2)


def _expansion(average: Average) -> Iterator[tuple[Term, float, int, int]]:
    """The binomial theorem: (term about the origin, factor, power of -centre x, power of -centre y)."""
    for coefficient, (p, q, features) in average:
        for i in range(p + 1):
            for j in range(q + 1):
                yield Term(i, j, features), coefficient * comb(p, i) * comb(q, j), p - i, q - j


def terms_for(averages: Iterable[Average]) -> list[Term]:
    """The terms that must be integrated to give these averages anywhere."""
    return sorted({term for average in averages for term, *_ in _expansion(average)})


class Recentring:
    """The linear map from a patch's sums of `terms` to its `averages`, as sparse entries."""

    def __init__(self, averages: Sequence[Average], terms: Sequence[Term]) -> None:
        places = {term: place for place, term in enumerate(terms)}
        pieces = sorted(
            (row, places[term], factor, a, b, term.p + term.q + a + b)
            for row, average in enumerate(averages)
            for term, factor, a, b in _expansion(average)
        )
        rows, columns, self._factors, self._a, self._b, self._degrees = map(
            np.array, zip(*pieces, strict=True)
        )
        self._firsts = np.flatnonzero(np.diff(rows * len(terms) + columns, prepend=-1))
        self.rows, self.terms = rows[self._firsts], columns[self._firsts]

    def coefficients(self, x: np.ndarray, y: np.ndarray, unit: np.ndarray) -> np.ndarray:
        """(patches, entries) for patches with these centres and units, less the division by area."""
        powers = np.arange(self._degrees.max() + 1)
        along_x, along_y, scales = (base[:, None] ** powers for base in (-x, -y, 1 / unit))
        pieces = self._factors * along_x[:, self._a] * along_y[:, self._b] * scales[:, self._degrees]
        return np.add.reduceat(pieces, self._firsts, axis=1)
