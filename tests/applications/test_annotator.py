"""The loop of marking, learning and correcting, without a window."""

import json
import shutil
import threading
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image
from skimage.draw import disk

import covcascade
from covcascade import Annotator, InputError
from covcascade.applications.annotating import learning, live_model
from covcascade.applications.annotating.marks import ORIGINS
from covcascade.geometry.boxes import box_centres
from covcascade.geometry.overlap import BoxIndex
from covcascade.synthetic import micrograph

SCENES = [micrograph(np.random.default_rng(seed), (200, 240), 12) for seed in (1, 2, 3)]
BOXES = SCENES[0][1]


@pytest.fixture
def folder(tmp_path):
    for number, (image, _) in enumerate(SCENES):
        Image.fromarray(image).save(tmp_path / f"{number}.png")
    return tmp_path


@pytest.fixture
def brief(monkeypatch):
    monkeypatch.setattr(learning, "_STEPS", 10)


def found_share(boxes, found):
    return np.mean(BoxIndex(found.boxes).overlaps(boxes).iou > 0.5)


def two_kinds(seed):
    """Red and green discs on a grid, and their centres by colour."""
    rng = np.random.default_rng(seed)
    image = rng.normal(50, 4, (240, 240, 3))
    centres = np.indices((5, 5)).reshape(2, -1).T * 46 + 28 + rng.uniform(-5, 5, (25, 2))
    is_green = np.arange(25) % 2 == 1
    for (x, y), green in zip(centres, is_green, strict=True):
        image[disk((y, x), rng.uniform(9, 12))] += (40, 150, 40) if green else (170, 60, 40)
    return image.clip(0, 255).astype(np.uint8), centres[~is_green], centres[is_green]


def near(points, found):
    """Which points have a detection."""
    return np.array([(np.abs(box_centres(found.boxes) - point).max(axis=1) < 6).any() for point in points])


def test_three_clicks_give_a_model_that_is_saved_as_it_is_shown(folder):
    with Annotator(folder) as annotator:
        assert annotator.model is None and not len(annotator.objects)
        for point in box_centres(BOXES[:3]):
            annotator.add_point(*point)
        assert found_share(BOXES[:3], annotator.marks.objects) == 1
        annotator.go_to(1)
        annotator.save_model(folder / "my.model")
        shown = annotator.objects
    assert found_share(SCENES[1][1], shown) >= 0.9 and len(shown) <= len(SCENES[1][1]) + 2
    found = covcascade.load(folder / "my.model").detect(SCENES[1][0])
    np.testing.assert_allclose(found.outlines.vertices, shown.outlines.vertices, atol=1e-3)


def test_a_few_rejections_remove_a_whole_kind(tmp_path):
    image, red, green = two_kinds(0)
    Image.fromarray(image).save(tmp_path / "a.png")
    with Annotator(tmp_path, "round") as annotator:
        annotator.update()
        assert near(red, annotator.objects).all() and near(green, annotator.objects).all()
    with Annotator(tmp_path) as annotator:
        annotator.add_point(*red[0])
        for _ in range(3):
            annotator.update()
            for point in green[near(green, annotator.objects)][:1]:
                assert annotator.reject(*point)
        other, red, green = two_kinds(1)
        found = annotator.updated_model().detect(other)
    assert near(red, found).all() and not near(green, found).any()


def test_classes_are_learnt_from_the_marks_and_kept(tmp_path):
    image, red, green = two_kinds(0)
    Image.fromarray(image).save(tmp_path / "a.png")
    with Annotator(tmp_path) as annotator:
        annotator.add_point(*red[0])
        annotator.update()
        annotator.rename_class(0, "red")
        kind = annotator.add_class("green")
        for point in green[:2]:
            annotator.add_point(*point, kind)
            annotator.update()
        other, red, green = two_kinds(1)
        found = annotator.model.detect(other)
        for name in ("RED", " ", "__ignore__"):
            with pytest.raises(InputError, match="class"):
                annotator.add_class(name)
    assert near(red, found[found.classes == 0]).all() and near(green, found[found.classes == 1]).all()
    assert Annotator(tmp_path).class_names == found.class_names == ("red", "green")


