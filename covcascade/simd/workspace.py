"""Reusable, aligned buffers: touching fresh pages costs as much as the kernels that fill them."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import numpy.typing as npt

from covcascade.simd.vector import WIDTH

_CACHE_LINE = 64


def padded(count: int) -> int:
    """`count`, rounded up to whole vectors."""
    return -(-count // WIDTH) * WIDTH


def aligned(shape: tuple[int, ...], dtype: npt.DTypeLike = np.float32) -> np.ndarray:
    """An uninitialised array that starts on a cache line."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.empty(size + _CACHE_LINE, np.uint8)
    start = -raw.ctypes.data % _CACHE_LINE
    return raw[start : start + size].view(dtype).reshape(shape)


class Workspace:
    def __init__(self) -> None:
        self._buffers: dict[str, np.ndarray] = {}

    def floats(self, name: str, *shape: int) -> np.ndarray:
        """A float32 array with stale contents, valid until `name` is asked for again."""
        size = math.prod(shape)
        if name not in self._buffers or len(self._buffers[name]) < size:
            self._buffers[name] = aligned((size,))
            self._buffers[name].fill(0)
        return self._buffers[name][:size].reshape(shape)


_idle: list[Workspace] = []


@contextmanager
def workspace() -> Iterator[Workspace]:
    """A workspace that no other thread holds."""
    try:
        room = _idle.pop()
    except IndexError:
        room = Workspace()
    yield room
    _idle.append(room)
