"""A model that follows the marks, with what it has found in each picture."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from covcascade.applications.annotating.guesses import LEAST_SCORE, Example, Guesses, guesses_of
from covcascade.applications.annotating.interrupting import interruptible
from covcascade.applications.annotating.learning import learn
from covcascade.applications.annotating.marks import Marks
from covcascade.detection.detector import Detector
from covcascade.detection.finding import general_outliner
from covcascade.detection.sizes import SMALLEST_SIZE
from covcascade.detections import Detections
from covcascade.imaging.blank import Content
from covcascade.imaging.exposures import best_exposure, find_exposures
from covcascade.imaging.pyramid import Pyramids, build_pyramid
from covcascade.models import load
from covcascade.recipes.auto.general import GENERAL_MODEL, general_cascade
from covcascade.recipes.auto.model import AutoCascade
from covcascade.scenes import Scene
from covcascade.training.channel_choice import Look, choose_look
from covcascade.training.run import Run
from covcascade.training.shape import size_range

MOST_EXAMPLES = 8
_EXAMPLE_PIXELS = 24_000_000
_SETTLED_LOOK = 10
"""The channels are chosen anew until so many objects are marked."""
_SIZE_SLACK = 1.15


@cache
def general_model() -> Detector:
    return replace(load(GENERAL_MODEL), finder=general_cascade(), outliner=general_outliner())


def summary(marks: Mapping[int, Marks]) -> str:
    """The first note of a model that has learnt from these."""
    counts = [(len(each.objects), len(each.rejected), len(each.complete)) for each in marks.values()]
    objects, rejected, regions = np.sum([(0, 0, 0), *counts], axis=0)
    return f"Taught by corrections. Objects: {objects}, rejections: {rejected}, accepted regions: {regions}"


class Goal(NamedTuple):
    """What the model is to catch up with."""

    marks: Mapping[int, Marks]
    """In the order of their latest edits."""
    picture: int
    class_names: tuple[str, ...]
    threshold: float


class Search(NamedTuple):
    found: Detections
    model: Detector
    guesses: Guesses | None = None
    """Made when a round first needs them."""


@dataclass(frozen=True, eq=False)
class LiveModel:
    """It never changes: learning and searching give a new one, so a cancelled round leaves no trace."""

    load: Callable[[int], np.ndarray]
    """Gives a picture by its number."""
    start: Detector | None
    channels: tuple[int, ...]
    """Those that the user chose."""
    taught_model: Detector | None = None
    look: Look | None = None
    searches: Mapping[int, Search] = field(default_factory=dict)
    proposals: Mapping[int, Search] = field(default_factory=dict)
    """The general model's."""

    @property
    def detector(self) -> Detector | None:
        return self.taught_model or self.start

    @property
    def base(self) -> Detector:
        """What a round goes on from. A start that is no single `auto` cascade teaches the general one."""
        return (
            self.detector
            if self.detector and isinstance(self.detector.finder, AutoCascade)
            else general_model()
        )

    def is_current(self, picture: int) -> bool:
        return self.detector is None or (
            picture in self.searches and self.searches[picture].model is self.detector
        )

    def found(self, picture: int) -> Detections:
        """By the latest search of the picture, which may be an earlier model's."""
        return self.searches[picture].found if picture in self.searches else Detections.of_boxes()

    def searched(self, picture: int, run: Run) -> "LiveModel":
        if self.detector is None or self.is_current(picture):
            return self
        return replace(self, searches={**self.searches, picture: self._search(self.detector, picture, run)})

    def pyramid(self, picture: int, boxes: np.ndarray, run: Run) -> Pyramids:
        """The picture as it shows objects at about these boxes."""
        scene = self._scene(picture, Detections.of_boxes(boxes))
        return _pyramid(self.look or self._chosen_look([scene], run), scene)[0]

    def taught(self, goal: Goal, run: Run) -> "LiveModel":
        """After one more round."""
        objects = Detections.concatenate([each.objects for each in goal.marks.values()])
        if not len(objects) and self.detector is None:
            return self
        marks = {number: goal.marks.get(number, Marks()) for number in self._chosen(goal, run)}
        scenes = [self._scene(number, own.objects or own.rejected) for number, own in marks.items()]
        look = self.look
        if any(len(scene.boxes) for scene in scenes) and (look is None or len(objects) <= _SETTLED_LOOK):
            look = self._chosen_look(scenes, run)
        if look is None:  # Only empty regions are marked, which show no channel.
            return self
        pyramids, blanks = zip(*run.map(partial(_pyramid, look), scenes), strict=True)
        model = replace(
            self.base,
            color=look.color,
            channels=look.channels,
            channel_count=look.channel_count,
            sizes=self._sizes(objects),
            threshold=goal.threshold,
            pixel_sizes=None,
            size_prior=None,
            skips_blanks=self.base.skips_blanks and not any(blanks),
            notes=(summary(goal.marks), "The accuracy is unmeasured: `covcascade evaluate` measures it"),
        )
        live, examples = self, []
        for (number, own), pyramid in zip(marks.items(), pyramids, strict=True):
            live, guesses = live._with_guesses(model, number, pyramid, number == goal.picture, run)
            examples.append(Example(pyramid, own, guesses))
        return replace(live, taught_model=learn(model, examples, goal.class_names, run), look=look)

    def _with_guesses(
        self, model: Detector, picture: int, pyramid: Pyramids, is_shown: bool, run: Run
    ) -> tuple["LiveModel", Guesses]:
        """Only the picture that is shown is searched again for more sizes, which bounds a round."""
        search, proposals = self.searches.get(picture), self.proposals.get(picture)
        if proposals is None or not _covers(proposals.model, model, is_shown):
            general = replace(
                model, finder=general_cascade(), class_names=("object",), outliner=general_outliner()
            )
            proposals = self._search(general, picture, run)
        if self.detector is None:
            search = proposals
        elif self.detector is not self.base:
            search = self.searched(picture, run).searches[picture]
        elif search is None or not _covers(search.model, model, is_shown):
            search = self._search(model, picture, run)
        guesser = search.model.finder if isinstance(search.model.finder, AutoCascade) else general_cascade()
        guesses = search.guesses or guesses_of(pyramid, guesser, search.found, proposals.found)
        searches = {**self.searches, picture: search._replace(guesses=guesses)}
        return replace(self, searches=searches, proposals={**self.proposals, picture: proposals}), guesses

    def _scene(self, picture: int, objects: Detections) -> Scene:
        return Scene(f"picture {picture + 1}", partial(self.load, picture), objects=objects)

    def _chosen(self, goal: Goal, run: Run) -> list[int]:
        """The pictures of one round: the one last edited, the one shown, and a sample of those with marks."""
        numbers, chosen, pixels = list(goal.marks), [], 0
        for number in dict.fromkeys([*numbers[-1:], goal.picture, *run.rng(2).permutation(numbers).tolist()]):
            chosen.append(number)
            pixels += math.prod(self.load(number).shape[:2])
            if pixels > _EXAMPLE_PIXELS or len(chosen) == MOST_EXAMPLES:
                break
        return chosen

    def _chosen_look(self, scenes: Sequence[Scene], run: Run) -> Look:
        if self.start and isinstance(self.start.finder, AutoCascade):
            return choose_look(scenes, self.start.color, self.channels or self.start.channels, run)
        return choose_look(scenes, None, self.channels, run)

    def _sizes(self, objects: Detections) -> tuple[float, float]:
        """In steps of a third of an octave, so that the scan's grid stays put from round to round."""
        ends = list(self.start.sizes) if self.start else []
        if len(objects):
            low, high = 3 * np.log2(
                np.multiply(size_range(objects.boxes, 0, False), (1 / _SIZE_SLACK, _SIZE_SLACK))
            )
            ends += [2 ** (math.floor(low) / 3), 2 ** (math.ceil(high) / 3)]
        ends = ends or list(self.base.sizes)
        return max(min(ends), SMALLEST_SIZE), max(ends)

    def _search(self, model: Detector, picture: int, run: Run) -> Search:
        detect, image = interruptible(model, run.check).detect, self.load(picture)
        return Search(detect(image, LEAST_SCORE, channels=self.channels, outlines=True, jobs=run.jobs), model)


def _pyramid(look: Look, scene: Scene) -> tuple[Pyramids, bool]:
    """And whether the scene has marks although it would pass for empty."""
    picture = look.render(scene)
    exposure = best_exposure(find_exposures(*picture), scene.boxes)
    is_blank = exposure.content == Content.NOTHING and len(scene.boxes) > 0
    return build_pyramid(picture.pixels, look.color, exposure.levels), is_blank


def _covers(earlier: Detector, later: Detector, in_size: bool) -> bool:
    """Whether a search by one model saw all that the other looks at."""
    has_sizes = earlier.sizes[0] <= later.sizes[0] and earlier.sizes[1] >= later.sizes[1]
    return earlier.channels == later.channels and (has_sizes or not in_size)
