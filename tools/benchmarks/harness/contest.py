"""All the measurements on one set."""

import runpy
import sys
import tempfile
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np

import covcascade
from benchmarks.harness.cost import CommandError
from benchmarks.harness.models import Models, Trained
from benchmarks.harness.referee import Referee
from benchmarks.harness.scaling import two_core_gains
from benchmarks.harness.tables import NOT_MEASURED, Figures, Table
from benchmarks.harness.timing import milliseconds_an_image
from benchmarks.peers.boxes import have_outlines
from benchmarks.peers.interface import Runner
from benchmarks.peers.roster import PEERS
from benchmarks.peers.sampling import spread
from covcascade.detections import Detections
from covcascade.io.labels import read_labels

OURS = "covcascade"


@dataclass
class Contest:
    folder: Path
    models: Models
    referee: Referee
    figures: Figures
    runners: dict[str, Runner] = field(default_factory=dict)
    failed: bool = False

    def __post_init__(self) -> None:
        self._train_path, self._test_path = self.folder / "train.json", self.folder / "test.json"
        self._train, self._test = read_labels(self._train_path), read_labels(self._test_path)

    def enter_ours(self) -> None:
        self._say(OURS)
        try:
            trained = self.models.ours(self._train_path)
        except CommandError as error:
            self._fail(OURS, error)
        else:
            self._enter(OURS, _our_runner(trained.path), trained)
            self._add(Table.COUNT, OURS, self._count_error(covcascade.load(trained.path)))

    def enter_peer(self, name: str) -> None:
        peer = PEERS[name]
        if not peer.suits(self._train):
            return
        self._say(peer.title)
        try:
            trained = self.models.peer(name, self._train_path)
        except CommandError as error:
            self._fail(peer.title, error)
        else:
            self._enter(peer.title, peer.module().load(trained.path), None if peer.speed_only else trained)

    def measure_speed(self, image_count: int, repeats: int) -> None:
        self._say("timing")
        images = [scene.load() for scene in spread(self._test.scenes, image_count)]
        times = milliseconds_an_image(self.runners, images, repeats)
        self._add_times(times, Table.MILLISECONDS, Table.SPEED_RATIO)
        if have_outlines(self._test):
            outliners = {
                title: replace(runner, detect=runner.outline)
                for title, runner in self.runners.items()
                if runner.outline
            }
            times = milliseconds_an_image(outliners, images, repeats)
            self._add_times(times, Table.OUTLINE_MILLISECONDS, Table.OUTLINE_SPEED_RATIO)

    def _add_times(self, times: dict[str, float], table: Table, ratios: Table) -> None:
        for title, milliseconds in times.items():
            self._add(table, title, milliseconds)
            if title != OURS and OURS in times:
                self._add(ratios, title, milliseconds / times[OURS])

    def measure_two_cores(self, image_count: int, repeats: int) -> None:
        self._say("two cores against one")
        model = self.models.path(self._train_path, OURS)
        for column, gain in two_core_gains(model, spread(self._test.scenes, image_count), repeats).items():
            self._add(Table.TWO_CORES, column, gain)

    def measure_few_labels(self, count: int, seeds: int) -> None:
        """With the labels cut down by the script that lies beside the referee."""
        cut = runpy.run_path(str(self.referee.script.with_name("few_labels.py")))["cut"]
        for mode, with_unlabelled in product(("some", "patch"), (False, True)):
            column, figures = mode + " + unlabelled" * with_unlabelled, []
            self._say(f"{count} labels, {column}")
            for seed in range(seeds):
                with tempfile.TemporaryDirectory() as folder:
                    labels = cut(self.folder, Path(folder), mode, count, seed)
                    others = sorted(Path(folder, "unlabelled").iterdir()) if with_unlabelled else []
                    detector = covcascade.train(labels, unlabelled=others, jobs=self.models.jobs)
                found = [detector.detect(scene.load(), 0) for scene in self._test.scenes]
                figures.append((self._accuracy(found)["ap50"], self._count_error(detector)))
            for table, mean in zip(
                (Table.FEW_LABELS, Table.FEW_COUNT), np.mean(figures, axis=0), strict=True
            ):
                self._add(table, column, mean)

    def _count_error(self, detector: covcascade.Detector) -> float:
        return covcascade.evaluate(detector, self._test).overall.count_error

    def _enter(self, title: str, runner: Runner, trained: Trained | None) -> None:
        self.runners[title] = runner
        found = self._found(runner) if trained else []
        accuracy = self._accuracy(found) if trained else {"ap50": NOT_MEASURED, "ap": NOT_MEASURED}
        self._add(Table.AP50, title, accuracy["ap50"])
        self._add(Table.AP, title, accuracy["ap"])
        if trained and runner.outline and have_outlines(self._test):
            accuracy = self._accuracy(found, outlines=True)
            self._add(Table.OUTLINE_AP, title, accuracy["ap"])
            self._add(Table.OUTLINE_F1, title, accuracy["f1"])
        if trained:
            self._add(Table.TRAINING_SECONDS, title, trained.cost.seconds)
            self._add(Table.TRAINING_MEMORY, title, trained.cost.peak_bytes / 2**20)
            self._add(Table.MODEL_SIZE, title, trained.path.stat().st_size / 2**10)

    def _found(self, runner: Runner) -> list[Detections]:
        return [runner.detect(runner.prepare(scene.load())) for scene in self._test.scenes]

    def _accuracy(self, found: list[Detections], outlines: bool = False) -> dict[str, float]:
        return self.referee.score(self._test_path, self._test, found, outlines)

    def _fail(self, title: str, error: CommandError) -> None:
        self.failed = True
        self._say(f"{title} failed to train:\n{error}")
        self._add(Table.AP50, title, "failed")

    def _add(self, table: Table, column: str, value: float | str) -> None:
        self.figures.add(table, self.folder.name, column, value)

    def _say(self, message: str) -> None:
        print(f"{self.folder.name}: {message}", file=sys.stderr)


def _our_runner(model: Path) -> Runner:
    """A model gives outlines unasked if its labels had them."""
    detect = partial(covcascade.load(model).detect, jobs=1)
    return Runner(partial(detect, min_score=0), prepare=lambda image: image, outline=detect)
