"""scikit-learn estimators whose samples are crops.

`X` is a sequence of grey or RGB images, which may differ in size, or one array (n, h, w) or (n, h, w, 3).

>>> from sklearn.pipeline import make_pipeline
>>> from sklearn.preprocessing import StandardScaler
>>> from sklearn.svm import LinearSVC
>>> model = make_pipeline(RegionMoments("rm"), StandardScaler(), LinearSVC())
"""

from collections.abc import Iterable, Sized
from functools import partial
from itertools import islice
from numbers import Integral
from typing import Any, Self

import numpy as np
import numpy.typing as npt
from joblib import effective_n_jobs
from sklearn.base import BaseEstimator, ClassifierMixin, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from covcascade import api, spd
from covcascade.descriptors import regions
from covcascade.descriptors.covariance import VARIANCE_FLOOR
from covcascade.imaging.channels import grey_or_rgb
from covcascade.imaging.pyramid import build_pyramid, join_pyramids
from covcascade.imaging.windows import windows_on
from covcascade.parallel import spans
from covcascade.records import require
from covcascade.scenes import LabelledSet, Scene

Crops = Iterable[npt.ArrayLike]
_MOMENTS: dict[str, Any] = {
    "cm": regions.central_moments,
    "cmi": partial(regions.moment_invariants, compressed=True),
    "rm": regions.radial_moments,
}


def _as_crops(X: Crops) -> list[np.ndarray]:
    crops = [grey_or_rgb(crop) for crop in X]
    require(crops, "there are no crops")
    return crops


def _of_one_kind(X: Crops) -> list[np.ndarray]:
    crops = _as_crops(X)
    require(len({crop.shape[2] for crop in crops}) == 1, "the crops must be all grey or all RGB")
    return crops


def _whole(crop: np.ndarray) -> np.ndarray:
    return np.array([[0.0, 0.0, crop.shape[1], crop.shape[0]]])


def _seed(random_state: int | np.random.RandomState | None) -> int:
    """A number is the seed that `train` takes, and anything else draws one."""
    if isinstance(random_state, Integral):
        return int(random_state)
    return int(check_random_state(random_state).randint(np.iinfo(np.int32).max))


class RegionMoments(TransformerMixin, BaseEstimator):
    """Each crop's `cm`, `cmi` (compressed) or `rm` descriptor. It learns nothing; scale its output.

    >>> RegionMoments("rm").fit_transform(np.random.default_rng(0).random((5, 16, 16, 3))).shape
    (5, 14)
    """

    def __init__(
        self, descriptor: str = "rm", *, order: int | None = None, features: str = "isotropic"
    ) -> None:
        self.descriptor = descriptor
        self.order = order
        self.features = features

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        return tags

    def fit(self, X: Crops, y: object = None) -> Self:
        """Note the descriptor's length, which differs between grey and colour."""
        if isinstance(X, Sized):  # An iterator would be spent before `transform` got it.
            self.transform(list(islice(X, 1)))
        return self

    def get_feature_names_out(self, input_features: object = None) -> np.ndarray:
        """Such as rm0, rm1 and so on, for the crops that were last fitted or transformed."""
        if not hasattr(self, "_n_features_out"):
            raise NotFittedError("the number of columns is known only after `fit` or `transform`")
        return np.array([f"{self.descriptor}{number}" for number in range(self._n_features_out)], object)

    def transform(self, X: Crops) -> np.ndarray:
        require(self.descriptor in _MOMENTS, f"the descriptor is cm, cmi or rm, not {self.descriptor!r}")
        require(self.order is None or self.descriptor != "cmi", "cmi has no order")
        order = {} if self.order is None else {"order": self.order}
        describe = partial(_MOMENTS[self.descriptor], features=self.features, jobs=1, **order)
        vectors = np.vstack([describe(crop) for crop in _of_one_kind(X)])
        self._n_features_out = vectors.shape[1]
        return vectors


