"""One round of learning: a model's network goes on for a few steps, from marks and from its own guesses.

No trees are fitted, and the network keeps what earlier rounds taught it. That is why a round takes a second
where `train` takes many.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import logit

from covcascade.applications.annotating.guesses import Example, corrected, steadied
from covcascade.applications.annotating.marks import BOX, OUTLINE, marked
from covcascade.applications.annotating.sampler import GUESSED, CorrectionSampler
from covcascade.detection.detector import Detector
from covcascade.detection.finding import general_outliner
from covcascade.detection.grid import whole_picture
from covcascade.detections import Detections
from covcascade.imaging.mean_object import find_mean_object
from covcascade.imaging.pyramid import Pyramids, join_pyramids
from covcascade.imaging.windows import windows_on
from covcascade.outlining.outliner import Outliner
from covcascade.recipes.auto.dense_scan import DenseScan
from covcascade.recipes.auto.model import AutoCascade
from covcascade.recipes.auto.plan import Plan
from covcascade.recipes.auto.train_dense_scan import object_samples, survivors
from covcascade.recipes.auto.train_network import NetworkTrainer
from covcascade.training.augment import Augmentation
from covcascade.training.channel_choice import Look
from covcascade.training.outliner import fit_outliner
from covcascade.training.pictures import Pictures
from covcascade.training.run import Run
from covcascade.training.shape import nested_classes
from covcascade.training.training_set import TrainingSet

_STEPS, _RATE, _DECAY, _FADING = 70, 3e-4, 0.1, 0.2
_OUTLINE_STEPS, _DRAWN_WEIGHT = 24, 4
_DOUBT = 0.8
"""In log odds from the threshold. Guesses that are nearer count neither as objects nor as background."""
_SCANNED_WINDOWS, _MOST_SURVIVORS = 600_000, 6_000
_SCAN_SEES, _LOOSENING = 0.4, 0.5


def learn(model: Detector, examples: Sequence[Example], class_names: tuple[str, ...], run: Run) -> Detector:
    """`model` has an `auto` cascade, and the sizes and the threshold to keep."""
    cascade, rng = model.finder, run.rng(0)
    assert isinstance(cascade, AutoCascade)
    pyramids = join_pyramids(each.pyramids for each in examples)
    guesses = corrected(examples, pyramids, model.threshold)
    data = _training_set(model, pyramids, examples, guesses, class_names)
    if not len(data.all_objects):  # All is rejected, which only the bias can learn.
        return replace(model, finder=steadied(cascade, examples, guesses, pyramids, model.threshold))
    augmentation = Augmentation(cascade.turns, False, False, False, cascade.mirrors, fading=_FADING)
    candidates = survivors(data, augmentation, cascade.dense, rng, run, _SCANNED_WINDOWS, peaks=True)
    rejected = windows_on(*_joined([each.marks.rejected.boxes for each in examples]))
    kept = tuple(range(cascade.class_count))
    plan = Plan(start=cascade.network, effort=1, steps=_STEPS, rate=_RATE, decay=_DECAY, start_classes=kept)
    sampler = CorrectionSampler(data, augmentation, candidates, rejected)
    cascade = replace(cascade, network=NetworkTrainer(data, sampler, plan, rng, run, silent=True).fit().final)
    own = _part(data, np.flatnonzero(data.all_objects.columns["origin"] != GUESSED))
    if len(own.all_objects):
        nested = {*cascade.nested, *nested_classes(own.all_objects, own.object_scenes)}
        is_cheap = len(candidates) < _MOST_SURVIVORS
        dense = _loosened(cascade.dense, own, rng) if is_cheap else cascade.dense
        cascade = replace(cascade, dense=dense, nested=tuple(sorted(nested)))
    return replace(
        model,
        class_names=class_names,
        finder=steadied(cascade, examples, guesses, pyramids, model.threshold),
        outliner=_outliner(model.outliner, data, augmentation, rng, run),
        mean_object=find_mean_object(pyramids, data.object_windows, cascade.aspect),
    )


def _loosened(scan: DenseScan, marks: TrainingSet, rng: np.random.Generator) -> DenseScan:
    """With lower rejection thresholds, if it keeps the marked objects from the network."""
    if (
        np.mean(scan.predict(marks.pyramids, object_samples(marks, scan, rng, 256))[0] == len(scan.stages))
        >= _SCAN_SEES
    ):
        return scan
    return scan.loosened(_LOOSENING)


def _outliner(
    old: Outliner | None, data: TrainingSet, augmentation: Augmentation, rng: np.random.Generator, run: Run
) -> Outliner | None:
    """Gone on from what the user drew or boxed. Twice as many other objects keep it from forgetting those."""
    origins = data.all_objects.columns["origin"]
    drawn, boxed = np.flatnonzero(origins == OUTLINE), np.flatnonzero(origins == BOX)
    if not len(drawn) and not (old and len(boxed)):
        return old
    others = rng.permutation(len(origins))[: 2 * (len(drawn) + len(boxed))]
    chosen = _part(data, np.r_[drawn.repeat(_DRAWN_WEIGHT), boxed, others])
    return fit_outliner(chosen, augmentation, old or general_outliner(), _OUTLINE_STEPS, rng, run)


def _part(data: TrainingSet, rows: np.ndarray) -> TrainingSet:
    return replace(data, all_objects=data.all_objects[rows], object_pieces=data.object_pieces[rows])


def _training_set(
    model: Detector,
    pyramids: Pyramids,
    examples: Sequence[Example],
    guesses: Sequence[Detections],
    class_names: tuple[str, ...],
) -> TrainingSet:
    parts, doubtful = [], []
    for example, found in zip(examples, guesses, strict=True):
        margins = logit(found.scores) - logit(model.threshold)
        parts.append(
            Detections.concatenate([example.marks.objects, marked(found[margins >= _DOUBT], GUESSED)])
        )
        doubtful.append(found.boxes[np.abs(margins) < _DOUBT])
    pieces, (ignored, ignored_scenes) = _joined([part.boxes for part in parts])[1], _joined(doubtful)
    areas = {number: whole_picture(pyramids.shapes, number, model.sizes).area for number in range(len(parts))}
    return TrainingSet(
        pictures=Pictures(pyramids, np.arange(len(parts)), areas, pieces, False),
        look=Look(model.color, model.channels, model.channel_count, 0),
        all_objects=Detections.concatenate(parts),
        object_pieces=pieces,
        ignored=ignored,
        ignored_scenes=ignored_scenes,
        held_from=np.full(len(parts), np.inf),
        class_names=class_names,
        aspect=model.finder.aspect,
        upright=False,
        sizes=model.sizes,
        min_size=0,
        crops=False,
        notes=(),
    )


def _joined(boxes: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Each picture's boxes in turn, and the picture of each."""
    return np.concatenate(boxes), np.repeat(np.arange(len(boxes)), list(map(len, boxes)))
