"""A detector's worst misses and false alarms, and close-ups of them."""

import heapq
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np
from PIL import Image

from covcascade import drawing
from covcascade.evaluation.evaluating import Evaluation
from covcascade.geometry import matching
from covcascade.geometry.boxes import box_areas, box_centres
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
    misses: list[Mistake] = []
    alarms: list[Mistake] = []
    min_size = evaluation.labelled.min_size
    for index, (scene, found) in enumerate(zip(evaluation.labelled.scenes, evaluation.found, strict=True)):
        outcomes = matching.match(found.boxes, found.scores, scene.boxes, scene.ignored, min_size)
        scores = np.full(len(scene.boxes), -np.inf)
        scores[outcomes[outcomes >= 0]] = found.scores[outcomes >= 0]
        missed = np.flatnonzero((scores < evaluation.threshold) & matching.counted(scene.boxes, min_size))
        missed = missed[np.unique(scene.boxes[missed], axis=0, return_index=True)[1]]  # Labels may repeat.
        misses += [Mistake(index, scene.boxes[i], max(scores[i], 0.0)) for i in missed]
        wrong = np.flatnonzero((outcomes == matching.FALSE_ALARM) & (found.scores >= evaluation.threshold))
        alarms += [Mistake(index, found.boxes[i], found.scores[i]) for i in wrong]
    return (
        heapq.nsmallest(count, misses, key=lambda miss: (miss.score, -box_areas(miss.box))),
        heapq.nlargest(count, alarms, key=lambda alarm: alarm.score),
    )


def close_ups(evaluation: Evaluation, mistakes: Sequence[Mistake]) -> Iterator[tuple[Mistake, np.ndarray]]:
    """A picture of each mistake with the labels and detections on it. Each image is read once."""
    for index, group in groupby(sorted(mistakes, key=lambda each: each.scene), lambda each: each.scene):
        scene, found = evaluation.labelled.scenes[index], evaluation.found[index]
        image = Image.fromarray(drawing.to_display(scene.load()))
        reported = found.boxes[found.scores >= evaluation.threshold]
        boxes = np.vstack([scene.boxes, reported])
        colors = [LABEL_COLOR] * len(scene.boxes) + [DETECTION_COLOR] * len(reported)
        for mistake in group:
            side = max(round(2 * (mistake.box[2:] - mistake.box[:2]).max()), 8)
            x, y = np.rint(box_centres(mistake.box) - side / 2).astype(int).tolist()
            crop = image.crop((x, y, x + side, y + side)).resize((_CLOSE_UP_SIDE, _CLOSE_UP_SIDE))
            overlap = pairwise_iou(boxes, mistake.box)[:, 0]
            near = np.flatnonzero(overlap > _SHOWN_IOU)
            near = near[np.argsort(overlap[near], kind="stable")]  # The mistake itself is drawn on top.
            placed = (boxes[near] - (x, y, x, y)) * _CLOSE_UP_SIDE / side
            yield mistake, drawing.draw_boxes(np.asarray(crop), placed, [colors[i] for i in near])
