"""The vector type that kernels are written in. No other package touches LLVM."""

from covcascade.simd.compile import inline, kernel
from covcascade.simd.functions import Lanes, clamp, log, quadrant_angle
from covcascade.simd.memory import gather_pairs, load, scratch, store
from covcascade.simd.shuffles import deal, pick
from covcascade.simd.vector import (
    WIDE,
    WIDTH,
    add_bytes,
    any_lane,
    fabs,
    lane_numbers,
    low_bytes,
    narrow,
    splat,
    sqrt,
    to_float,
    truncate,
    where,
)
from covcascade.simd.workspace import Workspace, aligned, padded, workspace

__all__ = [
    "WIDE",
    "WIDTH",
    "Lanes",
    "Workspace",
    "add_bytes",
    "aligned",
    "any_lane",
    "clamp",
    "deal",
    "fabs",
    "gather_pairs",
    "inline",
    "kernel",
    "lane_numbers",
    "load",
    "log",
    "low_bytes",
    "narrow",
    "padded",
    "pick",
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
