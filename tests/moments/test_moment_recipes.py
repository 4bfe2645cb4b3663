"""Moments as weak learners, and the `svm` recipe."""

import subprocess
import sys
from dataclasses import replace

import direct_sums
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import eigvalsh
from scipy.spatial.distance import cdist

import covcascade
from covcascade import InputError
from covcascade.descriptors.catalogue import make_descriptor, region_descriptor
from covcascade.descriptors.extractor import FeatureExtractor, PatchGroup
from covcascade.descriptors.geodesic import in_whole_vectors, squared_distances
from covcascade.descriptors.precision import smallest_patch
from covcascade.detection.grid import Layer, whole_picture
from covcascade.imaging.integrals import Integrator
from covcascade.imaging.levels import Levels
from covcascade.imaging.pyramid import build_pyramid
from covcascade.imaging.windows import make_windows
from covcascade.recipes.svm import train as svm
from covcascade.recipes.svm.train_classifiers import fit_gaussian, fit_linear
from covcascade.simd import Workspace
from covcascade.spd.geometry import inverse_root
from covcascade.synthetic import micrographs
from covcascade.training.views import view_for

TRAIN, TEST = micrographs(4, seed=1, shape=(192, 192)), micrographs(2, seed=2, shape=(192, 192))


@pytest.fixture(scope="module")
def train_svm():
    with pytest.MonkeyPatch.context() as patch:
        for name, value in {"_SAMPLES": 500, "_KERNEL_SAMPLES": 100, "_MINED_WINDOWS": 6000}.items():
            patch.setattr(svm, name, value)
        yield lambda **options: covcascade.train(TRAIN, recipe="svm", **options)


@pytest.fixture(scope="module")
def geodesic(train_svm):
    return train_svm(descriptor="covariance")


@pytest.mark.parametrize(
    ("name", "geometry"), [("cm", "straight"), ("cmi", "polar"), ("rm", "straight"), ("rm", "polar")]
)
def test_moment_cascades_find_bubbles_after_loading(name, geometry, tmp_path):
    options = {"stages": 6, "candidates": 4, "max_learners": 5}
    covcascade.train(TRAIN, recipe="paper", descriptor=name, geometry=geometry, **options).save(
        tmp_path / "m"
    )
    assert covcascade.evaluate(covcascade.load(tmp_path / "m"), TEST).overall.ap50 > 0.5


@pytest.mark.parametrize("geometry", ["straight", "polar"])
@pytest.mark.parametrize(("name", "order"), [("cm", 3), ("cm", 8), ("rm", 2), ("rm", 4)])
def test_float32_integrals_are_sound_on_the_patches_that_training_tries(geometry, name, order):
    view, descriptor = view_for(geometry, 1.0, 7, 1.5, False), region_descriptor(name, "gray", "color", order)
    patches = view.random_patches(np.random.default_rng(0), 200, smallest_patch(descriptor.averages))
    integrator = Integrator(view, descriptor.averages)
    white = build_pyramid(np.ones((99, 99, 1)), "gray", [Levels(0, 1)])
    lookup = integrator.lookup(descriptor.averages, np.vstack([view.whole, patches]))
    averages = integrator.averages(white, make_windows([50], [50], 30), lookup, Workspace())
    found = np.empty((len(patches), descriptor.length, averages.shape[1]), np.float32)
    descriptor.describe(averages.reshape(len(patches) + 1, -1, averages.shape[1]), np.zeros(0), found)
    direct = direct_sums.central if name == "cm" else direct_sums.radial
    for own, (_, _, columns, rows) in zip(found[:, :, 0], patches, strict=True):
        expected = direct(np.ones((1, 4 * rows, 4 * columns)), order)
        assert_allclose(own, expected, rtol=0.01, atol=1e-4 * expected.max())


@pytest.mark.parametrize("name", ["cm", "cmi", "rm"])
def test_a_cascades_moments_hardly_feel_contrast(name):
    view = view_for("straight", 1.0, 7, 1.5, False)
    group = PatchGroup(
        view, make_descriptor(name, "gray", "gradients"), np.int32([[1, 2, 4, 3]]), np.zeros((1, 0, 0), "f")
    )
    windows = make_windows([40, 40], [40, 40], 25)
    windows["gain"][1] = 0.5
    pyramids = build_pyramid(np.random.default_rng(0).random((80, 80, 1)), "gray")
    vectors = FeatureExtractor([group]).vectors(pyramids, windows)
    assert_allclose(vectors[:, 1], vectors[:, 0], rtol=0.1, atol=1e-6)


def test_orders_past_float32_go_only_to_the_svm(train_svm):
    with pytest.raises(InputError, match="RM up to order 4"):
        covcascade.train(TRAIN, recipe="paper", descriptor="rm", order=5)
    assert train_svm(order=5, features="color").finder.group.length == 6


