"""Running `compare` on a benchmark set, in full or at a reduced cost."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

import covcascade
from covcascade.cli import options
from covcascade.cli.running import run_script
from covcascade.cli.terminal import print_table, say
from covcascade.evaluation.comparison_report import summary_rows
from covcascade.evaluation.outcome import Outcome
from covcascade.scenes import LabelledSet

PUBLISHED = {
    "exhaustive": True,
    "stages": 18,
    "min_detection_rate": 0.998,
    "min_rejection_rate": 0.35,
    "margin": 0.2,
    "candidates": 200,
}
DataFolder = Annotated[
    Path, typer.Argument(metavar="DATA_FOLDER", help="The sets that datasets.md describes.")
]
TrainImages = Annotated[
    int | None, typer.Option(min=1, metavar="N", help="Train on at most N images of a set.")
]
TestImages = Annotated[
    int | None, typer.Option(min=1, metavar="N", help="Test on at most N images of a set.")
]


def read_part(path: Path, most: int | None) -> LabelledSet:
    """Images spread evenly over the set."""
    labelled = covcascade.read_labels(path)
    count = len(labelled.scenes)
    chosen = np.unique(np.linspace(0, count - 1, min(most or count, count)).round().astype(int))
    return replace(labelled, scenes=tuple(labelled.scenes[index] for index in chosen))


@dataclass(frozen=True)
class Protocol:
    """The same for everything that a script compares."""

    data: Path
    output: Path
    seeds: int
    train_images: int | None
    test_images: int | None
    stages: int | None
    candidates: int | None
    max_learners: int | None
    jobs: int | None

    def compare(self, name: str, published: bool = False, **grid: str) -> dict[str, list[Outcome]]:
        """Compare on one set, and print the summary."""
        title = f"{name}-published" if published else name
        cuts = {"stages": self.stages, "candidates": self.candidates, "max_learners": self.max_learners}
        constants = (PUBLISHED if published else {}) | {key: value for key, value in cuts.items() if value}
        results = covcascade.compare(
            read_part(self.data / name / "train.json", self.train_images),
            read_part(self.data / name / "test.json", self.test_images),
            self.output / title,
            seeds=self.seeds,
            jobs=self.jobs,
            progress=say,
            **constants,
            **grid,
        )
        print(f"\n{title}")
        print_table(summary_rows(results))
        return results


def run_experiment(experiment: Callable[[Protocol], None]) -> None:
    """Run a function as a program whose options set the protocol."""
    output_by_default = Path("experiments", experiment.__name__)

    def command(
        data: DataFolder,
        output: options.Folder = output_by_default,
        seeds: options.Seeds = 3,
        train_images: TrainImages = None,
        test_images: TestImages = None,
        stages: options.Stages = None,
        candidates: options.Candidates = None,
        max_learners: options.MaxLearners = None,
        jobs: options.Jobs = None,
    ) -> None:
        experiment(
            Protocol(data, output, seeds, train_images, test_images, stages, candidates, max_learners, jobs)
        )

    command.__doc__ = experiment.__doc__
    run_script(command)
