"""Training as users call it."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from threading import Event
from typing import Any

from covcascade.detection.detector import Detector
from covcascade.io.files import LABEL_SUFFIXES, suffix_of
from covcascade.io.images import calibration
from covcascade.io.labels import read_labels, select_classes, with_backgrounds
from covcascade.recipes.train import train_detector
from covcascade.records import require
from covcascade.scenes import LabelledSet
from covcascade.training import preparing
from covcascade.training.progress import Progress
from covcascade.training.run import Run
from covcascade.training.settings import settings_from
from covcascade.training.training_set import TrainingSet


def train(
    data: str | Path | LabelledSet | TrainingSet,
    *,
    classes: str | Sequence[str] | None = None,
    backgrounds: Sequence[str | Path] = (),
    jobs: int | None = None,
    checkpoint: str | Path | None = None,
    progress: Callable[[str], object] | None = None,
    on_progress: Callable[[Progress], object] | None = None,
    cancel: Event | None = None,
    **options: Any,
) -> Detector:
    """Learn a detector from labelled images: a path that `read_labels` knows, or a set in memory.

    `options` are those of `covcascade train`, with underscores; None means the default. `feature_spec`
    takes another model's, and keeps its window, colour, descriptors and standardisation.

    `classes` selects ("red,white") or merges ("cell=red+white") classes. `backgrounds` are images or
    folders with no object in them. `checkpoint` is a file that keeps the finished stages, for a run that
    was stopped to resume from. `progress` gets a line for each stage, and `on_progress` gets every
    `Progress` event. Setting `cancel`, from any thread, makes this raise `Cancelled`.

    >>> from covcascade.synthetic import micrographs
    >>> train(micrographs(2), recipe="paper", stages=1, candidates=2).class_names
    ('bubble',)
    """

    def report(event: Progress) -> None:
        if on_progress:
            on_progress(event)
        if progress and event.message:
            progress(str(event))

    run = Run(settings_from(options), jobs, report, cancel)
    if isinstance(data, TrainingSet):
        require(not (classes or backgrounds), "give classes and backgrounds to `prepare`")
    else:
        data = _prepared(data, classes, backgrounds, run)
    return train_detector(data, run, Path(checkpoint) if checkpoint else None)


def prepare(
    data: str | Path | LabelledSet,
    *,
    classes: str | Sequence[str] | None = None,
    backgrounds: Sequence[str | Path] = (),
    jobs: int | None = None,
    cancel: Event | None = None,
    **options: Any,
) -> TrainingSet:
    """Read and decode labelled images once, for `train` to use many times. The arguments are `train`'s.

    >>> from covcascade.synthetic import micrographs
    >>> prepare(micrographs(2)).class_names
    ('bubble',)
    """
    run = Run(settings_from(options), jobs, cancel=cancel)
    return _prepared(data, classes, backgrounds, run)


def _prepared(
    data: str | Path | LabelledSet,
    classes: str | Sequence[str] | None,
    backgrounds: Sequence[str | Path],
    run: Run,
) -> TrainingSet:
    labelled = data if isinstance(data, LabelledSet) else read_labels(data)
    for problem in labelled.problems:
        run.report("data", 0, f"note: {problem}")
    if classes:
        labelled = select_classes(labelled, classes)
    if backgrounds:
        labelled = with_backgrounds(labelled, backgrounds)
    return replace(preparing.prepare(labelled, run), pixel_sizes=_pixel_sizes(labelled))


def _pixel_sizes(labelled: LabelledSet) -> tuple[float, float] | None:
    """The finest and coarsest pixel in µm, if every image with objects is calibrated."""
    sizes = []
    for path in dict.fromkeys(scene.path for scene in labelled.scenes if len(scene.boxes)):
        stated = (
            calibration(path) if path and path.is_file() and suffix_of(path) not in LABEL_SUFFIXES else None
        )
        if not (stated and stated.micrometres):
            return None
        sizes.append(stated.micrometres)
    return min(sizes), max(sizes)
