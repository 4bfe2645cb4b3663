"""How much faster covcascade detects on two cores than on one."""

import shutil
import time
from collections.abc import Callable, Sequence
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import covcascade
from benchmarks.harness.timing import best_seconds
from benchmarks.peers.pixels import as_bytes, as_rgb
from covcascade.applications.batch import Batch
from covcascade.applications.search import Search
from covcascade.io.results import write_results
from covcascade.parallel import ordered_map
from covcascade.scenes import Scene

FOLDER_SECONDS, FEWEST_IMAGES = 2.5, 24
"""The images are repeated until one core takes about this long over them."""
MOSAIC_SIDE = 3072


def two_core_gains(model: Path, scenes: Sequence[Scene], repeats: int) -> dict[str, float]:
    detector = covcascade.load(model)
    large_image = mosaic([scene.load() for scene in scenes])

    def on_threads(scenes: Sequence[Scene], jobs: int) -> object:
        return list(ordered_map(lambda scene: detector.detect(scene.load(), jobs=1), scenes, jobs))

    def as_the_command(folder: Path, jobs: int) -> None:
        output = folder / "found.json"
        with Batch(Search(detector), [folder], jobs=jobs).running(output, may_fork=True) as results:
            write_results(output, results)

    def gain(task: Callable[[int], object]) -> float:
        seconds = best_seconds({jobs: partial(task, jobs) for jobs in (1, 2)}, repeats, time.perf_counter)
        return seconds[1] / seconds[2]

    once = best_seconds({1: partial(on_threads, scenes, 1)}, 1, time.perf_counter)[1]
    many = list(islice(cycle(scenes), max(FEWEST_IMAGES, round(len(scenes) * FOLDER_SECONDS / once))))
    with TemporaryDirectory() as folder:
        for number, path in enumerate(scene.path for scene in many):
            shutil.copyfile(path, Path(folder, f"{number}{path.suffix}"))
        return {
            "A folder": gain(partial(as_the_command, Path(folder))),
            f"One {MOSAIC_SIDE}×{MOSAIC_SIDE} image": gain(
                lambda jobs: detector.detect(large_image, jobs=jobs)
            ),
            "A thread for each image": gain(partial(on_threads, many)),
        }


def mosaic(images: Sequence[np.ndarray]) -> np.ndarray:
    height, width = np.min([image.shape[:2] for image in images], axis=0)
    tiles = [as_bytes(image)[:height, :width] for image in images]
    if any(tile.ndim == 3 for tile in tiles):
        tiles = [as_rgb(tile) for tile in tiles]
    supply = cycle(tiles)
    rows = [
        np.hstack([next(supply) for _ in range(0, MOSAIC_SIDE, width)]) for _ in range(0, MOSAIC_SIDE, height)
    ]
    return np.ascontiguousarray(np.vstack(rows)[:MOSAIC_SIDE, :MOSAIC_SIDE])
