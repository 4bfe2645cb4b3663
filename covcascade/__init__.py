"""Learn an object detector from a few labelled images on a CPU, and run it at video rate."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from covcascade import spd
    from covcascade.api import train
    from covcascade.applications.comparison import compare
    from covcascade.cascade.detector import Detector
    from covcascade.cascade.model_file import load
    from covcascade.descriptors.regions import (
        central_moments,
        moment_invariants,
        radial_moments,
        region_covariance,
    )
    from covcascade.detections import Detections
    from covcascade.errors import InputError
    from covcascade.evaluation import evaluate
    from covcascade.io.images import read_image
    from covcascade.io.labels import read_labels

__version__ = "0.2.0"
__all__ = [
    "Detections",
    "Detector",
    "InputError",
    "central_moments",
    "compare",
    "evaluate",
    "load",
    "moment_invariants",
    "radial_moments",
    "read_image",
    "read_labels",
    "region_covariance",
    "spd",
    "train",
]

_HOMES = {
    "Detections": "detections",
    "Detector": "cascade.detector",
    "InputError": "errors",
    "central_moments": "descriptors.regions",
    "compare": "applications.comparison",
    "evaluate": "evaluation",
    "load": "cascade.model_file",
    "moment_invariants": "descriptors.regions",
    "radial_moments": "descriptors.regions",
    "read_image": "io.images",
    "read_labels": "io.labels",
    "region_covariance": "descriptors.regions",
    "train": "api",
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that the command line starts quickly."""
    if name == "spd":
        return importlib.import_module("covcascade.spd")
    if name not in _HOMES:
        raise AttributeError(f"module 'covcascade' has no attribute {name!r}")
    return getattr(importlib.import_module(f"covcascade.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
