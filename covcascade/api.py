"""Training as users call it."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from covcascade.cascade.detector import Detector
from covcascade.io.labels import read_labels, select_classes, with_backgrounds
from covcascade.scenes import LabelledSet
from covcascade.training.recipes import train_detector
from covcascade.training.run import Run
from covcascade.training.settings import settings_from


def train(
    data: str | Path | LabelledSet,
    *,
    classes: str | Sequence[str] | None = None,
    backgrounds: Sequence[str | Path] = (),
    jobs: int | None = None,
    checkpoint: str | Path | None = None,
    progress: Callable[[str], None] | None = None,
    **options: Any,
) -> Detector:
    """Learn a detector from labelled images, in any format that `read_labels` knows.

    `options` are those of `covcascade train`: `recipe`, `geometry`, `color`, `descriptor`, `features`,
    `order`, `seed`, `time`, `invert`, `stages`, `min_detection_rate`, `min_rejection_rate`, `margin`,
    `candidates` and `max_learners`. None means the default.

    `classes` selects ("red,white") or merges ("cell=red+white") classes. `backgrounds` are images or
    folders with no object in them. `checkpoint` is a file that keeps the finished stages, for a run that
    was stopped to resume from. `progress` gets a line for each stage.
    """
    run = Run(settings_from(options), jobs, progress)
    labelled = data if isinstance(data, LabelledSet) else read_labels(data)
    if classes:
        labelled = select_classes(labelled, classes)
    if backgrounds:
        labelled = with_backgrounds(labelled, backgrounds)
    return train_detector(labelled, run, Path(checkpoint) if checkpoint else None)
