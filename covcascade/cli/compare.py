"""`covcascade compare`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from covcascade.cli import options
from covcascade.cli.terminal import noting_compilation, print_table, say


def _axis(text: str) -> Any:
    return typer.Option(metavar="NAMES", help=text, rich_help_panel="The grid: lists, such as cm,rm")


def compare(
    data: options.Data,
    test: Annotated[Path, typer.Option(metavar="DATA", help="Labelled images to score on.")],
    output: options.Folder = Path("comparison"),
    geometry: Annotated[list[str] | None, _axis("straight, polar; by default both.")] = None,
    color: Annotated[list[str] | None, _axis("gray, rgb, lab; by default what suits the data.")] = None,
    descriptor: Annotated[list[str] | None, _axis("covariance (the default), cm, cmi, rm.")] = None,
    features: Annotated[list[str] | None, _axis("Sets of pixel features, as in train.")] = None,
    recipe: Annotated[list[str] | None, _axis("paper (the default), svm, auto.")] = None,
    seeds: options.Seeds = 3,
    time: options.Time = None,
    classes: options.Classes = None,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
    stages: options.Stages = None,
    min_detection_rate: options.MinDetectionRate = None,
    min_rejection_rate: options.MinRejectionRate = None,
    margin: options.Margin = None,
    candidates: options.Candidates = None,
    max_learners: options.MaxLearners = None,
    exhaustive: options.Exhaustive = False,
    order: options.Order = None,
) -> None:
    """Train a grid of geometries, colours and descriptors on the same samples, and report on them."""
    arguments = dict(locals())
    from covcascade.applications import comparison
    from covcascade.evaluation.comparison_report import CAPTION, summary_rows

    try:
        with noting_compilation():
            results = comparison.compare(**arguments, progress=say)
    except KeyboardInterrupt:
        say("Stopped. The same command goes on from the last finished run.")
        raise
    print_table(summary_rows(results))
    print(CAPTION)
    say(f"Wrote {output / comparison.TABLE} and {output / comparison.REPORT}.")
