"""Fitting support vector classifiers to descriptors, one a column."""

import numpy as np
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.svm import SVC, LinearSVC

from covcascade.descriptors.geodesic import in_whole_vectors, squared_distances, tangent_vectors, unpack
from covcascade.recipes.svm.classifiers import GeodesicSvm, LinearSvm, TangentSvm, geodesic_kernel
from covcascade.spd.geometry import inverse_root, karcher_mean

_GAMMAS = (0.5, 1, 2, 4, 8)
"""The grid that is searched, in units of one over the median squared distance."""
_KERNEL_C, _FOLDS = 10.0, 3
_GATE_MISSES = 0.005


def fit_linear(vectors: np.ndarray, is_object: np.ndarray) -> LinearSvm:
    samples = vectors.T.astype(float)
    centre = samples.mean(axis=0)
    spread = samples.std(axis=0) + 1e-5 * np.abs(centre) + 1e-12  # Rounding noise is not blown up.
    svm = LinearSVC(dual=False, class_weight="balanced").fit((samples - centre) / spread, is_object)
    weights = svm.coef_[0] / spread
    return LinearSvm(weights.astype(np.float32), float(svm.intercept_[0] - weights @ centre))


def fit_geodesic(packed: np.ndarray, is_object: np.ndarray) -> GeodesicSvm:
    """Cross-validation chooses gamma. Its folds are consecutive, so put copies of a sample side by side."""
    whiteners = inverse_root(_positive(packed)).astype(np.float32)
    squares = squared_distances(in_whole_vectors(packed), whiteners)[:, : len(whiteners)]
    squares = (squares + squares.T) / 2
    svm = SVC(C=_KERNEL_C, kernel="precomputed", class_weight="balanced")

    def area_under_roc(gamma: float) -> float:
        kernel = geodesic_kernel(squares, gamma)
        return cross_val_score(svm, kernel, is_object, scoring="roc_auc", cv=StratifiedKFold(_FOLDS)).mean()

    gamma = max(np.divide(_GAMMAS, max(float(np.median(squares)), 1e-3)).tolist(), key=area_under_roc)
    svm.fit(geodesic_kernel(squares, gamma), is_object)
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
