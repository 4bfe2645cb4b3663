"""A simulated user, who knows the labels and corrects the worst mistake in view."""

import numpy as np

from covcascade.applications.annotating.annotator import Annotator
from covcascade.applications.annotating.marks import row_at
from covcascade.geometry.boxes import box_centres
from covcascade.geometry.matching import FALSE_ALARM, match
from covcascade.geometry.overlap import BoxIndex
from covcascade.scenes import LabelledSet, Scene

_OPENING, _CLICKS_A_PICTURE = 3, 8
_UNSTEADINESS = 0.08
"""A click's error, and half as much for a box's sides, as a part of the object's size."""


class SimulatedUser:
    """Each press of a mouse button counts as a click: on an object, to drag a box, or on "Least sure"."""

    def __init__(self, annotator: Annotator, labelled: LabelledSet, seed: int) -> None:
        self._annotator, self._rng = annotator, np.random.default_rng(seed)
        self._scenes = {scene.path.name: scene for scene in labelled.scenes}
        self.clicks = self._arrived = 0

    @property
    def _scene(self) -> Scene:
        return self._scenes[self._annotator.pictures[self._annotator.index].path.name]

    def act(self, most: int = 2) -> None:
        """In `most` clicks, mend a mistake of the more frequent kind: any miss, or the surest false alarm."""
        shown, truth = self._annotator.objects, self._scene.boxes
        outcomes = match(shown.boxes, shown.scores, truth, self._scene.ignored)
        misses = np.setdiff1d(np.arange(len(truth)), outcomes)
        # An outline that is on an object, but fits it badly, is mended as that object's miss.
        is_astray = BoxIndex(truth[misses]).overlaps(shown.boxes).iou < 0.25
        alarms = np.flatnonzero((outcomes == FALSE_ALARM) & is_astray)
        has_stayed = self.clicks - self._arrived >= _CLICKS_A_PICTURE
        if self._annotator.model and (has_stayed or not len(misses) + len(alarms)):
            self._annotator.update()
            self._annotator.go_to(self._annotator.least_sure()[0])
            self._annotator.update()
            self._arrived = self.clicks = self.clicks + 1
        elif len(misses) >= len(alarms) or self.clicks < _OPENING:
            self._add(truth[self._rng.choice(misses)], may_click=most > 1)
        else:
            self.clicks += 1
            self._annotator.reject(*shown.polygons[alarms[shown.scores[alarms].argmax()]].mean(axis=0))

    def _add(self, box: np.ndarray, may_click: bool) -> None:
        """By a click if nothing is shown there, and by a box if the outline at that place is wrong."""
        annotator, sides = self._annotator, box[2:] - box[:2]
        frame = np.array(annotator.image.shape[1::-1]) - 0.01
        point = (box_centres(box) + self._rng.normal(0, _UNSTEADINESS, 2) * sides).clip(0, frame)
        if may_click and row_at(annotator.objects, *point) is None:
            self.clicks += 1
            annotator.add_point(*point)
            if BoxIndex(annotator.marks.objects.boxes[-1:]).overlaps(box[None]).iou[0] >= 0.5:
                return
        self.clicks += 1
        drawn = box + self._rng.normal(0, _UNSTEADINESS / 2, 4) * np.tile(sides, 2)
        # Nobody can drag a box of a pixel or two.
        reach = np.maximum(drawn[2:] - drawn[:2], 3) / 2
        middle = box_centres(drawn).clip(1, frame - 1)
        annotator.add_box(np.r_[middle - reach, middle + reach])
