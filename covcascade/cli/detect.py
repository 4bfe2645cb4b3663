"""`covcascade detect`."""

from pathlib import Path
from typing import Annotated

import typer

from covcascade.cli import options


def detect(
    model: options.Model,
    inputs: options.Inputs,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            metavar="OUT",
            help="A .json, .csv or .geojson file, or a folder with --format. By default, CSV is printed.",
        ),
    ] = None,
    format: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="coco or csv (a file); yolo, labelme, imagej, masks or geojson (a folder)."
        ),
    ] = None,
    min_score: options.MinScore = None,
    min_size: options.MinSize = None,
    max_size: options.MaxSize = None,
    scale: options.Scale = None,
    channels: options.Channels = None,
    outlines: options.Outlines = False,
    draw: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Save annotated images and videos here.")
    ] = None,
    scores: options.Scores = False,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Find objects in images and videos."""
    from covcascade.applications.batch import Batch
    from covcascade.applications.search import Search
    from covcascade.cli.batches import advise_on_sizes, exit_if_failed, run_batch
    from covcascade.io.overwrite import locked
    from covcascade.io.results import check_output, write_results
    from covcascade.io.results.formats import result_format
    from covcascade.models import load

    format = result_format(output, format)
    with locked(output):
        detector = load(model)
        outlines |= format == "masks"
        search = Search(
            detector,
            min_score,
            min_size,
            max_size,
            scale=scale,
            channels=channels,
            outlines=outlines,
            scores=scores,
        )
        batch = Batch(search, inputs, draw, jobs, scheduler)
        given = batch.inputs
        pictures = [source.path for source in given.sources]
        protected = {Path(model), *given.protected}
        check_output(output, protected, format, pictures=pictures, class_names=detector.class_names)
        run_batch(batch, output, lambda results: write_results(output, results, format, given.category_ids))
    advise_on_sizes(batch)
    exit_if_failed(batch)
