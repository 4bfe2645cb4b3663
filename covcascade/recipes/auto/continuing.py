"""Going on from a model with new labels alone, without losing what it knew."""

from dataclasses import replace

import numpy as np

from covcascade.detection.detector import Detector
from covcascade.detection.ensemble import Ensemble, Member
from covcascade.recipes.auto.model import AutoCascade
from covcascade.recipes.auto.network import Network
from covcascade.recipes.auto.plan import plan_for
from covcascade.recipes.auto.pooling import logistic
from covcascade.recipes.auto.train import fit_networks, train_auto
from covcascade.recipes.auto.train_dense_scan import object_samples
from covcascade.training.augment import Augmentation
from covcascade.training.run import Run
from covcascade.training.training_set import TrainingSet
from covcascade.training.validation import Trained

_NAMELESS = ("object", "round")
"""A model of one such class knows no kind of object by name, so new labels rename it."""
_SCAN_SEES = 0.3
"""The old scan serves if it passes this part of the new objects' windows, of which each has several."""
_STEP_SHARE, _RETREAT = 0.5, 0.4


def class_numbers(old: tuple[str, ...], new: tuple[str, ...]) -> tuple[int | None, ...]:
    """Each new class's number among the old ones, or None."""
    if len(old) == len(new) == 1 and (old[0] in _NAMELESS or new[0] == "object"):
        return (0,)
    known = {name.casefold(): number for number, name in enumerate(old)}
    return tuple(known.get(name.casefold()) for name in new)


def newest_cascade(model: Detector) -> AutoCascade:
    finder = model.finder.newest if isinstance(model.finder, Ensemble) else model.finder
    assert isinstance(finder, AutoCascade)
    return finder


def renumbered(data: TrainingSet, old: Detector) -> TrainingSet:
    """With all the old model's classes, whether they have new labels or not."""
    numbers = np.array(class_numbers(old.class_names, data.class_names), np.intp)
    objects = replace(data.all_objects, classes=numbers[data.all_objects.classes])
    return replace(data, all_objects=objects, class_names=old.class_names)


def continue_training(
    data: TrainingSet, augmentation: Augmentation, old: Detector, start: Network | None, run: Run
) -> Trained:
    """The old cascade adapted to the new labels, if it can see them; else a cascade for those alone."""
    cascade, numbers = newest_cascade(old), class_numbers(old.class_names, data.class_names)
    plan = plan_for(data, run.settings, start or cascade.network)
    windows = object_samples(data, cascade.dense, run.rng(9), 256)
    passed = cascade.dense.predict(data.pyramids, windows)[0] == len(cascade.dense.stages)
    if None in numbers or old.finder is not cascade or passed.mean() < _SCAN_SEES:
        return train_auto(data, augmentation, run, plan)._replace(stands_alone=False, size_prior=None)
    data = renumbered(data, old)
    known = tuple(range(len(old.class_names)))
    plan = replace(
        plan, start=cascade.network, steps=plan.steps * _STEP_SHARE, start_classes=known, retreat=_RETREAT
    )
    augmentation = replace(
        augmentation, turns=cascade.turns, mirrors=cascade.mirrors, reshaping=cascade.reshaping
    )
    networks = fit_networks(data, augmentation, cascade.dense, plan, run)
    final, validated = (replace(cascade, network=each) for each in (networks.final, networks.validated))
    return Trained(final, validated, old.threshold)


def _is_told_apart(data: TrainingSet, old: Detector) -> bool:
    """Whether the old model passes over the new objects. The new finder may never have seen the old ones."""
    cascade, windows = newest_cascade(old), data.object_windows
    seen = cascade.network.predict(data.pyramids, cascade.posed(data.pyramids, windows))
    return bool(np.mean(logistic(seen["score"].astype(float)) > old.threshold) < 0.5)


def with_what_it_knew(new: Detector, old: Detector, data: TrainingSet, stands_alone: bool) -> Detector:
    """The new model with the old one's classes and sizes and, unless it `stands_alone`, its finder too."""
    new_names = data.class_names
    numbers = class_numbers(old.class_names, new_names)
    renamed = old.class_names[0] in _NAMELESS and numbers == (0,) and len(old.class_names) == 1
    added = tuple(name for name, number in zip(new_names, numbers, strict=True) if number is None)
    names, finder = (new_names if renamed else old.class_names) + added, new.finder
    if not stands_alone:
        own = tuple(
            names.index(name) if number is None else number
            for name, number in zip(new_names, numbers, strict=True)
        )
        earlier = Member(old.finder, tuple(range(len(old.class_names))), old.threshold)
        finder = Ensemble(
            (
                *(old.finder.members if isinstance(old.finder, Ensemble) else (earlier,)),
                Member(finder, own, new.threshold, bool(added) and _is_told_apart(data, old)),
            )
        )
    sizes = min(old.sizes[0], new.sizes[0]), max(old.sizes[1], new.sizes[1])
    both = old.pixel_sizes and new.pixel_sizes and (*old.pixel_sizes, *new.pixel_sizes)
    pixel_sizes = (min(both), max(both)) if both else None
    return replace(
        new,
        class_names=names,
        finder=finder,
        sizes=sizes,
        pixel_sizes=pixel_sizes,
        outliner=new.outliner or old.outliner,
    )
