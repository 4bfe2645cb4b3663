"""`covcascade inspect`."""

import os
from pathlib import Path
from typing import Annotated

import typer

from covcascade.errors import InputError

_SHEET = Path("sample-crops.png")


def inspect(
    target: Annotated[str, typer.Argument(metavar="MODEL|DATA", help="A model, or labels in any format.")],
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE.png", help=f"The sheet of crops; by default {_SHEET}."),
    ] = None,
) -> None:
    """Describe a model, or check labels before training on them."""
    from covcascade.cascade.model_file import is_model_file, load
    from covcascade.io.files import LABEL_SUFFIXES, suffix_of

    path = Path(target)
    if path.is_dir() or (suffix_of(path) in LABEL_SUFFIXES and not is_model_file(path)):
        from covcascade.cli.inspect_data import inspect_data

        inspect_data(path, output or _default_sheet(path))
    elif output is not None:
        raise InputError(f"{target}: --output is for labels, and this is not a label file or a folder")
    else:
        print(load(target).describe())


def _default_sheet(data: Path) -> Path | None:
    """None where it can't be written, or where it would become one of the set's images."""
    return None if Path.cwd().is_relative_to(data.resolve()) or not os.access(".", os.W_OK) else _SHEET
