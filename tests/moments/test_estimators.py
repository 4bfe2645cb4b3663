"""The scikit-learn estimators, in scikit-learn's own tools."""

import pickle
import re
from pathlib import Path

import joblib
import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

import covcascade
from covcascade.estimators import CascadeClassifier, RegionCovariance, RegionMoments
from covcascade.synthetic import micrograph

QUICK = {"stages": 3, "options": {"candidates": 4, "max_learners": 4}}


@pytest.fixture(scope="module")
def crops():
    """Bubbles and background of unequal sizes, labelled 1 and 0."""
    rng = np.random.default_rng(0)
    (image, boxes), (empty, _) = micrograph(rng, (400, 500), 40), micrograph(rng, (400, 500), 0)
    cut = [each[y0:y1, x0:x1] for x0, y0, x1, y1 in boxes.astype(int) for each in (image, empty)]
    return cut, np.tile([1, 0], len(boxes))


@pytest.mark.parametrize(
    "transformer", [*map(RegionMoments, ("cm", "cmi", "rm")), RegionCovariance()], ids=repr
)
def test_transformers_work_in_a_pipeline(transformer, crops):
    assert (
        cross_val_score(make_pipeline(transformer, StandardScaler(), LinearSVC()), *crops, cv=3).mean() > 0.8
    )


def test_transformers_take_a_stack_and_give_the_functions_values():
    stack = np.random.default_rng(0).random((5, 12, 14, 3))
    vectors = make_union(RegionMoments("rm"), RegionCovariance(features="anisotropic")).fit_transform(stack)
    assert vectors.shape == (5, 14 + 45)
    assert np.array_equal(vectors[3, :14], covcascade.radial_moments(stack[3])[0])
    assert np.abs(vectors[:, 14:].mean(axis=0)).max() < 1e-2


@pytest.mark.parametrize("transformer", [RegionMoments(), RegionMoments("cm"), RegionCovariance()], ids=repr)
@pytest.mark.parametrize("shape", [(4, 12, 14), (4, 12, 14, 3)])
def test_a_pipeline_takes_set_output_and_names_its_columns(transformer, shape):
    pipeline = make_pipeline(clone(transformer), StandardScaler()).set_output(transform="default")
    vectors = pipeline.fit_transform(np.random.default_rng(0).random(shape))
    assert len(set(pipeline.get_feature_names_out())) == vectors.shape[1]


def test_random_state_and_n_jobs_mean_what_they_do_in_scikit_learn(crops, monkeypatch):
    monkeypatch.setattr(covcascade.api, "train", lambda _, seed, jobs, **options: (seed, jobs))

    def given_to_train(**parameters):
        return CascadeClassifier(**parameters).fit(*crops).detector_

    assert given_to_train(random_state=7) == (7, 1)
    assert given_to_train(n_jobs=-2)[1] == max(joblib.cpu_count() - 1, 1)
    with joblib.parallel_config(n_jobs=3):
        assert given_to_train(random_state=None)[1] == 3
    state = np.random.RandomState(1)
    first, second = given_to_train(random_state=state), given_to_train(random_state=state)
    assert second != first == given_to_train(random_state=np.random.RandomState(1))


def test_a_grid_search_reaches_the_order(crops):
    pipeline = make_pipeline(RegionMoments(), StandardScaler(), LinearSVC())
    best = GridSearchCV(pipeline, {"regionmoments__order": [1, 3]}, cv=2).fit(*crops).best_estimator_
    assert best[0].transform(crops[0][:1]).shape == (1, 5 * best[0].order)


def test_the_cascade_is_cross_validated(crops):
    assert cross_val_score(CascadeClassifier(geometry="polar", **QUICK), *crops, cv=2).mean() > 0.8


def test_the_cascade_keeps_labels_and_survives_pickling(crops):
    images, names = crops[0], np.array(["background", "bubble"])[crops[1]]
    fitted = pickle.loads(pickle.dumps(CascadeClassifier(descriptor="rm", **QUICK).fit(images, names)))
    assert fitted.score(images, names) > 0.8
    assert np.array_equal(fitted.predict(images) == "bubble", fitted.decision_function(images) >= 0)
    with pytest.raises(NotFittedError):
        clone(fitted).predict(images)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda images: CascadeClassifier().fit(images, [0, 1, 2]), "two classes"),
        (lambda images: CascadeClassifier().fit(images, [0, 1]), "one label"),
        (lambda images: RegionMoments("hog").transform(images), "cm, cmi or rm"),
        (lambda images: RegionMoments().transform([images[0], np.ones((5, 5, 3))]), "all grey or all RGB"),
        (lambda images: RegionMoments().transform(np.ones((3, 25))), "shape"),
    ],
)
def test_misuse_is_named(call, message, crops):
    with pytest.raises(ValueError, match=message):
        call(crops[0][:3])


def test_the_manuals_examples_run():
    manual = (Path(__file__).parents[2] / "docs" / "descriptors.md").read_text("utf-8")
    functions, estimators = re.findall(r"```python\n(.*?)```", manual, re.DOTALL)
    names = {}
    exec(functions, names)
    for call, shape in re.findall(r"(covcascade\..*\)) +# (.*)", functions):
        assert str(eval(call, names).shape) == shape
    setup, *calls = estimators.split("\ncross_val_score")
    exec(setup, names)
    assert all(eval(f"cross_val_score{call}", names).mean() > 0.8 for call in calls)
