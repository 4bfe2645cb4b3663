"""Find and size the bubbles in micrographs, and pick out the images that hold polymer."""

from pathlib import Path
from typing import Annotated

import typer

import covcascade
from covcascade.applications.batch import Batch
from covcascade.applications.measuring.search import given_calibration
from covcascade.applications.polymers import POLYMER_FILES, BubbleSearch, PolymerRule, PolymerSurvey
from covcascade.cli import options
from covcascade.cli.batches import advise_on_sizes, exit_if_failed, run_into_folder
from covcascade.cli.running import run_script


def detect_polymers(
    inputs: options.Inputs,
    output: options.Folder = Path("polymer-results"),
    model: Annotated[str, typer.Option("--model", metavar="MODEL", help=options.MODEL_HELP)] = "round",
    pixel_size: Annotated[
        float | None,
        typer.Option(metavar="WIDTH", help="A pixel's width, in place of the TIFF's calibration."),
    ] = None,
    unit: Annotated[str, typer.Option(metavar="NAME", help="The unit of --pixel-size.")] = "µm",
    min_count: options.MinCount = PolymerRule.min_count,
    min_area: options.MinArea = PolymerRule.min_area,
    min_score: options.MinScore = None,
    min_size: options.MinSize = None,
    max_size: options.MaxSize = None,
    overlays: options.Overlays = True,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Find and size the bubbles in micrographs, and pick out the images that hold polymer."""
    survey, calibration = PolymerSurvey(PolymerRule(min_count, min_area)), given_calibration(pixel_size, unit)
    search = BubbleSearch(covcascade.load(model), min_score, min_size, max_size, calibration=calibration)
    batch = Batch(search, inputs, output / "overlays" if overlays else None, jobs, scheduler)
    run_into_folder(batch, output, POLYMER_FILES, lambda results: survey.write(results, output))
    rule = f"{min_count} or more round bubbles that cover at least {100 * min_area:g}% of the image"
    print(f"Images with polymer: {survey.polymer_images:,} of {batch.pictures:,} ({rule})")
    for size_unit, tally in survey.measurements.totals().items():
        if tally.whole:
            sizes = "D10 {d10:.4g}, D50 {d50:.4g}, D90 {d90:.4g}, Sauter mean {sauter_mean:.4g}"
            print(
                f"Diameters of {tally.whole:,} whole bubbles, in {size_unit}:",
                sizes.format(**tally.figures()),
            )
    advise_on_sizes(batch)
    exit_if_failed(batch)


if __name__ == "__main__":
    run_script(detect_polymers)
