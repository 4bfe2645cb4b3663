"""The whole job in a minute, with no download."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from skimage import data

from covcascade import api, drawing, synthetic
from covcascade.detections import Detections
from covcascade.evaluation import Evaluation, evaluate
from covcascade.io.overwrite import check_writable, writing
from covcascade.models import load

MODEL_FILE = "demo.model"
SYNTHETIC_FILES = ("demo-synthetic-1.png", "demo-synthetic-2.png", "demo-synthetic-3.png")
COINS_FILE = "demo-coins.png"
_SHAPE = (384, 512)


def check_demo_outputs(folder: Path) -> None:
    for name in (MODEL_FILE, *SYNTHETIC_FILES, COINS_FILE):
        check_writable(folder / name)


def learn_bubbles(
    folder: Path, seconds: float, jobs: int | None = None, progress: Callable[[str], None] | None = None
) -> Evaluation:
    """Train on synthetic micrographs, score on fresh ones, and save the model and some pictures."""
    training = synthetic.micrographs(8, seed=1, shape=_SHAPE)
    detector = api.train(training, time=seconds, jobs=jobs, progress=progress)
    detector.save(folder / MODEL_FILE)
    evaluation = evaluate(detector, synthetic.micrographs(8, seed=2, shape=_SHAPE), outlines=True, jobs=jobs)
    for name, scene, found in zip(
        SYNTHETIC_FILES, evaluation.labelled.scenes, evaluation.found, strict=False
    ):
        _save(folder / name, scene.load(), found[found.scores >= evaluation.threshold])
    return evaluation


def find_coins(folder: Path, jobs: int | None = None) -> Detections:
    """Run the shipped `round` model on scikit-image's photograph of 24 coins, and save the picture."""
    photograph = data.coins()
    found = load("round").detect(photograph, outlines=True, jobs=jobs)
    _save(folder / COINS_FILE, photograph, found)
    return found


def _save(path: Path, image: np.ndarray, found: Detections) -> None:
    with writing(path) as draft:
        drawing.save_picture(draft, found.draw(image))
