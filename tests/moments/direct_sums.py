"""The moments paper's formulas as plain float64 sums."""

import numpy as np
from scipy import ndimage


def textured(shape, seed=0):
    """A smooth random image in 0..1."""
    noise = np.random.default_rng(seed).random(shape)
    smooth = ndimage.gaussian_filter(noise, (1, 1, 0)[: len(shape)])
    return (smooth - smooth.min()) / np.ptp(smooth)


def feature_planes(image, name):
    """(d, h, w): equations 9 to 13, with κθ and s moved into 0..1."""
    channels = list(np.atleast_3d(image).transpose(2, 0, 1))
    z = np.pad(image @ [0.2125, 0.7154, 0.0721] if image.ndim == 3 else image, 1, "edge")
    middle = z[1:-1, 1:-1]
    ix, iy = (z[1:-1, 2:] - z[1:-1, :-2]) / 2, (z[2:, 1:-1] - z[:-2, 1:-1]) / 2
    ixx, iyy = z[1:-1, 2:] + z[1:-1, :-2] - 2 * middle, z[2:, 1:-1] + z[:-2, 1:-1] - 2 * middle
    ixy = (z[2:, 2:] + z[:-2, :-2] - z[2:, :-2] - z[:-2, 2:]) / 4
    metric = 1 + ix**2 + iy**2
    gaussian = (ixx * iyy - ixy**2) / metric**2
    mean = ((1 + iy**2) * ixx - 2 * ix * iy * ixy + (1 + ix**2) * iyy) / (2 * metric**1.5)
    spread = np.sqrt(np.maximum(mean**2 - gaussian, 0))
    first, second = mean + spread, mean - spread
    gradients = [abs(ix), abs(iy), abs(ixx), abs(iyy)]
    with np.errstate(all="ignore"):
        turns = [np.arctan(second / first), np.arctan((second + first) / (second - first))]
    shape = [
        np.hypot(ix, iy),
        np.hypot(first, second),
        *(np.nan_to_num(turn) / np.pi + 0.5 for turn in turns),
    ]
    sets = {"color": channels, "gradients": gradients, "shape": shape}
    return np.array((sets | {"anisotropic": channels + gradients, "isotropic": channels + shape})[name])


def centred_grid(height, width):
    """x and y from the centre, in units of the square root of the area."""
    y, x = np.indices((height, width))
    return (x - (width - 1) / 2) / np.sqrt(height * width), (y - (height - 1) / 2) / np.sqrt(height * width)


def central(planes, order):
    x, y = centred_grid(*planes.shape[1:])
    offsets = [(x - np.average(x, weights=f), y - np.average(y, weights=f), f) for f in planes]
    powers = [(k - q, q) for k in range(2, order + 1) for q in range(k + 1)]
    return np.array([(dx**p * dy**q * f).mean() for p, q in powers for dx, dy, f in offsets])


def radial(planes, order):
    x, y = centred_grid(*planes.shape[1:])
    return np.array([((x**2 + y**2) ** k * f).mean() for k in range(1, order + 1) for f in planes])


def covariance(planes, isotropic):
    x, y = centred_grid(*planes.shape[1:])
    variables = np.array([x**2 + y**2, *planes] if isotropic else [x, y, *planes])
    return np.cov(variables.reshape(len(variables), -1), bias=True)
