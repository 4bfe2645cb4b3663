"""Which descriptors of which patches the later stages of `auto` look at."""

import numpy as np

from covcascade.descriptors.bank import Probe
from covcascade.descriptors.base import Descriptor
from covcascade.descriptors.covariance import Covariance
from covcascade.descriptors.radial import RadialMoments
from covcascade.imaging.features import feature_set
from covcascade.imaging.views import View
from covcascade.training.corpus import Corpus
from covcascade.training.logitboost import Option
from covcascade.training.settings import Settings
from covcascade.training.views import view_for


def tiling(view: View, columns: int, rows: int, step: tuple[int, int] | None = None) -> np.ndarray:
    """Patches of one size, spread evenly over the view, at most `step` cells apart."""
    columns, rows = min(columns, view.columns), min(rows, view.rows)
    across, down = step or (columns, rows)

    def starts(room: int, apart: int) -> list[int]:
        return np.linspace(0, room, -(-room // apart) + 1).round().astype(int).tolist()

    lefts = (
        range(0, view.columns, across)
        if view.wraps and columns < view.columns
        else starts(view.columns - columns, across)
    )
    return np.array([(x, y, columns, rows) for y in starts(view.rows - rows, down) for x in lefts], np.int32)


def probe(view: View, descriptor: Descriptor, *patches: np.ndarray) -> Probe:
    joined = np.concatenate(patches)
    return Probe(view, descriptor, joined, np.zeros((len(joined), *descriptor.reference_shape), np.float32))


def booster_options(corpus: Corpus, settings: Settings) -> list[Option]:
    features = feature_set("appearance", corpus.pyramids.color)
    views = [view_for(geometry, corpus.aspect, 4, 1.3, True) for geometry in ("straight", "polar")]
    descriptors = [Covariance(features, with_means=True, rough=True), RadialMoments(features, 1, 0)]
    return [(view, descriptor) for view in views for descriptor in descriptors]


def network_probes(corpus: Corpus, settings: Settings) -> tuple[Probe, ...]:
    color = corpus.pyramids.color
    covariance = Covariance(feature_set("appearance", color), with_means=True, rough=True)
    means = RadialMoments((*feature_set("color", color), "ix", "iy", "abs_ix", "abs_iy"), 0, 0)
    straight = view_for("straight", corpus.aspect, 8, 1.6, True)
    polar = view_for("polar", corpus.aspect, 6, 1.4, True)
    context = view_for("straight", corpus.aspect, 4, 3.0, True)
    return (
        probe(straight, covariance, tiling(straight, 2, 2), tiling(straight, 4, 4, (2, 2))),
        probe(straight, means, tiling(straight, 1, 1)),
        probe(polar, covariance, tiling(polar, 2, 2), tiling(polar, polar.columns, 1)),
        probe(polar, means, tiling(polar, 1, 1)),
        probe(context, covariance, tiling(context, 2, 2)),
        probe(context, means, tiling(context, 1, 1)),
    )
