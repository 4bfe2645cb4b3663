"""Clocks and inputs that the tables share."""

import gc
import subprocess
import sys
import timeit
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

import numpy as np
from PIL import Image

from covcascade.detections import Detections
from covcascade.io.results import ImageResult
from covcascade.synthetic import micrograph

Rows = Iterator[list[str]]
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


def save_micrograph(path: Path, shape: tuple[int, int], count: int | None = None) -> ImageResult:
    """Draw one, and give its true boxes as a result that can be written in any label format."""
    image, boxes = micrograph(np.random.default_rng(2024), shape, count)
    Image.fromarray(image).save(path, compress_level=1)
    return ImageResult(path.name, path, 1, None, *shape, as_detections(boxes))


def as_detections(boxes: np.ndarray, scores: np.ndarray | None = None) -> Detections:
    return Detections(boxes, np.ones(len(boxes)) if scores is None else scores, np.zeros(len(boxes), np.intp))
