"""The general outliner, which serves models that learnt none and is the start of those that do."""

from pathlib import Path

from threadpoolctl import threadpool_limits

import covcascade
from covcascade.outlining.outliner import Outliner
from covcascade.training.augment import Augmentation
from covcascade.training.outliner import fit_outliner
from covcascade.training.run import Run
from shipping import shapes
from shipping.general import mixed

SETS = ("bubbles", "particles", "nuclei", "stained", "pebbles", "logends", "screws")
_DRAWN_SCENES, _STEPS = 250, 30_000


def build(data: Path, run: Run) -> Outliner:
    prepared = covcascade.prepare(mixed(data, SETS, shapes.scenes(_DRAWN_SCENES, 1)), color="lab").whole()
    with threadpool_limits(1):
        return fit_outliner(prepared, Augmentation(True, True, True, False), None, _STEPS, run.rng(0), run)
