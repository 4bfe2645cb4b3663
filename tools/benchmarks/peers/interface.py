"""What the benchmark asks of a peer's module."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np

from benchmarks.peers.pixels import as_bytes
from covcascade.detections import Detections
from covcascade.scenes import LabelledSet


class Found(NamedTuple):
    boxes: np.ndarray
    """(n, 4): x0, y0, x1, y1."""
    scores: np.ndarray


@dataclass(frozen=True)
class Runner:
    """A detector that is ready to run on one thread."""

    detect: Callable[[np.ndarray], Found | Detections]
    prepare: Callable[[np.ndarray], np.ndarray] = as_bytes
    """Turns a decoded image into what `detect` takes, off the clock."""


@dataclass(frozen=True)
class TrainingTask:
    """All that a peer may see while it trains, which leaves out the test set."""

    set_name: str
    labels: LabelledSet
    ap50: Callable[[LabelledSet, Iterable[Found]], float]
    """The referee's verdict on detections in any of the training scenes."""
    seconds: float
    """The budget of peers that improve with time."""
    seed: int


class PeerModule(Protocol):
    def train(self, task: TrainingTask, model: Path) -> None:
        """Write one model file."""

    def load(self, model: Path) -> Runner:
        """Read what `train` wrote."""


def nothing_found() -> Found:
    return Found(np.zeros((0, 4)), np.zeros(0))
