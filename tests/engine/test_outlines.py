import dataclasses

import numpy as np
import pytest
from drawn_sets import discs, rods
from hypothesis import given
from hypothesis import strategies as st
from skimage.draw import polygon2mask
from skimage.measure import regionprops

import covcascade
from covcascade.detection.suppression import suppress_by_outline
from covcascade.detections import Detections
from covcascade.geometry.outlines import Outlines
from covcascade.imaging.pyramid import build_pyramid
from covcascade.outlining import rays
from covcascade.outlining.network import CHANNELS, DILATIONS, Activations
from covcascade.outlining.outliner import SHAPES
from covcascade.simd import Workspace

pytestmark = pytest.mark.usefixtures("brief_training")


def plain_forward(weights, inputs):
    def layer(number, values):
        return np.einsum("fk,fan->kan", weights[number][0], values) + weights[number][1][:, None, None]

    values = layer(0, inputs.reshape(-1, rays.RAYS, rays.BLOCK)).clip(0)
    for number, dilation in enumerate(DILATIONS, 1):
        taps = [np.roll(values, -shift, 1) for shift in (-dilation, 0, dilation)]
        taps.append(np.broadcast_to(values.mean(axis=1, keepdims=True), values.shape))
        values = values + layer(number, np.concatenate(taps[: len(weights[number][0]) // CHANNELS])).clip(0)
    return layer(-1, values).reshape(-1, rays.RAYS * rays.BLOCK)


def test_the_network_and_its_gradients_match_a_plain_one():
    rng = np.random.default_rng(0)
    weights = tuple(
        (
            rng.standard_normal(shape, np.float32) / np.float32(shape[0] ** 0.5),
            rng.standard_normal(shape[1], np.float32),
        )
        for shape in SHAPES
    )
    inputs = rng.standard_normal((rays.INPUTS, rays.RAYS * rays.BLOCK), np.float32)
    seen = Activations(weights, inputs, Workspace(), kept=True)
    np.testing.assert_allclose(seen.outputs, plain_forward(weights, inputs), atol=1e-3)
    errors, exact = rng.standard_normal(seen.outputs.shape, np.float32), inputs.astype(float)
    for number, gradients in enumerate(seen.gradients(weights, errors)):
        steps = [rng.normal(0, 1e-8, each.shape) for each in gradients]
        moved = [*weights[:number], tuple(map(np.add, weights[number], steps)), *weights[number + 1 :]]
        change = ((plain_forward(moved, exact) - plain_forward(weights, exact)) * errors).sum()
        assert sum((a * b).sum() for a, b in zip(gradients, steps, strict=True)) == pytest.approx(
            change, 0.02
        )


@given(st.integers(0, 999))
def test_rays_cast_from_any_window_give_back_a_convex_outline(seed):
    rng = np.random.default_rng(seed)
    ellipse = Outlines.of_ellipses(np.array([[50.0, 60, 50 + rng.uniform(10, 60), 60 + rng.uniform(10, 60)]]))
    window = rays.box_windows(ellipse.boxes + rng.normal(0, 0.6, 4), 0)
    window["angle"], window["mirror"] = rng.uniform(-4, 4), rng.choice([-1, 1])
    vertices = rays.vertices_of(window, rays.true_radii(window, ellipse, np.zeros(1, np.intp)))[0]
    centre, halves = (
        ellipse.boxes.reshape(2, 2).mean(axis=0),
        np.diff(ellipse.boxes.reshape(2, 2), axis=0) / 2,
    )
    np.testing.assert_allclose(
        np.hypot(*((np.c_[vertices.real, vertices.imag] - centre) / halves).T), 1, atol=0.02
    )


def test_an_outlines_window_has_the_axes_that_regionprops_gives():
    corners = (np.array([-80 - 20j, 80 - 20j, 80 + 20j, 0 + 45j, -80 + 20j]) * np.exp(0.5j) + 120 + 110j)[
        None
    ]
    (window,) = rays.outline_windows(corners, 0)
    (region,) = regionprops(
        polygon2mask((240, 240), np.c_[corners[0].imag, corners[0].real] - 0.5).astype(int)
    )
    axes = window["size"] * np.exp(window["elongation"] * np.array([1, -1]))
    assert axes == pytest.approx([region.axis_major_length, region.axis_minor_length], rel=0.01)
    assert (window["y"] - 0.5, window["x"] - 0.5) == pytest.approx(region.centroid, abs=0.2)


def test_a_rays_samples_lie_where_its_vertices_do():
    image = np.zeros((100, 100, 1))
    image[:, 60:] = 1
    window = rays.box_windows(np.array([[20.0, 35, 80, 65]]), 0)
    window["angle"], window["mirror"] = 0.4, -1
    inputs = rays.unroll(build_pyramid(image, "gray").source, window, Workspace())[
        : rays.RADII, :: rays.BLOCK
    ]
    tips = rays.vertices_of(window, np.full((1, rays.RAYS), rays.REACH))[0].real
    clear = np.abs(tips - 60) > 2
    np.testing.assert_array_equal((inputs[-1] > 0)[clear], (tips > 60)[clear])


def test_suppression_keeps_crossing_rods_and_drops_a_repeat():
    rod = np.array([-30 - 4j, 30 - 4j, 30 + 4j, -30 + 4j])
    shapes = [rod * np.exp(1j * angle) + 50 + 50j for angle in (0.8, -0.8, 0.82)]
    outlines = Outlines.of(np.c_[each.real, each.imag] for each in shapes)
    kept = suppress_by_outline(
        Detections(outlines.boxes, np.array([0.9, 0.8, 0.7]), np.zeros(3, int), outlines=outlines), None
    )
    assert kept.scores.tolist() == [0.9, 0.8]


@pytest.fixture(scope="module")
def partly_outlined():
    """Only every other rod has an outline."""
    labelled = rods(6, 0)
    halves = (
        dataclasses.replace(
            s.objects, outlines=Outlines.of(o[: 99 * (k % 2)] for k, o in enumerate(s.objects.outlines))
        )
        for s in labelled.scenes
    )
    scenes = tuple(
        dataclasses.replace(s, objects=half) for s, half in zip(labelled.scenes, halves, strict=True)
    )
    return dataclasses.replace(labelled, scenes=scenes)


def test_outlines_are_learnt_unasked_and_stored(partly_outlined, tmp_path):
    covcascade.train(partly_outlined).save(tmp_path / "model")
    detector, fresh = covcascade.load(tmp_path / "model"), rods(3, 1)
    result = covcascade.evaluate(detector, fresh)
    assert result.outlines.ap50 > 0.9 and result.outlines.mean_iou > 0.85
    image = fresh.scenes[0].load()
    found, every = detector.detect(image), detector.detect(image, 0, jobs=3)
    np.testing.assert_allclose(found.boxes, found.outlines.boxes)
    np.testing.assert_array_equal(found.outlines.vertices, every[: len(found)].outlines.vertices)
    assert len(detector.detect(np.zeros((60, 60))).outlines) == 0


def test_a_model_of_boxes_gives_outlines_when_asked(detector):
    image = covcascade.synthetic.micrographs(1, seed=5).scenes[0].load()
    plain, outlined = detector.detect(image), detector.detect(image, outlines=True)
    assert plain.outlines is None
    np.testing.assert_array_equal(plain.scores, outlined.scores)
    discs_of_boxes = np.pi / 4 * np.prod(outlined.boxes[:, 2:] - outlined.boxes[:, :2], axis=1)
    assert np.median(outlined.outlines.areas / discs_of_boxes) == pytest.approx(1, abs=0.04)


def test_round_outlines_discs_to_their_areas_and_stays_in_the_frame():
    image, truth = discs()
    found = covcascade.load("round").detect(image)
    np.testing.assert_allclose(
        np.sort(found.outlines.areas), np.sort(np.pi * (truth[:, 2] - truth[:, 0]) ** 2 / 4), rtol=0.1
    )
    cut = covcascade.load("round").detect(image[:, 20:])
    assert cut.outlines.vertices.min() == 0
