"""The descriptors that users choose by name."""

from collections.abc import Callable
from typing import NamedTuple

from covcascade.descriptors.base import Descriptor
from covcascade.descriptors.central import CentralMoments, MomentInvariants
from covcascade.descriptors.covariance import Covariance
from covcascade.descriptors.geodesic import PlainCovariance
from covcascade.descriptors.radial import RadialMoments
from covcascade.descriptors.relative import MOMENTS, RelativeMoments
from covcascade.imaging.features import FEATURE_SETS, feature_set
from covcascade.records import require

_ISOTROPIC = frozenset(feature_set("isotropic", "rgb"))


class Entry(NamedTuple):
    make: Callable[..., Descriptor]
    features: str
    """The feature set that it has in a cascade by default."""
    has_order: bool


def _coordinates(features: tuple[str, ...]) -> str:
    """The squared radius keeps a covariance of isotropic features invariant to rotation."""
    return "radius" if _ISOTROPIC.issuperset(features) else "xy"


DESCRIPTORS = {
    "covariance": Entry(lambda names: Covariance(names, _coordinates(names)), "derivatives", has_order=False),
    "cm": Entry(CentralMoments, "anisotropic", has_order=True),
    "cmi": Entry(MomentInvariants, "anisotropic", has_order=False),
    "rm": Entry(RadialMoments, "anisotropic", has_order=True),
}


def make_descriptor(
    name: str, color: str, features: str | None = None, order: int | None = None
) -> Descriptor:
    """For the patches of a cascade, which are measured against their whole window."""
    made = _make(name, color, features, order)
    return RelativeMoments(made.features, made) if isinstance(made, MOMENTS) else made


def region_descriptor(
    name: str, color: str, features: str | None = None, order: int | None = None
) -> Descriptor:
    """As the moments paper defines it, by default over that paper's isotropic features."""
    made = _make(name, color, features or "isotropic", order)
    return PlainCovariance(made.features, made.coordinates) if isinstance(made, Covariance) else made


def _make(name: str, color: str, features: str | None, order: int | None) -> Descriptor:
    require(name in DESCRIPTORS, f"the descriptor is one of {', '.join(DESCRIPTORS)}, not {name!r}")
    entry = DESCRIPTORS[name]
    features = features or entry.features
    require(features in FEATURE_SETS, f"the features are one of {', '.join(FEATURE_SETS)}, not {features!r}")
    require(order is None or entry.has_order, f"{name} has no order")
    return entry.make(feature_set(features, color), **({} if order is None else {"order": order}))
