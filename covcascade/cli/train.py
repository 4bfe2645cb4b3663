"""`covcascade train`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from covcascade.cli import options
from covcascade.cli.terminal import noting_compilation, say


def _choice(text: str) -> Any:
    return typer.Option(metavar="NAME", help=text, rich_help_panel="Other recipes and descriptors")


def train(
    data: options.Data,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="MODEL", help="The model file to write.")],
    classes: options.Classes = None,
    channels: options.Channels = None,
    backgrounds: Annotated[
        list[Path] | None,
        typer.Option(metavar="PATH", help="An image or a folder with no object in it. May be repeated."),
    ] = None,
    unlabelled: Annotated[
        list[Path] | None,
        typer.Option(metavar="PATH", help="An image or a folder that has no labels. May be repeated."),
    ] = None,
    labelled: Annotated[
        str | None,
        typer.Option(
            metavar="all|some", help="Whether every object has a label; by default it is worked out."
        ),
    ] = None,
    size: Annotated[
        float | None, typer.Option(metavar="PIXELS", help="The size of objects whose labels are points.")
    ] = None,
    from_model: Annotated[
        str | None,
        typer.Option("--from", metavar="MODEL", help="A model to go on from, with the new labels alone."),
    ] = None,
    invert: Annotated[
        bool, options.flag("Also learn the objects with bright and dark swapped.", "--invert")
    ] = False,
    time: options.Time = None,
    seed: Annotated[
        int, typer.Option(min=0, metavar="N", help="Without --time, the same seed gives the same model.")
    ] = 0,
    jobs: options.Jobs = None,
    recipe: Annotated[str, _choice("auto, or one of the papers' methods: paper or svm.")] = "auto",
    geometry: Annotated[str | None, _choice("straight or polar.")] = None,
    color: Annotated[str | None, _choice("gray, rgb or lab.")] = None,
    descriptor: Annotated[str | None, _choice("covariance, cm, cmi or rm.")] = None,
    stages: options.Stages = None,
    min_detection_rate: options.MinDetectionRate = None,
    min_rejection_rate: options.MinRejectionRate = None,
    margin: options.Margin = None,
    candidates: options.Candidates = None,
    max_learners: options.MaxLearners = None,
    exhaustive: options.Exhaustive = False,
    order: options.Order = None,
    features: options.Features = None,
) -> None:
    """Learn a detector from boxes, outlines or clicks. Twenty labels give a first model."""
    chosen: dict[str, Any] = locals() | {"backgrounds": backgrounds or (), "unlabelled": unlabelled or ()}
    del chosen["data"], chosen["output"]
    from covcascade import api
    from covcascade.io.labels import read_labels
    from covcascade.io.results import claim_output

    labels = read_labels(data)
    protected = [data, *(backgrounds or ()), *(scene.path for scene in labels.scenes if scene.path)]
    checkpoint = output.with_name(f"{output.name}.checkpoint")
    with claim_output(output, protected, model=True):
        try:
            with noting_compilation():
                detector = api.train(labels, **chosen, checkpoint=checkpoint, progress=say)
        except KeyboardInterrupt:
            say("Stopped. The same command goes on from the last finished stage.")
            raise
        detector.save(output)
        checkpoint.unlink(missing_ok=True)
    print(detector.describe())
    say(f"Saved {output}.")
