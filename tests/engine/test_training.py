import dataclasses
import itertools
from functools import partial

import numpy as np
import pytest
from drawn_sets import ap50, disc, painted

import covcascade
from covcascade import InputError
from covcascade.descriptors.covariance import Covariance
from covcascade.detection.grid import Grid
from covcascade.evaluation import stage_rates
from covcascade.geometry.boxes import box_centres
from covcascade.geometry.overlap import pairwise_iou
from covcascade.imaging.mean_object import cell_means
from covcascade.imaging.views import View
from covcascade.imaging.windows import boxes_of
from covcascade.recipes import train as recipes
from covcascade.recipes.auto import train_boosted_stage
from covcascade.recipes.paper.mining import Miner
from covcascade.recipes.paper.model import PaperCascade
from covcascade.scenes import LabelledSet, Scene
from covcascade.synthetic import micrographs
from covcascade.training import pieces
from covcascade.training.run import Run
from covcascade.training.settings import Settings
from covcascade.training.symmetries import has_own_hue

SMALL = micrographs(4, seed=1, shape=(160, 200))
FRESH = micrographs(3, seed=2)
QUICK = {"paper": {"recipe": "paper", "stages": 3, "candidates": 4, "max_learners": 3}, "auto": {}}


pytestmark = pytest.mark.usefixtures("brief_training")


def prepared(labelled):
    return covcascade.prepare(labelled, jobs=1)


def stored(detector, folder):
    detector.save(folder / "model")
    return (folder / "model").read_bytes()


def with_first_scene(labelled, **changes):
    first = dataclasses.replace(labelled.scenes[0], **changes)
    return dataclasses.replace(labelled, scenes=(first, *labelled.scenes[1:]))


def test_auto_finds_synthetic_bubbles(detector):
    assert ap50(detector, FRESH) > 0.85


@pytest.mark.parametrize("geometry", ["straight", "polar"])
@pytest.mark.parametrize("color", ["gray", "rgb", "lab"])
def test_the_papers_six_classifiers_learn(geometry, color):
    options = QUICK["paper"] | {"stages": 6, "min_rejection_rate": 0.8, "geometry": geometry, "color": color}
    assert ap50(covcascade.train(painted(5, 0, disc), **options), painted(2, 1, disc)) > 0.8


def test_one_model_names_several_classes_and_copes_with_grey():
    make = partial(painted, paint=disc, names=("red", "green"))
    detector = covcascade.train(make(8, 0))
    assert (detector.color, detector.class_names) == ("lab", ("red", "green"))
    for scene in make(2, 1).scenes:
        found = detector.detect(scene.load())
        overlaps = pairwise_iou(scene.boxes, found.boxes)
        assert overlaps.max(axis=1).min() > 0.6
        np.testing.assert_array_equal(found.classes[overlaps.argmax(axis=1)], scene.classes)
        grey = detector.detect(scene.load() @ [0.2125, 0.7154, 0.0721], 0.1)
        assert pairwise_iou(scene.boxes, grey.boxes).max(axis=1).min() > 0.5


@pytest.mark.parametrize("recipe", QUICK)
def test_the_seed_alone_decides_the_model(recipe, tmp_path):
    runs = [(0, 1), (0, 3), (1, 3)]
    models = [stored(covcascade.train(SMALL, seed=s, jobs=j, **QUICK[recipe]), tmp_path) for s, j in runs]
    assert models[0] == models[1] != models[2]


@pytest.mark.parametrize("recipe", QUICK)
def test_a_stopped_run_resumes_to_the_unbroken_runs_model(recipe, tmp_path):
    train = partial(covcascade.train, SMALL, checkpoint=tmp_path / "checkpoint", **QUICK[recipe])

    def stop_in_stage_3(line):
        if "Stage 3" in line:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train(progress=stop_in_stage_3)
    lines = []
    resumed = train(progress=lines.append)
    assert "Resuming after stage 2" in lines[1]
    assert "Stage 3" in lines[2]
    assert stored(resumed, tmp_path) == stored(train(checkpoint=None), tmp_path)


@pytest.mark.parametrize("change", ["seed", "labels", "pixels"])
def test_a_checkpoint_of_another_run_is_not_used(change, tmp_path):
    options, first, lines = (
        QUICK["paper"] | {"stages": 1, "checkpoint": tmp_path / "checkpoint"},
        SMALL.scenes[0],
        [],
    )
    covcascade.train(SMALL, **options)
    changes = {
        "seed": {},
        "labels": {"boxes": first.boxes + 1},
        "pixels": {"load": lambda: first.load()[::-1]},
    }
    covcascade.train(
        with_first_scene(SMALL, **changes[change]),
        seed=int(change == "seed"),
        progress=lines.append,
        **options,
    )
    assert "from other data or settings" in lines[1]
    assert "Stage 1" in lines[2]


def test_a_users_file_is_not_taken_for_a_checkpoint(tmp_path):
    (tmp_path / "notes").write_text("mine")
    with pytest.raises(InputError, match="not a checkpoint"):
        covcascade.train(SMALL, checkpoint=tmp_path / "notes")
    assert (tmp_path / "notes").read_text() == "mine"


