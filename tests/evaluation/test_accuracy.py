from dataclasses import replace

import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from test_raster import star

from covcascade.detections import Detections
from covcascade.evaluation.accuracy import score_class, score_detections
from covcascade.geometry.outlines import Outlines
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


def record(image, box, category, polygon=None, **more):
    size = box[2:] - box[:2]
    polygon = Outlines.of_boxes(box[None])[0] if polygon is None else polygon
    shape = {"bbox": [*box[:2], *size], "area": size.prod(), "segmentation": [polygon.ravel().tolist()]}
    return {"image_id": image, "category_id": category} | shape | more


def coco_precision(labelled, found, by_class, kind="bbox"):
    """pycocotools' precision as (overlaps, recalls, classes), with no cap on detections."""
    labels, results = [], []
    for image, (scene, each) in enumerate(zip(labelled.scenes, found, strict=True)):
        for box, index, polygon in zip(scene.boxes, scene.classes, scene.objects.polygons, strict=True):
            labels.append(record(image, box, int(index * by_class), polygon, iscrowd=0))
        labels += [record(image, box, index, iscrowd=1) for box in scene.ignored for index in (0, 1)]
        for box, index, score, polygon in zip(
            each.boxes, each.classes, each.scores, each.polygons, strict=True
        ):
            results.append(record(image, box, int(index * by_class), polygon, score=score))
    truth = COCO()
    truth.dataset = {
        "info": {},
        "images": [{"id": image, "width": 400, "height": 400} for image in range(len(found))],
        "categories": [{"id": 0}, {"id": 1}],
        "annotations": [label | {"id": number} for number, label in enumerate(labels, 1)],
    }
    truth.createIndex()
    job = COCOeval(truth, truth.loadRes(results), kind)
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


def outlined(polygons, scores=1.0):
    outlines = Outlines.of(polygons)
    return Detections(
        outlines.boxes, np.full(len(outlines), scores), np.zeros(len(outlines), int), NAMES, outlines
    )


@pytest.mark.parametrize("seed", range(3))
def test_average_precision_by_outline_equals_pycocotools(seed):
    """Its lines are drawn to a fifth of a pixel, which moves a few IoUs past a threshold."""
    rng, scenes, found = np.random.default_rng(seed), [], []
    for count in (60, 1, 90):
        labels = [star(rng, rng.uniform(50, 350, 2), rng.uniform(6, 40)) for _ in range(count)]
        guesses = [labels[row] + rng.normal(0, 1.5, 2) for row in rng.integers(0, count, 2 * count)]
        scenes.append(Scene("a", None, ignored=[[100, 100, 160, 160]], objects=outlined(labels)))
        found.append(outlined(guesses, rng.random(2 * count)))
    labelled = LabelledSet(tuple(scenes), NAMES, min_size=14.0)
    expected = coco_precision(labelled, found, by_class=False, kind="segm")[:, :, 0]
    accuracy = score_detections(labelled, found, outlines=True)
    assert (accuracy.ap50, accuracy.ap) == pytest.approx((expected[0].mean(), expected.mean()), abs=0.006)
    assert accuracy.ap < score_detections(labelled, found).ap - 0.03


def test_crossed_rods_share_a_box_but_no_outline_and_a_label_without_one_goes_by_its_box():
    rod = np.array([(0.0, 2), (2, 0), (40, 38), (38, 40)])
    truth = Detections.concatenate([outlined([rod]), Detections.of_boxes([[100, 0, 140, 40]])])
    labelled = LabelledSet((Scene("a", None, objects=truth),))
    found = [outlined([(40, 0) + rod * (-1, 1), np.add(rod, (100, 0))])]
    assert [score_detections(labelled, found, outlines=by).hits for by in (False, True)] == [2, 1]


def test_sizes_are_compared_with_the_labels():
    boxes = np.array([[10.0, 10, 50, 50]])
    truth, found = (
        outlined(Outlines.of_ellipses(each)) for each in (boxes, boxes + np.array([-2, -2, 2, 2]))
    )
    accuracy = score_detections(LabelledSet((Scene("a", None, objects=truth),)), [found], outlines=True)
    assert accuracy.sizes[0] == pytest.approx([40, 44]) and accuracy.size_bias == pytest.approx(0.1)
    assert accuracy.mean_iou == pytest.approx(1 / 1.21, abs=0.01)


def clicks(points):
    points = np.array(points, float).reshape(-1, 2)
    return replace(Detections.of_boxes(np.tile(points, 2)), points=points)


@pytest.mark.parametrize("seed", range(4))
def test_each_detection_in_turn_takes_the_nearest_free_point_within_the_radius(seed):
    rng = np.random.default_rng(seed)
    points, centres = rng.uniform(0, 100, (2, 60, 2)), rng.uniform(0, 100, (2, 90, 2))
    found = [
        Detections(np.c_[each - 9, each + 9], np.linspace(1, 0.1, 90), np.zeros(90, int)) for each in centres
    ]
    hits = 0
    for free, guesses in zip(map(list, points), centres, strict=True):
        for centre in guesses:
            distances = np.linalg.norm(np.array(free) - centre, axis=1)
            if distances.min() <= 6:
                hits += 1
                del free[distances.argmin()]
    scenes = tuple(Scene("a", None, objects=clicks(each)) for each in points)
    accuracy = score_detections(LabelledSet(scenes, radius=6), found)
    assert (accuracy.hits, accuracy.objects, accuracy.size_error) == (hits, 120, None)


def test_points_among_boxes_are_found_within_half_the_detections_size():
    truth = Detections.concatenate([clicks([(19, 10), (51, 10)]), Detections.of_boxes([[100, 0, 120, 20]])])
    found = Detections.of_boxes([[0, 0, 20, 20], [30, 0, 50, 20], [101, 0, 121, 20]])
    accuracy = score_detections(LabelledSet((Scene("a", None, objects=truth),), min_size=8), [found])
    assert (accuracy.radius, accuracy.objects, accuracy.hits, accuracy.false_alarms) == (10, 3, 2, 1)


def test_only_wholly_labelled_regions_count():
    """Across the region's edge, a pair goes by its label's centre."""
    truth = [[0, 0, 20, 20], [39, 0, 59, 20], [42, 30, 62, 50], [100, 0, 120, 20]]
    found = [[42, 0, 62, 20], [39, 30, 59, 50], [0, 60, 20, 80], [200, 0, 220, 20]]
    labelled = LabelledSet((Scene("a", None, truth, complete=[[0, 0, 50, 100]]),))
    accuracy = score_detections(labelled, [Detections.of_boxes(found)])
    assert (accuracy.objects, accuracy.hits, accuracy.false_alarms) == (2, 1, 1)
