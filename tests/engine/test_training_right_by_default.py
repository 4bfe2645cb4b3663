"""Channels, classes and the verdict: what training works out with no option."""

import dataclasses
import itertools
import threading
from functools import partial

import numpy as np
import pytest
import tifffile
from drawn_sets import ap50, disc, discs, painted

import covcascade
from covcascade import InputError
from covcascade.applications.search import Search
from covcascade.detection.model_file import serialise
from covcascade.scenes import LabelledSet, Scene
from covcascade.synthetic import micrographs

pytestmark = pytest.mark.usefixtures("brief_training")
QUICK = {"recipe": "paper", "stages": 2, "candidates": 4, "max_learners": 3}


def in_channels(seeds, shown, count=4):
    """Discs in the channels `shown`, other discs in the first, and bright noise in the rest."""
    scenes = []
    for seed in seeds:
        image, boxes = discs(seed, 7)
        planes = [
            np.roll(discs(seed + 50, 7)[0], 24, (0, 1)),
            *(discs(seed + k, 0, level=2e4)[0] for k in range(1, count)),
        ]
        for number in shown:
            planes[number - 1] = (
                discs(seed, 7, contrast=100 * number, noise=number)[0] if shown[1:] else image
            )
        scenes.append(Scene(str(seed), np.dstack(planes).astype(np.uint16).copy, boxes))
    return LabelledSet(tuple(scenes))


@pytest.mark.parametrize(("shown", "count"), [((4,), 4), ((2,), 2), ((3,), 3), ((2, 5), 6)])
def test_training_finds_the_channels_that_show_the_objects(shown, count):
    assert covcascade.prepare(in_channels(range(3), shown, count)).look.channels == shown


@pytest.mark.parametrize("shown", [(4,), (2, 3)])
def test_a_model_remembers_its_channels(shown, tmp_path):
    covcascade.train(in_channels(range(4), shown)).save(tmp_path / "model")
    detector = covcascade.load(tmp_path / "model")
    assert detector.channels == shown
    assert covcascade.evaluate(detector, in_channels([9], shown)).overall.f1 == 1
    with pytest.raises(InputError, match="--channels"):
        detector.detect(np.zeros((50, 50, 5)))


def test_a_speck_does_not_flatten_a_training_image():
    image, boxes = discs()
    spoilt = image.copy()
    spoilt[193:198, 193:198] = 65535
    clean, dirty = (
        covcascade.prepare(LabelledSet((Scene("a", each.copy, boxes),))) for each in (image, spoilt)
    )
    assert np.mean(np.abs((clean.pyramids.pixels & 4095) - (dirty.pyramids.pixels & 4095)) < 100) > 0.99


def arrow(y, x, kind):
    return 0.5 * (np.abs(y) < (1 + x * (1 - 2 * kind)) / 2)


SHAPES = {
    "left and right": arrow,
    "up and down": lambda y, x, kind: arrow(x, y, kind),
    "two hands": lambda y, x, kind: 0.5 * ((np.abs(x + y * (1 - 2 * kind)) < 0.4) | (y > 0.6)),
}


def assert_names_every_class(detector, test):
    for name, accuracy in covcascade.evaluate(detector, test).classes.items():
        assert min(accuracy.precision, accuracy.recall) >= 0.9, name


@pytest.mark.parametrize("name", SHAPES)
def test_classes_may_be_mirror_images(name):
    make = partial(painted, paint=SHAPES[name], names=("a", "b"))
    assert_names_every_class(covcascade.train(make(10, 0)), make(5, 1))


def test_an_unlabelled_mirror_image_is_background():
    make = partial(painted, paint=arrow, names=("a", "b"))
    detector = covcascade.train(make(12, 0), classes="a")
    assert covcascade.evaluate(detector, make(5, 1), classes=["a"]).overall.f1 >= 0.9


def with_objects(labelled, change):
    return dataclasses.replace(labelled, scenes=tuple(change(scene) for scene in labelled.scenes))


def test_classes_may_be_nested():
    def with_cores(scene):
        cores = scene.boxes + np.array([9, 9, -9, -9])
        return dataclasses.replace(scene, boxes=np.vstack([scene.boxes, cores]), classes=np.repeat([0, 1], 4))

    def make(count, seed):
        cell = painted(
            count, seed, lambda y, x, _: 0.3 * (x * x + y * y < 1) + 0.3 * (x * x + y * y < 0.3), (40, 40)
        )
        return dataclasses.replace(with_objects(cell, with_cores), class_names=("cell", "core"))

    assert_names_every_class(covcascade.train(make(8, 0)), make(4, 1))


