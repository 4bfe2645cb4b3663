"""The loop of marking, learning and correcting, for the napari plugin or a notebook to drive."""

import os
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from threading import Event, RLock
from typing import Self

import numpy as np
import numpy.typing as npt

from covcascade.applications.annotating import clicks, doubt
from covcascade.applications.annotating.autosave import read_autosave, write_autosave
from covcascade.applications.annotating.guesses import LEAST_SCORE
from covcascade.applications.annotating.learner import Learner, State
from covcascade.applications.annotating.live_model import MOST_EXAMPLES, Goal, LiveModel, summary
from covcascade.applications.annotating.marks import BOX, CLICK, OUTLINE, Marks, marked, row_at
from covcascade.applications.annotating.pictures import list_pictures
from covcascade.applications.annotating.store import FOLDER_NAME, LabelStore
from covcascade.detection.detector import Detector
from covcascade.detections import Detections
from covcascade.errors import InputError
from covcascade.geometry.boxes import box_sizes
from covcascade.imaging.channels import ChannelChoice, parse_channels
from covcascade.io.overwrite import check_writable
from covcascade.models import load
from covcascade.recipes.auto.continuing import class_numbers
from covcascade.records import require

_PathLike = str | os.PathLike[str]
_THRESHOLD, _UNDOABLE = 0.5, 100
_TIME_TO_SHOW = 0.08
"""Seconds in which an edit can be drawn before learning takes the cores."""


