"""The general model, which learns what any object looks like from many sets at once."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

import covcascade
from covcascade.imaging.pyramid import Pyramids
from covcascade.recipes.train import detector_from
from covcascade.scenes import LabelledSet, Scene
from covcascade.training.augment import Augmentation
from covcascade.training.run import Run
from covcascade.training.settings import Settings
from shipping import shapes

SETS = (
    *("bubbles", "particles", "cells", "nuclei", "stained", "pebbles", "logends", "screws"),
    *("pears", "aquarium", "traffic", "workers", "pedestrians"),
)
"""Only sets whose terms allow it."""
_MOST_IMAGES, _DRAWN_SCENES, _STEPS = 200, 600, 36_000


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
    prepared = replace(prepared, aspect=1.0, upright=False, sizes=(9.0, 400.0))
    run.settings = Settings(steps=_STEPS)
    with threadpool_limits(1):
        detector = detector_from(prepared, EitherWayUp(True, True, True, False), run)
    network = detector.finder.network
    network = replace(network, outputs=(*network.outputs[:-1], ("classes", 1)))
    finder = replace(detector.finder, network=network, nested=())
    return replace(detector, class_names=(name,), finder=finder, channel_count=0, skips_blanks=True)
