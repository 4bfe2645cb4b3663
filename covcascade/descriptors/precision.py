"""How far a patch may lie from its integrals' origin before rounding swamps its moments."""

from collections.abc import Iterable

from covcascade.imaging.averages import Average
from covcascade.records import require

MAX_WINDOW_DEGREE = 8
_FLOAT32_GROWTH = 3e5


def degree_of(averages: Iterable[Average]) -> int:
    return max(term.p + term.q for average in averages for _, term in average)


def widest_span(degree: int, growth: float) -> float:
    """The side of an integral image, in sides of a patch, that multiplies rounding by at most `growth`.

    Moving the origin costs a factor of twice the span for each power of x or y, and so do the two sums.
    """
    return growth ** (1 / (degree + 2)) / 2


def smallest_patch(averages: Iterable[Average]) -> float:
    """The least part of a view's side whose averages float32 integrals give soundly; at least a tenth."""
    degree = degree_of(averages)
    limits = f"CM up to order {MAX_WINDOW_DEGREE} and RM up to order {MAX_WINDOW_DEGREE // 2}"
    require(degree <= MAX_WINDOW_DEGREE, f"a cascade takes {limits}; the svm recipe takes higher ones")
    return max(0.1, 1 / widest_span(degree, _FLOAT32_GROWTH))


def widest_tile(averages: Iterable[Average], patch_side: int) -> int:
    """The most cells along a side of float32 integrals that give sound averages of so small a patch."""
    return int(patch_side * widest_span(degree_of(averages), _FLOAT32_GROWTH))
