"""Average precision, precision, recall and count error of detections against labels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from covcascade.detections import Detections
from covcascade.geometry import matching
from covcascade.scenes import LabelledSet

_IOUS = np.linspace(0.5, 0.95, 10)


@dataclass(frozen=True, eq=False)
class Accuracy:
    """AP covers every detection. The other figures count those at or above the threshold, at IoU 0.5."""

    objects: int
    hits: int
    false_alarms: int
    count_error: float
    """The images' absolute errors in count, summed, as a share of all objects."""
    ap50: float
    ap: float
    """AP averaged over IoU 0.5 to 0.95."""
    curve: np.ndarray
    """Precision at each of `matching.RECALL_POINTS`, at IoU 0.5."""

    @property
    def precision(self) -> float:
        return self.hits / max(self.hits + self.false_alarms, 1)

    @property
    def recall(self) -> float:
        return self.hits / max(self.objects, 1)

    @property
    def f1(self) -> float:
        return 2 * self.hits / max(self.objects + self.hits + self.false_alarms, 1)

    def to_dict(self) -> dict[str, float]:
        names = ("objects", "hits", "false_alarms", "ap50", "ap", "precision", "recall", "f1", "count_error")
        return {name: getattr(self, name) for name in names}


def score_detections(labelled: LabelledSet, found: Sequence[Detections], threshold: float = 0.0) -> Accuracy:
    """Score one `Detections` for each scene, with all classes counted as one."""
    boxes, images = _gathered([detections.boxes for detections in found])
    truth, truth_images = _gathered([scene.boxes for scene in labelled.scenes])
    ignored, ignored_images = _gathered([scene.ignored for scene in labelled.scenes])
    scores = np.concatenate([detections.scores for detections in found])
    shifts = _mosaic_shifts(len(labelled.scenes), np.vstack([boxes, truth, ignored]))
    boxes, truth, ignored = (
        boxes + shifts[images],
        truth + shifts[truth_images],
        ignored + shifts[ignored_images],
    )
    by_overlap = matching.match_at_overlaps(boxes, scores, truth, ignored, labelled.min_size, _IOUS)
    objects = np.bincount(truth_images[matching.counted(truth, labelled.min_size)], minlength=len(found))
    total = int(objects.sum())
    curves = np.array(
        [
            matching.precision_curve(scores[judged], row[judged] >= 0, total)
            for row, judged in zip(by_overlap, by_overlap != matching.IGNORED, strict=True)
        ]
    )
    reported = (scores >= threshold) & (by_overlap[0] != matching.IGNORED)
    counts = np.bincount(images[reported], minlength=len(found))
    hits = int(np.count_nonzero(by_overlap[0, reported] >= 0))
    return Accuracy(
        objects=total,
        hits=hits,
        false_alarms=int(counts.sum()) - hits,
        count_error=float(np.abs(counts - objects).sum() / max(total, 1)),
        ap50=float(curves[0].mean()),
        ap=float(curves.mean()),
        curve=curves[0],
    )


def score_class(labelled: LabelledSet, found: Sequence[Detections], name: str, threshold: float) -> Accuracy:
    """Score the detections of one class against the labels of the same name."""
    index = labelled.class_names.index(name)
    scenes = tuple(replace(scene, objects=scene.objects[scene.classes == index]) for scene in labelled.scenes)
    named = [each[each.classes == each.class_names.index(name)] for each in found]
    return score_detections(replace(labelled, scenes=scenes), named, threshold)


def _gathered(boxes_by_image: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """All the boxes, and the image of each."""
    images = np.repeat(np.arange(len(boxes_by_image)), [len(boxes) for boxes in boxes_by_image])
    return np.concatenate(boxes_by_image, dtype=float), images


def _mosaic_shifts(count: int, boxes: np.ndarray) -> np.ndarray:
    """Whole-pixel shifts that lay the images side by side, so that one call matches them all."""
    spacing = np.ceil(2 * np.abs(boxes).max(initial=0)) + 1
    cells = np.divmod(np.arange(count), int(np.sqrt(count)) + 1)
    return np.tile(np.column_stack(cells), 2) * spacing