def test_every_edit_is_on_disk_at_once_in_a_form_that_train_reads(folder, brief):
    annotator, outline = Annotator(folder, "round"), [[5, 5], [30, 8], [20, 31]]
    annotator.update()
    annotator.add_box(BOXES[0])
    annotator.add_outline(outline)
    annotator.reject(*box_centres(BOXES[1]))
    annotator.go_to(1)
    annotator.update()
    accepted = annotator.objects
    annotator.accept()
    again = Annotator(folder)  # As after a crash: the first is never closed.
    assert again.index == 1 and not again.is_current
    np.testing.assert_allclose(again.marks.objects.boxes, accepted.boxes, atol=1e-3)
    again.go_to(0)
    assert [ORIGINS[each] for each in again.marks.objects.columns["origin"]] == ["box", "outline"]
    assert found_share(BOXES[1:2], again.marks.rejected) == 1

    first, second = covcascade.read_labels(annotator.labels).scenes
    assert (first.path.name, len(first.boxes), len(first.complete) > 0) == ("0.png", 2, True)
    assert sorted(first.objects.outlines[1].tolist()[:3]) == sorted(outline)
    assert second.complete.tolist() == [[0, 0, 240, 200]] and len(second.boxes) == len(accepted)
    assert len(covcascade.prepare(annotator.labels).all_objects) == 2 + len(accepted)


def test_reopening_goes_on_from_the_same_model_and_threshold_wherever_the_folder_is(
    folder, tmp_path_factory, brief
):
    with Annotator(folder) as annotator:
        annotator.add_box(BOXES[0])
        annotator.update()
        annotator.threshold = 0.3
        shown = annotator.proposed
    moved = shutil.move(folder, tmp_path_factory.mktemp("elsewhere"))
    with Annotator(moved) as again:
        again.update()
        assert again.threshold == 0.3 and np.array_equal(again.proposed.scores, shown.scores)
    assert covcascade.read_labels(again.labels).scenes[0].load().shape == (200, 240)
    (again.labels / "autosave.model").write_bytes(b"cut off")
    assert len(Annotator(moved).updated_model().detect(SCENES[0][0]))


def test_undo_takes_back_marks_files_and_learning(folder, brief):
    with Annotator(folder) as annotator:
        annotator.add_box(BOXES[0])
        annotator.update()
        before = annotator.objects
        annotator.reject(*box_centres(before.boxes[1]))
        annotator.update()
        annotator.go_to(2)
        annotator.undo()
        assert annotator.index == 0 and annotator.is_current
        assert np.array_equal(annotator.objects.boxes, before.boxes)
        annotator.undo()
        assert annotator.model is None and not annotator.can_undo
    assert not list(annotator.labels.iterdir())


def test_marks_overrule_the_model_and_the_threshold_searches_nothing(folder, monkeypatch):
    annotator = Annotator(folder, "round")
    annotator.update()
    monkeypatch.setattr(covcascade.Detector, "detect", None)
    count, point = len(annotator.objects), box_centres(BOXES[0])
    annotator.threshold = 0.99
    assert len(annotator.objects) < count
    annotator.threshold = covcascade.load("round").threshold
    assert annotator.reject(*point) and len(annotator.objects) == count - 1
    assert annotator.reject(*point) and not annotator.marks and not annotator.reject(0.5, 0.5)
    annotator.add_point(*point)
    annotator.add_box(BOXES[0])
    assert (len(annotator.marks.objects), len(annotator.objects)) == (1, count)
    annotator.accept([0, 0, 120, 200])
    annotator.threshold = 0.05
    assert (box_centres(annotator.proposed.boxes)[:, 0] > 120).all()


def test_a_newer_edit_cancels_an_older_round(folder, brief, monkeypatch):
    started, edited, rounds, updates = threading.Event(), threading.Event(), [], []

    def learn(model, examples, *others):
        started.set()
        assert edited.wait(60)
        taught = learning.learn(model, examples, *others)
        rounds.append(len(examples[0].marks))
        return taught

    monkeypatch.setattr(live_model, "learn", learn)
    with Annotator(folder, on_update=updates.append) as annotator:
        annotator.add_box(BOXES[0])
        assert started.wait(120)
        annotator.add_box(BOXES[1])
        edited.set()
        annotator.update()
    assert rounds == [2] and updates == [None]


