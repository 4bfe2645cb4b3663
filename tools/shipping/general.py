"""The general model, which learns what any object looks like from many sets at once."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

import covcascade
from covcascade.imaging.pyramid import Pyramids
from covcascade.recipes.auto.plan import Plan
from covcascade.recipes.auto.train import fit_networks, train_auto
from covcascade.recipes.train import detector_from
from covcascade.scenes import LabelledSet, Scene
from covcascade.training.augment import Augmentation
from covcascade.training.run import Run
from shipping import shapes

SETS = (
    *("bubbles", "particles", "cells", "nuclei", "stained", "pebbles", "logends", "screws"),
    *("pears", "aquarium", "traffic", "workers", "pedestrians"),
)
"""Only sets whose terms allow it."""
_THRESHOLD = 0.6
"""Lenient, since it proposes objects of kinds that it has not seen."""
_MOST_IMAGES, _DRAWN_SCENES, _STEPS, _LATER_STEPS = 200, 600, 36_000, 24_000


@dataclass(frozen=True)
class EitherWayUp(Augmentation):
    """A third of the windows stay upright, as do those of the models that start from this one."""

    def aligned(self, pyramids: Pyramids, windows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        result, upright = super().aligned(pyramids, windows, rng), rng.random(len(windows)) < 1 / 3
        result["angle"][upright] = rng.normal(0, 0.08, upright.sum())
        return result


def mixed(data: Path, sets: tuple[str, ...], drawn: list[Scene]) -> LabelledSet:
    """Each set is a class, so that the small ones are drawn more often than their share."""
    parts = [covcascade.read_labels(data / name / "train.json").scenes[:_MOST_IMAGES] for name in sets]
    scenes = (
        replace(scene, classes=np.full(len(scene.boxes), number))
        for number, part in enumerate([*parts, drawn])
        for scene in part
    )
    return LabelledSet(tuple(scenes), (*sets, "drawn"))


def build(data: Path, run: Run, name: str = "object") -> covcascade.Detector:
    prepared = covcascade.prepare(mixed(data, SETS, shapes.scenes(_DRAWN_SCENES, 0)), color="lab")
    prepared = replace(
        prepared,
        aspect=1.0,
        upright=False,
        all_objects=replace(prepared.all_objects, outlines=None),
        sizes=(9.0, 400.0),
    )
    plan, augmentation = Plan(None, 1.0, _STEPS, 1.5e-3, 0.2), EitherWayUp(True, True, True, False)
    # The second round starts with the hard background that the first one's network points out.
    with threadpool_limits(1):
        trained = train_auto(prepared, augmentation, run, plan)
        first = trained.final
        plan = Plan(first.network, 1.0, _LATER_STEPS, 1.2e-3, 0.1, tuple(range(first.class_count)))
        network = fit_networks(prepared, augmentation, first.dense, plan, run).final
        detector = detector_from(
            trained._replace(final=replace(first, network=network)), prepared, augmentation, run
        )
    network = detector.finder.network
    network = replace(network, outputs=(*network.outputs[:-1], ("classes", 1)))
    finder = replace(detector.finder, network=network, nested=(), stages=())
    return replace(
        detector,
        class_names=(name,),
        finder=finder,
        channel_count=0,
        skips_blanks=True,
        notes=(),
        threshold=_THRESHOLD,
    )
