"""From twenty labels to measurements, through the same files as a user's, with no download."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
from skimage import data

from covcascade import api, drawing, synthetic
from covcascade.applications.measuring.measurements import Measurements
from covcascade.applications.measuring.survey import measure
from covcascade.detections import Detections
from covcascade.evaluation import Evaluation, evaluate
from covcascade.geometry.boxes import box_sizes
from covcascade.io.overwrite import check_writable, writing
from covcascade.io.results import ImageResult, write_results
from covcascade.models import load

LABELLED, PHOTOS, MEASUREMENTS, MODEL_FILE = "demo-labelled", "demo-photos", "demo-measurements", "demo.model"
SYNTHETIC_FILES = ("demo-synthetic-1.png", "demo-synthetic-2.png", "demo-synthetic-3.png")
COINS_FILE = "demo-coins.png"
PIXEL_SIZE = 0.5
"""In µm."""
_SHAPE, _LABELS_AN_IMAGE = (384, 512), (7, 7, 6)


class Demo:
    """Call its steps in turn. Each leaves its files in `folder`."""

    def __init__(self, folder: Path, jobs: int | None = None) -> None:
        for name in (MODEL_FILE, *SYNTHETIC_FILES, COINS_FILE):
            check_writable(folder / name, model=name == MODEL_FILE)
        for name in (LABELLED, PHOTOS, MEASUREMENTS):
            check_writable(folder / name, folder=True)
        self._folder, self._jobs = folder, jobs
        self._fresh = synthetic.micrographs(8, seed=2, shape=_SHAPE)

    def label(self) -> None:
        """Outline a few of the bubbles in each of three micrographs, as labelme files."""
        drawn, rng, labels = synthetic.micrographs(3, seed=1, shape=_SHAPE), np.random.default_rng(0), []
        for scene, count in zip(drawn.scenes, _LABELS_AN_IMAGE, strict=True):
            path = self._save(Path(LABELLED, scene.name), scene.load())
            chosen = scene.objects[rng.permutation(len(scene.boxes))[:count]]
            chosen = replace(chosen, outlines=chosen.shapes, class_names=drawn.class_names)
            labels.append(ImageResult(scene.name, path, scene.image_id, None, *_SHAPE, chosen))
        write_results(self._folder / LABELLED, labels, "labelme")

    def train(self, seconds: float | None, progress: Callable[[str], None]) -> None:
        detector = api.train(self._folder / LABELLED, time=seconds, jobs=self._jobs, progress=progress)
        detector.save(self._folder / MODEL_FILE)

    def measure(self) -> Measurements:
        """The bubbles of fresh micrographs."""
        photos = [self._save(Path(PHOTOS, scene.name), scene.load()) for scene in self._fresh.scenes]
        model, output = self._folder / MODEL_FILE, self._folder / MEASUREMENTS
        return measure(model, photos, output, pixel_size=PIXEL_SIZE, jobs=self._jobs)

    def true_diameters(self) -> np.ndarray:
        """Of the bubbles that were drawn in those, in µm."""
        return PIXEL_SIZE * box_sizes(np.concatenate([scene.boxes for scene in self._fresh.scenes]))

    def score(self) -> Evaluation:
        """Against the bubbles that were drawn, with pictures of the first few micrographs."""
        evaluation = evaluate(load(self._folder / MODEL_FILE), self._fresh, jobs=self._jobs)
        for name, scene, found in zip(SYNTHETIC_FILES, self._fresh.scenes, evaluation.found, strict=False):
            self._save(Path(name), found[found.scores >= evaluation.threshold].draw(scene.load()))
        return evaluation

    def find_coins(self) -> Detections:
        """With the shipped `round` model, in scikit-image's photograph of 24 coins."""
        photograph = data.coins()
        found = load("round").detect(photograph, jobs=self._jobs)
        self._save(Path(COINS_FILE), found.draw(photograph))
        return found

    def _save(self, name: Path, picture: np.ndarray) -> Path:
        with writing(self._folder / name) as draft:
            drawing.save_picture(draft, picture)
        return self._folder / name
