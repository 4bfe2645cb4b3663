"""The ways in which functions are compiled. None may allocate: callers pass the outputs."""

import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from numbers import Number
from pathlib import Path
from typing import Any

from numba import config, njit
from numba.core.codegen import get_host_cpu_features
from numba.extending import register_jitable

HAS_AVX512 = "+avx512f" in (get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES)
_OPTIONS = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_sources: dict[Callable[..., Any], Callable[..., Any]] = {}
"""The Python function behind each piece and kernel."""


def inline(function: Callable[..., Any]) -> Callable[..., Any]:
    """A piece of a kernel, which any kernel may call."""
    _sources[function] = function
    return register_jitable(forceinline=True, **_OPTIONS)(function)


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """A function that Python calls: compiled at first use, cached on disk, run without the GIL."""
    # Numba's cache watches only the kernel's own file, so name the cache after all else that it is built of.
    modules = _modules_of_pieces(function, {function.__code__.co_filename: function.__globals__})
    files = {*Path(__file__).parent.glob("*.py"), *map(Path, modules)}
    checksums = [*map(_checksum, files), *map(_checksum_of_constants, modules.values())]
    function.__qualname__ += f"_{sum(checksums) % 2**32:08x}"
    compiled = njit(nogil=True, **_OPTIONS)(function)
    with suppress(RuntimeError):  # With no folder to write to, each process compiles for itself.
        compiled.enable_caching()
    _sources[compiled] = function
    return compiled


def _modules_of_pieces(function: Callable[..., Any], seen: dict[str, dict]) -> dict[str, dict]:
    """The globals of each file whose pieces the function may call, by the file's name."""
    for piece in [_sources[v] for v in function.__globals__.values() if callable(v) and v in _sources]:
        if piece.__code__.co_filename not in seen:
            seen[piece.__code__.co_filename] = piece.__globals__
            _modules_of_pieces(piece, seen)
    return seen


def _checksum_of_constants(names: dict[str, Any]) -> int:
    """Numba builds these into the code, wherever they were imported from."""
    return zlib.crc32(repr([each for each in names.items() if _is_constant(each[1])]).encode())


def _is_constant(value: object) -> bool:
    return all(map(_is_constant, value)) if isinstance(value, tuple) else isinstance(value, Number)


@cache
def _checksum(file: Path) -> int:
    return zlib.crc32(file.read_bytes())
