"""`covcascade inspect`."""

import os
from pathlib import Path
from typing import Annotated

import typer

from covcascade.cli.terminal import say
from covcascade.errors import InputError

_SHEET, _PATCHES = Path("sample-crops.png"), Path("chosen-patches.png")


def inspect(
    target: Annotated[str, typer.Argument(metavar="MODEL|DATA", help="A model, or labels in any format.")],
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", metavar="FILE.png", help=f"The picture; by default {_PATCHES} or {_SHEET}."
        ),
    ] = None,
) -> None:
    """Describe a model and draw its patches, or check labels before training on them."""
    from covcascade.io.files import LABEL_SUFFIXES, suffix_of
    from covcascade.models import is_model_file

    path = Path(target)
    if path.is_dir() or (suffix_of(path) in LABEL_SUFFIXES and not is_model_file(path)):
        from covcascade.applications.inspecting.labels import inspect_data

        inspect_data(path, output or _default_sheet(path))
    else:
        _inspect_model(target, output or (_PATCHES if os.access(".", os.W_OK) else None))


def _inspect_model(model: str, picture: Path | None) -> None:
    from covcascade.drawing import save_picture
    from covcascade.evaluation.patches import CAPTION, draw_patches
    from covcascade.io.overwrite import check_writable, writing
    from covcascade.models import load

    if picture and picture.suffix.lower() != ".png":
        raise InputError(f"{picture}: the picture's name must end with .png")
    detector = load(model)
    print(detector.describe())
    if picture:
        check_writable(picture, [model])
        with writing(picture) as draft:
            save_picture(draft, draw_patches(detector))
        say(f"Wrote {picture}. {CAPTION}")


def _default_sheet(data: Path) -> Path | None:
    """None where it can't be written, or where it would become one of the set's images."""
    return None if Path.cwd().is_relative_to(data.resolve()) or not os.access(".", os.W_OK) else _SHEET
