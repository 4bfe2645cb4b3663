"""From a labelled set to a detector, by any recipe."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from threadpoolctl import threadpool_limits

from covcascade.detection.detector import Detector
from covcascade.detection.finding import general_outliner
from covcascade.imaging.mean_object import find_mean_object
from covcascade.outlining.outliner import Outliner
from covcascade.recipes.auto.continuing import (
    continue_training,
    newest_cascade,
    renumbered,
    with_what_it_knew,
)
from covcascade.recipes.auto.general import general_embedding
from covcascade.recipes.auto.plan import inverting_for, plan_for, reshaping_for, suits_general_model
from covcascade.recipes.auto.points import with_boxes_for_points
from covcascade.recipes.auto.scattered import with_inferred_labels
from covcascade.recipes.auto.train import train_auto
from covcascade.recipes.paper.train import train_paper
from covcascade.recipes.svm.train import train_svm
from covcascade.records import require
from covcascade.scenes import LabelledSet, Scene
from covcascade.training.augment import Augmentation
from covcascade.training.outliner import fit_outliner
from covcascade.training.preparing import prepare
from covcascade.training.run import Run
from covcascade.training.shape import with_long_tail
from covcascade.training.symmetries import has_own_hue
from covcascade.training.training_set import TrainingSet
from covcascade.training.validation import Trained, choose_threshold

RECIPES: dict[str, Callable[[TrainingSet, Augmentation, Run], Trained]] = {
    "auto": train_auto,
    "paper": train_paper,
    "svm": train_svm,
}


_OUTLINE_STEPS, _OUTLINE_STEPS_AN_OBJECT = 2400, 4
_FADING, _DISGUISING = 0.4, 0.45
_USUAL_QUALITY = 0.72
"""What judging the outlines leaves of a typical score."""


def prepare_labels(labelled: LabelledSet, run: Run, unlabelled: Sequence[Scene] = ()) -> TrainingSet:
    with threadpool_limits(1):
        notes = len(run.notes)
        data = prepare(with_boxes_for_points(labelled, run), unlabelled, general_embedding, run)
        data, run.notes[notes:] = replace(data, notes=(*data.notes, *run.notes[notes:])), []
        return data


def train_detector(labelled: LabelledSet | TrainingSet, run: Run, checkpoint: Path | None) -> Detector:
    settings, old = run.settings, run.settings.from_model
    data = labelled if isinstance(labelled, TrainingSet) else prepare_labels(labelled, run)
    data.require_suits(settings)
    run.report("data", 1, data.notes[0])
    # Threads are ours to spread, and BLAS's own would make sums depend on their number.
    with threadpool_limits(1):
        if checkpoint:
            run.keep_steps_in(checkpoint, data.fingerprint())
        run.notes += [
            *data.notes,
            "Objects are taken to be " + ("upright" if data.upright else "at any angle"),
        ]
        augmentation = Augmentation(
            not data.upright, not has_own_hue(data, run.rng(4)), settings.invert, data.crops
        )
        augmentation = replace(
            augmentation, fading=_FADING * data.scarcity, disguising=_DISGUISING * data.scarcity
        )
        if settings.recipe != "auto":
            require(not data.unlabelled_scenes, "--unlabelled needs the auto recipe")
            return detector_from(RECIPES[settings.recipe](data, augmentation, run), data, augmentation, run)
        data = replace(data, sizes=with_long_tail(data.sizes, data.all_objects.boxes))
        augmentation = replace(augmentation, reshaping=reshaping_for(data))
        if old:
            data = replace(data, aspect=newest_cascade(old).aspect)
        data, start = with_inferred_labels(data, augmentation, newest_cascade(old) if old else None, run)
        if old:
            trained = continue_training(data, augmentation, old, start, run)
            return _continued(trained, data, augmentation, old, run)
        augmentation = replace(augmentation, inverting=inverting_for(data, run.rng(12)))
        plan = plan_for(data, settings, start if suits_general_model(data, settings) else None)
        run.notes += ["It started from the general model"] * (plan.start is not None)
        return detector_from(train_auto(data, augmentation, run, plan), data, augmentation, run)


def _continued(
    trained: Trained, data: TrainingSet, augmentation: Augmentation, old: Detector, run: Run
) -> Detector:
    fitted = renumbered(data, old) if trained.stands_alone else data
    return with_what_it_knew(
        detector_from(trained, fitted, augmentation, run), old, data, trained.stands_alone
    )


def _outliner_for(data: TrainingSet, augmentation: Augmentation, run: Run) -> Outliner | None:
    outlines, old = data.all_objects.outlines, run.settings.from_model
    if outlines is None or not outlines.present.any() or run.settings.recipe != "auto":
        return old.outliner if old else None
    steps = min(
        50 + _OUTLINE_STEPS_AN_OBJECT * int(outlines.present.sum()),
        _OUTLINE_STEPS,
        run.settings.steps or math.inf,
    )
    start = (old and old.outliner) or general_outliner()
    return run.step(partial(fit_outliner, data, augmentation, start, steps, run=run))


def detector_from(trained: Trained, data: TrainingSet, augmentation: Augmentation, run: Run) -> Detector:
    """A recipe's result with its outliner, its threshold, and what it needs to know of its images."""
    finder, outliner = trained.final, _outliner_for(data, augmentation, run)
    old = run.settings.from_model
    # The threshold of a model that had an outliner allows for it already.
    is_allowed_for = old and old.outliner and trained.stands_alone
    if outliner and trained.usual_threshold and not is_allowed_for:
        trained = trained._replace(usual_threshold=trained.usual_threshold * _USUAL_QUALITY)
    threshold = choose_threshold(trained, outliner, data, run)
    return Detector(
        run.settings.recipe,
        data.pyramids.color,
        data.class_names if finder.class_count == len(data.class_names) else ("+".join(data.class_names),),
        data.sizes,
        threshold,
        finder,
        tuple(run.notes),
        find_mean_object(data.pyramids, data.object_windows, data.aspect),
        data.look.channels,
        data.look.channel_count,
        data.pixel_sizes,
        not data.pictures.blank_has_objects,
        outliner,
        trained.size_prior,
    )
