"""The arguments and options that several commands and tools share."""

import math
from pathlib import Path
from typing import Annotated, Any

import typer


def _a_number(value: float | None) -> float | None:
    if value is not None and not math.isfinite(value):
        raise typer.BadParameter(f"{value} is not a finite number.")
    return value


def flag(text: str, *names: str) -> Any:
    """An option that takes no value. Typer's help would show it as taking a `<bool>`."""
    return typer.Option(*names, metavar="", help=text)


def _constant(text: str, metavar: str = "N", *names: str) -> Any:
    return typer.Option(
        *names,
        metavar=metavar,
        help=text,
        rich_help_panel="The papers' constants (stage counts and rates need --recipe paper)",
    )


MODEL_HELP = "A model file, or a shipped model: objects, round, head or pedestrian."

Model = Annotated[str, typer.Argument(metavar="MODEL", help=MODEL_HELP)]
Data = Annotated[
    Path, typer.Argument(metavar="DATA", help="A label file or a folder of labels, in any known format.")
]
Inputs = Annotated[
    list[Path], typer.Argument(metavar="INPUT...", help="Images, stacks, folders, videos or label files.")
]
Jobs = Annotated[int | None, typer.Option(metavar="N", help="Threads to use; by default one a core.")]
MinScore = Annotated[
    float | None,
    typer.Option(
        min=0,
        max=1,
        metavar="P",
        callback=_a_number,
        help="The lowest score to keep, in place of the model's threshold.",
    ),
]
MinSize = Annotated[
    float | None,
    typer.Option(
        metavar="PIXELS",
        callback=_a_number,
        help="The smallest object, as the square root of its area.",
    ),
]
MaxSize = Annotated[
    float | None, typer.Option(metavar="PIXELS", callback=_a_number, help="The largest object.")
]
Scale = Annotated[
    float | None,
    typer.Option(
        metavar="F",
        callback=_a_number,
        help="How many times as large objects appear as in training; by default from the calibrations.",
    ),
]
Channels = Annotated[
    str | None, typer.Option(metavar="NUMBERS", help="The channels that show the objects, from 1: 2 or 1,3.")
]
Outlines = Annotated[bool, flag("Give outlines, also from a model that learnt none.", "--outlines")]
Scores = Annotated[bool, flag("Write each score on the pictures that are drawn.", "--scores")]
Classes = Annotated[
    list[str] | None,
    typer.Option(metavar="NAMES", help="Classes to keep (red,white) or to merge (cell=red+white)."),
]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Run on the workers of this Dask scheduler.")
]
Folder = Annotated[Path, typer.Option("--output", "-o", metavar="FOLDER", help="The folder for the results.")]
Overlays = Annotated[bool, flag("Draw the detections into FOLDER/overlays.")]
MinCount = Annotated[int, typer.Option(min=1, metavar="N", help="The fewest bubbles in an image of polymer.")]
MinArea = Annotated[
    float, typer.Option(min=0, max=1, metavar="SHARE", help="The least share of it that they cover.")
]
Time = Annotated[
    float | None,
    typer.Option(metavar="SECONDS", help="The time to train for, in place of a fixed amount of work."),
]
Seeds = Annotated[int, typer.Option(min=1, metavar="N", help="The number of seeds to train with.")]

Stages = Annotated[int | None, _constant("The most stages.")]
MinDetectionRate = Annotated[float | None, _constant("The share of objects a stage keeps.", "P")]
MinRejectionRate = Annotated[float | None, _constant("The share of background it rejects.", "P")]
Margin = Annotated[float | None, _constant("The gap in probability between those two.", "P")]
Candidates = Annotated[int | None, _constant("The patches tried for each learner.")]
MaxLearners = Annotated[int | None, _constant("The most learners in a stage.")]
Exhaustive = Annotated[
    bool, _constant("No coarse stages: scan every window, as the paper does.", "", "--exhaustive")
]
Order = Annotated[int | None, _constant("The order of the moments.")]
Features = Annotated[str | None, _constant("The set of pixel features.", "NAME")]
