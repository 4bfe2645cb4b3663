"""Training as users call it."""

from collections.abc import Callable, Sequence
from pathlib import Path
from threading import Event
from typing import Any

from covcascade.detection.detector import Detector
from covcascade.io.labels import read_labels, select_classes, with_backgrounds
from covcascade.recipes.train import train_detector
from covcascade.records import require
from covcascade.scenes import LabelledSet
from covcascade.training import training_set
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
        data = _labelled(data, classes, backgrounds)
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
    return training_set.prepare(_labelled(data, classes, backgrounds), run)


def _labelled(
    data: str | Path | LabelledSet, classes: str | Sequence[str] | None, backgrounds: Sequence[str | Path]
) -> LabelledSet:
    labelled = data if isinstance(data, LabelledSet) else read_labels(data)
    if classes:
        labelled = select_classes(labelled, classes)
    return with_backgrounds(labelled, backgrounds) if backgrounds else labelled
