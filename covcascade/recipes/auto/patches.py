"""Which descriptors of which patches the later stages of `auto` look at."""

import dataclasses

import numpy as np

from covcascade.descriptors.base import Descriptor
from covcascade.descriptors.catalogue import make_descriptor
from covcascade.descriptors.covariance import Covariance
from covcascade.descriptors.extractor import PatchGroup
from covcascade.descriptors.radial import RadialMoments
from covcascade.imaging.features import feature_set
from covcascade.imaging.views import CELL, View
from covcascade.training.logitboost import Option
from covcascade.training.settings import Settings
from covcascade.training.training_set import TrainingSet
from covcascade.training.views import CROP_EXTENT, view_for

_EXTENT, _CONTEXT_EXTENT = 1.4, 3.0
"""In sizes of the object."""
_FEWEST_CELLS, MOST_CELLS, _OTHER_CELLS, _CONTEXT_CELLS = 8, 12, 6, 4
"""Along a view's side."""
_SAMPLES_A_PIXEL = 1.4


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


def patch_group(view: View, descriptor: Descriptor, *patches: np.ndarray) -> PatchGroup:
    joined = np.concatenate(patches)
    return PatchGroup(
        view, descriptor, joined, np.zeros((len(joined), *descriptor.reference_shape), np.float32)
    )


def _geometries(settings: Settings) -> tuple[str, ...]:
    return (settings.geometry,) if settings.geometry else ("straight", "polar")


def _view(data: TrainingSet, geometry: str, cells: int, extent: float) -> View:
    """Around a crop there is nothing to see."""
    return view_for(geometry, data.aspect, cells, CROP_EXTENT if data.crops else extent, spectral=True)


def straight_cells(data: TrainingSet) -> int:
    """Small objects have too few pixels to repay a fine view."""
    pixels = data.typical_size * _EXTENT
    return min(max(2 * round(pixels * _SAMPLES_A_PIXEL / CELL / 2), _FEWEST_CELLS), MOST_CELLS)


def _main_descriptor(color: str, settings: Settings, usual_features: str) -> Descriptor:
    name = settings.descriptor or "covariance"
    features = settings.features or (usual_features if name == "covariance" else None)
    descriptor = make_descriptor(name, color, features, settings.order)
    if isinstance(descriptor, Covariance):
        return dataclasses.replace(descriptor, with_means=True, rough=True)
    return descriptor


def booster_options(data: TrainingSet, settings: Settings) -> list[Option]:
    """Straight and polar covariance and moment learners, unless the user has named one kind."""
    descriptors = [_main_descriptor(data.pyramids.color, settings, "appearance")]
    if not settings.descriptor:
        descriptors.append(RadialMoments(descriptors[0].features, order=1, first_order=0))
    views = [_view(data, geometry, 4, _EXTENT) for geometry in _geometries(settings)]
    return [(view, descriptor) for view in views for descriptor in descriptors]


def network_patches(data: TrainingSet, settings: Settings) -> tuple[PatchGroup, ...]:
    """The main descriptor of 2×2 cells and some larger patches, then the features' means in each cell."""
    color = data.pyramids.color
    views = [
        _view(data, geometry, straight_cells(data) if geometry == "straight" else _OTHER_CELLS, _EXTENT)
        for geometry in _geometries(settings)
    ]
    larger = [tiling(view, view.columns, 1) if view.wraps else tiling(view, 4, 4, (3, 3)) for view in views]
    if not data.crops:
        views.append(_view(data, _geometries(settings)[0], _CONTEXT_CELLS, _CONTEXT_EXTENT))
    main = _main_descriptor(color, settings, "full")
    # The first view's covariances have shown the colours.
    other = main if settings.descriptor or settings.features else _main_descriptor("gray", settings, "full")
    means = RadialMoments(
        (*feature_set("color", color), "ix", "iy", "abs_ix", "abs_iy"), order=0, first_order=0
    )
    return (
        *(
            patch_group(view, other if k else main, tiling(view, 2, 2), *larger[k : k + 1])
            for k, view in enumerate(views)
        ),
        *(patch_group(view, means, tiling(view, 1, 1)) for view in views),
    )