def test_running_out_of_negatives_ends_with_a_usable_model_and_says_why():
    detector = covcascade.train(painted(3, 0, disc), recipe="paper", candidates=4, min_rejection_rate=0.9)
    assert len(detector.learner_counts) < 18
    assert "the negatives ran out" in detector.describe()
    assert ap50(detector, painted(2, 1, disc)) > 0.8


def test_negatives_avoid_objects_ignored_regions_and_held_back_data():
    marked = dataclasses.replace(
        SMALL,
        scenes=tuple(dataclasses.replace(s, ignored=np.array([[0.0, 0, 200, 60]])) for s in SMALL.scenes),
    )
    ready = prepared(marked)
    layers = [
        each
        for search in ready.scan_regions()
        for each in PaperCascade(1.0, ()).layers(search, ready.pyramids.shapes)
    ]
    negatives = Miner(ready, Grid(layers), Run(Settings(), 1, None)).negatives([], 5000)
    assert len(negatives) == 5000
    assert (negatives["x"] < ready.held_from[negatives["picture"]]).all()
    boxes = boxes_of(negatives, 1.0)
    assert not ((boxes[:, :2] >= 0) & (boxes[:, 2:] <= [200, 60])).all(axis=1).any()
    same_picture = negatives["picture"][:, None] == ready.object_scenes
    assert (pairwise_iou(boxes, ready.all_objects.boxes) * same_picture).max() < 0.35
    assert 0 < len(ready.objects) < len(ready.all_objects)
    assert (box_centres(ready.objects.boxes)[:, 0] < ready.held_from[ready.object_windows["picture"]]).all()


def test_a_box_of_any_shape_is_an_object_and_a_repeated_one_is_taken_once():
    boxes = np.vstack([SMALL.scenes[0].boxes, SMALL.scenes[0].boxes[0], [5, 5, 9, 96], [90, 9, 91, 10]])
    ready = prepared(with_first_scene(SMALL, boxes=boxes))
    assert [5, 5, 9, 96] in ready.all_objects.boxes.tolist()
    assert ready.ignored.tolist() == [[90, 9, 91, 10]]
    assert "Repeated boxes, taken once: 1" in ready.notes


@pytest.mark.parametrize("recipe", ["auto", "paper"])
def test_very_wide_boxes_get_a_window_of_their_shape(recipe):
    make = partial(
        painted, paint=lambda y, x, _: 0.5 + 0.2 * np.sin(9 * x) + 0 * y, size=(61, 771), shape=(400, 1900)
    )
    detector = covcascade.train(
        make(3, 0), recipe=recipe, **({"candidates": 4, "max_learners": 5} if recipe == "paper" else {})
    )
    assert detector.finder.aspect == pytest.approx(771 / 61)
    assert ap50(detector, make(1, 1)) > 0.7


@pytest.mark.parametrize("recipe", ["auto", "paper"])
def test_crops_teach_a_detector_for_whole_scenes(recipe):
    rng, scenes = np.random.default_rng(0), []
    for scene in micrographs(10, seed=4).scenes:
        for x0, y0, x1, y1 in scene.boxes.round().astype(int):
            crop = scene.load()[y0:y1, x0:x1]
            scenes.append(Scene("crop", partial(np.copy, crop), np.array([[0.0, 0, *crop.shape[::-1]]])))
        scenes.append(Scene("background", partial(np.copy, covcascade.synthetic.micrograph(rng, count=0)[0])))
    options = {"geometry": "polar", "candidates": 4, "max_learners": 8} if recipe == "paper" else {}
    assert (
        ap50(covcascade.train(LabelledSet(tuple(scenes), crops=True), recipe=recipe, **options), FRESH) > 0.5
    )


def test_a_single_labelled_object_is_enough():
    scene = painted(1, 0, disc).scenes[0]
    one = dataclasses.replace(
        scene, boxes=scene.boxes[:1], classes=scene.classes[:1], ignored=scene.boxes[1:]
    )
    detector = covcascade.train(LabelledSet((one,)))
    assert "unmeasured" in detector.describe()
    assert ap50(detector, painted(2, 1, disc)) > 0.8


def test_whether_objects_have_an_up_comes_from_the_data():
    cone = painted(6, 0, lambda y, x, _: (abs(x) < (y + 1) / 2) * 0.5)
    answers = [prepared(each).upright for each in (cone, micrographs(4))]
    assert answers == [True, False]


def test_whether_objects_have_a_hue_of_their_own_comes_from_the_data():
    hues = itertools.cycle(range(3))
    red, named = painted(12, 0, disc), painted(30, 0, disc, names=("red", "green", "blue"))
    mixed = painted(12, 0, lambda y, x, _: disc(y, x, next(hues)))
    answers = [has_own_hue(prepared(each), np.random.default_rng(0)) for each in (red, named, mixed)]
    assert answers == [True, True, False]


