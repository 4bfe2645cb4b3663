"""Timing tasks and commands, and printing the tables."""

import contextlib
import gc
import subprocess
import sys
import tempfile
import timeit
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from benchmarks.timings.inputs import SHAPES, save_scene
from covcascade.io.results import ImageResult

Rows = Iterator[list[str]]
Task = tuple[str, Callable[[], object], int]
"""A name, what to time, and how often."""
TOOLS = Path(__file__).resolve().parents[2]


def seconds(task: Callable[[], object], repeats: int = 3) -> float:
    """The shortest of some runs, with the garbage collector on, as users have it."""
    return min(timeit.repeat(task, gc.enable, repeat=repeats, number=1))


def shown(duration: float) -> str:
    return f"{1000 * duration:.3g} ms" if duration < 0.1 else f"{duration:.2f} s"


def print_rows(title: str, rows: Rows) -> None:
    """As a Markdown table, whose first row is its header."""
    print(f"\n{title}\n")
    for number, row in enumerate(rows):
        print(f"| {' | '.join(row)} |", flush=True)
        if number == 0:
            print("|---" + "|---:" * (len(row) - 1) + "|")


def command(line: str, *paths: Path) -> list[str]:
    """`line` starts with a subcommand of covcascade or with the file name of a tool."""
    first, *words = line.split()
    program = [str(TOOLS / first)] if first.endswith(".py") else ["-m", "covcascade", first]
    return [sys.executable, *program, *words, *map(str, paths)]


def run(line: str, *paths: Path, environment: Mapping[str, str] | None = None) -> str:
    """What the command says on standard error."""
    done = subprocess.run(command(line, *paths), capture_output=True, text=True, env=environment)
    if done.returncode:
        raise SystemExit(f"{line}: {done.stderr}")
    return done.stderr


def by_size(tasks: Callable[[ImageResult], Iterator[Task]]) -> Rows:
    """A row a task and a column a size. `tasks` gets the truth of the scene that lies ready."""
    times: dict[str, list[str]] = {}
    for shape in SHAPES:
        with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
            for name, task, repeats in tasks(save_scene(shape)):
                times.setdefault(name, []).append(shown(seconds(task, repeats)))
    yield ["", *(f"{width}×{height}" for height, width in SHAPES)]
    yield from ([name, *cells] for name, cells in times.items())
