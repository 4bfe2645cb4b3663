"""Rebuild the shipped models from the training halves of the sets that datasets.md marks for shipping."""

import argparse
import dataclasses
import sys
from pathlib import Path

from shipping import general, outliner, shapes

import covcascade
from covcascade.detection.finding import GENERAL_OUTLINER
from covcascade.detection.model_file import write_record
from covcascade.models import SHIPPED
from covcascade.scenes import LabelledSet
from covcascade.training.progress import Progress
from covcascade.training.run import Run
from covcascade.training.settings import Settings

ROUND_OPTIONS = {"invert": True, "color": "gray", "steps": 12_000}
MODELS = {
    "round": ("round", ("bubbles", "particles", "nuclei", "logends"), ROUND_OPTIONS),
    "head": ("head", ("workers",), {}),
    "pedestrian": ("person", ("pedestrians",), {}),
}
"""Each model's class name, its sets, and its options."""
ALL = ("objects", "outliner", *MODELS)
"""In this order, as the later ones start from the first two."""
_DRAWN_SCENES = 60
_ROUND_THRESHOLD = 0.68
"""Near the best F1 on each set's training half. What is held back of their mixture suits none."""
_COPIES = {"bubbles": 12}
"""A set of a few images would be drowned by the others."""


def show(event: Progress) -> None:
    if event.message:
        print(event, file=sys.stderr)


def build(name: str, data: Path) -> covcascade.Detector:
    if name == "objects":
        return with_card(
            general.build(data, Run(Settings(), on_progress=show)), (*general.SETS, "drawn shapes")
        )
    class_name, sets, options = MODELS[name]
    parts = [covcascade.read_labels(data / each / "train.json") for each in sets]
    parts = [
        dataclasses.replace(part, scenes=part.scenes * _COPIES.get(each, 1))
        for each, part in zip(sets, parts, strict=True)
    ]
    drawn = (
        shapes.scenes(_DRAWN_SCENES, 2, round_only=True) + shapes.mottled(20, 3) if name == "round" else []
    )
    scenes = (*(scene for part in parts for scene in part.scenes), *drawn)
    labelled = LabelledSet(scenes, (class_name,), min_size=max(part.min_size for part in parts))
    detector = covcascade.train(labelled, on_progress=show, labelled="all", **options)
    if name == "round":  # Smaller objects are mostly specks, and would take most of a scan's time.
        detector = dataclasses.replace(
            detector, sizes=(10.0, detector.sizes[1]), threshold=_ROUND_THRESHOLD, notes=()
        )
    return with_card(detector, (*sets, *["drawn discs"] * bool(drawn)))


def with_card(detector: covcascade.Detector, sources: tuple[str, ...]) -> covcascade.Detector:
    """A shipped model is told nothing of its users' channels."""
    card = f"Trained on {', '.join(sources)}. Credit, terms and limits: models/README.md in the package"
    return dataclasses.replace(detector, notes=(*detector.notes, card), channel_count=0, skips_blanks=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds the sets")
    parser.add_argument("--models", nargs="+", choices=ALL, default=ALL)
    arguments = parser.parse_args()
    for name in filter(arguments.models.__contains__, ALL):
        if name == "outliner":
            write_record(outliner.build(arguments.data, Run(Settings(), on_progress=show)), GENERAL_OUTLINER)
        else:
            detector = build(name, arguments.data)
            detector.save(SHIPPED / f"{name}.model")
            print(f"{name}\n{detector.describe()}\n")


if __name__ == "__main__":
    main()
