from dataclasses import replace

import numpy as np
import pytest
from drawn_sets import disc, painted
from scipy.special import huber, log_expit, log_softmax

from covcascade import prepare
from covcascade.geometry.overlap import pairwise_iou
from covcascade.imaging.windows import boxes_of
from covcascade.recipes.auto.loss import loss_gradient
from covcascade.recipes.auto.network import BOX_UNIT, _apply, by_name, usual_outputs
from covcascade.recipes.auto.sampler import Sampler
from covcascade.scenes import LabelledSet
from covcascade.synthetic import micrographs
from covcascade.training.augment import Augmentation, jittered

OUTPUTS = usual_outputs(3)
SCORE, BOX, CLASSES = 0, 1, 10


@pytest.fixture(scope="module")
def data():
    labelled = micrographs(3, seed=1)
    scenes = [replace(scene, classes=np.arange(len(scene.boxes)) % 3) for scene in labelled.scenes]
    return prepare(replace(labelled, scenes=tuple(scenes), class_names=("a", "b", "c")))


@pytest.fixture
def sampler(data):
    return Sampler(data, Augmentation(True, False, False, False), data.object_windows)


def changes(windows, outputs):
    """(n, 4): the box outputs, mirrored and turned into the image's axes."""
    x, y, growth, *series = outputs[BOX:CLASSES].astype(float) * BOX_UNIT
    turn, mirror = np.exp(1j * windows["angle"].astype(float)), windows["mirror"]
    second, fourth, sixth = (
        ((series[k] - 1j * series[k + 1] * mirror) * turn ** (k + 2)).real for k in (0, 2, 4)
    )
    shift = (x * mirror + 1j * y) * turn
    return np.stack([shift.real, shift.imag, growth + fourth, second + sixth], axis=1)


def test_errors_are_the_gradient_of_the_loss(sampler):
    rng = np.random.default_rng(0)
    batch, outputs = sampler.draw(rng, 48), rng.standard_normal((16, 48), np.float32)
    batch = batch._replace(box_weight=np.maximum(batch.box_weight, 0.1))  # Background's is no gradient.

    def loss(outputs):
        odds, width = outputs[SCORE], 0.4 * BOX_UNIT
        score = -(batch.score * log_expit(odds) + (1 - batch.score) * log_expit(-odds)) * batch.score_weight
        box = huber(width, changes(batch.windows, outputs) - batch.box).sum(axis=1) / width
        named = log_softmax(outputs[CLASSES : CLASSES + 3], axis=0)[batch.classes, np.arange(48)]
        return np.mean(score + box * batch.box_weight * 0.6 / BOX_UNIT - named * batch.score)

    errors = loss_gradient(batch, OUTPUTS, outputs) / 48
    for row in range(16):
        step = np.zeros(outputs.shape)
        step[row] = rng.normal(0, 1e-7, 48)
        assert (errors * step).sum() == pytest.approx(
            loss(outputs + step) - loss(outputs + 0 * step), 1e-3, 1e-14
        )


def test_outputs_that_meet_their_targets_move_windows_onto_the_objects(data, sampler):
    batch = sampler.draw(np.random.default_rng(0), 48)
    windows, outputs = batch.windows.copy(), np.zeros((16, 48), np.float32)
    units = np.stack([changes(windows, np.eye(16)[:, [row] * 48]) for row in range(BOX, CLASSES)], axis=2)
    outputs[BOX:CLASSES] = (np.linalg.pinv(units) @ batch.box[:, :, None])[:, :, 0].T
    outputs[CLASSES + batch.classes, np.arange(48)] = 1
    _apply(*by_name(OUTPUTS, outputs).values(), windows)
    near, objects = windows[batch.box_weight > 0], data.all_objects
    overlaps = pairwise_iou(boxes_of(near, 1.0), objects.boxes) * (
        near["picture"][:, None] == data.object_scenes
    )
    assert len(near) > 30
    assert overlaps.max(axis=1).min() > 0.999
    np.testing.assert_array_equal(near["label"], objects.classes[overlaps.argmax(axis=1)])


def test_reshaped_windows_take_their_objects_shape_and_count_as_on_it():
    wide, tall = (painted(3, 0, disc, size=size).scenes for size in ((12, 60), (60, 12)))
    data = replace(prepare(LabelledSet(wide + tall)), aspect=1.0)
    sampler = Sampler(data, Augmentation(False, False, False, False, reshaping=1.0), data.object_windows)
    batch = sampler.draw(np.random.default_rng(0), 960)
    reshaped = (np.abs(batch.windows["stretch"]) > 0.4) & (batch.source < 0) & (batch.score_weight > 0)
    assert 80 < reshaped.sum() < 200
    assert np.abs(batch.box[reshaped, 3]).max() < 0.4
    assert np.median(batch.score[reshaped]) > 0.8


def test_only_background_is_disguised(data):
    candidates = jittered(np.tile(data.object_windows, 20), np.random.default_rng(1), 1.5, 0.3)
    sampler = Sampler(data, Augmentation(True, False, False, False, disguising=1.0), candidates)
    batch = sampler.draw(np.random.default_rng(0), 480)
    assert (batch.windows["gain"][batch.box_weight > 0] > 0).all()
    assert 0.3 < np.mean(batch.windows["gain"][(batch.source >= 0) & (batch.box_weight == 0)] < 0) < 0.7
