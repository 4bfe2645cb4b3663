"""`covcascade demo`."""

import shlex
from pathlib import Path

from covcascade.cli import options
from covcascade.cli.evaluate import print_evaluation
from covcascade.cli.measure import print_measurements
from covcascade.cli.terminal import counted, noting_compilation, say


def demo(output: options.Folder = Path(), time: options.Time = None, jobs: options.Jobs = None) -> None:
    """Go from twenty labels on synthetic micrographs to measurements, and save pictures."""
    import numpy as np

    from covcascade.applications import demo as files

    steps = files.Demo(output, jobs)
    labelled, model, photos, measured = (
        output / name for name in (files.LABELLED, files.MODEL_FILE, files.PHOTOS, files.MEASUREMENTS)
    )
    with noting_compilation():
        print(f"1. Twenty bubbles in three synthetic micrographs get an outline, in {labelled}.", flush=True)
        steps.label()
        _announce(2, "train", labelled, "-o", model)
        steps.train(time, say)
        _announce(3, "measure", model, photos, "-o", measured, "--pixel-size", files.PIXEL_SIZE)
        print_measurements(steps.measure())
        true = steps.true_diameters()
        sizes = "D10 {:.4g}, D50 {:.4g}, D90 {:.4g} µm".format(*np.percentile(true, (10, 50, 90)))
        print(f"\nThe truth is {counted(len(true), 'bubble')}, with {sizes}. Scored against it:")
        print_evaluation(steps.score())
        coins = counted(len(steps.find_coins()), "object")
    print(f"\nWith no labels, the shipped model `round` finds {coins} in a real photograph of 24 coins.")
    print("Pictures:", *(output / name for name in (*files.SYNTHETIC_FILES, files.COINS_FILE)))
    print("Report:", measured / "report.html")
    print("Next, give the commands of steps 2 and 3 your own labels and images.")


def _announce(step: int, *words: object) -> None:
    print(f"\n{step}. covcascade {shlex.join(map(str, words))}", flush=True)
