"""Start-up, and each feature by the size of its image."""

import os
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import covcascade
from benchmarks.timings.measuring import Rows, run, save_micrograph, seconds, shown
from covcascade.evaluation.report import write_report
from covcascade.io.results import ImageResult, write_results

SHAPES = ((64, 64), (480, 640), (1518, 2024))
COMMANDS = (
    "detect round scene.png -o found.csv",
    "detect round scene.png -o found.csv --draw drawn",
    "evaluate round labels.csv",
    "evaluate round labels.csv --by-stage --report report.html",
    "inspect labels.csv",
    "detect_polymers.py scene.png",
    "detect_heads.py scene.png",
    "detect_vehicles.py round scene.png",
)
RECIPES = ({"time": 5}, {"recipe": "paper", "stages": 3}, {"recipe": "svm"})

Task = tuple[str, Callable[[], object], int]
"""A name, what to time, and how often."""


def start_up() -> Rows:
    save_micrograph(Path("scene.png"), SHAPES[1])
    detect = partial(run, "detect round scene.png", environment=os.environ | {"NUMBA_CACHE_DIR": "kernels"})
    said: list[str] = []
    yield ["Whole process", "Time"]
    yield ["`covcascade --help`", shown(seconds(partial(run, "--help"), 5))]
    first = shown(seconds(lambda: said.append(detect()), 1))
    yield [
        f"The first `detect`, {'with' if 'Compiling' in said[0] else 'WITHOUT'} a note that it compiles",
        first,
    ]
    yield ["`detect` on one 640×480 picture, kernels cached", shown(seconds(detect, 5))]


def library() -> Rows:
    return _by_size(_library_tasks)


def commands() -> Rows:
    return _by_size(lambda _: ((f"`{line}`", partial(run, line), 2) for line in COMMANDS))


def recipes() -> Rows:
    for options in RECIPES:  # So that no figure includes compilation.
        _prepare(SHAPES[0])
        covcascade.train("labels.csv", **options | {"time": 1})
    return _by_size(_recipe_tasks)


def _prepare(shape: tuple[int, int]) -> ImageResult:
    truth = save_micrograph(Path("scene.png"), shape)
    write_results("labels.csv", [truth])
    return truth


def _by_size(tasks: Callable[[ImageResult], Iterator[Task]]) -> Rows:
    times: dict[str, list[str]] = {}
    for shape in SHAPES:
        for name, task, repeats in tasks(_prepare(shape)):
            times.setdefault(name, []).append(shown(seconds(task, repeats)))
    yield ["", *(f"{width}×{height}" for height, width in SHAPES)]
    yield from ([name, *cells] for name, cells in times.items())


def _library_tasks(truth: ImageResult) -> Iterator[Task]:
    image, boxes = covcascade.read_image("scene.png"), truth.detections.boxes
    yield "`read_image`, PNG", partial(covcascade.read_image, "scene.png"), 5
    for name in ("round", "head", "pedestrian"):
        yield f"`detect`, `{name}`", partial(covcascade.load(name).detect, image), 3
    yield "`Detections.draw`", partial(truth.detections.draw, image), 3
    for name in ("region_covariance", "central_moments", "moment_invariants", "radial_moments"):
        yield f"`{name}` of each object", partial(getattr(covcascade, name), image, boxes), 3
    evaluate = partial(covcascade.evaluate, covcascade.load("round"), "labels.csv")
    yield "`evaluate`", evaluate, 2
    yield "`evaluate`, by stage", partial(evaluate, by_stage=True), 2
    yield "`write_report`", partial(write_report, evaluate(), "report.html"), 2


def _recipe_tasks(_: ImageResult) -> Iterator[Task]:
    image = covcascade.read_image("scene.png")
    for options in RECIPES:
        name = ", ".join(f"{option}={value!r}" for option, value in options.items())
        yield f"`train({name})`", partial(_train, options), 1
        yield f"`detect`, with `{name}`", partial(covcascade.load("trained.model").detect, image), 1


def _train(options: dict[str, object]) -> None:
    covcascade.train("labels.csv", **options).save("trained.model")
