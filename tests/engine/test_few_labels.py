"""Scattered labels, clicks, and going on from a model."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from drawn_sets import ap50, disc, painted, rods
from PIL import Image

import covcascade
from covcascade import InputError
from covcascade.detection.finding import general_outliner
from covcascade.geometry.boxes import box_centres, box_sizes
from covcascade.scenes import LabelledSet
from covcascade.synthetic import micrographs

pytestmark = pytest.mark.usefixtures("brief_training")
FRESH = micrographs(3, seed=2)


def changed(labelled, change):
    return replace(labelled, scenes=tuple(change(scene) for scene in labelled.scenes))


def clicked(scene):
    centres = box_centres(scene.boxes)
    return replace(scene, objects=replace(scene.objects, boxes=np.tile(centres, 2), points=centres))


SCATTERED = changed(micrographs(4, seed=1), lambda scene: replace(scene, objects=scene.objects[::5]))
CLICKS = changed(micrographs(3, seed=1), clicked)


def test_the_general_model_proposes_objects_with_no_labels():
    assert ap50(covcascade.load("objects"), rods(2, 0)) > 0.8


def test_scattered_labels_are_noticed_and_enough():
    detector = covcascade.train(SCATTERED)
    assert "Labelled: some" in detector.describe()
    assert covcascade.evaluate(detector, FRESH).overall.f1 > 0.8


def test_complete_labels_are_taken_for_that_and_the_user_can_say_otherwise(detector):
    assert "Labelled: all" in detector.describe()
    assert "Labelled: all" in covcascade.train(SCATTERED, labelled="all", steps=10).describe()


def test_a_region_marked_as_wholly_labelled_leaves_the_rest_open():
    def left_part(scene):
        return replace(scene, objects=scene.objects[scene.boxes[:, 2] < 130], complete=[[0, 0, 100, 256]])

    detector = covcascade.train(changed(micrographs(3, seed=1), left_part))
    assert "Labelled: some" in detector.describe()
    assert covcascade.evaluate(detector, FRESH).overall.recall > 0.8


def test_unlabelled_images_add_objects(tmp_path):
    for scene in micrographs(2, seed=7).scenes:
        Image.fromarray(scene.load()).save(tmp_path / scene.name)
    detector = covcascade.train(micrographs(1, seed=1), unlabelled=tmp_path)
    assert int(detector.describe().split("labelled itself: ")[1].split(",")[0]) > 8
    assert ap50(detector, FRESH) > 0.85


def test_clicks_get_the_sizes_of_their_objects_or_the_one_asked_for():
    found, truth = (
        covcascade.prepare(CLICKS).all_objects.boxes,
        covcascade.prepare(micrographs(3, seed=1)).all_objects.boxes,
    )
    by_place = [box_sizes(boxes)[np.lexsort(box_centres(boxes).round(3).T)] for boxes in (found, truth)]
    assert np.median(np.abs(np.log(by_place[0] / by_place[1]))) < 0.12
    np.testing.assert_allclose(box_sizes(covcascade.prepare(CLICKS, size=22).all_objects.boxes), 22)


def test_clicks_on_small_objects_in_some_images_and_large_ones_in_others_get_both_sizes():
    small, large = (painted(count, 0, disc, size=(side, side)).scenes for count, side in ((6, 12), (2, 66)))
    empty = replace(small[0], objects=small[0].objects[:0])
    boxes = covcascade.prepare(changed(LabelledSet((*small, empty, *large)), clicked)).all_objects.boxes
    np.testing.assert_allclose(np.sort(box_sizes(boxes)), [12] * 24 + [66] * 8, rtol=0.2)


@pytest.mark.parametrize("side", [48, 64, 90])
def test_one_click_in_a_small_image_is_not_taken_for_all_of_it(side):
    scene = painted(1, 0, disc).scenes[0]
    left, top = (scene.boxes[0, :2] - 8).clip(0).astype(int)
    image, objects = (
        scene.load()[top : top + side, left : left + side],
        scene.objects[:1].shifted(-left, -top),
    )
    small = clicked(replace(scene, load=image.copy, objects=objects))
    assert box_sizes(covcascade.prepare(LabelledSet((small,))).all_objects.boxes) == pytest.approx(
        24, rel=0.25
    )


def test_going_on_from_a_model_with_outlines_keeps_its_threshold():
    old = replace(covcascade.load("round"), outliner=general_outliner(), threshold=0.45)
    assert covcascade.train(painted(1, 0, disc), from_model=old, steps=20).threshold == 0.45


def test_few_sparse_labels_also_teach_the_other_polarity():
    def shade(sign, y, x, kind):
        return (x * x + y * y < 1) * np.full(3, 0.25 * sign)

    light, dark = (partial(painted, paint=partial(shade, sign), shape=(240, 320)) for sign in (1, -1))
    assert ap50(covcascade.train(light(3, 0)), dark(3, 1)) > 0.8


def test_objects_that_look_different_in_unlabelled_images_do_not_become_background(tmp_path):
    def paler(y, x, kind):
        return (x * x + y * y < 1) * np.array([0.35, 0.25, 0.1])

    for scene in painted(8, 1, paler).scenes:
        Image.fromarray((scene.load().clip(0, 1) * 255).astype(np.uint8)).save(tmp_path / f"{scene.name}.png")
    assert ap50(covcascade.train(painted(3, 0, disc), unlabelled=tmp_path), painted(4, 2, paler)) > 0.9


@pytest.mark.parametrize("upright", [False, True])
def test_a_few_objects_show_whether_they_have_an_up(upright):
    rng = np.random.default_rng(0)

    def capped(y, x, kind):
        turn = rng.normal(0, 0.2) if upright else rng.uniform(0, 2 * np.pi)
        return (x * x + y * y < 1) * np.where(y * np.cos(turn) + x * np.sin(turn) > 0.2, 0.15, 0.6)

    assert covcascade.prepare(painted(5, 0, capped)).upright == upright


def test_a_model_goes_on_with_new_labels_alone(detector):
    darker = partial(
        painted, paint=lambda y, x, kind: -0.3 * (x * x + y * y < 1), size=(30, 30), names=("bubble",)
    )
    better = covcascade.train(darker(5, 0), from_model=detector)
    assert better.class_names == ("bubble",)
    assert ap50(better, darker(4, 1)) >= max(ap50(detector, darker(4, 1)), 0.9)
    assert ap50(better, FRESH) > ap50(detector, FRESH) - 0.03


def test_a_model_learns_a_new_class_and_keeps_the_old_one(detector, tmp_path):
    covcascade.train(replace(rods(3, 0), class_names=("rod",)), from_model=detector).save(tmp_path / "model")
    both = covcascade.load(tmp_path / "model")
    assert both.class_names == ("bubble", "rod")
    assert covcascade.evaluate(both, replace(rods(2, 1), class_names=("rod",))).classes["rod"].ap50 > 0.85
    assert covcascade.evaluate(both, FRESH).classes["bubble"].ap50 > ap50(detector, FRESH) - 0.1


@pytest.mark.parametrize(
    "options",
    [
        {"labelled": "few"},
        {"size": 1},
        {"from_model": "round", "recipe": "svm"},
        {"from_model": "round", "color": "lab"},
    ],
    ids=str,
)
def test_options_that_cannot_be_met_are_refused(options):
    with pytest.raises(InputError):
        covcascade.train(LabelledSet(painted(1, 0, disc).scenes), **options)