class RegionCovariance(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Each crop's covariance, as a tangent vector at the Karcher mean `reference_` of the fitted crops.

    >>> RegionCovariance().fit_transform(np.random.default_rng(0).random((5, 16, 16, 3))).shape
    (5, 36)
    """

    def __init__(self, *, features: str = "isotropic") -> None:
        self.features = features

    def fit(self, X: Crops, y: object = None) -> Self:
        self._fit(self._matrices(X))
        return self

    def fit_transform(self, X: Crops, y: object = None) -> np.ndarray:
        """The covariances take nearly all the time, so they are computed once."""
        matrices = self._matrices(X)
        self._fit(matrices)
        return spd.log_map(matrices, self.reference_)

    def _fit(self, matrices: np.ndarray) -> None:
        self.reference_ = spd.karcher_mean(matrices)
        self._n_features_out = len(self.reference_) * (len(self.reference_) + 1) // 2

    def transform(self, X: Crops) -> np.ndarray:
        check_is_fitted(self)
        return spd.log_map(self._matrices(X), self.reference_)

    def _matrices(self, X: Crops) -> np.ndarray:
        describe = partial(regions.region_covariance, features=self.features, jobs=1)
        matrices = np.concatenate([describe(crop) for crop in _of_one_kind(X)])
        return matrices + VARIANCE_FLOOR * np.eye(matrices.shape[1])


class CascadeClassifier(ClassifierMixin, BaseEstimator):
    """The `paper` recipe's cascade, for two classes. The greater label, `classes_[1]`, is the object.

    An object fills its crop. The other crops are background, and are searched for hard negatives.
    `options` holds any further options of `covcascade.train`. `detector_` also finds objects in images.
    `random_state` and `n_jobs` mean what they do in scikit-learn, so by default it trains on one thread.
    """

    def __init__(
        self,
        *,
        geometry: str = "straight",
        descriptor: str = "covariance",
        color: str | None = None,
        stages: int | None = None,
        random_state: int | np.random.RandomState | None = 0,
        n_jobs: int | None = None,
        options: dict[str, Any] | None = None,
    ) -> None:
        self.geometry = geometry
        self.descriptor = descriptor
        self.color = color
        self.stages = stages
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.options = options

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def fit(self, X: Crops, y: npt.ArrayLike) -> Self:
        crops = _as_crops(X)
        require(np.shape(y) == (len(crops),), f"y needs one label for each of the {len(crops)} crops")
        classes, is_object = np.unique(np.asarray(y), return_inverse=True)
        require(len(classes) == 2, f"a cascade tells two classes apart, not {len(classes)}")
        scenes = tuple(
            Scene(f"crop {number}", partial(np.asarray, crop), _whole(crop)[: is_object[number]])
            for number, crop in enumerate(crops)
        )
        self.detector_ = api.train(
            LabelledSet(scenes, (str(classes[1]),), crops=True, source="X"),
            **{"recipe": "paper", **(self.options or {})},
            geometry=self.geometry,
            descriptor=self.descriptor,
            color=self.color,
            stages=self.stages,
            seed=_seed(self.random_state),
            jobs=effective_n_jobs(self.n_jobs),
        )
        self.classes_ = classes
        return self

    def decision_function(self, X: Crops) -> np.ndarray:
        """From 0 up for crops that pass every stage, and one lower for each stage that a crop falls short."""
        check_is_fitted(self)
        crops, detector, confidences = _as_crops(X), self.detector_, []
        for part in spans(len(crops), 256):
            pyramids = join_pyramids([build_pyramid(crop, detector.color) for crop in crops[part]])
            boxes = np.vstack([_whole(crop) for crop in crops[part]])
            confidences.append(
                detector.finder.confidences(pyramids, windows_on(boxes, np.arange(len(boxes))))
            )
        return np.concatenate(confidences) - len(detector.learner_counts)

    def predict(self, X: Crops) -> np.ndarray:
        passes = self.decision_function(X) >= 0
        return self.classes_[passes.astype(int)]
