"""Training as users call it."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from threading import Event
from typing import Any

import numpy as np

from covcascade.detection.detector import Detector
from covcascade.io.labels import read_labels, select_classes, with_backgrounds
from covcascade.io.labels.builder import pixel_size_of
from covcascade.models import load
from covcascade.recipes.train import prepare_labels, train_detector
from covcascade.records import require
from covcascade.scenes import LabelledSet, Scene
from covcascade.training.progress import Progress
from covcascade.training.run import Run
from covcascade.training.settings import Settings, settings_from
from covcascade.training.training_set import TrainingSet

Paths = str | Path | Sequence[str | Path]
_EVERYWHERE = np.array([[-1e9, -1e9, 1e9, 1e9]])


def train(
    data: str | Path | LabelledSet | TrainingSet,
    *,
    classes: str | Sequence[str] | None = None,
    backgrounds: Paths = (),
    unlabelled: Paths = (),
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
    folders with no object in them, and `unlabelled` are ones that have no labels. `from_model` is a model,
    or its path or name, to go on from. `checkpoint` is a file that keeps the finished stages, for a run that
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

    run = Run(_settings(options), jobs, report, cancel)
    if isinstance(data, TrainingSet):
        require(not (classes or backgrounds or unlabelled), "give classes and further images to `prepare`")
    else:
        data = _prepared(data, classes, backgrounds, unlabelled, run)
    return train_detector(data, run, Path(checkpoint) if checkpoint else None)


def prepare(
    data: str | Path | LabelledSet,
    *,
    classes: str | Sequence[str] | None = None,
    backgrounds: Paths = (),
    unlabelled: Paths = (),
    jobs: int | None = None,
    cancel: Event | None = None,
    **options: Any,
) -> TrainingSet:
    """Read and decode labelled images once, for `train` to use many times. The arguments are `train`'s.

    >>> from covcascade.synthetic import micrographs
    >>> prepare(micrographs(2)).class_names
    ('bubble',)
    """
    run = Run(_settings(options), jobs, cancel=cancel)
    return _prepared(data, classes, backgrounds, unlabelled, run)


def _settings(options: dict[str, Any]) -> Settings:
    old = options.get("from_model")
    return settings_from(options | {"from_model": load(old) if isinstance(old, str | Path) else old})


def _prepared(
    data: str | Path | LabelledSet,
    classes: str | Sequence[str] | None,
    backgrounds: Paths,
    unlabelled: Paths,
    run: Run,
) -> TrainingSet:
    labelled = data if isinstance(data, LabelledSet) else read_labels(data)
    for problem in labelled.problems:
        run.report("data", 0, f"note: {problem}")
    if classes:
        labelled = select_classes(labelled, classes)
    empty = tuple(replace(scene, complete=_EVERYWHERE) for scene in _further_scenes(labelled, backgrounds))
    labelled = replace(labelled, scenes=labelled.scenes + empty)
    prepared = prepare_labels(labelled, run, _further_scenes(labelled, unlabelled))
    return replace(prepared, pixel_sizes=_pixel_sizes(labelled))


def _further_scenes(labelled: LabelledSet, paths: Paths) -> tuple[Scene, ...]:
    """Those of the images at `paths` that the set lacks."""
    listed = [paths] if isinstance(paths, str | Path) else paths
    return with_backgrounds(labelled, listed).scenes[len(labelled.scenes) :] if listed else ()


def _pixel_sizes(labelled: LabelledSet) -> tuple[float, float] | None:
    """The finest and coarsest pixel in µm, if every image with objects is calibrated."""
    sizes = []
    for size in (pixel_size_of(scene) for scene in labelled.scenes if len(scene.boxes)):
        if not size:
            return None
        sizes.append(size)
    return min(sizes), max(sizes)
