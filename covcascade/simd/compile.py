"""The ways in which functions are compiled. None may allocate: callers pass the outputs."""

import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from numba import njit
from numba.extending import register_jitable

_OPTIONS = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_sources: dict[Callable[..., Any], Callable[..., Any]] = {}
"""The Python function behind each piece and kernel."""


def inline(function: Callable[..., Any]) -> Callable[..., Any]:
    """A piece of a kernel, which any kernel may call."""
    _sources[function] = function
    return register_jitable(forceinline=True, **_OPTIONS)(function)


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """A function that Python calls: compiled at first use, cached on disk, run without the GIL."""
    return _compile(function, nogil=True)


def brief_kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """A kernel that keeps the GIL, because it is done sooner than a thread could get that back."""
    return _compile(function, nogil=False)


def _compile(function: Callable[..., Any], nogil: bool) -> Callable[..., Any]:
    # Numba's cache watches only the kernel's own file, so name the cache after the pieces too.
    files = {*Path(__file__).parent.glob("*.py"), *_files_of_pieces(function, set())}
    function.__qualname__ += f"_{sum(map(_checksum, files)) % 2**32:08x}"
    compiled = njit(cache=True, nogil=nogil, **_OPTIONS)(function)
    _sources[compiled] = function
    return compiled


def _files_of_pieces(function: Callable[..., Any], seen: set[Path]) -> set[Path]:
    for piece in [_sources[v] for v in function.__globals__.values() if callable(v) and v in _sources]:
        file = Path(piece.__code__.co_filename)
        if file not in seen:
            seen.add(file)
            _files_of_pieces(piece, seen)
    return seen


@cache
def _checksum(file: Path) -> int:
    return zlib.crc32(file.read_bytes())
