"""From a labelled set to a detector, by any recipe."""

from collections.abc import Callable
from pathlib import Path

from threadpoolctl import threadpool_limits

from covcascade import __version__
from covcascade.cascade.detector import Detector
from covcascade.imaging.portrait import mean_object
from covcascade.records import require
from covcascade.scenes import LabelledSet
from covcascade.training.augment import Augmentation
from covcascade.training.auto import train_auto
from covcascade.training.corpus import Corpus, prepare
from covcascade.training.paper import train_paper
from covcascade.training.run import Run
from covcascade.training.svm import train_svm
from covcascade.training.symmetries import has_own_hue, has_up
from covcascade.training.threshold import Trained, choose_threshold

RECIPES: dict[str, Callable[[Corpus, Augmentation, Run], Trained]] = {
    "auto": train_auto,
    "paper": train_paper,
    "svm": train_svm,
}


def train_detector(labelled: LabelledSet, run: Run, checkpoint: Path | None) -> Detector:
    settings = run.settings
    require(settings.recipe in RECIPES, f"the recipe is one of {', '.join(RECIPES)}, not {settings.recipe!r}")
    # Threads are ours to spread, and BLAS's own would make sums depend on their number.
    with threadpool_limits(1):
        corpus = prepare(labelled, run)
        run.say(corpus.notes[0])
        if checkpoint:
            data = (corpus.checksum(), corpus.class_names, corpus.sizes, corpus.crops, corpus.pyramids.color)
            run.keep_steps_in(checkpoint, repr((__version__, settings, data)))
        upright = has_up(corpus, run.rng(1))
        run.notes += [*corpus.notes, "Objects are taken to be " + ("upright" if upright else "at any angle")]
        any_hue = not has_own_hue(corpus, run.rng(4))
        augmentation = Augmentation(not upright, any_hue, settings.invert, corpus.crops)
        trained = RECIPES[settings.recipe](corpus, augmentation, run)
        finder, threshold = trained.final, choose_threshold(trained, corpus, run)
    names = (
        corpus.class_names
        if finder.class_count == len(corpus.class_names)
        else ("+".join(corpus.class_names),)
    )
    color, portrait = (
        corpus.pyramids.color,
        mean_object(corpus.pyramids, corpus.object_windows, corpus.aspect),
    )
    return Detector(
        settings.recipe, color, names, corpus.sizes, threshold, finder, tuple(run.notes), portrait
    )
