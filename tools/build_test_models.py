"""Write the small models that the tests keep for the current format version, with what they find."""

import json
from pathlib import Path

import covcascade
from covcascade.detection.model_file import FORMAT_VERSION
from covcascade.synthetic import micrographs

FOLDER = Path(__file__).parents[1] / "tests" / "engine" / "models"
OPTIONS = {
    "auto": {"time": 12},
    "paper": {"geometry": "polar", "stages": 8, "min_rejection_rate": 0.75, "max_learners": 8},
    "svm": {},
}

if __name__ == "__main__":
    for recipe, options in OPTIONS.items():
        path = FOLDER / f"format-{FORMAT_VERSION}-{recipe}.model"
        if not path.exists():  # A released model is never replaced: it is the proof that it still opens.
            detector = covcascade.train(micrographs(12, seed=1), recipe=recipe, **options)
            detector.save(path)
            found = detector.detect(micrographs(1, seed=9).scenes[0].load(), 0)[:3]
            recorded = {"boxes": found.boxes.round(2).tolist(), "scores": found.scores.round(4).tolist()}
            path.with_suffix(".json").write_text(json.dumps(recorded) + "\n")
