"""The moments paper's four descriptors, for any image and list of regions.

An image is grey or RGB. Unsigned integers are divided by their type's maximum, and other types are taken
as they are. Regions are (n, 4) boxes x0, y0, x1, y1, half-open and rounded to whole pixels; None is the
whole image. `features` names a set, which for an RGB image has d features:

    isotropic     R, G, B, |∇I|, κρ, κθ, s              7
    anisotropic   R, G, B, |Ix|, |Iy|, |Ixx|, |Iyy|     7
    color, shape, gradients: their parts                3, 4, 4

A grey image has its intensity in place of R, G and B.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import cast

import numpy as np
import numpy.typing as npt

from covcascade.descriptors.base import Descriptor
from covcascade.descriptors.catalogue import region_descriptor
from covcascade.descriptors.central import MomentInvariants
from covcascade.descriptors.geodesic import PlainCovariance, in_whole_vectors, unpack
from covcascade.descriptors.region_sums import RegionIntegrator
from covcascade.errors import InputError
from covcascade.imaging.channels import grey_or_rgb
from covcascade.parallel import ordered_map
from covcascade.records import require


def central_moments(
    image: npt.ArrayLike,
    regions: npt.ArrayLike | None = None,
    *,
    order: int = 3,
    features: str = "isotropic",
    jobs: int | None = None,
) -> np.ndarray:
    """CM: each feature's central moments μ20, μ11, μ02, μ30, ... up to `order`, over |D|^((p+q+2)/2).

    Returns (n, d(order² + 3 order - 4)/2), by moment and then by feature. p is the power of x.

    >>> central_moments(np.ones((40, 60, 3)), [[0, 0, 20, 20], [10, 5, 50, 35]]).shape
    (2, 49)
    """
    return _vectors(region_descriptor("cm", _color(image), features, order), image, regions, jobs)


def moment_invariants(
    image: npt.ArrayLike,
    regions: npt.ArrayLike | None = None,
    *,
    features: str = "isotropic",
    compressed: bool = False,
    jobs: int | None = None,
) -> np.ndarray:
    """CMI: Hu's seven invariants of each feature, over |D| to the powers 2, 4, 5, 5, 10, 7 and 10.

    Returns (n, 7d), by invariant and then by feature. They span many decades: for a linear fit,
    `compressed` takes signed square roots of the second to fourth, and fourth roots of the rest.

    >>> moment_invariants(np.ones((40, 60, 3))).shape
    (1, 49)
    """
    names = region_descriptor("cmi", _color(image), features).features
    return _vectors(MomentInvariants(names, compressed), image, regions, jobs)


def radial_moments(
    image: npt.ArrayLike,
    regions: npt.ArrayLike | None = None,
    *,
    order: int = 2,
    features: str = "isotropic",
    jobs: int | None = None,
) -> np.ndarray:
    """RM: the sum of ρ^2k f about the region's centre, over |D|^(k+1), for k = 1..`order`.

    Returns (n, d order), by k and then by feature.

    >>> radial_moments(np.ones((100, 100)), order=1, features="color").round(3)
    array([[0.167]])
    """
    return _vectors(region_descriptor("rm", _color(image), features, order), image, regions, jobs)


def region_covariance(
    image: npt.ArrayLike,
    regions: npt.ArrayLike | None = None,
    *,
    features: str = "isotropic",
    jobs: int | None = None,
) -> np.ndarray:
    """RC: the covariance of ρ² and isotropic features, or of x, y and other features.

    Returns (n, d + 1, d + 1) or (n, d + 2, d + 2). Coordinates are in units of the square root of the
    region's area. Add a small multiple of the identity before using `covcascade.spd` on flat regions.

    >>> region_covariance(np.ones((40, 60, 3)), features="anisotropic").shape
    (1, 9, 9)
    """
    descriptor = cast(PlainCovariance, region_descriptor("covariance", _color(image), features))
    return unpack(_by_groups(descriptor, descriptor.centred, image, regions, jobs).T)


def _color(image: npt.ArrayLike) -> str:
    return "gray" if grey_or_rgb(image).shape[2] == 1 else "rgb"


def _vectors(
    descriptor: Descriptor, image: npt.ArrayLike, regions: npt.ArrayLike | None, jobs: int | None
) -> np.ndarray:
    def describe(averages: np.ndarray) -> np.ndarray:
        patch = in_whole_vectors(averages)
        out = np.empty((1, descriptor.length, patch.shape[1]), np.float32)
        descriptor.describe(np.stack([patch, patch]), np.zeros((1, 0, 0), np.float32), out)
        return out[0, :, : averages.shape[1]]

    return _by_groups(descriptor, describe, image, regions, jobs)


def _by_groups(
    descriptor: Descriptor,
    describe: Callable[[np.ndarray], np.ndarray],
    image: npt.ArrayLike,
    regions: npt.ArrayLike | None,
    jobs: int | None,
) -> np.ndarray:
    pixels = grey_or_rgb(image)
    boxes = _whole_pixels(regions, pixels.shape[1::-1])
    integrator = _integrator(descriptor)
    out = np.empty((len(boxes), descriptor.length))

    def fill(group: np.ndarray) -> None:
        out[group] = describe(integrator.averages(pixels, boxes[group])).T

    list(ordered_map(fill, list(integrator.groups(boxes)) if len(boxes) else [], jobs))
    return out


@lru_cache(maxsize=16)
def _integrator(descriptor: Descriptor) -> RegionIntegrator:
    return RegionIntegrator(descriptor.averages)


def _whole_pixels(regions: npt.ArrayLike | None, size: tuple[int, ...]) -> np.ndarray:
    boxes = np.floor(np.asarray((0, 0, *size) if regions is None else regions, float) + 0.5)
    require(
        not boxes.size or (boxes.ndim <= 2 and boxes.shape[-1:] == (4,)), "regions are rows of x0, y0, x1, y1"
    )
    boxes = boxes.reshape(-1, 4)
    sound = ((boxes[:, :2] >= 0) & (boxes[:, 2:] > boxes[:, :2]) & (boxes[:, 2:] <= size)).all(axis=1)
    if not sound.all():
        first = sound.argmin()
        raise InputError(
            f"region {first}, {boxes[first].tolist()}, is empty or leaves the {size[0]}×{size[1]} image"
        )
    return boxes.astype(np.int64)
