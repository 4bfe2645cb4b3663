"""`covcascade evaluate`."""

import itertools
import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from covcascade.cli import options
from covcascade.cli.terminal import noting_compilation, print_table, progress_bar, say

if TYPE_CHECKING:
    from covcascade.evaluation import Evaluation


def evaluate(
    model: options.Model,
    data: options.Data,
    report: Annotated[
        Path | None,
        typer.Option(metavar="FILE.html", help="Write a report with curves and pictures of the mistakes."),
    ] = None,
    as_json: Annotated[bool, options.flag("Print the figures as JSON.", "--json")] = False,
    by_stage: Annotated[
        bool, options.flag("Add miss rate and false positives per window, by stage.", "--by-stage")
    ] = False,
    classes: options.Classes = None,
    min_score: options.MinScore = None,
    min_size: options.MinSize = None,
    max_size: options.MaxSize = None,
    scale: options.Scale = None,
    channels: options.Channels = None,
    outlines: options.Outlines = False,
    jobs: options.Jobs = None,
) -> None:
    """Score a model on labelled images that it did not train on."""
    from covcascade import evaluation
    from covcascade.io.labels import read_labels
    from covcascade.io.results import check_output
    from covcascade.models import load

    detector = load(model)
    labelled = read_labels(data, split="test")
    check_output(report, [model, data, *(scene.path for scene in labelled.scenes if scene.path)])
    for problem in labelled.problems:
        say(f"note: {problem}")
    done = itertools.count(1)
    with noting_compilation(), progress_bar("images", len(labelled.scenes)) as update:
        result = evaluation.evaluate(
            detector,
            labelled,
            jobs=jobs,
            classes=classes,
            min_score=min_score,
            sizes=(min_size, max_size),
            scale=scale,
            channels=channels,
            outlines=outlines,
            by_stage=by_stage,
            on_image=lambda: update(next(done), ""),
        )
    if as_json:
        print(json.dumps(result.to_dict()))
    else:
        print_evaluation(result)
    if report:
        from covcascade.evaluation.report import write_report

        write_report(result, report, model)
        say(f"Wrote {report}.")


def print_evaluation(result: "Evaluation") -> None:
    from covcascade.evaluation import tables

    if result.overall:
        print_table(tables.accuracy_rows(result))
        print(tables.accuracy_caption(result), *result.notes, sep="\n")
    if result.overall and result.stages:
        print()
    if result.stages:
        print_table(tables.stage_rows(result.stages))
        print(tables.stage_caption(result.stages))
