"""`covcascade demo`."""

from pathlib import Path
from typing import Annotated

import typer

from covcascade.cli import options
from covcascade.cli.evaluate import print_evaluation
from covcascade.cli.terminal import counted, noting_compilation, say


def demo(
    output: options.Folder = Path(),
    time: Annotated[float, typer.Option(metavar="SECONDS", help="The time to train for.")] = 20.0,
    jobs: options.Jobs = None,
) -> None:
    """Train on synthetic micrographs, detect on fresh ones and on a photograph, and save pictures."""
    from covcascade.applications import demo as steps

    steps.check_demo_outputs(output)
    with noting_compilation():
        say("Training on synthetic micrographs of bubbles.")
        evaluation = steps.learn_bubbles(output, time, jobs, say)
        print("On fresh synthetic micrographs:")
        print_evaluation(evaluation)
        coins = steps.find_coins(output, jobs)
    print(
        f"The shipped model `round` finds {counted(len(coins), 'object')} in a real photograph of 24 coins."
    )
    print("Pictures:", *(output / name for name in (*steps.SYNTHETIC_FILES, steps.COINS_FILE)))
    print("Model:", output / steps.MODEL_FILE)
    print("Next, on your own labels: covcascade train DATA -o my.model")
