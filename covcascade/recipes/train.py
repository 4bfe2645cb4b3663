"""From a labelled set to a detector, by any recipe."""

from collections.abc import Callable
from pathlib import Path

from threadpoolctl import threadpool_limits

from covcascade.detection.detector import Detector
from covcascade.imaging.mean_object import find_mean_object
from covcascade.recipes.auto.train import train_auto
from covcascade.recipes.paper.train import train_paper
from covcascade.recipes.svm.train import train_svm
from covcascade.scenes import LabelledSet
from covcascade.training.augment import Augmentation
from covcascade.training.preparing import prepare
from covcascade.training.run import Run
from covcascade.training.symmetries import has_own_hue
from covcascade.training.training_set import TrainingSet
from covcascade.training.validation import Trained, choose_threshold

RECIPES: dict[str, Callable[[TrainingSet, Augmentation, Run], Trained]] = {
    "auto": train_auto,
    "paper": train_paper,
    "svm": train_svm,
}


def train_detector(labelled: LabelledSet | TrainingSet, run: Run, checkpoint: Path | None) -> Detector:
    settings = run.settings
    # Threads are ours to spread, and BLAS's own would make sums depend on their number.
    with threadpool_limits(1):
        data = labelled if isinstance(labelled, TrainingSet) else prepare(labelled, run)
        data.require_suits(settings)
        run.report("data", 1, data.notes[0])
        if checkpoint:
            run.keep_steps_in(checkpoint, data.fingerprint())
        run.notes += [
            *data.notes,
            "Objects are taken to be " + ("upright" if data.upright else "at any angle"),
        ]
        any_hue = not has_own_hue(data, run.rng(4))
        augmentation = Augmentation(not data.upright, any_hue, settings.invert, data.crops)
        return detector_from(data, augmentation, run)


def detector_from(data: TrainingSet, augmentation: Augmentation, run: Run) -> Detector:
    settings = run.settings
    trained = RECIPES[settings.recipe](data, augmentation, run)
    finder, threshold = trained.final, choose_threshold(trained, data, run)
    names = data.class_names if finder.class_count == len(data.class_names) else ("+".join(data.class_names),)
    color, mean_object = (
        data.pyramids.color,
        find_mean_object(data.pyramids, data.object_windows, data.aspect),
    )
    return Detector(
        settings.recipe,
        color,
        names,
        data.sizes,
        threshold,
        finder,
        tuple(run.notes),
        mean_object,
        data.look.channels,
        data.look.channel_count,
        data.pixel_sizes,
        not data.pictures.blank_has_objects,
    )
