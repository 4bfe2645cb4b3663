"""Train the papers' recipes, and print their accuracy and speed beside those of HOG + SVM.

It needs `pip install ".[benchmark]"`.
"""

import argparse
import tempfile
import time
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from benchmarks.harness.models import Models
from benchmarks.harness.referee import Referee, default_referee
from benchmarks.harness.timing import milliseconds_an_image
from benchmarks.peers import hog_svm
from benchmarks.peers.interface import Runner
from benchmarks.peers.sampling import spread

import covcascade

RUNS: dict[str, list[dict[str, Any]]] = {
    "bubbles": [{"recipe": "paper", "geometry": geometry} for geometry in ("polar", "straight")],
    "heads": [
        {"recipe": "paper", "geometry": geometry, "color": "lab"} for geometry in ("polar", "straight")
    ],
    "vehicles": [{"recipe": "svm", "descriptor": name} for name in ("rm", "cm", "cmi")],
}
_PEER, _TIMED_IMAGES, _REPEATS = "HOG + SVM", 40, 3


def measure(folder: Path, models: Models, referee: Referee) -> None:
    test, data = covcascade.read_labels(folder / "test.json"), covcascade.prepare(folder / "train.json")
    runners, costs = {_PEER: hog_svm.load(models.peer("hog", folder / "train.json").path)}, {_PEER: " | "}
    for options in RUNS[folder.name]:
        started = time.process_time()
        detector = covcascade.train(data, seed=models.seed, jobs=1, **options)
        title = "`" + " ".join(f"--{name} {value}" for name, value in options.items()) + "`"
        costs[title] = f"{sum(detector.learner_counts)} | {time.process_time() - started:.0f}"
        runners[title] = Runner(partial(detector.detect, min_score=0, jobs=1), np.asarray)
    images = [scene.load() for scene in spread(test.scenes, _TIMED_IMAGES)]
    times = milliseconds_an_image(runners, images, _REPEATS)
    for title, runner in runners.items():
        found = (runner.detect(runner.prepare(scene.load())) for scene in test.scenes)
        ap50 = referee.score(folder / "test.json", test, found)["ap50"]
        speed = f"{times[title]:.1f} | {times[_PEER] / times[title]:.2f}"
        print(f"| `{folder.name}` | {title} | {ap50:.3f} | {speed} | {costs[title]} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds the sets")
    parser.add_argument("--sets", nargs="+", choices=RUNS, default=list(RUNS))
    parser.add_argument("--keep", type=Path, metavar="DIR", help="store HOG's models here, and reuse them")
    parser.add_argument("--referee", type=Path, help="default: score.py in the data folder's parent")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    referee = Referee(arguments.referee or default_referee(arguments.data))
    cv2.setNumThreads(1)
    print("| Set | Detector | AP50 | ms an image | × HOG's speed | Learners | Training, CPU s |")
    print("|---|---|---:|---:|---:|---:|---:|")
    with tempfile.TemporaryDirectory() as scratch:
        models = Models(arguments.keep or Path(scratch), referee.script, arguments.seed, 1, None, 240)
        for name in arguments.sets:
            measure(arguments.data / name, models, referee)


if __name__ == "__main__":
    main()
