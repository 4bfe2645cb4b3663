"""The parts that a model is made of: frozen dataclasses that check themselves when they are built.

A model file names its parts by class, and may name only those registered here. Kernels trust their
inputs, so each part's `__post_init__` must refuse whatever could make one read out of bounds.
"""

from dataclasses import dataclass
from typing import TypeVar, dataclass_transform

import numpy as np
import numpy.typing as npt

from covcascade.errors import InputError

Part = TypeVar("Part", bound=type)
RECORDS: dict[str, type] = {}


@dataclass_transform(frozen_default=True)
def record(kind: Part) -> Part:
    RECORDS[kind.__name__] = kind
    return dataclass(frozen=True)(kind)  # type: ignore[return-value]


def require(condition: object, problem: str) -> None:
    if not condition:
        raise InputError(problem)


def require_array(array: np.ndarray, dtype: npt.DTypeLike, shape: tuple[int, ...], name: str) -> None:
    fits = array.dtype == dtype and array.shape == shape and array.flags.c_contiguous
    require(fits and np.isfinite(array).all(), f"{name} must be finite {np.dtype(dtype)} of shape {shape}")
