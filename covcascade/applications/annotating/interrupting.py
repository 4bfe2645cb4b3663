"""A search that a newer edit can stop within milliseconds, and that finds what any other would."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from covcascade.detection.detector import Detector
from covcascade.recipes.auto.model import AutoCascade


class _Checked:
    """Stands in for a part of a cascade, whose methods a search calls for every few windows."""

    def __init__(self, part: object, check: Callable[[], None]) -> None:
        self._part, self._check = part, check

    def __getattr__(self, name: str) -> Any:
        self._check()
        return getattr(self._part, name)


def interruptible(model: Detector, check: Callable[[], None]) -> Detector:
    """Its `detect` calls `check` often, which may raise. It is not for saving."""
    if not isinstance(cascade := model.finder, AutoCascade):
        return model
    parts: dict[str, Any] = {name: _Checked(getattr(cascade, name), check) for name in ("dense", "network")}
    return replace(model, finder=replace(cascade, **parts))
