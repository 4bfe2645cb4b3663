"""`covcascade gui`."""

from pathlib import Path
from typing import Annotated

import typer

from covcascade.cli import options


def gui(
    folder: Annotated[
        Path | None,
        typer.Argument(metavar="[FOLDER]", help="A folder of images, an image, a stack or a video."),
    ] = None,
    from_model: Annotated[
        str | None, typer.Option("--from", metavar="MODEL", help=f"To start from. {options.MODEL_HELP}")
    ] = None,
    labels: Annotated[
        Path | None,
        typer.Option(
            metavar="FOLDER", help="Where to keep the labels; by default covcascade-labels in FOLDER."
        ),
    ] = None,
    channels: options.Channels = None,
    jobs: options.Jobs = None,
) -> None:
    """Mark a few objects in napari, see what the model finds, correct it and measure."""
    from covcascade.gui.launch import run_window

    run_window(folder, from_model, labels=labels, channels=channels, jobs=jobs)
