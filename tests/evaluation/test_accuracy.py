import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from covcascade.detections import Detections
from covcascade.evaluation.accuracy import score_class, score_detections
from covcascade.scenes import LabelledSet, Scene

NAMES = ("red", "white")


def random_case(seed):
    """Crowded scenes with small labels, ignored regions, tied scores, and images with nothing."""
    rng = np.random.default_rng(seed)
    scenes, found = [], []
    for count in (0, 3, 150, 40, 0, 25):
        corners = rng.integers(0, 120, (count + 3, 2))
        boxes = np.hstack([corners, corners + rng.integers(8, 30, corners.shape)]).astype(float)
        scenes.append(Scene("a", None, boxes[3:], rng.integers(0, 2, count), ignored=boxes[:3]))
        guesses = boxes[rng.integers(0, len(boxes), rng.integers(0, 2 * len(boxes)))]
        guesses = guesses + rng.integers(-3, 4, guesses.shape) + rng.uniform(0, 0.01, guesses.shape)
        scores = np.sort(rng.uniform(size=len(guesses)).round(2))[::-1]
        found.append(Detections(guesses, scores, rng.integers(0, 2, len(guesses)), NAMES))
    return LabelledSet(tuple(scenes), NAMES, min_size=14.0), found


def record(image, box, category, **more):
    size = box[2:] - box[:2]
    return {"image_id": image, "bbox": [*box[:2], *size], "area": size.prod(), "category_id": category} | more


def coco_precision(labelled, found, by_class):
    """pycocotools' precision as (overlaps, recalls, classes), with no cap on detections."""
    labels, results = [], []
    for image, (scene, each) in enumerate(zip(labelled.scenes, found, strict=True)):
        for box, index in zip(scene.boxes, scene.classes, strict=True):
            labels.append(record(image, box, int(index * by_class), iscrowd=0))
        labels += [record(image, box, index, iscrowd=1) for box in scene.ignored for index in (0, 1)]
        for box, index, score in zip(each.boxes, each.classes, each.scores, strict=True):
            results.append(record(image, box, int(index * by_class), score=score))
    truth = COCO()
    truth.dataset = {
        "info": {},
        "images": [{"id": image} for image in range(len(found))],
        "categories": [{"id": 0}, {"id": 1}],
        "annotations": [label | {"id": number} for number, label in enumerate(labels, 1)],
    }
    truth.createIndex()
    job = COCOeval(truth, truth.loadRes(results), "bbox")
    job.params.maxDets = [len(results)]
    job.params.areaRng = [[labelled.min_size**2, 1e12]]
    job.evaluate()
    job.accumulate()
    return job.eval["precision"][:, :, :, 0, 0]


@pytest.mark.parametrize("seed", range(4))
def test_average_precision_equals_pycocotools(seed):
    labelled, found = random_case(seed)
    expected = coco_precision(labelled, found, by_class=False)[:, :, 0]
    accuracy = score_detections(labelled, found)
    assert accuracy.curve == pytest.approx(expected[0], abs=1e-9)
    assert (accuracy.ap50, accuracy.ap) == pytest.approx((expected[0].mean(), expected.mean()), abs=1e-9)


def test_each_class_equals_pycocotools_whatever_order_the_model_names_them():
    labelled, found = random_case(7)
    expected = coco_precision(labelled, found, by_class=True)
    swapped = [Detections(each.boxes, each.scores, 1 - each.classes, NAMES[::-1]) for each in found]
    for index, name in enumerate(NAMES):
        assert score_class(labelled, swapped, name, 0).ap == pytest.approx(expected[:, :, index].mean())


def test_figures_at_the_threshold():
    boxes = np.array([[0.0, 0, 10, 10], [20, 0, 30, 10], [40, 0, 50, 10]])
    labelled = LabelledSet((Scene("objects", None, boxes), Scene("background", None)))
    found = [
        Detections(boxes, np.array([0.9, 0.5, 0.2]), np.zeros(3, int)),
        Detections(boxes[:2], np.array([0.8, 0.7]), np.zeros(2, int)),
    ]
    accuracy = score_detections(labelled, found, threshold=0.5)
    assert (accuracy.precision, accuracy.recall, accuracy.f1) == pytest.approx((2 / 4, 2 / 3, 4 / 7))
    assert accuracy.count_error == pytest.approx((1 + 2) / 3)


def test_no_detections_score_zero():
    labelled, found = random_case(0)
    accuracy = score_detections(labelled, [each[:0] for each in found])
    assert (accuracy.ap50, accuracy.precision, accuracy.f1, accuracy.count_error) == (0, 0, 0, 1)