def test_a_rare_class_may_have_another_shape():
    def make(count, seed):
        tall = with_objects(
            painted(count // 3, seed, disc, (48, 12)), lambda s: dataclasses.replace(s, classes=[1] * 4)
        )
        return LabelledSet(painted(count, seed + 1, disc).scenes + tall.scenes, ("round", "tall"))

    assert_names_every_class(covcascade.train(make(9, 0)), make(6, 5))


def test_rods_at_all_angles_have_no_up_whatever_their_median_box():
    rng, scenes = np.random.default_rng(0), []
    for angle in np.r_[rng.normal(0, 0.5, 30), rng.uniform(0, np.pi, 20)]:
        along, across = (
            ((np.indices((90, 90)) - 44.5).T @ [1, 1j] * np.exp(-1j * angle)).view(float).reshape(90, 90, 2).T
        )
        rod = ((np.abs(along) < 18) & (np.abs(across) < 4)).T
        rows, columns = np.nonzero(rod)
        box = [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]
        scenes.append(Scene("rod", (rod + rng.normal(0, 0.05, rod.shape)).copy, [box]))
    ready = covcascade.prepare(LabelledSet(tuple(scenes)))
    sides = ready.all_objects.boxes[:, 2:] - ready.all_objects.boxes[:, :2]
    assert np.median(sides[:, 0] / sides[:, 1]) > 1.3
    assert (ready.upright, ready.aspect) == (False, 1)


def verdict(labelled):
    return covcascade.train(labelled).describe().partition("Verdict: ")[2]


def test_the_verdict_is_good_for_a_good_model_and_absent_for_a_handful():
    assert verdict(painted(45, 0, disc)) == "good"
    assert verdict(painted(8, 0, disc)).startswith("none")


@pytest.mark.parametrize("copy", ["exact", "noisy", "flipped"])
def test_copies_of_one_image_with_random_boxes_are_not_called_good(copy):
    rng, image = np.random.default_rng(0), micrographs(1).scenes[0].load()
    corners = rng.uniform(10, 200, (12, 2))
    boxes, scenes = np.hstack([corners, corners + 30]), []
    for number in range(40):
        pixels, own = image + rng.normal(0, 2 * (copy == "noisy"), image.shape), boxes
        if copy == "flipped" and number % 2:
            pixels, own = pixels[:, ::-1], np.abs(boxes[:, [2, 1, 0, 3]] - (320, 0, 320, 0))
        scenes.append(Scene(str(number), pixels.copy, own))
    assert not verdict(LabelledSet(tuple(scenes))).startswith(("good", "usable"))


def test_random_class_names_are_called_weak():
    assert verdict(painted(60, 0, lambda y, x, _: disc(y, x, 0), names=("a", "b"))).startswith("weak")


def test_what_the_reader_left_out_is_told():
    lines = []
    covcascade.train(
        dataclasses.replace(micrographs(2), problems=("left out x",)), progress=lines.append, **QUICK
    )
    assert "left out x" in lines[0]


def test_calibrated_images_adapt_a_model_unasked(tmp_path):
    def saved(name, image, pixels_a_micron):
        options = {"imagej": True, "resolution": (pixels_a_micron,) * 2, "metadata": {"unit": "um"}}
        tifffile.imwrite(tmp_path / name, image.astype(np.float32), **options)
        return tmp_path / name

    image, boxes = discs()
    detector = covcascade.train(LabelledSet((Scene("a", image.copy, boxes, path=saved("a.tif", image, 2)),)))
    large = np.kron(discs(1)[0], np.ones((3, 3)))
    assert len(Search(detector).for_file(saved("b.tif", large, 6)).find(large)) == 12


def test_progress_comes_as_events_in_order():
    events = []
    covcascade.train(micrographs(2), on_progress=events.append)
    phases = [phase for phase, _ in itertools.groupby(event.phase for event in events)]
    assert phases == ["data", "stages", "network", "threshold"]
    fractions = [event.fraction for event in events if event.phase == "network"]
    assert fractions == sorted(fractions) and len(fractions) > 10 and fractions[-1] == 1


@pytest.mark.parametrize(
    ("recipe", "phase"), [("auto", "data"), ("auto", "network"), ("paper", "stages"), ("svm", "stages")]
)
def test_training_can_be_cancelled(recipe, phase):
    cancel, afterwards = threading.Event(), []

    def watch(event):
        afterwards.append(cancel.is_set())
        if event.phase == phase:
            cancel.set()

    with pytest.raises(covcascade.Cancelled):
        covcascade.train(micrographs(2), recipe=recipe, on_progress=watch, cancel=cancel)
    assert not any(afterwards)


def test_a_prepared_set_serves_again_without_reading_an_image():
    labelled, loads = micrographs(2), []
    counting = with_objects(
        labelled, lambda s: dataclasses.replace(s, load=lambda: loads.append(1) or s.load())
    )
    ready = covcascade.prepare(counting)
    loads.clear()
    models = [serialise(covcascade.train(each, **QUICK)) for each in (ready, ready, labelled)]
    assert models[0] == models[1] == models[2] and not loads
    with pytest.raises(InputError, match="prepared for another"):
        covcascade.train(ready, color="lab")


def test_training_keeps_another_models_feature_specification(detector):
    fresh = covcascade.train(painted(5, 0, disc), feature_spec=detector.feature_spec)
    assert serialise(fresh.feature_spec) == serialise(detector.feature_spec)
    assert fresh.color == "gray" and ap50(fresh, painted(2, 1, disc)) > 0.8
