"""Rebuild the shipped models from the training halves of the sets that datasets.md describes."""

import argparse
import dataclasses
import sys
from functools import partial
from pathlib import Path

import covcascade
from covcascade.models import SHIPPED
from covcascade.scenes import LabelledSet

MODELS = {
    "round": ("round", ("bubbles", "particles"), {"invert": True, "color": "gray"}),
    "head": ("head", ("workers",), {}),
    "pedestrian": ("person", ("pedestrians",), {}),
}
"""Each model's class name, its sets, and its options."""


def build(name: str, data: Path) -> covcascade.Detector:
    class_name, sets, options = MODELS[name]
    parts = [covcascade.read_labels(data / each / "train.json") for each in sets]
    scenes = tuple(scene for part in parts for scene in part.scenes)
    labelled = LabelledSet(scenes, (class_name,), min_size=min(part.min_size for part in parts))
    detector = covcascade.train(labelled, progress=partial(print, file=sys.stderr), **options)
    card = f"Trained on {' and '.join(sets)}. Credit, terms and limits: models/README.md in the package"
    return dataclasses.replace(detector, notes=(*detector.notes, card))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds the sets")
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    arguments = parser.parse_args()
    for name in arguments.models:
        detector = build(name, arguments.data)
        detector.save(SHIPPED / f"{name}.model")
        print(f"{name}\n{detector.describe()}\n")


if __name__ == "__main__":
    main()
