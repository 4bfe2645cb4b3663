"""Radial moments (Doretto and Yao, equation 7)."""

import numpy as np

from covcascade.descriptors.base import Descriptor
from covcascade.imaging.averages import RADIUS_SQUARED, Average, product, single
from covcascade.records import record, require

MAX_ORDER = 12


@record("radial-moments")
class RadialMoments(Descriptor):
    """The sum of ρ^2k f over |D|^(k+1), for each order k and then each feature f."""

    features: tuple[str, ...]
    order: int = 2
    first_order: int = 1
    """0 adds the features' plain means, which the paper leaves out."""

    def __post_init__(self) -> None:
        super().__post_init__()
        require(0 <= self.first_order <= self.order <= MAX_ORDER, f"RM has an order from 1 to {MAX_ORDER}")

    @property
    def length(self) -> int:
        return len(self.averages)

    def list_averages(self) -> tuple[Average, ...]:
        powers = [single()]
        for _ in range(self.order):
            powers.append(product(powers[-1], RADIUS_SQUARED))
        return tuple(
            product(power, single(0, 0, name))
            for power in powers[self.first_order :]
            for name in self.features
        )

    def describe(self, averages: np.ndarray, references: np.ndarray, out: np.ndarray) -> None:
        out[:] = averages[1:]
