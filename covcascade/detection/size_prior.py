"""Lower scores for detections of sizes that few of the labels have."""

from dataclasses import replace

import numpy as np

from covcascade.detections import Detections
from covcascade.geometry.boxes import box_sizes
from covcascade.records import record, require_array

_KNOTS = 32
_LEAST_BANDWIDTH, _RAREST = 0.15, 0.01
_DENSITY_WEIGHT, _SIZE_WEIGHT, _UNPENALISED = 0.5, 0.6, 0.65
"""The labels' sizes count for this much, and so does the greater number of small windows that can mislead."""


@record("size-prior")
class SizePrior:
    """The stages see every window at one scale, so they can't learn which sizes are likely."""

    logs: np.ndarray
    """The logarithms of rising sizes."""
    penalties: np.ndarray
    """What is taken from the log odds at each."""

    def __post_init__(self) -> None:
        require_array(self.logs, np.float32, (_KNOTS,), "the prior's sizes")
        require_array(self.penalties, np.float32, (_KNOTS,), "the prior's penalties")

    @classmethod
    def of(cls, boxes: np.ndarray, sizes: tuple[float, float], strength: float) -> "SizePrior":
        labels, logs = np.log(box_sizes(boxes)), np.log(np.geomspace(*sizes, _KNOTS))
        bandwidth = np.hypot(_LEAST_BANDWIDTH, labels.std() / 2)
        density = np.exp(-(((logs[:, None] - labels) / bandwidth) ** 2) / 2).mean(axis=1) + _RAREST
        odds = _DENSITY_WEIGHT * np.log(density) + _SIZE_WEIGHT * logs
        usual = np.quantile(np.interp(labels, logs, odds), 1 - _UNPENALISED)
        return cls(logs.astype(np.float32), (strength * (usual - odds).clip(0)).astype(np.float32))

    def weigh(
        self, found: Detections, scale: float = 1.0, widened: tuple[bool, bool] = (False, False)
    ) -> Detections:
        """Ranked again. Whoever has `widened` an end of the size range expects objects towards that end."""
        likeliest = np.arange(_KNOTS) - self.penalties.argmin()
        penalties = np.where(np.where(likeliest < 0, *widened), 0, self.penalties.clip(0))
        kept = found.scores * np.exp(-np.interp(np.log(box_sizes(found.boxes) / scale), self.logs, penalties))
        return replace(found, scores=kept / np.maximum(kept + 1 - found.scores, 1e-12)).ranked()