def test_geodesic_distances_match_generalised_eigenvalues():
    rng = np.random.default_rng(0)
    factors = (
        rng.normal(size=(19, 6, 30)) * np.geomspace(0.01, 0.3, 6)[:, None] * rng.uniform(0.3, 1, (19, 6, 1))
    )
    matrices = factors @ factors.transpose(0, 2, 1)
    packed = in_whole_vectors(matrices[:, *np.triu_indices(6)].T)
    found = squared_distances(packed, inverse_root(matrices[:5]).astype(np.float32))[:, :19]
    expected = [[(np.log(eigvalsh(a, b)) ** 2).sum() for a in matrices] for b in matrices[:5]]
    assert_allclose(found, expected, rtol=0.01, atol=1e-3)


def test_the_gaussian_svm_follows_its_formula_and_finds_a_class_that_no_plane_parts():
    rng = np.random.default_rng(0)
    points = rng.normal(size=(3, 1600))
    is_inner = (points**2).sum(axis=0) < 1.5
    vectors = in_whole_vectors(5 + np.array([[1, 0, 0], [1, 0.1, 0], [0, 0, 30]]) @ points)
    machine = fit_gaussian(vectors[:, :800], is_inner[:800], rng)
    whitened = vectors.T.astype(float) @ machine.whitener + machine.offset
    expected = np.exp(-cdist(whitened, machine.support.T, "sqeuclidean")) @ machine.weights + machine.bias
    assert_allclose(machine.margins(vectors), expected, atol=1e-2)
    assert ((expected > 0) == is_inner)[800:].mean() > 0.9
    assert ((fit_linear(vectors, is_inner).margins(vectors) > 0) == is_inner).mean() < 0.7


@pytest.mark.parametrize("name", ["cm", "cmi", "rm", "covariance"])
def test_svm_models_detect_the_same_after_loading(name, train_svm, geodesic, tmp_path):
    detector = geodesic if name == "covariance" else train_svm(descriptor=name)
    detector.save(tmp_path / "m")
    loaded, image = covcascade.load(tmp_path / "m"), TEST.scenes[0].load()
    assert np.array_equal(loaded.detect(image, 0, jobs=2).boxes, detector.detect(image, 0, jobs=1).boxes)
    result = covcascade.evaluate(loaded, TEST, by_stage=True)
    assert result.overall.ap50 > 0.15 and result.stages.fppw[-1] < 0.2
    assert len(loaded.detect(np.zeros((1, 1)), 0)) == 0


def test_the_svm_scans_five_scales_and_follows_a_given_range(geodesic):
    shapes = np.array([[400, 400]])

    def sizes(low, high):
        return [layer.size for layer in geodesic.finder.layers(whole_picture(shapes, 0, (low, high)), shapes)]

    assert len(sizes(*geodesic.sizes)) == 5
    assert sizes(30, 30) == [30] and 200 < max(sizes(100, np.inf)) < 700


def test_specks_are_opened_away_and_a_component_gives_one_box(geodesic):
    scores = np.zeros((9, 12), np.float32)
    scores[1, 1], scores[4:7, 5:8], scores[5, 6] = 9, 1, 3
    hits = geodesic.finder._components(Layer(0, 20, 2, 10, 10, 12, 9), scores)
    assert_allclose(hits.boxes, [[12, 10, 32, 30]])
    assert_allclose(hits.scores, [0.75])


def test_a_resumed_svm_equals_an_unbroken_one(train_svm, tmp_path):
    def stop(line):
        if "Round 2" in line:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train_svm(checkpoint=tmp_path / "checkpoint", progress=stop)
    train_svm(checkpoint=tmp_path / "checkpoint", jobs=2).save(tmp_path / "resumed")
    train_svm(jobs=1).save(tmp_path / "unbroken")
    assert (tmp_path / "resumed").read_bytes() == (tmp_path / "unbroken").read_bytes()


def test_machines_that_do_not_fit_their_descriptor_are_refused(geodesic):
    finder = geodesic.finder
    gate, kernel = finder.classifiers
    moments = replace(finder.group, descriptor=make_descriptor("rm", "gray"))
    for damage in (
        {"classifiers": (replace(kernel, weights=kernel.weights[:-1]),)},
        {"classifiers": (replace(kernel, whiteners=kernel.whiteners[:, 1:, 1:].copy()),)},
        {"classifiers": (replace(gate, whitener=np.eye(10, dtype=np.float32)),)},
        {"group": moments},
        {"scale_step": 1.0},
    ):
        with pytest.raises(InputError):
            replace(finder, **damage)


def test_loading_needs_no_heavy_library(geodesic, tmp_path):
    geodesic.save(tmp_path / "m")
    code = "import sys, covcascade; covcascade.load(sys.argv[1]); print(*sys.modules)"
    modules = subprocess.run(
        [sys.executable, "-c", code, tmp_path / "m"], capture_output=True, check=True
    ).stdout
    assert not {b"sklearn", b"scipy.ndimage", b"matplotlib"} & set(modules.split())


def test_an_svm_that_may_invert_learns_from_both_polarities(train_svm, monkeypatch):
    gains, fit = [], svm._fit
    monkeypatch.setattr(svm, "_fit", lambda *args: gains.append(args[2]["gain"]) or fit(*args))
    train_svm(invert=True)
    assert 0.4 < (gains[0] < 0).mean() < 0.6
