"""The `covcascade` command. Each subcommand imports the library only when it runs, to keep `--help` quick."""

from typing import Annotated

import typer

from covcascade import __version__
from covcascade.cli import compare, demo, detect, evaluate, gui, inspect, measure, train
from covcascade.cli.running import new_app, run_app

app = new_app()
for command in (
    demo.demo,
    train.train,
    detect.detect,
    measure.measure,
    gui.gui,
    evaluate.evaluate,
    compare.compare,
    inspect.inspect,
):
    app.command(no_args_is_help=command not in (demo.demo, gui.gui))(command)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"covcascade {__version__}")
        raise typer.Exit


@app.callback(no_args_is_help=True)
def _covcascade(
    version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, metavar="", help="Print the version."
        ),
    ] = False,
) -> None:
    """Find, outline and measure objects in images, from a few labels, on a CPU."""


def main() -> None:
    run_app(app, "covcascade")
