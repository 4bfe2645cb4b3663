"""Train `--recipe paper` through the command line, and print its accuracy, time and memory."""

import argparse
import os
import sys
import tempfile
from pathlib import Path

from benchmarks.harness.cost import run_measured
from benchmarks.harness.referee import Referee, default_referee

import covcascade

RUNS = (
    ("bubbles", "--geometry polar"),
    ("bubbles", "--geometry straight"),
    ("heads", "--geometry polar --color lab"),
    ("vehicles", "--descriptor rm"),
)
PUBLISHED = "--min-detection-rate 0.998 --min-rejection-rate 0.35 --margin 0.2 --candidates 200"


def measure(folder: Path, options: str, referee: Referee) -> list[str]:
    with tempfile.TemporaryDirectory() as scratch:
        model = os.path.join(scratch, "model")
        command = ["train", str(folder / "train.json"), "-o", model, "--recipe", "paper", "--jobs", "2"]
        cost = run_measured([sys.executable, "-m", "covcascade", *command, *options.split()])
        detector = covcascade.load(model)
    test = covcascade.read_labels(folder / "test.json")
    found = (detector.detect(scene.load(), 0) for scene in test.scenes)
    ap50 = referee.score(folder / "test.json", test, found)["ap50"]
    learners = sum(detector.learner_counts)
    return [f"{ap50:.3f}", str(learners), f"{cost.seconds:.0f} s", f"{cost.peak_bytes / 2**20:.0f} MiB"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds the sets")
    parser.add_argument("--sets", nargs="+", default=[name for name, _ in RUNS])
    parser.add_argument("--published", action="store_true", help="use the paper's own constants")
    parser.add_argument("--referee", type=Path, help="default: score.py in the data folder's parent")
    arguments = parser.parse_args()
    referee = Referee(arguments.referee or default_referee(arguments.data))
    print("| Set | Options | AP50 | Learners | Training | Peak memory |\n|---|---|---:|---:|---:|---:|")
    for name, options in RUNS:
        if name in arguments.sets:
            figures = measure(arguments.data / name, f"{options} {PUBLISHED * arguments.published}", referee)
            print("|", " | ".join([f"`{name}`", f"`{options}`", *figures]), "|", flush=True)


if __name__ == "__main__":
    main()
