"""Symmetric positive definite matrices: log map, distance and Karcher mean."""

from covcascade.spd.geometry import distance, exp_map, karcher_mean, log_map

__all__ = ["distance", "exp_map", "karcher_mean", "log_map"]
