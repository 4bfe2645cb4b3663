"""A detector's worst misses and false alarms, and close-ups of them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np
from PIL import Image

from covcascade import drawing
from covcascade.detections import Detections
from covcascade.drawing.overlay import Overlay
from covcascade.evaluation.evaluating import Evaluation
from covcascade.evaluation.matches import is_point, match_set
from covcascade.geometry import matching
from covcascade.geometry.boxes import box_areas, box_centres
from covcascade.geometry.outlines import Outlines
from covcascade.geometry.overlap import pairwise_iou

LABEL_COLOR, DETECTION_COLOR = drawing.PALETTE[1], drawing.PALETTE[0]
_CLOSE_UP_SIDE = 128
_SHOWN_IOU = 0.2


@dataclass(frozen=True, eq=False)
class Mistake:
    scene: int
    box: np.ndarray
    score: float
    """A false alarm's score; for a miss, the score under the threshold that found it, or 0."""


def worst_mistakes(evaluation: Evaluation, count: int) -> tuple[list[Mistake], list[Mistake]]:
    """The misses with the lowest scores, largest first, and the false alarms with the highest."""
    matches = match_set(evaluation.labelled, evaluation.found)
    found, truth, outcomes = matches.found, matches.truth, matches.outcomes[0]
    scores = np.full(len(truth), -np.inf)
    scores[outcomes[outcomes >= 0]] = found.scores[outcomes >= 0]
    boxes = _with_points_reach(truth, matches.radius)
    missed = np.flatnonzero((scores < evaluation.threshold) & matches.counted)
    places = np.column_stack([matches.truth_scenes, boxes])
    missed = missed[np.unique(places[missed], axis=0, return_index=True)[1]]  # Labels may repeat.
    scores = np.maximum(scores, 0)
    missed = missed[np.lexsort((-box_areas(boxes[missed]), scores[missed]))[:count]]
    wrong = np.flatnonzero((outcomes == matching.FALSE_ALARM) & (found.scores >= evaluation.threshold))
    wrong = wrong[np.argsort(-found.scores[wrong], kind="stable")[:count]]
    return (
        [Mistake(matches.truth_scenes[row], boxes[row], scores[row]) for row in missed],
        [Mistake(matches.found_scenes[row], found.boxes[row], found.scores[row]) for row in wrong],
    )


def _with_points_reach(labels: Detections, radius: float | None) -> np.ndarray:
    """Their boxes, where a point's holds the circle that a detection's centre must be in."""
    return labels.boxes + np.outer(is_point(labels), np.array([-1, -1, 1, 1]) * (radius or 0))


def close_ups(evaluation: Evaluation, mistakes: Sequence[Mistake]) -> Iterator[tuple[Mistake, np.ndarray]]:
    """A picture of each mistake with the labels and detections on it. Each image is read once."""
    for index, group in groupby(sorted(mistakes, key=lambda each: each.scene), lambda each: each.scene):
        scene, found = evaluation.labelled.scenes[index], evaluation.found[index]
        image = Image.fromarray(drawing.to_display(scene.load()))
        reported = found[found.scores >= evaluation.threshold]
        labels = _with_points_reach(scene.objects, evaluation.overall.radius if evaluation.overall else 0)
        boxes = np.vstack([labels, reported.boxes])
        circles = Outlines.of_ellipses(labels)
        shapes = Outlines.concatenate([circles, scene.objects.polygons, reported.polygons])
        rows = (
            np.arange(len(boxes))
            + len(labels) * ~np.r_[is_point(scene.objects), np.zeros(len(reported), bool)]
        )
        colors = np.array([LABEL_COLOR] * len(labels) + [DETECTION_COLOR] * len(reported))
        for mistake in group:
            side = max(round(2 * (mistake.box[2:] - mistake.box[:2]).max()), 8)
            x, y = np.rint(box_centres(mistake.box) - side / 2).astype(int).tolist()
            crop = image.crop((x, y, x + side, y + side)).resize((_CLOSE_UP_SIDE, _CLOSE_UP_SIDE))
            overlap = pairwise_iou(boxes, mistake.box)[:, 0]
            near = np.flatnonzero(overlap > _SHOWN_IOU)
            near = near[np.argsort(overlap[near], kind="stable")]  # The mistake itself is drawn on top.
            drawn = shapes[rows[near]].shifted((-x, -y))
            placed = Outlines(drawn.vertices * _CLOSE_UP_SIDE / side, drawn.starts)
            yield mistake, Overlay(placed, colors[near], np.zeros(len(near), bool)).draw(np.asarray(crop))
