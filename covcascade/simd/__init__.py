"""The vector type that kernels are written in. No other package touches LLVM."""

from covcascade.simd.compile import brief_kernel, inline, kernel
from covcascade.simd.functions import Lanes, clamp, log, quadrant_angle
from covcascade.simd.memory import gather_pairs, load, scratch, store
from covcascade.simd.vector import (
    WIDTH,
    any_lane,
    fabs,
    lane_numbers,
    narrow,
    splat,
    sqrt,
    to_float,
    truncate,
    where,
)
from covcascade.simd.workspace import Workspace, aligned, padded, workspace

__all__ = [
    "WIDTH",
    "Lanes",
    "Workspace",
    "aligned",
    "any_lane",
    "brief_kernel",
    "clamp",
    "fabs",
    "gather_pairs",
    "inline",
    "kernel",
    "lane_numbers",
    "load",
    "log",
    "narrow",
    "padded",
    "quadrant_angle",
    "scratch",
    "splat",
    "sqrt",
    "store",
    "to_float",
    "truncate",
    "where",
    "workspace",
]
