"""Write the small models that the tests keep for the current format version, with what they find."""

import json
from dataclasses import replace
from pathlib import Path

import covcascade
from covcascade.detection.model_file import FORMAT_VERSION
from covcascade.geometry.outlines import Outlines
from covcascade.scenes import LabelledSet
from covcascade.synthetic import micrographs

FOLDER = Path(__file__).parents[1] / "tests" / "engine" / "models"
OPTIONS = {
    "auto": {"steps": 600},
    "paper": {"geometry": "polar", "stages": 8, "min_rejection_rate": 0.75, "max_learners": 8},
    "svm": {},
}


def with_outlines(labelled: LabelledSet) -> LabelledSet:
    tables = (replace(scene.objects, outlines=Outlines.of_ellipses(scene.boxes)) for scene in labelled.scenes)
    scenes = (replace(scene, objects=table) for scene, table in zip(labelled.scenes, tables, strict=True))
    return replace(labelled, scenes=tuple(scenes))


if __name__ == "__main__":
    for recipe, options in OPTIONS.items():
        path = FOLDER / f"format-{FORMAT_VERSION}-{recipe}.model"
        if not path.exists():  # A released model is never replaced: it is the proof that it still opens.
            detector = covcascade.train(with_outlines(micrographs(12, seed=1)), recipe=recipe, **options)
            detector.save(path)
            found = detector.detect(micrographs(1, seed=9).scenes[0].load(), 0)[:3]
            recorded = {"boxes": found.boxes.round(2).tolist(), "scores": found.scores.round(4).tolist()}
            path.with_suffix(".json").write_text(json.dumps(recorded) + "\n")
