"""Find and size the bubbles in micrographs, and pick out the images that hold polymer."""

from pathlib import Path
from typing import Annotated

import typer

import covcascade
from covcascade.applications.batch import Batch
from covcascade.applications.polymers import POLYMER_FILES, BubbleSearch, PolymerSurvey
from covcascade.applications.sizing import PolymerRule, size_figures
from covcascade.cli import options
from covcascade.cli.batches import exit_if_failed, run_into_folder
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
    survey = PolymerSurvey(pixel_size, unit, PolymerRule(min_count, min_area))
    search = BubbleSearch(covcascade.load(model), min_score, min_size, max_size)
    batch = Batch(search, inputs, output / "overlays" if overlays else None, jobs, scheduler)
    run_into_folder(batch, output, POLYMER_FILES, lambda results: survey.write(results, output))
    rule = f"{min_count} or more bubbles that cover at least {100 * min_area:g}% of the image"
    print(f"Images with polymer: {survey.polymer_images:,} of {batch.pictures:,} ({rule})")
    for size_unit, diameters in survey.diameters().items():
        if sizes := size_figures(diameters):
            print(
                f"Diameters of {len(diameters):,} whole bubbles, in {size_unit}: D10 {sizes.d10:.4g}, "
                f"D50 {sizes.d50:.4g}, D90 {sizes.d90:.4g}, Sauter mean {sizes.sauter_mean:.4g}"
            )
    exit_if_failed(batch)


if __name__ == "__main__":
    run_script(detect_polymers)
