"""The general model, which learns what any object looks like from many sets at once."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

import covcascade
from covcascade.imaging.pyramid import Pyramids
from covcascade.recipes.auto.plan import RESHAPING, Plan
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
_PHOTOGRAPHS = ("pears", "aquarium", "workers", "pedestrians")
_MOST_IMAGES, _DRAWN_SCENES, _STEPS, _LATER_STEPS = 330, 600, 30_000, 80_000


@dataclass(frozen=True, kw_only=True)
class EitherWayUp(Augmentation):
    """Some windows stay upright, as do those of the models that start from this one.

    Photographs mostly do, and are mostly not inverted, so that it also learns how their objects really look.
    """

    is_photograph: np.ndarray
    """For each picture."""

    def aligned(self, pyramids: Pyramids, windows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        result, is_photograph = (
            super().aligned(pyramids, windows, rng),
            self.is_photograph[windows["picture"]],
        )
        upright = rng.random(len(windows)) < np.where(is_photograph, 0.7, 0.25)
        result["angle"][upright] = rng.normal(0, 0.08, upright.sum())
        natural = rng.random(len(windows)) < np.where(is_photograph, 0.85, 0.4)
        result["gain"][natural] = np.abs(result["gain"][natural])
        return result


def mixed(data: Path, sets: tuple[str, ...], drawn: list[Scene]) -> LabelledSet:
    """Each set and each kind of drawing is a class, so that small ones are drawn more than their share."""
    parts = {name: covcascade.read_labels(data / name / "train.json").scenes[:_MOST_IMAGES] for name in sets}
    parts |= {
        kind: [each for each in drawn if each.name == kind] for kind in sorted({each.name for each in drawn})
    }
    scenes = (
        replace(scene, classes=np.full(len(scene.boxes), number))
        for number, part in enumerate(parts.values())
        for scene in part
    )
    return LabelledSet(tuple(scenes), tuple(parts))


def build(data: Path, run: Run, name: str = "object") -> covcascade.Detector:
    prepared = covcascade.prepare(mixed(data, SETS, shapes.scenes(_DRAWN_SCENES, 0)), color="lab")
    prepared = replace(
        prepared,
        aspect=1.0,
        upright=False,
        all_objects=replace(prepared.all_objects, outlines=None),
        sizes=(9.0, 400.0),
    )
    photographed = np.isin(prepared.all_objects.classes, [SETS.index(name) for name in _PHOTOGRAPHS])
    is_photograph = np.isin(prepared.pictures.scenes, prepared.object_scenes[photographed])
    plan = Plan(None, 1.0, _STEPS, 1.5e-3, 0.2)
    augmentation = EitherWayUp(True, True, True, False, reshaping=RESHAPING, is_photograph=is_photograph)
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
