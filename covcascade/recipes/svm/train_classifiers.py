"""Fitting support vector classifiers to descriptors, one a column."""

from dataclasses import replace

import numpy as np
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.svm import SVC, LinearSVC

from covcascade.descriptors.geodesic import in_whole_vectors, squared_distances, tangent_vectors, unpack
from covcascade.recipes.svm.classifiers import (
    GaussianSvm,
    GeodesicSvm,
    LinearSvm,
    TangentSvm,
    gaussian_kernel,
)
from covcascade.simd.linear import ROWS
from covcascade.spd.geometry import inverse_root, karcher_mean

_GAMMAS = (0.5, 1, 2, 4, 8)
"""The grid that is searched, in units of one over the median squared distance."""
_KERNEL_C, _FOLDS = 10.0, 3
_GATE_MISSES = 0.005
_SUPPORT, _GAUSSIAN_GAMMA = 256, 0.5
"""The second is in units of one over the descriptor's length."""
_LEAST_EIGENVALUE = 1e-4


def fit_linear(vectors: np.ndarray, is_object: np.ndarray) -> LinearSvm:
    samples, centre, spread = _standardised(vectors)
    svm = LinearSVC(dual=False, class_weight="balanced").fit(samples, is_object)
    weights = svm.coef_[0] / spread
    return LinearSvm(weights.astype(np.float32), float(svm.intercept_[0] - weights @ centre))


def fit_gaussian(vectors: np.ndarray, is_object: np.ndarray, rng: np.random.Generator) -> GaussianSvm:
    """By Nyström's method, so that a few samples drawn from both classes are all its support."""
    samples, centre, spread = _standardised(vectors)
    scaling = _whitening(samples.T @ samples / len(samples)) * np.sqrt(_GAUSSIAN_GAMMA / len(centre))
    scaling = np.pad(scaling, ((0, 0), (0, -len(centre) % ROWS)))
    shares = 0.5 / np.bincount(is_object)[is_object.astype(int)]
    drawn = rng.choice(len(samples), _SUPPORT, replace=len(samples) < _SUPPORT, p=shares)
    parts = scaling / spread[:, None], -centre / spread @ scaling, (samples[drawn] @ scaling).T
    machine = GaussianSvm(
        np.zeros(_SUPPORT), 0.0, *(np.ascontiguousarray(each, np.float32) for each in parts)
    )
    kernel = machine.inputs(in_whole_vectors(vectors))[:, : len(samples)].astype(float)
    basis = _whitening(kernel[:, drawn])
    svm = LinearSVC(dual=True, tol=0.05, class_weight="balanced", random_state=0)
    svm.fit(kernel.T @ basis, is_object)
    return replace(machine, weights=(basis @ svm.coef_[0]).astype(np.float32), bias=float(svm.intercept_[0]))


def _standardised(vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The samples, one a row, and the centre and spread that were taken from them."""
    samples = vectors.T.astype(float)
    centre = samples.mean(axis=0)
    spread = samples.std(axis=0) + 1e-5 * np.abs(centre) + 1e-12  # Rounding noise is not blown up.
    return (samples - centre) / spread, centre, spread


def _whitening(gram: np.ndarray) -> np.ndarray:
    values, axes = np.linalg.eigh(gram)
    return axes / np.sqrt(values.clip(0) + _LEAST_EIGENVALUE)


def fit_geodesic(packed: np.ndarray, is_object: np.ndarray) -> GeodesicSvm:
    """Cross-validation chooses gamma. Its folds are consecutive, so put copies of a sample side by side."""
    whiteners = inverse_root(_positive(packed)).astype(np.float32)
    squares = squared_distances(in_whole_vectors(packed), whiteners)[:, : len(whiteners)]
    squares = (squares + squares.T) / 2
    svm = SVC(C=_KERNEL_C, kernel="precomputed", class_weight="balanced")

    def area_under_roc(gamma: float) -> float:
        kernel = gaussian_kernel(squares, gamma)
        return cross_val_score(svm, kernel, is_object, scoring="roc_auc", cv=StratifiedKFold(_FOLDS)).mean()

    gamma = max(np.divide(_GAMMAS, max(float(np.median(squares)), 1e-3)).tolist(), key=area_under_roc)
    svm.fit(gaussian_kernel(squares, gamma), is_object)
    weights = svm.dual_coef_[0].astype(np.float32)
    return GeodesicSvm(weights, float(svm.intercept_[0]), gamma, whiteners[svm.support_])


def fit_gate(packed: np.ndarray, is_object: np.ndarray) -> TangentSvm:
    """A classifier that costs one logarithm a window, and passes nearly every object."""
    whitener = inverse_root(karcher_mean(_positive(packed[:, is_object]))).astype(np.float32)
    tangents = tangent_vectors(in_whole_vectors(packed), whitener)[:, : len(is_object)]
    weights = fit_linear(tangents, is_object).weights
    return TangentSvm(weights, -float(np.quantile(weights @ tangents[:, is_object], _GATE_MISSES)), whitener)


def _positive(packed: np.ndarray) -> np.ndarray:
    """The matrices, lifted where rounding has taken an eigenvalue to zero."""
    matrices = unpack(packed)
    lifts = np.maximum(1e-6 - np.linalg.eigvalsh(matrices)[:, 0], 0)
    return matrices + lifts[:, None, None] * np.eye(matrices.shape[1])