def test_unlabelled_objects_of_another_colour_are_not_found():
    def only_red_and_green(labelled):
        scenes = [
            dataclasses.replace(s, boxes=s.boxes[s.classes < 2], classes=0 * s.classes[s.classes < 2])
            for s in labelled.scenes
        ]
        return LabelledSet(tuple(scenes))

    make = partial(painted, paint=disc, names=("red", "green", "blue"))
    detector = covcascade.train(only_red_and_green(make(14, 0)))
    for scene in make(4, 1).scenes:
        overlaps = pairwise_iou(scene.boxes, detector.detect(scene.load()).boxes).max(axis=1, initial=0)
        np.testing.assert_array_equal(overlaps > 0.5, scene.classes < 2)


def test_the_threshold_is_chosen_on_data_that_the_measured_network_has_not_seen(monkeypatch):
    """Other pixels in the held-back picture change the final network, and not the one that is measured."""
    measured = []
    monkeypatch.setattr(recipes, "choose_threshold", lambda trained, *_: measured.append(trained) or 0.5)
    labelled = painted(10, 0, disc)
    first = labelled.scenes[np.random.default_rng(0).permutation(10)[0]]
    assert prepared(labelled).held_from.tolist() == [-np.inf] + [np.inf] * 9
    changed = dataclasses.replace(first, load=lambda: first.load() ** 2)
    covcascade.train(labelled)
    covcascade.train(LabelledSet(tuple(changed if s is first else s for s in labelled.scenes)))
    validated, finals = ([each[k].network.layers[-1].weights for each in measured] for k in (1, 0))
    np.testing.assert_array_equal(*validated)
    assert (finals[0] != finals[1]).any()


def test_one_held_back_object_does_not_decide_the_threshold():
    detector = covcascade.train(painted(2, 0, disc))
    assert "On 1 objects held back" in detector.describe()
    assert 0.53 < detector.threshold < 0.6  # The usual one is 0.57.


def test_stage_options_are_refused_before_the_data_is_read():
    with pytest.raises(InputError, match="options of --recipe paper"):
        covcascade.train("no such file.json", stages=3)


@pytest.mark.parametrize(("count", "shape"), [(2, (1500, 2000)), (24, (400, 600))])
def test_a_set_too_large_for_memory_keeps_every_object_as_it_is(count, shape, monkeypatch):
    labelled = painted(count, 0, disc, shape=shape)
    whole = prepared(labelled)
    monkeypatch.setattr(pieces, "MAX_PYRAMID_PIXELS", 2_500_000)
    sampled = prepared(labelled)
    assert len(sampled.pyramids.pixels) <= 2_500_000 < len(whole.pyramids.pixels) / 2
    view = View("straight", 8, 8, 1.4, 1.4)
    seen = [
        cell_means(each.pyramids, each.whole().object_windows, view, ("c0",)) for each in (whole, sampled)
    ]
    assert len(seen[1]) == 4 * count
    np.testing.assert_allclose(*seen, atol=1e-3)
    assert ap50(covcascade.train(sampled), painted(2, 1, disc)) > 0.8


@pytest.mark.parametrize(
    "option",
    [
        {"recipe": "best"},
        {"geometry": "round"},
        {"color": "hsv"},
        {"descriptor": "hog"},
        {"time": 0},
        {"margin": 2},
    ],
)
def test_a_bad_option_is_named(option):
    with pytest.raises(InputError, match=next(iter(option))):
        covcascade.train(SMALL, **option)


def test_a_set_with_no_object_is_named():
    with pytest.raises(InputError, match=r"empty\.json: it has no labelled object"):
        covcascade.train(LabelledSet((Scene("a", partial(np.zeros, (9, 9))),), source="empty.json"))


@pytest.mark.parametrize(
    "options",
    [
        {"geometry": "polar", "color": "rgb"},
        {"descriptor": "rm"},
        {"geometry": "straight", "descriptor": "cmi"},
    ],
    ids=str,
)
def test_auto_keeps_to_a_geometry_or_descriptor_that_is_asked_for(options):
    detector = covcascade.train(painted(5, 0, disc), **options)
    groups = detector.finder.network.groups
    assert {group.view.geometry for group in groups} == (
        {options.get("geometry")} - {None} or {"straight", "polar"}
    )
    assert isinstance(groups[0].descriptor, Covariance) == ("descriptor" not in options)
    assert ap50(detector, painted(2, 1, disc)) > 0.8


def test_the_boosted_stage_of_auto_thins_out_background_and_keeps_objects(monkeypatch):
    monkeypatch.setattr(train_boosted_stage, "_WORTHWHILE", 0)
    detector = covcascade.train(micrographs(10, seed=1))
    assert len(detector.finder.stages) == 1
    rates = stage_rates(detector, micrographs(30, seed=77))
    assert rates.fppw[-2] < rates.fppw[-3]
    assert rates.miss_rates[-2] < 0.15


def test_objects_under_the_sets_least_size_are_not_counted_as_missed():
    labelled, speck = painted(10, 0, disc), [[1.0, 1, 7, 7]]
    scenes = (Scene(each.name, each.load, np.r_[each.boxes, speck]) for each in labelled.scenes)
    summary = covcascade.train(LabelledSet(tuple(scenes), min_size=12)).describe()
    assert "On 4 objects held back from training: it finds 4" in summary
