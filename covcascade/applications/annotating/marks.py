"""What a user has said about one picture, and how it overrules a model's detections."""

from dataclasses import dataclass, field, replace

import numpy as np

from covcascade.detections import Detections
from covcascade.geometry.boxes import as_boxes, box_centres
from covcascade.geometry.outlines import Outlines
from covcascade.geometry.overlap import BoxIndex
from covcascade.geometry.raster import outline_ious, shared_pixels

ORIGINS = ("click", "box", "outline", "accepted")
"""How an object came to be marked. Only for `outline` did the user draw it; the others are model-labelled."""
CLICK, BOX, OUTLINE, ACCEPTED = range(len(ORIGINS))
_SAME_OBJECT, _SAME_ALARM = 0.35, 0.55
"""Outlines with a higher IoU are one. A false alarm may well overlap a true object."""
_MOSTLY = 0.7


def marked(objects: Detections, origin: int | np.ndarray) -> Detections:
    """Detections as labels, with their `origin` column."""
    origins = np.full(len(objects), origin, np.intp)
    return replace(objects, scores=np.ones(len(objects)), columns={"origin": origins})


def _nothing() -> Detections:
    return marked(Detections.of_boxes(), CLICK)


@dataclass(frozen=True, eq=False)
class Marks:
    """An edit gives new marks, so the old ones serve to undo it."""

    objects: Detections = field(default_factory=_nothing)
    rejected: Detections = field(default_factory=_nothing)
    """False alarms."""
    complete: np.ndarray = field(default_factory=lambda: as_boxes(()))
    """(n, 4) regions in which every object is marked."""

    def __len__(self) -> int:
        return len(self.objects) + len(self.rejected) + len(self.complete)

    def with_object(self, new: Detections) -> "Marks":
        """It takes the place of an earlier mark or rejection of the same thing."""
        return replace(
            self,
            objects=Detections.concatenate([self.objects[~_repeats(self.objects, new, _SAME_ALARM)], new]),
            rejected=self.rejected[~_repeats(self.rejected, new, _SAME_ALARM)],
        )

    def with_rejection(self, alarm: Detections) -> "Marks":
        return replace(
            self,
            objects=self.objects[~_repeats(self.objects, alarm, 0.99)],
            rejected=Detections.concatenate([self.rejected, marked(alarm, CLICK)]),
        )

    def with_region(self, region: np.ndarray, found: Detections) -> "Marks":
        """With those of `found` as objects whose centres lie in a box, and the rest of it as background."""
        accepted = marked(found[_lie_in(found, region[None])], ACCEPTED)
        objects = Detections.concatenate([self.objects, accepted])
        return replace(self, objects=objects, complete=np.vstack([self.complete, region]))

    def undecided(self, found: Detections) -> Detections:
        """The detections that no mark speaks of."""
        if len(self.complete):
            found = found[~_lie_in(found, self.complete)]
        is_marked = _repeats(found, self.objects, _SAME_OBJECT, parts=True)
        return found[~is_marked & ~_repeats(found, self.rejected, _SAME_ALARM)]


def row_at(objects: Detections, x: float, y: float) -> int | None:
    """The smallest object whose outline holds the pixel at a point."""
    near = np.flatnonzero(((objects.boxes[:, :2] <= (x, y)) & (objects.boxes[:, 2:] >= (x, y))).all(axis=1))
    polygons, pixel = objects[near].polygons, Outlines.of_boxes(np.floor([[x, y, x + 1, y + 1]]))
    holds = shared_pixels(polygons, np.arange(len(near)), pixel, np.zeros(len(near), int)) > 0
    return int(near[holds][polygons.areas[holds].argmin()]) if holds.any() else None


def _lie_in(found: Detections, regions: np.ndarray) -> np.ndarray:
    centres = box_centres(found.boxes)[:, None]
    return np.all((centres >= regions[:, :2]) & (centres <= regions[:, 2:]), axis=2).sum(axis=1) > 0


def _repeats(found: Detections, others: Detections, least: float, parts: bool = False) -> np.ndarray:
    """Which have over the `least` IoU with one of the others or, as `parts`, lie in one of their class."""
    first, second, *_ = BoxIndex(others.boxes).pairs(found.boxes)
    own, other = found.polygons, others.polygons
    ious = outline_ious(own, first, other, second)
    is_same = ious > least
    if parts and len(first):
        areas = own[first].areas
        is_inside = ious / (1 + ious) * (areas + other[second].areas) > _MOSTLY * areas
        is_same |= is_inside & (found.classes[first] == others.classes[second])
    return np.bincount(first[is_same], minlength=len(found)) > 0
