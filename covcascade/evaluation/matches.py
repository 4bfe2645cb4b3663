"""Which detection found which label, over a whole set: by box, by outline, or by distance from a point."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from covcascade.detections import Detections
from covcascade.geometry import matching
from covcascade.geometry.boxes import box_centres, box_sizes
from covcascade.geometry.outlines import Outlines
from covcascade.geometry.overlap import BoxIndex, Pairs
from covcascade.geometry.raster import shared_pixels
from covcascade.scenes import LabelledSet, Scene

IOUS = np.linspace(0.5, 0.95, 10)


@dataclass(frozen=True, eq=False)
class Matches:
    """Every scene's detections and labels, end to end."""

    found: Detections
    found_scenes: np.ndarray
    truth: Detections
    truth_scenes: np.ndarray
    counted: np.ndarray
    """Which labels count."""
    outcomes: np.ndarray
    """(IOUS, detections): the row of `truth` that each found, `FALSE_ALARM` or `IGNORED`."""
    overlaps: np.ndarray
    """Each detection's IoU with the label that it found at 0.5, and NaN for a point or none."""
    radius: float | None
    """How far from a point a detection's centre may be, if there are points."""


def is_point(objects: Detections) -> np.ndarray:
    return np.zeros(len(objects), bool) if objects.points is None else np.isfinite(objects.points[:, 0])


def is_outlined(objects: Detections) -> np.ndarray:
    return np.zeros(len(objects), bool) if objects.outlines is None else objects.outlines.present


def in_complete_regions(scene: Scene, boxes: np.ndarray) -> np.ndarray:
    """Which boxes have their centres where the scene is wholly labelled. By default it all is."""
    if not len(scene.complete):
        return np.ones(len(boxes), bool)
    corners = np.tile(box_centres(boxes), 2) + np.array([0, 0, 1e-6, 1e-6])
    return BoxIndex(scene.complete).overlaps(corners).nearest >= 0


def match_set(labelled: LabelledSet, found: Sequence[Detections], outlines: bool = False) -> Matches:
    """Match by COCO's rules, with all classes as one. `outlines` compares those where a pair has them."""
    scenes = labelled.scenes
    objects, truth = Detections.concatenate(found), Detections.concatenate([each.objects for each in scenes])
    ignored = np.concatenate([scene.ignored for scene in scenes])
    found_scenes, truth_scenes, ignored_scenes = (
        np.repeat(np.arange(len(scenes)), list(map(len, parts)))
        for parts in (found, [scene.boxes for scene in scenes], [scene.ignored for scene in scenes])
    )
    points = is_point(truth)
    counted = (matching.counted(truth.boxes, labelled.min_size) | points) & np.concatenate(
        [in_complete_regions(scene, scene.boxes) for scene in scenes]
    )
    judged = matching.counted(objects.boxes, labelled.min_size) & np.concatenate(
        [in_complete_regions(scene, each.boxes) for scene, each in zip(scenes, found, strict=True)]
    )
    pairs = BoxIndex(truth.boxes, truth_scenes).pairs(objects.boxes, found_scenes)
    covers = BoxIndex(ignored, ignored_scenes).pairs(objects.boxes, found_scenes)
    if outlines:
        _compare_outlines(objects, truth, pairs, ignored, covers)
    radius = (labelled.radius or _usual_radius(objects, len(truth))) if points.any() else None
    if radius:
        near = _near_points(objects, found_scenes, truth, truth_scenes, radius)
        pairs = Pairs(*map(np.concatenate, zip(pairs, near, strict=True)))
    cover = np.zeros(len(objects))
    np.maximum.at(cover, covers.first, covers.cover)
    outcomes = matching.assign(pairs, objects.scores, cover, judged, counted, IOUS)
    chosen = (outcomes[0, pairs.first] == pairs.second) & ~points[pairs.second]
    overlaps = np.full(len(objects), np.nan)
    overlaps[pairs.first[chosen]] = pairs.iou[chosen]
    return Matches(objects, found_scenes, truth, truth_scenes, counted, outcomes, overlaps, radius)


def _compare_outlines(
    found: Detections, truth: Detections, pairs: Pairs, ignored: np.ndarray, covers: Pairs
) -> None:
    """Replace the overlaps of boxes by those of outlines, counted in pixels as COCO's tools count them."""
    own, theirs = found.polygons, truth.polygons
    areas, true_areas = (
        shared_pixels(each, range(len(each)), each, range(len(each))) for each in (own, theirs)
    )
    both = is_outlined(found)[pairs.first] & is_outlined(truth)[pairs.second]
    first, second = pairs.first[both], pairs.second[both]
    shared = shared_pixels(own, first, theirs, second)
    pairs.iou[both] = shared / np.maximum(areas[first] + true_areas[second] - shared, 1)
    inside = shared_pixels(own, covers.first, Outlines.of_boxes(ignored), covers.second)
    covers.cover[:] = inside / np.maximum(areas[covers.first], 1)


def _usual_radius(found: Detections, label_count: int) -> float:
    """Half the median size of the best detections, as many as there are labels."""
    best = found.boxes[np.argsort(-found.scores, kind="stable")[:label_count]]
    return max(float(np.median(box_sizes(best))) / 2, 1.0) if len(best) else 1.0


def _near_points(
    found: Detections, found_scenes: np.ndarray, truth: Detections, truth_scenes: np.ndarray, radius: float
) -> Pairs:
    """In place of an IoU, a nearness that falls from 1 on the point to 0.5 at the radius."""
    assert truth.points is not None
    rows, centres = np.flatnonzero(is_point(truth)), box_centres(found.boxes)
    reach = np.array([-1, -1, 1, 1]) * (radius / 2 + 1)
    index = BoxIndex(np.tile(truth.points[rows], 2) + reach, truth_scenes[rows])
    first, second, _, cover = index.pairs(np.tile(centres, 2) + reach, found_scenes)
    distances = np.hypot(*(centres[first] - truth.points[rows[second]]).T)
    return Pairs(first, rows[second], 1 - distances / (2 * radius), cover)
