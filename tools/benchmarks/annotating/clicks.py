"""How many clicks a simulated user needs for a model that is nearly as good as that of all the labels."""

import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import covcascade
from benchmarks.annotating.user import SimulatedUser
from benchmarks.timings.measuring import Rows
from covcascade import Annotator, Detector
from covcascade.geometry.matching import IGNORED, RECALL_POINTS, match, precision_curve

SHARE, MOST_CLICKS = 0.95, 60
_CHECKED_EVERY, _CLICKS_A_ROUND = 5, 2


def _figures(model: Detector, test: Path) -> tuple[float, float]:
    """F1 of the boxes at IoU 0.5: at the model's own threshold, and at the best one."""
    labels, scores, hits = covcascade.read_labels(test), [], []
    evaluation = covcascade.evaluate(model, labels)
    for scene, found in zip(labels.scenes, evaluation.found, strict=True):
        outcomes = match(found.boxes, found.scores, scene.boxes, scene.ignored, labels.min_size)
        scores += found.scores[outcomes != IGNORED].tolist()
        hits += (outcomes[outcomes != IGNORED] >= 0).tolist()
    precisions = precision_curve(
        np.array(scores), np.array(hits), sum(len(scene.boxes) for scene in labels.scenes)
    )
    best = 2 * precisions * RECALL_POINTS / np.maximum(precisions + RECALL_POINTS, 1e-9)
    return evaluation.overall.f1, float(best.max())


def _all_labels(folder: Path, models: Path | None) -> Detector:
    kept = models and models / f"{folder.name}.model"
    if kept and kept.exists():
        return covcascade.load(kept)
    model = covcascade.train(folder / "train.json")
    if kept:
        model.save(kept)
    return model


def _models(folder: Path, seed: int) -> Iterator[tuple[int, Detector]]:
    """Every few clicks, their number and the model. The user sees only the training images."""
    labelled = covcascade.read_labels(folder / "train.json")
    with TemporaryDirectory() as scratch:
        for scene in labelled.scenes:
            Path(scratch, scene.path.name).symlink_to(scene.path.resolve())
        with Annotator(scratch, seed=seed) as annotator:
            annotator.go_to(seed % len(annotator.pictures))
            user, learnt = SimulatedUser(annotator, labelled, seed), 0
            for checked in range(2 * _CHECKED_EVERY, MOST_CLICKS + 1, _CHECKED_EVERY):
                while user.clicks < checked:
                    user.act(checked - user.clicks)
                    if user.clicks - learnt >= _CLICKS_A_ROUND:
                        annotator.update()
                        learnt = user.clicks
                yield user.clicks, annotator.updated_model()


def clicks(folders: Sequence[Path], seeds: int, models: Path | None) -> Rows:
    """A run stops once it has reached the share by both figures."""
    yield ["Set", "F1 of all labels", "Clicks, by seed", "Best F1 of all labels", "Clicks, by seed"]
    for folder in folders:
        wanted, runs = _figures(_all_labels(folder, models), folder / "test.json"), []
        for seed in range(seeds):
            needed: dict[int, str] = {}
            for count, model in _models(folder, seed):
                figures = _figures(model, folder / "test.json")
                print(
                    f"{folder.name}, seed {seed}, {count} clicks: {figures[0]:.3f}, {figures[1]:.3f}",
                    file=sys.stderr,
                )
                needed = {k: str(count) for k in (0, 1) if figures[k] >= SHARE * wanted[k]} | needed
                if len(needed) == 2:
                    break
            runs.append([needed.get(k, f"over {count} ({figures[k] / wanted[k]:.0%})") for k in (0, 1)])
        own, best = map(", ".join, zip(*runs, strict=True))
        yield [f"`{folder.name}`", f"{wanted[0]:.3f}", own, f"{wanted[1]:.3f}", best]
