"""Slow, obvious float64 references for the kernels."""

import numpy as np
from scipy.linalg import logm
from scipy.ndimage import map_coordinates

from covcascade.descriptors.covariance import RIDGE, ROUNDING, VARIANCE_FLOOR
from covcascade.imaging.views import CELL


def unpack(pyramids, octave=0, picture=0):
    """(3, h, w): intensity and the two colour differences."""
    start, width, height = pyramids.octaves[picture, octave, :3]
    codes = pyramids.pixels[start : start + width * height].view(np.uint32).reshape(height, width).astype(int)
    return np.stack([(codes & 4095) / 4095, ((codes >> 12 & 1023) - 512) / 400, ((codes >> 22) - 512) / 400])


def sample(pyramids, window, offsets, step):
    """(3, ...) values at (..., 2) offsets from a window's centre."""
    size = float(window["size"])
    octave = max(0, int(np.ceil(np.log2(size * step / 1.5))))
    cos, sin, widening = np.cos(window["angle"]), np.sin(window["angle"]), np.exp(window["stretch"])
    dx, dy = offsets[..., 0].astype(float) * window["mirror"], offsets[..., 1].astype(float)
    x = window["x"] + size * widening * (cos * dx - sin * dy)
    y = window["y"] + size / widening * (sin * dx + cos * dy)
    places = [y / 2**octave - 0.5, x / 2**octave - 0.5]
    planes = unpack(pyramids, octave, window["picture"])
    intensity, u, v = (map_coordinates(plane, places, order=1, mode="nearest") for plane in planes)
    chroma = (u + 1j * v) * np.exp(1j * window["hue"])
    u, v = chroma.real, chroma.imag
    return np.stack(
        [
            (intensity - 0.5) * window["gain"] + 0.5 + window["lift"],
            u * window["saturation"] + window["u_shift"],
            v * window["saturation"] + window["v_shift"],
        ]
    )


def features(samples, color, spectral):
    """The pixel features of all but the border of (3, h, w) samples, by name."""
    intensity, u, v = samples
    red, blue = intensity + u, intensity + v
    channels = (
        np.stack([red, (intensity - 0.2125 * red - 0.0721 * blue) / 0.7154, blue])
        if color == "rgb"
        else samples
    )
    source = channels if spectral else samples[:1]
    middle, left, right = source[:, 1:-1, 1:-1], source[:, 1:-1, :-2], source[:, 1:-1, 2:]
    above, below = source[:, :-2, 1:-1], source[:, 2:, 1:-1]
    derivatives = (
        (right - left) / 2,
        (below - above) / 2,
        left + right - 2 * middle,
        above + below - 2 * middle,
    )
    ix, iy, ixx, iyy = (np.linalg.norm(each, axis=0) for each in derivatives)
    shown = channels if color == "rgb" else np.stack([intensity, u / 2.56 + 0.5, v / 2.56 + 0.5])
    return {
        **{f"c{k}": shown[k, 1:-1, 1:-1] for k in range(3)},
        "ix": np.gradient(intensity, axis=1)[1:-1, 1:-1],
        "iy": np.gradient(intensity, axis=0)[1:-1, 1:-1],
        "abs_ix": ix,
        "abs_iy": iy,
        "gradient": np.hypot(ix, iy),
        "angle": np.arctan2(np.maximum(iy - 1e-6, 0), ix),
        "abs_ixx": ixx,
        "abs_iyy": iyy,
    }


def patch_variables(planes, names, patch):
    """(2 + features, samples): x and y about the patch's centre, over the root of its area; features."""
    column, row, columns, rows = np.asarray(patch) * CELL
    y, x = (np.indices((rows, columns)) - np.array([rows - 1, columns - 1])[:, None, None] / 2) / np.sqrt(
        rows * columns
    )
    cut = [np.roll(planes[name], -column, axis=1)[row : row + rows, :columns] for name in names]
    return np.stack([x, y, *cut]).reshape(2 + len(names), -1)


def tangent_vector(planes, names, patch, whole, whitener):
    everything = patch_variables(planes, names, whole)
    noise = everything.mean(axis=1) ** 2 * ROUNDING
    deviations = np.sqrt(everything.var(axis=1) + noise + VARIANCE_FLOOR)
    covariance = np.cov(patch_variables(planes, names, patch), bias=True) + np.diag(noise)
    covariance = covariance / np.outer(deviations, deviations) + RIDGE * np.eye(len(deviations))
    rows, columns = np.triu_indices(len(deviations))
    return logm(whitener @ covariance @ whitener).real[rows, columns] * np.where(
        rows == columns, 1, np.sqrt(2)
    )


def tree_scores(trees, codes):
    """Each window's running score, or -inf once it falls under a floor."""
    scores = np.zeros(codes.shape[1])
    for window in range(len(scores)):
        for values, cuts, leaves, floor in zip(
            trees.values, trees.cuts, trees.leaves, trees.rejection_thresholds, strict=True
        ):
            split = 0
            while split < 7:
                split = 2 * split + 1 + int(codes[values[split], window] >= cuts[split])
            scores[window] += leaves[split - 7]
            if scores[window] < floor:
                scores[window] = -np.inf
    return scores


def pairwise_iou(a, b):
    low, high = np.maximum(a[:, None, :2], b[:, :2]), np.minimum(a[:, None, 2:], b[:, 2:])
    shared = (high - low).clip(0).prod(axis=2)
    return shared / (
        (a[:, 2:] - a[:, :2]).prod(axis=1)[:, None] + (b[:, 2:] - b[:, :2]).prod(axis=1) - shared
    )
