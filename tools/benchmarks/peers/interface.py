"""What the benchmark asks of a peer's module."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np

from benchmarks.peers.pixels import as_bytes
from covcascade.detections import Detections
from covcascade.geometry.outlines import Outlines
from covcascade.scenes import LabelledSet


@dataclass(frozen=True)
class Runner:
    """A detector that is ready to run on one thread."""

    detect: Callable[[np.ndarray], Detections]
    """Gives doubtful objects too, as AP needs."""
    prepare: Callable[[np.ndarray], np.ndarray] = as_bytes
    """Turns a decoded image into what `detect` takes, off the clock."""
    outline: Callable[[np.ndarray], Detections] | None = None
    """For a detector that gives outlines: what its users run, at its own threshold."""


@dataclass(frozen=True)
class TrainingTask:
    """All that a peer may see while it trains, which leaves out the test set."""

    set_name: str
    labels: LabelledSet
    ap50: Callable[[LabelledSet, Iterable[Detections]], float]
    """The referee's verdict on detections in any of the training scenes."""
    seconds: float
    """The budget of peers that improve with time."""
    seed: int


class PeerModule(Protocol):
    def train(self, task: TrainingTask, model: Path) -> None:
        """Write one model file."""

    def load(self, model: Path) -> Runner:
        """Read what `train` wrote."""


def scored(boxes: np.ndarray, scores: np.ndarray, outlines: Outlines | None = None) -> Detections:
    """Objects of one class. A peer's scores need only rank them."""
    return Detections(boxes, scores, np.zeros(len(scores), np.intp), outlines=outlines)
