"""Train one peer. It runs as a process of its own, so that its time and memory can be measured."""

import sys
from pathlib import Path

import cv2

from benchmarks.harness.referee import Referee
from benchmarks.peers.interface import TrainingTask
from benchmarks.peers.roster import PEERS
from covcascade.atomic import replacing
from covcascade.io.labels import read_labels


def main(peer: str, labels: str, model: str, referee: str, seconds: str, seed: str) -> None:
    cv2.setNumThreads(1)
    truth, judge = Path(labels), Referee(Path(referee))
    task = TrainingTask(
        set_name=truth.parent.name,
        labels=read_labels(truth),
        ap50=lambda scenes, found: judge.score(truth, scenes, found)["ap50"],
        seconds=float(seconds),
        seed=int(seed),
    )
    with replacing(model) as draft:
        PEERS[peer].module().train(task, draft)


if __name__ == "__main__":
    main(*sys.argv[1:])
