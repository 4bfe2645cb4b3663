"""Running a command so that a failure is one line on standard error and a non-zero exit."""

import atexit
import gc
import io
import logging
import signal
import sys
from collections.abc import Callable

import typer

from covcascade.cli.terminal import say
from covcascade.errors import InputError


def new_app() -> typer.Typer:
    settings = {"help_option_names": ["-h", "--help"]}
    return typer.Typer(add_completion=False, pretty_exceptions_enable=False, context_settings=settings)


def run_app(app: typer.Typer, name: str | None = None) -> None:
    # A job scheduler's request to stop unwinds like Ctrl-C, so that no half-written draft is left.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    # Numba makes a great many lasting objects, which the collector would search again and again.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    # A failure is one line, without what the decoders and Dask log about it.
    logging.getLogger().addHandler(logging.NullHandler())
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        try:
            app(prog_name=name)
        finally:
            sys.stdout.flush()
    except (InputError, OSError) as error:
        say(f"error: {error}")
        sys.exit(1)
    except MemoryError:
        say("error: there is not enough memory; try fewer --jobs")
        sys.exit(1)


def run_script(command: Callable[..., None]) -> None:
    """Run one function as a program that behaves as the subcommands do."""
    app = new_app()
    app.command(no_args_is_help=True)(command)
    run_app(app)
