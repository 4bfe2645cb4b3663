"""Running an annotator's methods off the window's thread, and reporting back by signals."""

import traceback
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from threading import Event
from typing import Any

import numpy as np
from qtpy.QtCore import QObject, Signal

from covcascade.applications.annotating.annotator import Annotator
from covcascade.applications.measuring.survey import MEASURE_FILES, measure
from covcascade.detection.detector import Detector
from covcascade.errors import Cancelled, InputError
from covcascade.gui.exporting import numbered
from covcascade.gui.snapshot import Snapshot
from covcascade.io.results import ImageResult


class Controller(QObject):
    """Edits run in order on one thread. Longer jobs run on another, so that editing can go on beside them."""

    changed = Signal(object)
    """With a `Snapshot`."""
    told = Signal(str)
    failed = Signal(str)
    progressed = Signal(str, float)
    """With a job's title, which is empty at its end, and the part of it that is done."""
    offered = Signal(object)
    """With a box to look at."""

    def __init__(self) -> None:
        super().__init__()
        self.annotator: Annotator | None = None
        self.options: dict[str, Any] = {}
        """For each annotator that is opened."""
        self._edits, self._jobs = (ThreadPoolExecutor(1, f"covcascade-{name}") for name in ("edits", "jobs"))
        self._cancel, self._latest, self.is_closed = Event(), object(), False
        self._published: Snapshot | None = None
        self._job: Future[None] | None = None

    def open(self, images: Path, model: Detector | str | Path | None = None, **options: Any) -> None:
        """If that fails, what was open stays so."""

        def replace_annotator() -> None:
            if self.annotator:
                self.annotator.autosave()
            opened = Annotator(images, model, **self.options, **options, on_update=self._on_update)
            self._close_annotator()
            self.annotator = opened
            self._pass_over_damage(opened)
            self.told.emit(f"Labels are saved as you go, in\n{opened.labels}")

        self._queue(replace_annotator)

    def edit(self, change: Callable[[Annotator], object]) -> None:
        self._queue(lambda: self.annotator and change(self.annotator))

    def offer_least_sure(self) -> None:
        def offer(annotator: Annotator, cancel: Event) -> None:
            picture, region = annotator.least_sure(cancel)
            self._queue(lambda: self._show_offer(annotator, picture, region))

        self._start_on_annotator("Looking for doubts", offer)

    def save_model(self, path: Path) -> None:
        def save(annotator: Annotator, _: Event) -> None:
            annotator.save_model(path)
            self.told.emit(f"Saved the model as\n{path}")

        self._start_on_annotator("Saving the model", save)

    def measure(self) -> None:
        """Into a folder beside the labels: a new one, or that of a run that was stopped."""

        def run(annotator: Annotator, cancel: Event) -> None:
            folders = (annotator.labels.with_name(name) for name in numbered("measurements"))
            output = next(
                each for each in folders if not any((each / file).exists() for file in MEASURE_FILES)
            )
            counts, total = [], len(annotator.pictures)

            def on_picture(result: ImageResult) -> None:
                if cancel.is_set():
                    raise Cancelled
                counts.append(len(result.detections))
                self.progressed.emit(f"Measuring: {len(counts):,} of {total:,}", len(counts) / total)

            model = annotator.updated_model()
            failures = measure(
                model, annotator.images, output, on_picture=on_picture, **self.options
            ).failures
            done = f"Measured {sum(counts):,} objects in {len(counts):,} of {total:,} images. "
            done += f"The report:\n{output / 'report.html'}"
            if failures:
                raise InputError(f"{done}\nThe first failure: {failures[0]}")
            self.told.emit(done)

        self._start_on_annotator("Measuring", run)

    def start(self, title: str, job: Callable[[Event], object]) -> None:
        """The job gets an event that `stop` sets."""
        if self._job and not self._job.done():
            self.failed.emit("another task is running: wait for it, or stop it")
            return
        self._cancel = cancel = Event()
        self.progressed.emit(title, 0)

        def run() -> None:
            self._edits.submit(int).result()  # The job follows the edits that were made before it.
            self._reporting(lambda: job(cancel))
            self.progressed.emit("", 0)

        self._job = self._jobs.submit(run)

    def stop(self) -> None:
        self._cancel.set()

    def close(self) -> None:
        """The edits that are waiting are still saved."""
        if not self.is_closed:
            self.stop()
            self.is_closed = True
            self._jobs.shutdown(wait=False)
            self._edits.shutdown()
            self._reporting(self._close_annotator)

    def _pass_over_damage(self, annotator: Annotator) -> None:
        """The panel needs a first picture to show."""
        for picture in (annotator.index, *range(len(annotator.pictures))):
            with suppress(InputError):
                return annotator.go_to(picture)

    def _close_annotator(self) -> None:
        annotator, self.annotator = self.annotator, None
        if annotator:
            annotator.close()

    def _start_on_annotator(self, title: str, job: Callable[[Annotator, Event], object]) -> None:
        self.start(title, lambda cancel: self.annotator and job(self.annotator, cancel))

    def _queue(self, action: Callable[[], object]) -> None:
        """Of the actions that pile up, as from a slider, only the last is followed by a snapshot."""
        self._latest = token = object()

        def run() -> None:
            self._reporting(action)
            if token is self._latest:
                self._reporting(self._publish)

        with suppress(RuntimeError):  # A round or a job may end just after the window has closed.
            self._edits.submit(run)

    def _publish(self) -> None:
        if self.annotator:
            self._published = Snapshot.of(self.annotator, self._published)
            self.changed.emit(self._published)

    def _show_offer(self, annotator: Annotator, picture: int, region: np.ndarray) -> None:
        if annotator is self.annotator:
            annotator.go_to(picture)
            self._publish()
            self.offered.emit(region)
            self.told.emit("The model is least sure here. Correct what is wrong in this view.")

    def _on_update(self, error: Exception | None) -> None:
        if error:
            self._report(error)
        else:
            self._queue(lambda: None)

    def _reporting(self, action: Callable[[], object]) -> None:
        try:
            action()
        except Cancelled:
            self.told.emit("Stopped.")
        except Exception as error:  # A thread of the pool would keep it to itself.
            self._report(error)

    def _report(self, error: Exception) -> None:
        is_expected = isinstance(error, InputError | OSError)
        if not is_expected:
            traceback.print_exception(error)
        self.failed.emit(str(error) if is_expected else f"{type(error).__name__}: {error}")
