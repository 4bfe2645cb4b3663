"""Other readings of the moments paper's CMI, to see whether any brings it near the published figure."""

from collections.abc import Callable
from functools import partial

import numpy as np
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, LinearSVC

import covcascade
from benchmarks.papers.rotated_samples import Sheet

Samples = tuple[Sheet, np.ndarray]
"""With whether each is a car."""
_FEATURES = 7
_CMI = partial(covcascade.moment_invariants, compressed=True)


def invariant_checks(level: Samples, every: Samples, turned: Samples) -> dict[str, float]:
    """The area under the ROC curve on `turned`, after training on `level` cars or on `every` car."""

    def area(
        describe: Callable[..., np.ndarray], training: Samples = level, c: float = 1.0, kernel: bool = False
    ) -> float:
        svm = (
            SVC(C=c, class_weight="balanced")
            if kernel
            else LinearSVC(C=c, dual=False, class_weight="balanced")
        )
        model = make_pipeline(StandardScaler(), svm).fit(
            training[0].describe(describe, "isotropic"), training[1]
        )
        return roc_auc_score(turned[1], model.decision_function(turned[0].describe(describe, "isotropic")))

    def first_invariant(*args: np.ndarray, **options: object) -> np.ndarray:
        return _CMI(*args, **options)[:, :_FEATURES]

    return {
        "CMI, as in Table 2": area(_CMI),
        "CMI without signed roots": area(covcascade.moment_invariants),
        "CMI, the best C for the test cars": max(area(_CMI, c=c) for c in (0.001, 0.01, 0.1, 1, 10)),
        "CMI, Gaussian kernel": area(_CMI, kernel=True),
        "CMI, all training cars": area(_CMI, every),
        "Hu's first invariant alone": area(first_invariant),
        "RM of order 1": area(partial(covcascade.radial_moments, order=1)),
        "RM of order 2, as in Table 2": area(covcascade.radial_moments),
        "RM of order 2, all training cars": area(covcascade.radial_moments, every),
    }
