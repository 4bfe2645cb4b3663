"""How much faster covcascade detects on two cores than on one."""

import time
from collections.abc import Callable, Sequence
from functools import partial
from itertools import cycle, islice
from pathlib import Path

import numpy as np

import covcascade
from covcascade.parallel import ordered_map
from covcascade.scenes import Scene
from peers.harness.timing import best_seconds
from peers.pixels import as_bytes, as_rgb

FOLDER_IMAGES = 24
MOSAIC_SIDE = 3072


def two_core_gains(model: Path, scenes: Sequence[Scene], repeats: int) -> dict[str, float]:
    detector = covcascade.load(model)
    # A set of three images could not keep two cores equally busy.
    files = list(islice(cycle(scenes), max(FOLDER_IMAGES, len(scenes))))
    large_image = mosaic([scene.load() for scene in scenes])

    def detect_folder(jobs: int) -> object:
        return list(
            ordered_map(lambda scene: detector.detect(scene.load(), min_score=0, jobs=1), files, jobs)
        )

    def gain(task: Callable[[int], object]) -> float:
        seconds = best_seconds({jobs: partial(task, jobs) for jobs in (1, 2)}, repeats, time.perf_counter)
        return seconds[1] / seconds[2]

    return {
        "Folder, with decoding": gain(detect_folder),
        f"One {MOSAIC_SIDE}×{MOSAIC_SIDE} image": gain(
            lambda jobs: detector.detect(large_image, min_score=0, jobs=jobs)
        ),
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