def test_least_sure_offers_a_new_place_each_time(folder, brief):
    (folder / "damaged.png").write_bytes(b"no picture")
    with Annotator(folder) as annotator:
        with pytest.raises(InputError, match="no model yet"):
            annotator.least_sure()
        annotator.add_box(BOXES[0])
        offers = [annotator.least_sure() for _ in range(3)]
        with pytest.raises(InputError, match=r"damaged\.png"):
            annotator.go_to(3)
    assert len({(picture, *region) for picture, region in offers}) == 3
    assert {picture for picture, _ in offers} <= {0, 1, 2}


def test_a_stack_with_channels_is_marked_by_frame_in_the_channel_that_shows_the_objects(tmp_path, brief):
    noise = np.random.default_rng(0).integers(0, 900, (200, 240), np.uint16)
    stack = np.array([[noise, image.astype(np.uint16) * 40] for image, _ in SCENES])
    tifffile.imwrite(tmp_path / "stack.tif", stack, imagej=True, metadata={"axes": "TCYX"})
    with Annotator(tmp_path / "stack.tif") as annotator:
        annotator.go_to(2)
        for box in SCENES[2][1][:3]:
            annotator.add_box(box)
        assert annotator.updated_model().channels == (2,)
        assert found_share(SCENES[2][1], annotator.objects) > 0.8
    (scene,) = covcascade.read_labels(annotator.labels).scenes
    assert np.array_equal(scene.load()[:, :, 1], stack[2, 1]) and len(scene.boxes) == 3


def test_a_model_of_another_recipe_gives_the_first_guesses(folder, brief):
    start = covcascade.load(Path(__file__).parents[1] / "engine/models/format-1-paper.model")
    with Annotator(folder, start) as annotator:
        assert annotator.updated_model().recipe == "paper"
        annotator.add_box(BOXES[0])
        assert annotator.updated_model().recipe == "auto" and len(annotator.proposed)


def test_nobody_elses_file_is_overwritten(folder, brief):
    first, second = Annotator(folder), Annotator(folder)
    first.add_box(BOXES[0])
    path = first.labels / "0.png.geojson"
    written, picture = path.read_bytes(), (folder / "1.png").read_bytes()
    with pytest.raises(InputError, match="changed elsewhere"):
        second.add_box(BOXES[1])
    with pytest.raises(InputError, match="will not overwrite"):
        first.save_model(folder / "1.png")
    (first.labels / "autosave.model").write_text("mine")
    first.update()
    assert (path.read_bytes(), (folder / "1.png").read_bytes()) == (written, picture) and not second.marks
    assert (first.labels / "autosave.model").read_text() == "mine"
    path.write_text(json.dumps({"type": "FeatureCollection", "features": []}))
    with pytest.raises(InputError, match="another program"):
        Annotator(folder)


@pytest.mark.parametrize(
    ("call", "problem"),
    [
        (lambda a: a.add_point(-1, 5), "outside the image"),
        (lambda a: a.add_point(np.nan, 5), "outside the image"),
        (lambda a: a.add_box([300, 0, 400, 50]), "under 2 px"),
        (lambda a: a.add_box([0, 0, np.inf, 9]), "finite"),
        (lambda a: a.add_box(BOXES[0], 1), "no class 1"),
        (lambda a: a.add_outline([[0, 0], [9, 9], [18, 18]]), "encloses nothing"),
        (lambda a: a.go_to(3), "0 to 2"),
        (lambda a: a.undo(), "nothing to undo"),
        (lambda a: setattr(a, "threshold", 1.5), "threshold"),
        (lambda a: Annotator(a.images / "absent"), "no such file"),
        (lambda a: Annotator(a.images, labels=a.images / "0.png"), "not a folder"),
    ],
)
def test_bad_input_is_named_and_changes_nothing(folder, call, problem):
    annotator = Annotator(folder)
    with pytest.raises(InputError, match=problem):
        call(annotator)
    assert not annotator.marks and not annotator.labels.exists()
