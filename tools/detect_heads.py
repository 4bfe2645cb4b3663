"""Find pedestrians, then the head of each."""

from pathlib import Path
from typing import Annotated

import typer

import covcascade
from covcascade.applications.batch import Batch
from covcascade.applications.heads import HEAD_FILES, HeadSearch, write_heads
from covcascade.cli import options
from covcascade.cli.batches import exit_if_failed, run_into_folder
from covcascade.cli.running import run_script


def detect_heads(
    inputs: options.Inputs,
    output: options.Folder = Path("head-results"),
    head_model: Annotated[str, typer.Option(metavar="MODEL", help="The model of heads.")] = "head",
    person_model: Annotated[str, typer.Option(metavar="MODEL", help="The model of people.")] = "pedestrian",
    whole_image: Annotated[
        bool, options.flag("Search everywhere for heads, and not for people.", "--whole-image")
    ] = False,
    min_score: options.MinScore = None,
    min_person_score: options.MinScore = None,
    overlays: options.Overlays = True,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Find pedestrians, then the head around each upper body, and link each head to its person."""
    pedestrians = None if whole_image else covcascade.load(person_model)
    search = HeadSearch(
        covcascade.load(head_model), min_score, pedestrians=pedestrians, min_person_score=min_person_score
    )
    batch = Batch(search, inputs, output / "overlays" if overlays else None, jobs, scheduler)
    run_into_folder(batch, output, HEAD_FILES, lambda results: write_heads(results, output))
    exit_if_failed(batch)


if __name__ == "__main__":
    run_script(detect_heads)
