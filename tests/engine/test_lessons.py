from dataclasses import replace

import numpy as np
import pytest
from scipy.special import huber, log_expit, log_softmax

from covcascade.cascade.network import BOX, BOX_UNIT, CLASSES, SCORE, _apply
from covcascade.imaging.windows import boxes_of
from covcascade.matching import pairwise_iou
from covcascade.synthetic import micrographs
from covcascade.training.augment import Augmentation
from covcascade.training.corpus import prepare
from covcascade.training.lessons import Syllabus
from covcascade.training.run import Run
from covcascade.training.settings import Settings


@pytest.fixture(scope="module")
def corpus():
    labelled = micrographs(3, seed=1)
    scenes = [replace(scene, classes=np.arange(len(scene.boxes)) % 3) for scene in labelled.scenes]
    return prepare(
        replace(labelled, scenes=tuple(scenes), class_names=("a", "b", "c")), Run(Settings(), 1, None)
    )


@pytest.fixture
def syllabus(corpus):
    return Syllabus(corpus, Augmentation(True, False, False, False), corpus.object_windows)


def changes(windows, outputs):
    """(n, 4): the box outputs, mirrored and turned into the image's axes."""
    x, y, growth, along, aslant = outputs[BOX:CLASSES].astype(float) * BOX_UNIT
    turn, mirror = np.exp(1j * windows["angle"].astype(float)), windows["mirror"]
    shift, stretch = (x * mirror + 1j * y) * turn, (along - 1j * aslant * mirror) * turn**2
    return np.stack([shift.real, shift.imag, growth, stretch.real], axis=1)


def test_errors_are_the_gradient_of_the_loss(syllabus):
    rng = np.random.default_rng(0)
    lesson, outputs = syllabus.draw(rng, 48), rng.standard_normal((16, 48), np.float32)
    lesson = lesson._replace(box_weight=np.maximum(lesson.box_weight, 0.1))  # Background's is no gradient.

    def loss(outputs):
        odds, width = outputs[SCORE], 0.4 * BOX_UNIT
        score = (
            -(lesson.score * log_expit(odds) + (1 - lesson.score) * log_expit(-odds)) * lesson.score_weight
        )
        box = huber(width, changes(lesson.windows, outputs) - lesson.box).sum(axis=1) / width
        named = log_softmax(outputs[CLASSES : CLASSES + 3], axis=0)[lesson.classes, np.arange(48)]
        return np.mean(score + box * lesson.box_weight * 0.6 / BOX_UNIT - named * lesson.score)

    errors = syllabus.errors(lesson, outputs)
    for row in range(16):
        step = np.zeros(outputs.shape)
        step[row] = rng.normal(0, 1e-7, 48)
        assert (errors * step).sum() == pytest.approx(
            loss(outputs + step) - loss(outputs + 0 * step), 1e-3, 1e-14
        )


def test_outputs_that_meet_their_targets_move_windows_onto_the_objects(corpus, syllabus):
    lesson = syllabus.draw(np.random.default_rng(0), 48)
    windows, outputs = lesson.windows.copy(), np.zeros((16, 48), np.float32)
    units = np.stack([changes(windows, np.eye(16)[:, [row] * 48]) for row in range(BOX, CLASSES)], axis=2)
    outputs[BOX:CLASSES] = (np.linalg.pinv(units) @ lesson.box[:, :, None])[:, :, 0].T
    outputs[CLASSES + lesson.classes, np.arange(48)] = 1
    _apply(outputs, 3, windows)
    near, objects = windows[lesson.box_weight > 0], corpus.all_objects
    overlaps = pairwise_iou(boxes_of(near, 1.0), objects.boxes) * (
        near["picture"][:, None] == objects.pictures
    )
    assert len(near) > 30
    assert overlaps.max(axis=1).min() > 0.999
    np.testing.assert_array_equal(near["label"], objects.classes[overlaps.argmax(axis=1)])
