"""Sorting that keeps the GIL. NumPy's gives it up however few the values, and must then wait for it."""

import numpy as np
from numba import njit


@njit(cache=True)
def rising_order(values: np.ndarray) -> np.ndarray:
    """The stable argsort of a contiguous float64 array."""
    return np.argsort(values, kind="mergesort")


def falling_order(values: np.ndarray) -> np.ndarray:
    return rising_order(np.negative(values, dtype=np.float64))
