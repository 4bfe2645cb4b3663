"""Many matrices, many regions, many frames and many pixels."""

from functools import partial
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

import covcascade
from benchmarks.harness.cost import run_measured
from benchmarks.timings.inputs import save_micrograph
from benchmarks.timings.measuring import Rows, command, run, seconds, shown
from covcascade.io.video import read_video


def log_map() -> Rows:
    from pyriemann.geometry.tangentspace import tangent_space

    rng = np.random.default_rng(0)
    samples = rng.normal(size=(20_000, 8, 24)) * np.geomspace(0.1, 10, 8)[:, None]
    matrices = samples @ samples.transpose(0, 2, 1) / 24
    ours, theirs = (
        partial(f, matrices, matrices.mean(axis=0)) for f in (covcascade.spd.log_map, tangent_space)
    )
    with threadpool_limits(1):
        error = np.abs(ours() - theirs()).max()
        own, other = seconds(ours, 7), seconds(theirs, 7)
    yield ["One core", "`spd.log_map`", "pyRiemann's `tangent_space`", "Ratio", "Largest difference"]
    yield ["20,000 8×8 matrices", shown(own), shown(other), f"{other / own:.0f}", f"{error:.1e}"]


def regions() -> Rows:
    rng, sides = np.random.default_rng(0), (32, 1024)
    image = rng.integers(0, 256, (4000, 4000, 3), np.uint8)
    corners = rng.integers(0, len(image) - max(sides), (100_000, 2))
    yield ["100,000 regions of a 4000×4000 RGB image", *(f"{side} px a side" for side in sides)]
    for name in ("region_covariance", "central_moments", "moment_invariants", "radial_moments"):
        describe = partial(getattr(covcascade, name), image)
        describe(np.array([[0, 0, 8, 8]]))  # So that no figure includes compilation.
        tasks = (partial(describe, np.hstack([corners, corners + side])) for side in sides)
        yield [f"`{name}`", *(shown(seconds(task, 1)) for task in tasks)]


def video(clips: list[Path]) -> Rows:
    save_micrograph(Path("scene.png"), (256, 256))
    run("detect pedestrian scene.png")  # So that no figure includes compilation.
    yield ["Clip", "Frames", "Frames a second, whole process"]
    for clip in clips:
        shapes = [frame.shape for frame in read_video(clip)]
        duration = seconds(partial(run, "detect pedestrian -o found.csv", clip), 1)
        size = f"{len(shapes):,} of {shapes[0][1]}×{shapes[0][0]}"
        yield [f"`{clip.name}`", size, f"{len(shapes) / duration:.0f}"]


def large_images() -> Rows:
    yield ["Image", "Objects", "Found", "`detect`", "Peak memory", "`measure`", "Peak memory"]
    for side in (2048, 4096, 8192):
        truth = save_micrograph(Path("scene.tif"), (side, side), side**2 // 3000)
        costs = [
            run_measured(command(f"{line} round scene.tif")) for line in ("detect -o found.csv", "measure")
        ]
        found = covcascade.read_labels("found.csv").scenes[0].boxes
        yield [
            f"{side}×{side}",
            f"{len(truth.detections):,}",
            f"{len(found):,}",
            *(
                cell
                for cost in costs
                for cell in (shown(cost.seconds), f"{cost.peak_bytes / 2**20:,.0f} MiB")
            ),
        ]
