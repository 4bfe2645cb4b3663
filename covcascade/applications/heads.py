"""Heads found as the covariance paper finds them: first pedestrians, then around each upper body."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from scipy.optimize import linear_sum_assignment

from covcascade.applications.search import Search
from covcascade.detection.detector import Detector
from covcascade.detection.sizes import SMALLEST_SIZE
from covcascade.detections import Detections
from covcascade.drawing import class_color, draw_boxes
from covcascade.geometry.boxes import box_centres, box_sizes
from covcascade.geometry.overlap import pairwise_iou
from covcascade.io.results import ImageResult, write_table

HEAD_FILES = ("heads.csv",)
PERSON, HEAD = 0, 1
_CLASS_NAMES = ("person", "head")

# In heights of the person, from the middle of the top of their box.
_HEAD_CENTRE = np.array([0.0, 0.09])
_SEARCH_REACH = np.array([0.16, 0.14])
_HEAD_SIZES = np.array([0.08, 0.26])
_SAME_HEAD_IOU = 0.4
_ODDS_ON_A_BODY = 20.0
"""How much likelier a window is to hold a head on top of a person than anywhere in a picture."""


@dataclass(frozen=True, eq=False)
class HeadSearch(Search):
    """`detector` finds the heads and `pedestrians` the people; without it, whole images are searched.

    The result has the classes person and head. `link_heads` tells which head is whose.
    """

    pedestrians: Detector | None = field(default=None, kw_only=True)
    min_person_score: float | None = field(default=None, kw_only=True)

    def find(self, image: np.ndarray, jobs: int | None = None) -> Detections:
        if self.pedestrians is None:
            return _joined([], [super().find(image, jobs)])
        people = self.pedestrians.detect(image, self.min_person_score, jobs=jobs)
        near = [self._heads_of(person, image, jobs) for person in people.boxes]
        heads = _joined([], near)
        overlap_with_better = np.triu(pairwise_iou(heads.boxes, heads.boxes), 1).max(axis=0, initial=0)
        heads = heads[overlap_with_better <= _SAME_HEAD_IOU]
        chosen = _assign(people.boxes, heads)
        return _joined([people], [heads[chosen[chosen >= 0]]])

    def draw(self, image: np.ndarray, found: Detections) -> np.ndarray:
        """Each person in a colour of their own, which their head shares."""
        people, heads, chosen = link_heads(found)
        owners = np.zeros(len(heads), int)
        owners[chosen[chosen >= 0]] = np.flatnonzero(chosen >= 0)
        colors = [class_color(person) for person in (*range(len(people)), *owners)]
        return draw_boxes(image, np.vstack([people.boxes, heads.boxes]), colors)

    def _heads_of(self, person: np.ndarray, image: np.ndarray, jobs: int | None) -> Detections:
        centre, height = _expected_heads(person)
        region = np.concatenate([centre - _SEARCH_REACH * height, centre + _SEARCH_REACH * height])
        smallest, largest = np.maximum(_HEAD_SIZES * height, SMALLEST_SIZE).tolist()
        usual = self.detector.threshold
        lenient = usual / (usual + _ODDS_ON_A_BODY * (1 - usual))
        min_score = lenient if self.min_score is None else self.min_score
        return self.detector.detect(
            image, min_score, regions=region[None], sizes=(smallest, largest), jobs=jobs
        )


def link_heads(found: Detections) -> tuple[Detections, Detections, np.ndarray]:
    """The people and the heads of a `HeadSearch`, and for each person the index of their head, or -1."""
    people, heads = found[found.classes == PERSON], found[found.classes == HEAD]
    return people, heads, _assign(people.boxes, heads)


def write_heads(results: Iterable[ImageResult], folder: Path) -> None:
    """A row for each person with their head, and for each head that has no person."""
    columns = [f"{name}_{column}" for name in _CLASS_NAMES for column in ("x0", "y0", "x1", "y1", "score")]
    rows = (row for result in results for row in _rows(result))
    write_table(folder / HEAD_FILES[0], ["image", "frame", "person", *columns], rows)


def _rows(result: ImageResult) -> Iterator[list[object]]:
    people, heads, chosen = link_heads(result.detections)
    blank = [None] * 5
    head_cells, person_cells = (
        np.column_stack([each.boxes, each.scores]).astype(float).round(3).tolist() for each in (heads, people)
    )
    for number, (person, head) in enumerate(zip(person_cells, chosen, strict=True), 1):
        yield [result.name, result.frame, number, *person, *(head_cells[head] if head >= 0 else blank)]
    for head in np.setdiff1d(np.arange(len(heads)), chosen):
        yield [result.name, result.frame, None, *blank, *head_cells[head]]


def _expected_heads(people: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where the heads of (..., 4) people should be, and the people's heights as (..., 1)."""
    heights = people[..., 3:] - people[..., 1:2]
    tops = np.stack([box_centres(people)[..., 0], people[..., 1]], axis=-1)
    return tops + _HEAD_CENTRE * heights, heights


def _assign(people: np.ndarray, heads: Detections) -> np.ndarray:
    """One head at most for each person: the set with the best scores and the most likely places."""
    centres, heights = _expected_heads(people)
    offsets = (box_centres(heads.boxes) - centres[:, None]) / (_SEARCH_REACH * heights[:, None])
    sizes = box_sizes(heads.boxes) / heights
    # Box regression may move a head a little outside the places and sizes that were searched.
    plausible = (
        (np.abs(offsets).max(axis=2) < 1.5) & (sizes > _HEAD_SIZES[0] / 1.5) & (sizes < _HEAD_SIZES[1] * 1.5)
    )
    merit = plausible * heads.scores * np.exp(-(offsets**2).sum(axis=2) / 2)
    rows, columns = linear_sum_assignment(merit, maximize=True)
    chosen = np.full(len(people), -1)
    chosen[rows] = np.where(plausible[rows, columns], columns, -1)
    return chosen


def _joined(people: list[Detections], heads: list[Detections]) -> Detections:
    parts = people + heads
    boxes = np.vstack([np.zeros((0, 4)), *(part.boxes for part in parts)])
    scores = np.concatenate([np.zeros(0), *(part.scores for part in parts)])
    classes = np.repeat([PERSON, HEAD], [sum(map(len, people)), sum(map(len, heads))])
    return Detections(boxes, scores, classes, _CLASS_NAMES)[np.argsort(-scores, kind="stable")]
