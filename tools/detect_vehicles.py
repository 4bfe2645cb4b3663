"""Count the vehicles in aerial images or video, with a model of your own."""

from pathlib import Path
from typing import Annotated

import typer

import covcascade
from covcascade.applications.batch import Batch
from covcascade.applications.search import Search
from covcascade.applications.vehicles import VEHICLE_FILES, write_vehicles
from covcascade.cli import options
from covcascade.cli.batches import exit_if_failed, run_into_folder
from covcascade.cli.running import run_script


def detect_vehicles(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A model trained on your vehicles.")],
    inputs: options.Inputs,
    output: options.Folder = Path("vehicle-results"),
    min_score: options.MinScore = None,
    min_size: options.MinSize = None,
    max_size: options.MaxSize = None,
    overlays: options.Overlays = True,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Find the vehicles in aerial images or video, and count them in each frame."""
    detector = covcascade.load(model)
    search = Search(detector, min_score, min_size, max_size)
    batch = Batch(search, inputs, output / "overlays" if overlays else None, jobs, scheduler)
    run_into_folder(
        batch, output, VEHICLE_FILES, lambda found: write_vehicles(found, output, detector.class_names)
    )
    exit_if_failed(batch)


if __name__ == "__main__":
    run_script(detect_vehicles)
