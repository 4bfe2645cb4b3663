"""Train and time covcascade beside its peers, and print the results as Markdown tables.

It needs `pip install ".[benchmark]"`. dlib, CenterNet (timm), StarDist (stardist and tensorflow) and
YOLO11n (ultralytics, onnx, onnxslim and onnxruntime) take part where they are installed. CenterNet
starts from ImageNet's weights, and the others from nothing. On sets whose labels have outlines, those
of covcascade and StarDist are scored and timed too.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import cv2
from benchmarks.harness.contest import OURS, Contest
from benchmarks.harness.models import Models
from benchmarks.harness.referee import Referee, default_referee
from benchmarks.harness.tables import Figures
from benchmarks.peers.roster import PEERS

from covcascade.errors import InputError

BENCHMARK_SETS = ("bubbles", "particles", "cells", "heads", "pedestrians", "vehicles")
FEW_LABELS, FEW_LABEL_SEEDS = 20, 3


def positive_count(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("data", type=Path, help="holds a folder for each set, with COCO train.json and test.json")
    add("--sets", nargs="+", default=BENCHMARK_SETS, metavar="NAME", help="default: %(default)s")
    add("--peers", nargs="*", choices=PEERS, help="default: all that are installed, except yolo-speed")
    add("--peers-only", action="store_true", help="leave covcascade out")
    add("--keep", type=Path, metavar="DIR", help="store models here, and reuse those already here")
    add("--referee", type=Path, help="the scoring script (default: score.py in the data folder's parent)")
    add("--two-cores", action="store_true", help="also time covcascade on two cores against one")
    add("--few-labels", action="store_true", help=f"also train on {FEW_LABELS} labels, cut by few_labels.py")
    add("--time", type=float, help="covcascade's training budget in seconds (default: its own)")
    add("--peer-seconds", type=float, default=240, help="a peer's budget (default: %(default)s)")
    add("--jobs", type=positive_count, default=2, help="covcascade's training cores (default: %(default)s)")
    add("--timed-images", type=positive_count, default=40, help="from each set (default: %(default)s)")
    add("--repeats", type=positive_count, default=3, help="timed passes (default: %(default)s)")
    add("--seed", type=int, default=0)
    options = parser.parse_args()
    if options.peers_only and (options.two_cores or options.few_labels):
        parser.error("--two-cores and --few-labels measure covcascade, which --peers-only leaves out")
    return options


def chosen_peers(asked_for: list[str] | None) -> list[str]:
    names = [name for name, peer in PEERS.items() if not peer.speed_only] if asked_for is None else asked_for
    installed = []
    for name in names:
        missing = ", ".join(PEERS[name].missing_packages())
        if not missing:
            installed.append(name)
        elif asked_for:
            raise InputError(f"{name} needs packages that are not installed: {missing}")
        else:
            print(f"leaving out {name}; not installed: {missing}", file=sys.stderr)
    return installed


def run(options: argparse.Namespace, model_folder: Path, figures: Figures) -> bool:
    """Fill in `figures`, and say whether every detector trained."""
    referee = Referee(options.referee or default_referee(options.data))
    peers = chosen_peers(options.peers)
    models = Models(
        model_folder, referee.script, options.seed, options.jobs, options.time, options.peer_seconds
    )
    # Reading every set first shows a wrong name before any training.
    contests = [Contest(options.data / name, models, referee, figures) for name in options.sets]
    for contest in contests:
        if not options.peers_only:
            contest.enter_ours()
        for name in peers:
            contest.enter_peer(name)
        contest.measure_speed(options.timed_images, options.repeats)
        if options.two_cores and OURS in contest.runners:
            contest.measure_two_cores(options.timed_images, options.repeats)
        if options.few_labels:
            contest.measure_few_labels(FEW_LABELS, FEW_LABEL_SEEDS)
    return not any(contest.failed for contest in contests)


def main() -> int | str:
    options = parse_options()
    cv2.setNumThreads(1)
    figures = Figures()
    try:
        with tempfile.TemporaryDirectory() as scratch:
            return 0 if run(options, options.keep or Path(scratch), figures) else 1
    except InputError as error:
        return f"error: {error}"
    finally:
        # A long run that stops early still shows what it measured.
        print(figures.markdown())


if __name__ == "__main__":
    sys.exit(main())
