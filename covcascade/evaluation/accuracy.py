"""Average precision, precision, recall, and the agreement of counts and sizes with the labels'."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from covcascade.detections import Detections
from covcascade.evaluation.matches import Matches, is_outlined, match_set
from covcascade.geometry import matching
from covcascade.geometry.boxes import box_sizes
from covcascade.scenes import LabelledSet


@dataclass(frozen=True, eq=False)
class Accuracy:
    """AP covers every detection. The other figures count those at or above the threshold, at IoU 0.5."""

    hits: int
    ap50: float
    ap: float
    """AP averaged over IoU 0.5 to 0.95."""
    curve: np.ndarray = field(repr=False)
    """Precision at each of `matching.RECALL_POINTS`, at IoU 0.5."""
    counts: np.ndarray = field(repr=False)
    """(images, 2): the labels and the detections that count in each."""
    sizes: np.ndarray = field(repr=False)
    """(n, 2) pixels, of the label and the detection of each hit that is no point: for outlines the diameter
    of the circle of equal area, and for boxes the square root of the area."""
    mean_iou: float | None
    """Of the same hits."""
    radius: float | None
    """Where labels are points: how many pixels from one a detection's centre may be."""

    @property
    def objects(self) -> int:
        return int(self.counts[:, 0].sum())

    @property
    def false_alarms(self) -> int:
        return int(self.counts[:, 1].sum()) - self.hits

    @property
    def precision(self) -> float:
        return self.hits / max(self.hits + self.false_alarms, 1)

    @property
    def recall(self) -> float:
        return self.hits / max(self.objects, 1)

    @property
    def f1(self) -> float:
        return 2 * self.hits / max(self.objects + self.hits + self.false_alarms, 1)

    @property
    def count_error(self) -> float:
        """The images' absolute errors in count, summed, as a share of all objects."""
        return float(np.abs(np.diff(self.counts)).sum() / max(self.objects, 1))

    @property
    def size_error(self) -> float | None:
        """The median error of a hit's size, as a share of its label's."""
        return float(np.median(np.abs(self._size_errors))) if len(self.sizes) else None

    @property
    def size_bias(self) -> float | None:
        """The median of the same errors with their signs."""
        return float(np.median(self._size_errors)) if len(self.sizes) else None

    @property
    def _size_errors(self) -> np.ndarray:
        return self.sizes[:, 1] / self.sizes[:, 0] - 1

    def to_dict(self) -> dict[str, float | None]:
        names = ("objects", "hits", "false_alarms", "ap50", "ap", "precision", "recall", "f1", "count_error")
        return {
            name: getattr(self, name) for name in (*names, "mean_iou", "size_error", "size_bias", "radius")
        }


def score_detections(
    labelled: LabelledSet, found: Sequence[Detections], threshold: float = 0.0, *, outlines: bool = False
) -> Accuracy:
    """Score one `Detections` for each scene, with all classes counted as one.

    With `outlines`, those are compared in place of boxes wherever a detection and a label both have one.
    A label that is a point is found by a detection whose centre is near it.

    >>> from covcascade.scenes import Scene
    >>> labelled = LabelledSet((Scene("first", None, [[0, 0, 10, 10], [20, 0, 30, 10]]),))
    >>> accuracy = score_detections(labelled, [Detections.of_boxes([[0, 0, 10, 12]])])
    >>> accuracy.precision, accuracy.recall, accuracy.counts.tolist()
    (1.0, 0.5, [[2, 1]])
    """
    matches = match_set(labelled, found, outlines)
    scores, outcomes, images = matches.found.scores, matches.outcomes, len(found)
    objects = np.bincount(matches.truth_scenes[matches.counted], minlength=images)
    curves = np.array(
        [
            matching.precision_curve(scores[judged], row[judged] >= 0, objects.sum())
            for row, judged in zip(outcomes, outcomes != matching.IGNORED, strict=True)
        ]
    )
    reported = (scores >= threshold) & (outcomes[0] != matching.IGNORED)
    sized = np.flatnonzero(reported & np.isfinite(matches.overlaps))
    return Accuracy(
        hits=int(np.count_nonzero(outcomes[0, reported] >= 0)),
        ap50=float(curves[0].mean()),
        ap=float(curves.mean()),
        curve=curves[0],
        counts=np.column_stack([objects, np.bincount(matches.found_scenes[reported], minlength=images)]),
        sizes=_paired_sizes(matches, sized, outlines),
        mean_iou=float(matches.overlaps[sized].mean()) if len(sized) else None,
        radius=matches.radius,
    )


def score_class(
    labelled: LabelledSet, found: Sequence[Detections], name: str, threshold: float, *, outlines: bool = False
) -> Accuracy:
    """Score the detections of one class against the labels of the same name."""
    index = labelled.class_names.index(name)
    scenes = tuple(replace(scene, objects=scene.objects[scene.classes == index]) for scene in labelled.scenes)
    named = [each[each.classes == each.class_names.index(name)] for each in found]
    return score_detections(replace(labelled, scenes=scenes), named, threshold, outlines=outlines)


def _paired_sizes(matches: Matches, hits: np.ndarray, outlines: bool) -> np.ndarray:
    pair = matches.truth[matches.outcomes[0, hits]], matches.found[hits]
    if not outlines:
        return np.column_stack([box_sizes(each.boxes) for each in pair])
    both = is_outlined(pair[0]) & is_outlined(pair[1])
    return np.column_stack([np.sqrt(4 / np.pi * each.polygons.areas[both]) for each in pair])
