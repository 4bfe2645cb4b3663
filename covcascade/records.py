"""The parts that a model is made of: frozen dataclasses that check themselves when they are built.

A model file names its parts by their tags, and may name only those registered here. Kernels trust their
inputs, so each part's `__post_init__` must refuse whatever could make one read out of bounds.
"""

from abc import ABC
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar, dataclass_transform, overload

import numpy as np
import numpy.typing as npt

from covcascade.errors import InputError

Part = TypeVar("Part", bound=type)
RECORDS: dict[str, type] = {}
"""By tag."""


@overload
def record(tag: str, /) -> Callable[[Part], Part]: ...
@overload
def record(kind: Part, /) -> Part: ...
@dataclass_transform(frozen_default=True)
def record(tag: str | type, /) -> Any:
    """Make a class storable. The tag is what files call it, so it never changes, whatever the class is named.

    A class that gives no tag is stored under its present name.
    """

    def register(kind: Any) -> type:
        kind.record_tag = tag if isinstance(tag, str) else kind.__name__
        RECORDS[kind.record_tag] = dataclass(frozen=True)(kind)
        return AnyRecord.register(kind)

    return register if isinstance(tag, str) else register(tag)


class AnyRecord(ABC):  # noqa: B024
    """The type of a field that may hold a record of any kind."""


def require(condition: object, problem: str) -> None:
    if not condition:
        raise InputError(problem)


def require_array(array: np.ndarray, dtype: npt.DTypeLike, shape: tuple[int, ...], name: str) -> None:
    fits = array.dtype == dtype and array.shape == shape and array.flags.c_contiguous
    require(fits and np.isfinite(array).all(), f"{name} must be finite {np.dtype(dtype)} of shape {shape}")
