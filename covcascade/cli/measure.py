"""`covcascade measure`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from covcascade.cli import options
from covcascade.cli.terminal import print_table, say

if TYPE_CHECKING:
    from covcascade.applications.measuring.measurements import Measurements
    from covcascade.detections import PixelSize


def _pixel_size(text: str | None) -> "PixelSize | None":
    if text is None:
        return None
    width, _, height = text.lower().replace("×", "x").partition("x")
    try:
        return float(width), float(height or width)
    except ValueError:
        problem = f"{text!r} is not a number such as 0.65, or a width and a height such as 0.65x0.8."
        raise typer.BadParameter(problem, param_hint="--pixel-size") from None


def measure(
    model: options.Model,
    inputs: options.Inputs,
    output: options.Folder = Path("measurements"),
    pixel_size: Annotated[
        str | None,
        typer.Option(
            metavar="X", help="A pixel's side, or WIDTHxHEIGHT, in place of the files' calibration."
        ),
    ] = None,
    unit: Annotated[
        str | None,
        typer.Option(
            metavar="U", help="The unit of --pixel-size, µm by default. Alone, the unit to convert to."
        ),
    ] = None,
    scale: options.Scale = None,
    channels: options.Channels = None,
    min_score: options.MinScore = None,
    min_size: options.MinSize = None,
    max_size: options.MaxSize = None,
    overlays: options.Overlays = True,
    scores: options.Scores = False,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Outline and measure objects: tables of size, shape and intensity, overlays and a report."""
    from covcascade.applications.measuring.search import MeasuringSearch, given_calibration
    from covcascade.applications.measuring.survey import MEASURE_FILES, Survey
    from covcascade.cli.batches import exit_if_failed, run_into_folder
    from covcascade.models import load

    calibration = given_calibration(_pixel_size(pixel_size), unit)
    search = MeasuringSearch(
        load(model),
        min_score,
        min_size,
        max_size,
        scale=scale,
        channels=channels,
        scores=scores,
        calibration=calibration,
    )
    survey = Survey(search, model, inputs, output, unit, overlays, jobs, scheduler)
    run_into_folder(survey.batch, output, MEASURE_FILES, survey.take)
    print_measurements(survey.measurements)
    exit_if_failed(survey.batch)


def print_measurements(measurements: "Measurements") -> None:
    from covcascade.applications.measuring.report import summary_caption, summary_rows

    print_table(summary_rows(measurements))
    print(summary_caption(measurements))
    for note in measurements.notes:
        say(f"note: {note}")
