"""The commands and scripts, each as a whole process."""

import os
from functools import partial

from benchmarks.timings.inputs import SHAPES, save_scene
from benchmarks.timings.measuring import Rows, by_size, run, seconds, shown

_FIRST_RUNS = ("detect round scene.png", "train outlines.json -o my.model", "demo")
_QUICK = (
    "detect round scene.png -o found.csv",
    "detect round scene.png -o found.csv --draw drawn",
    "detect head scene.png -o masks --format masks",
    "measure round scene.png",
    "evaluate round labels.csv",
    "evaluate round labels.csv --by-stage --report report.html",
    "inspect round",
    "inspect labels.csv",
    "detect_polymers.py scene.png",
    "measure_polymers.py round labels.csv",
    "detect_heads.py scene.png",
    "detect_vehicles.py round scene.png",
)
_SLOW = ("train outlines.json -o my.model", "compare labels.csv --test labels.csv --seeds 1 --stages 2")


def start_up() -> Rows:
    save_scene(SHAPES[1])
    yield ["Whole process", "First run", "Kernels cached"]
    yield ["`covcascade --help`", "", shown(seconds(partial(run, "--help"), 5))]
    for number, line in enumerate(_FIRST_RUNS):
        task = partial(run, line, environment=os.environ | {"NUMBA_CACHE_DIR": f"kernels-{number}"})
        first = seconds(task, 1)
        yield [f"`covcascade {line}`", shown(first), shown(seconds(task, 1 if number else 5))]


def features() -> Rows:
    save_scene(SHAPES[0])
    for line in _QUICK + _SLOW:  # So that no figure includes compilation.
        run(line)
    return by_size(lambda _: ((f"`{line}`", partial(run, line), 1) for line in _QUICK + _SLOW))
