"""Covariance against CM, CMI and RM as the weak learners of one cascade."""

import time
from functools import partial
from pathlib import Path

import numpy as np
from benchmarks.papers.protocol import Protocol, run_experiment

import covcascade
from covcascade.cli.terminal import print_table
from covcascade.descriptors.catalogue import DESCRIPTORS, make_descriptor
from covcascade.descriptors.extractor import PatchGroup
from covcascade.detection.stage import Stage
from covcascade.imaging.channels import grey_or_rgb
from covcascade.imaging.pyramid import build_pyramid
from covcascade.imaging.windows import make_windows
from covcascade.recipes.paper.cascade import Cascade
from covcascade.training.views import view_for

_SETS = {"bubbles": ("polar", "gray"), "heads": ("polar", "lab"), "vehicles": ("straight", "lab")}
_FEW, _MANY, _WINDOWS, _REPEATS = 1, 25, 4800, 15


def weak_learners(protocol: Protocol) -> None:
    """Each descriptor's cost a window, and its cascade's accuracy on bubbles, heads and vehicles."""
    print_costs(protocol.data / "vehicles" / "test.json")
    for name, (geometry, color) in _SETS.items():
        protocol.compare(name, geometry=geometry, color=color, descriptor=",".join(DESCRIPTORS))


def print_costs(labels: Path) -> None:
    """A window is sampled and integrated once, and then each learner adds its own work."""
    pyramids = build_pyramid(grey_or_rgb(covcascade.read_labels(labels).scenes[0].load()), "lab")
    windows = make_windows(*np.mgrid[40:360:4, 40:280:4].reshape(2, _WINDOWS), 50)
    rows = [["Descriptor", "A learner, ns a window", "The integrals, ns a window"]]
    for name in DESCRIPTORS:
        stages = [
            partial(Cascade([_random_stage(name, count)]).run, pyramids, windows) for count in (_FEW, _MANY)
        ]
        seconds = np.empty((_REPEATS, 2))
        for repeat, column in np.ndindex(seconds.shape):
            started = time.thread_time()
            stages[column]()
            seconds[repeat, column] = time.thread_time() - started
        few, many = seconds.min(axis=0) * 1e9 / _WINDOWS
        learner = (many - few) / (_MANY - _FEW)
        rows.append([name, f"{learner:.0f}", f"{few - _FEW * learner:.0f}"])
    print_table(rows)


def _random_stage(name: str, learners: int) -> Stage:
    descriptor = make_descriptor(name, "lab")
    view = view_for("straight", 1.0, 7, 1.5, spectral=name == "covariance")
    references = np.tile(np.eye(*descriptor.reference_shape, dtype=np.float32), (learners, 1, 1))
    group = PatchGroup(view, descriptor, view.random_patches(np.random.default_rng(0), learners), references)
    return Stage((group,), np.ones(group.length, np.float32), 0.0)


if __name__ == "__main__":
    run_experiment(weak_learners)