class Annotator:
    """Marks on a folder, a stack or a video, and a model that learns from them as they are made.

    Each edit is saved at once in the folder `labels`, by default `covcascade-labels` beside the images. The
    model starts from `model`, or else from where work on those labels stopped; without `resume` it learns
    them afresh. It learns when `update` is called. With `on_update` it also does so unasked, on a thread that
    calls this function with None after each round, or with an error. Positions are x, y in pixels.

    >>> from PIL import Image
    >>> from covcascade.synthetic import micrograph
    >>> image, boxes = micrograph(np.random.default_rng(0))
    >>> Image.fromarray(image).save(path := getfixture("tmp_path") / "bubbles.png")
    >>> with Annotator(path) as annotator:
    ...     annotator.add_box(boxes[0])
    ...     annotator.update()
    ...     len(annotator.marks.objects), len(annotator.proposed) > 3
    (1, True)
    """

    def __init__(
        self,
        images: _PathLike,
        model: Detector | _PathLike | None = None,
        *,
        labels: _PathLike | None = None,
        channels: ChannelChoice = None,
        resume: bool = True,
        jobs: int | None = None,
        seed: int = 0,
        on_update: Callable[[Exception | None], object] | None = None,
    ) -> None:
        self.images = Path(images).absolute()
        self.pictures = list_pictures(self.images)
        home = self.images if self.images.is_dir() else self.images.parent
        self.labels = home / FOLDER_NAME if labels is None else Path(labels).absolute()
        """The folder of the marks, which `train` takes as its data."""
        start = load(os.fspath(model)) if isinstance(model, str | os.PathLike) else model
        saved = read_autosave(self.labels) if start is None and resume else None
        start = start or saved
        is_named = start and class_numbers(start.class_names, ("",)) != (0,)
        self._store = LabelStore(self.labels, self.pictures, start.class_names if start and is_named else ())
        marks = self._store.marks
        self.index = next(reversed(marks), 0)
        """The number of the picture that is being marked."""
        self._threshold = min(max(start.threshold, LEAST_SCORE), 0.99) if start else _THRESHOLD
        self._load = lru_cache(MOST_EXAMPLES + 2)(lambda number: self.pictures[number].load())
        self._undecided = lru_cache(1)(
            lambda found, marks, least: marks.undecided(found[found.scores >= least])
        )
        unlearnt = 0 if saved and summary(marks) in saved.notes else sum(map(len, marks.values()))
        state = State(LiveModel(self._load, start, parse_channels(channels)), unlearnt)
        self._learner = Learner(state, jobs, seed, on_update or (lambda _: None), self.autosave)
        self._history: deque[tuple[int, Marks, State]] = deque(maxlen=_UNDOABLE)
        self._offers: list[doubt.Offer] = []
        self._is_eager, self._lock, self._saved = on_update is not None, RLock(), self._to_save()
        self._task = self._learner.pursue(self._goal()) if self._is_eager else None

    @property
    def image(self) -> np.ndarray:
        return self._load(self.index)

    @property
    def class_names(self) -> tuple[str, ...]:
        return self._store.class_names

    @property
    def marks(self) -> Marks:
        """This picture's `objects`, `rejected` false alarms and `complete` regions."""
        return self._store.marks.get(self.index, Marks())

    @property
    def proposed(self) -> Detections:
        """The detections that reach the threshold, less those that a mark speaks of."""
        proposed = self._undecided(self._learner.state.live.found(self.index), self.marks, self.threshold)
        return replace(proposed, class_names=self.class_names)

    @property
    def objects(self) -> Detections:
        """The marked objects and then the proposed ones."""
        both = Detections.concatenate([self.marks.objects, self.proposed])
        return replace(both, class_names=self.class_names)

    @property
    def threshold(self) -> float:
        """Setting it searches nothing again."""
        return self._threshold

    @threshold.setter
    def threshold(self, score: float) -> None:
        require(LEAST_SCORE <= score < 1, f"the threshold lies from {LEAST_SCORE} to below 1, not {score}")
        self._threshold = float(score)

    @property
    def model(self) -> Detector | None:
        """The one that made the proposals, with the present threshold. None until there is one."""
        if (model := self._learner.state.live.detector) is None:
            return None
        return replace(
            model, threshold=self.threshold, class_names=self.class_names[: len(model.class_names)]
        )

    @property
    def is_current(self) -> bool:
        """Whether the model has learnt from every mark, and has searched this picture."""
        return self._learner.state.is_current(self.index)

    @property
    def can_undo(self) -> bool:
        return bool(self._history)

    def go_to(self, picture: int) -> None:
        last = len(self.pictures) - 1
        require(0 <= picture <= last, f"the pictures are 0 to {last}, not {picture}")
        self._load(picture)
        with self._changing():
            self.index = picture

    def add_point(self, x: float, y: float, kind: int = 0) -> None:
        """Mark the object at a point, of the class `kind`: the one that is shown there, or a new one."""
        with self._changing():
            height, width = self.image.shape[:2]
            require(0 <= x < width and 0 <= y < height, "this point lies outside the image")
            shown, origins = self.objects, self.marks.objects.columns["origin"]
            if (row := row_at(shown, x, y)) is not None:
                self._add(
                    shown[row],
                    kind,
                    origins[row] if row < len(origins) and origins[row] in (BOX, OUTLINE) else CLICK,
                )
                return
            sizes = box_sizes(
                Detections.concatenate([each.objects for each in self._store.marks.values()]).boxes
            )
            live, run = self._learner.state.live, self._learner.run_for(self._goal())
            pyramids = live.pyramid(self.index, clicks.rough_box(x, y, sizes), run)
            box = clicks.box_at(live.base, pyramids, complex(x, y), sizes, self.marks.rejected.boxes)
            self._add(clicks.outlined(live.base, pyramids, box, is_exact=False), kind, CLICK)

    def add_box(self, box: npt.ArrayLike, kind: int = 0) -> None:
        """Mark the object that fills a box of x0, y0, x1, y1."""
        with self._changing():
            live, boxes = self._learner.state.live, clicks.drawn(box, self.image.shape).boxes
            pyramids = live.pyramid(self.index, boxes, self._learner.run_for(self._goal()))
            self._add(clicks.outlined(live.base, pyramids, boxes, is_exact=True), kind, BOX)

    def add_outline(self, polygon: npt.ArrayLike, kind: int = 0) -> None:
        """Mark an object by its (k, 2) outline. The model learns to outline likewise."""
        with self._changing():
            outlines = clicks.drawn(polygon, self.image.shape)
            require(outlines.areas[0] >= 1, "this outline encloses nothing")
            self._add(replace(Detections.of_boxes(outlines.boxes), outlines=outlines), kind, OUTLINE)

    def reject(self, x: float, y: float) -> bool:
        """Make background of the object shown at a point, or else take back a rejection. False if neither."""
        with self._changing():
            marks, shown = self.marks, self.objects
            if (row := row_at(shown, x, y)) is not None:
                self._edit(marks.with_rejection(shown[row]))
            elif (row := row_at(marks.rejected, x, y)) is not None:
                self._edit(replace(marks, rejected=marks.rejected[np.arange(len(marks.rejected)) != row]))
            return row is not None

    def accept(self, box: npt.ArrayLike | None = None) -> None:
        """Mark all that is shown in a box, by default the whole picture. The rest of it is background."""
        with self._changing():
            region = clicks.drawn([0, 0, *self.image.shape[1::-1]] if box is None else box, self.image.shape)
            self._edit(self.marks.with_region(region.boxes[0], self.proposed))

    def undo(self) -> None:
        """Take back the last edit and what the model learnt from it, and go to its picture."""
        with self._changing():
            require(self._history, "there is nothing to undo")
            self._store.write(*self._history[-1][:2])
            self.index, _, self._learner.state = self._history.pop()

    def add_class(self, name: str) -> int:
        """Gives its number."""
        self.rename_class(len(self.class_names), name)
        return len(self.class_names) - 1

    def rename_class(self, kind: int, name: str) -> None:
        with self._changing():
            self._store.name_class(kind, name)

    def update(self) -> None:
        """Return once the model has learnt from every mark, and has searched this picture."""
        while True:
            with self._lock:
                task = self._task if self._is_eager and self._task else self._learner.pursue(self._goal())
            task.result()
            if self.is_current:
                return

    def least_sure(self, cancel: Event | None = None) -> doubt.Offer:
        """The picture and the box where most scores lie near the threshold. It avoids earlier ones."""
        self.updated_model()
        run = self._learner.run_for(self._goal(), cancel)
        live = doubt.with_more_searches(self._learner.state.live, len(self.pictures), run)
        self._learner.keep_searches(live)
        self._offers.append(doubt.least_sure(live, self._goal(), self._offers))
        return self._offers[-1]

    def updated_model(self) -> Detector:
        """`model`, after `update`."""
        self.update()
        if (model := self.model) is None:
            raise InputError("there is no model yet: mark an object first")
        return model

    def save_model(self, path: _PathLike) -> None:
        """With all that is marked so far. It replaces no picture or label file."""
        check_writable(Path(path), model=True)
        self.updated_model().save(Path(path))

    def autosave(self) -> None:
        """Keep the model and the threshold beside the marks. It is done after learning, and by `close`."""
        if self._saved != (latest := self._to_save()):
            write_autosave(self.labels, self.model if self._store.marks else None)
            self._saved = latest

    def close(self) -> None:
        """Stop learning, and keep the threshold. The marks are on disk already."""
        with self._lock:
            self._is_eager = False
        self._learner.stop()
        self.autosave()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _goal(self) -> Goal:
        return Goal(self._store.marks, self.index, self.class_names, self.threshold)

    @contextmanager
    def _changing(self) -> Iterator[None]:
        with self._lock:
            self._learner.cancel()
            try:
                yield
            finally:
                if self._is_eager:
                    self._task = self._learner.pursue(self._goal(), _TIME_TO_SHOW)

    def _add(self, new: Detections, kind: int, origin: int) -> None:
        require(0 <= kind < len(self.class_names), f"there is no class {kind}")
        self._edit(self.marks.with_object(marked(replace(new, classes=np.array([kind], np.intp)), origin)))

    def _edit(self, marks: Marks) -> None:
        """On disk first, so that nothing is shown that a crash would lose."""
        before, state = self.marks, self._learner.state
        self._store.write(self.index, marks)
        self._history.append((self.index, before, state))
        self._learner.state = state._replace(unlearnt=state.unlearnt + max(len(marks) - len(before), 1))

    def _to_save(self) -> tuple[LiveModel, float, tuple[str, ...]]:
        return self._learner.state.live, self.threshold, self.class_names
