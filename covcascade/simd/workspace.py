"""Reusable, aligned buffers: touching fresh pages costs as much as the kernels that fill them."""

import math
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import numpy.typing as npt

from covcascade.simd.vector import WIDTH

_CACHE_LINE = 64


def padded(count: int, width: int = WIDTH) -> int:
    """`count`, rounded up to whole vectors."""
    return -(-count // width) * width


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
        return self.array(name, np.float32, shape)

    def array(self, name: str, dtype: npt.DTypeLike, shape: tuple[int, ...]) -> np.ndarray:
        """With stale contents, and valid until `name`, which keeps its dtype, is asked for again."""
        size, buffer = math.prod(shape), self._buffers.get(name)
        if buffer is None or len(buffer) < size:
            buffer = self._buffers[name] = aligned((size,), dtype)
            buffer.fill(0)
        return np.ndarray(shape, dtype, buffer)


class _Idle(threading.local):
    """Each thread keeps its own, and so finds them in its core's cache."""

    def __init__(self) -> None:
        self.rooms: list[Workspace] = []


_idle = _Idle()


@contextmanager
def workspace() -> Iterator[Workspace]:
    """A workspace that nothing else holds."""
    room = _idle.rooms.pop() if _idle.rooms else Workspace()
    yield room
    _idle.rooms.append(room)
