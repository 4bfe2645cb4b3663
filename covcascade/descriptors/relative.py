"""Moments as a cascade takes them: relative to the window, as its covariances are to its deviations."""

import numpy as np

from covcascade.descriptors.base import Descriptor
from covcascade.descriptors.central import CentralMoments, MomentInvariants
from covcascade.descriptors.radial import RadialMoments
from covcascade.imaging.averages import Average
from covcascade.records import record, require

MOMENTS = (CentralMoments, MomentInvariants, RadialMoments)
_FLAT_WINDOW = np.float32(3e-4)


@record("relative-moments")
class RelativeMoments(Descriptor):
    """Each feature is divided by its lowest moment over the whole view, which removes contrast."""

    features: tuple[str, ...]
    moments: Descriptor

    def __post_init__(self) -> None:
        require(isinstance(self.moments, MOMENTS) and self.features == self.moments.features, "bad moments")

    @property
    def length(self) -> int:
        return self.moments.length

    def list_averages(self) -> tuple[Average, ...]:
        return self.moments.averages

    def describe(self, averages: np.ndarray, references: np.ndarray, out: np.ndarray) -> None:
        """Spoils `averages`, whose rows go by moment and then by feature."""
        by_feature = averages.reshape(-1, len(self.features) * averages.shape[2])
        by_feature *= 1 / (np.abs(by_feature[0]) + _FLAT_WINDOW)
        self.moments.describe(averages, references, out)
