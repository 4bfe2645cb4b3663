"""The windows that the papers' recipes take their negatives from."""

from collections.abc import Callable

import numpy as np

from covcascade.detection.grid import Grid, Layer, ScanRegion
from covcascade.imaging.windows import make_windows
from covcascade.training.augment import Augmentation, jittered
from covcascade.training.training_set import TrainingSet

_WINDOWS_A_CROP, _MOST_WINDOWS = 1000, 2_000_000
_SMALLEST_PART, _JITTER = 0.6, 0.08


def candidate_windows(
    layers: Callable[[ScanRegion, np.ndarray], list[Layer]],
    data: TrainingSet,
    augmentation: Augmentation,
    rng: np.random.Generator,
) -> Grid | np.ndarray:
    """Those of a scan's layers; or windows inside the backgrounds, if they are crops of the objects' size.

    Nearly every window of a scan hangs over such a crop's edge, and a classifier would learn just that.
    """
    shapes, sides = data.pyramids.shapes, data.aspect ** np.array([-0.5, 0.5])
    pictures = np.setdiff1d(
        np.array([region.picture for region in data.scan_regions()], int), data.object_pieces
    )
    fitting, usual = (shapes / sides).min(axis=1), np.median(data.object_windows["size"])
    if not data.crops or not len(pictures) or np.median(fitting[pictures]) > 2 * usual:
        return Grid([layer for region in data.scan_regions() for layer in layers(region, shapes)])
    pictures = rng.choice(pictures, min(_WINDOWS_A_CROP * len(pictures), _MOST_WINDOWS))
    # Half of them fill their crop, as the objects do.
    sizes = fitting[pictures] * np.minimum(rng.uniform(_SMALLEST_PART, 2 - _SMALLEST_PART, len(pictures)), 1)
    halves = sizes[:, None] * sides / 2
    y, x = (halves + rng.random(halves.shape) * (shapes[pictures] - 2 * halves)).T
    return augmentation.posed(jittered(make_windows(x, y, sizes, pictures), rng, _JITTER, _JITTER), rng)
