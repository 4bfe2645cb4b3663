import json
from dataclasses import replace
from html.parser import HTMLParser

import numpy as np
import pytest
import tifffile

from covcascade import synthetic
from covcascade.detection.grid import Grid, whole_picture
from covcascade.errors import InputError
from covcascade.evaluation import evaluate
from covcascade.evaluation.mistakes import worst_mistakes
from covcascade.evaluation.report import write_report
from covcascade.geometry.boxes import box_centres, box_sizes
from covcascade.scenes import LabelledSet, Scene

FRESH = synthetic.micrographs(3, seed=91)


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


@pytest.fixture(scope="module")
def evaluation(detector):
    return evaluate(detector, FRESH, by_stage=True)


def test_a_trained_model_scores_well_on_fresh_micrographs_for_any_jobs(detector, evaluation):
    assert evaluation.overall.objects == sum(len(scene.boxes) for scene in FRESH.scenes)
    assert evaluation.overall.ap50 > 0.6
    assert evaluate(detector, FRESH, by_stage=True, jobs=1).to_dict() == evaluation.to_dict()


def test_each_stage_misses_more_and_passes_less(detector, evaluation):
    rates = evaluation.stages
    assert len(rates.miss_rates) == len(rates.fppw) == len(detector.learner_counts)
    assert (np.diff(rates.miss_rates) >= 0).all() and (np.diff(rates.fppw) <= 0).all()
    assert rates.miss_rates[-1] < 0.5 and rates.fppw[-1] < 0.05 and rates.windows > 1000


def test_crops_are_scored_by_stage_alone(detector):
    scene = FRESH.scenes[0]
    crops = [scene.load()[y0:y1, x0:x1] for x0, y0, x1, y1 in scene.boxes.astype(int)]
    positives = [Scene("object", crop.copy, np.array([[0.0, 0, *crop.shape[::-1]]])) for crop in crops]
    background = synthetic.micrograph(np.random.default_rng(0), count=0)[0]
    result = evaluate(detector, LabelledSet((*positives, Scene("background", background.copy)), crops=True))
    assert result.overall is None
    assert result.stages.objects == len(crops)
    shapes = np.array([background.shape])
    assert result.stages.windows == len(
        Grid(detector.finder.layers(whole_picture(shapes, 0, detector.sizes), shapes))
    )


def test_a_one_class_model_counts_every_class_unless_some_are_chosen(detector, evaluation):
    scenes = tuple(replace(scene, classes=np.arange(len(scene.boxes)) % 2) for scene in FRESH.scenes)
    two = replace(FRESH, scenes=scenes, class_names=("even", "odd"))
    together = evaluate(detector, two)
    assert together.overall.ap == evaluation.overall.ap and "count as one" in together.notes[0]
    assert evaluate(detector, two, classes=["odd"]).overall.objects == sum(s.classes.sum() for s in scenes)


def test_a_set_with_no_objects_is_refused(detector):
    with pytest.raises(InputError, match=r"empty\.json: it has no labelled objects"):
        evaluate(detector, LabelledSet((Scene("a", None),), source="empty.json"))


def test_the_mistakes_are_those_that_the_figures_count(evaluation):
    misses, alarms = worst_mistakes(evaluation, 10_000)
    assert len(misses) == evaluation.overall.objects - evaluation.overall.hits
    assert len(alarms) == evaluation.overall.false_alarms


def test_the_report_is_self_contained_and_keeps_names_as_text(detector, tmp_path):
    name = '"><script>alert(1)</script>$_$.png'
    scene = FRESH.scenes[0]
    mislabelled = replace(scene, name=name, boxes=scene.boxes + np.array([30, 0, 30, 0]))
    result = evaluate(detector, LabelledSet((mislabelled,), source=name), by_stage=True)
    write_report(result, tmp_path / "report.html", name)
    page = Page(tmp_path / "report.html")
    assert "script" not in page.tags and name in page.text
    assert len(page.links) > 10 and all(link.startswith("data:image/") for link in page.links)
    assert f"{result.overall.ap50:.3f}" in page.text


def test_clicks_are_scored_by_distance_through_to_the_report(detector, evaluation, tmp_path):
    def clicked(scene):
        points = box_centres(scene.boxes)
        return replace(scene, objects=replace(scene.objects, boxes=np.tile(points, 2), points=points))

    result = evaluate(detector, replace(FRESH, scenes=tuple(map(clicked, FRESH.scenes))), by_stage=True)
    assert result.overall.f1 == pytest.approx(evaluation.overall.f1, abs=0.1)
    assert result.stages.objects == evaluation.overall.objects
    assert len(worst_mistakes(result, 10_000)[0]) == result.overall.objects - result.overall.hits
    write_report(result, tmp_path / "report.html")
    assert f"within {result.overall.radius:.3g} px" in Page(tmp_path / "report.html").text
    json.dumps(result.to_dict(), allow_nan=False)


def test_another_magnification_is_met_by_scale_or_unasked_by_calibration(detector, tmp_path):
    scene, path = FRESH.scenes[0], tmp_path / "a.tif"
    large = scene.load().repeat(5, axis=0).repeat(5, axis=1)
    tifffile.imwrite(path, large, imagej=True, resolution=(5, 5), metadata={"unit": "um"})
    labelled = LabelledSet((Scene("a", large.copy, scene.boxes * 5, path=path),))
    scaled = evaluate(detector, labelled, scale=5)
    assert scaled.overall.ap50 > evaluate(detector, labelled).overall.ap50 + 0.2
    assert evaluate(replace(detector, pixel_sizes=(1.0, 1.0)), labelled).to_dict() == scaled.to_dict()


def test_detections_that_crowd_an_end_of_the_sizes_are_noted(detector):
    scene, size = FRESH.scenes[0], box_sizes(FRESH.scenes[0].boxes)
    x0, y0, x1, y1 = scene.boxes[size.argmax()].round().astype(int)
    alike = np.tile(scene.load()[max(y0 - 4, 0) : y1 + 4, max(x0 - 4, 0) : x1 + 4], (3, 3))
    labelled = LabelledSet((Scene("a", alike.copy, [[4, 4, x1 - x0 + 4, y1 - y0 + 4]]),))
    notes = evaluate(detector, labelled, sizes=(size.max() * 0.96, size.max() * 3)).notes
    assert "small end" in notes[0]


def test_the_chosen_channel_is_searched_and_staged(detector, evaluation):
    def second_of_four(scene):
        image = scene.load()
        return replace(scene, load=np.dstack([image[::-1], image, image[:, ::-1], image[::-1]]).copy)

    labelled = replace(FRESH, scenes=tuple(map(second_of_four, FRESH.scenes)))
    assert evaluate(detector, labelled, channels="2", by_stage=True).to_dict() == evaluation.to_dict()
