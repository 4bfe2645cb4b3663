"""Running a detector over a labelled set and scoring it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from covcascade.detection.detector import Detector
from covcascade.detection.sizes import SizeLimits, SizeRange, SizeTally
from covcascade.detections import Detections
from covcascade.errors import InputError
from covcascade.evaluation.accuracy import Accuracy, score_class, score_detections
from covcascade.evaluation.matches import is_outlined
from covcascade.evaluation.stages import StageRates, pixel_size_for, stage_rates
from covcascade.imaging.channels import ChannelChoice
from covcascade.io.labels import read_labels, select_classes
from covcascade.parallel import ordered_map
from covcascade.scenes import LabelledSet, Scene


@dataclass(frozen=True, eq=False)
class Evaluation:
    """A detector's figures on one labelled set."""

    labelled: LabelledSet = field(repr=False)
    threshold: float
    found: tuple[Detections, ...] = field(default=(), repr=False)
    """Every detection in each scene, whatever its score."""
    overall: Accuracy | None = None
    """All classes counted as one. Crops hold no positions to find, so they have only `stages`."""
    classes: dict[str, Accuracy] = field(default_factory=dict)
    stages: StageRates | None = None
    notes: tuple[str, ...] = ()
    outlines: Accuracy | None = None
    """As `overall`, by outline, where both the labels and the detections have them."""
    class_outlines: dict[str, Accuracy] = field(default_factory=dict)

    def to_dict(self) -> dict[str, object]:
        """The figures as plain values, ready for JSON."""
        return {
            "images": len(self.labelled.scenes),
            "threshold": self.threshold,
            **(self.overall.to_dict() if self.overall else {}),
            "classes": {name: accuracy.to_dict() for name, accuracy in self.classes.items()},
            "outlines": self.outlines.to_dict() if self.outlines else None,
            "class_outlines": {name: accuracy.to_dict() for name, accuracy in self.class_outlines.items()},
            "stages": self.stages.to_dict() if self.stages else None,
            "notes": list(self.notes),
        }


def evaluate(
    detector: Detector,
    labelled: LabelledSet | str | Path,
    *,
    jobs: int | None = None,
    classes: Sequence[str] | None = None,
    min_score: float | None = None,
    sizes: SizeLimits | None = None,
    scale: float | None = None,
    channels: ChannelChoice = None,
    outlines: bool = False,
    by_stage: bool = False,
    on_image: Callable[[], None] | None = None,
) -> Evaluation:
    """Score a detector on labelled images that it did not train on.

    `classes` selects or merges the labels' classes as in training. `min_score` replaces the
    model's threshold. `by_stage` adds miss rate against FPPW, at the cost of a second scan.
    `sizes`, `scale`, `channels` and `outlines` are as in `Detector.detect`. Files' calibrations are used.

    >>> from covcascade import load, synthetic
    >>> evaluation = evaluate(load("round"), synthetic.micrographs(2))
    >>> evaluation.overall.counts.shape, evaluation.overall.ap50 > 0.5
    ((2, 2), True)
    """
    if not isinstance(labelled, LabelledSet):
        labelled = read_labels(labelled, split="test")
    if classes:
        labelled = select_classes(labelled, classes)
    if not any(len(scene.boxes) for scene in labelled.scenes):
        raise InputError(f"{labelled.source}: it has no labelled objects to score against")
    threshold = float(detector.threshold if min_score is None else min_score)
    stages = None
    if by_stage or labelled.crops:
        stages = stage_rates(detector, labelled, jobs, scale=scale, channels=channels)
    if labelled.crops:
        return Evaluation(labelled, threshold, stages=stages)

    jobs_an_image = jobs if len(labelled.scenes) == 1 else 1

    def detect(scene: Scene) -> tuple[Detections, SizeRange]:
        image, pixel_size = scene.load(), pixel_size_for(detector, scene)
        try:
            found = detector.detect(
                image,
                0.0,
                sizes=sizes,
                scale=scale,
                pixel_size=pixel_size,
                channels=channels,
                outlines=outlines,
                jobs=jobs_an_image,
            )
        except InputError as error:
            raise InputError(f"{scene.name}: {error}") from None
        return found, detector.size_range(sizes, scale, pixel_size)

    found, tally = [], SizeTally()
    for detections, searched in ordered_map(detect, labelled.scenes, jobs):
        found.append(detections)
        tally.add(detections.boxes[detections.scores >= threshold], searched)
        if on_image:
            on_image()
    known = detector.class_names
    shared = [name for name in labelled.class_names if name in known] if len(known) > 1 else []
    by_outline = any(is_outlined(scene.objects).any() for scene in labelled.scenes) and any(
        is_outlined(each).any() for each in found
    )
    return Evaluation(
        labelled,
        threshold,
        found=tuple(found),
        overall=score_detections(labelled, found, threshold),
        classes={name: score_class(labelled, found, name, threshold) for name in shared},
        stages=stages,
        notes=(*_class_notes(known, labelled.class_names), *(f"{line}." for line in tally.advice())),
        outlines=score_detections(labelled, found, threshold, outlines=True) if by_outline else None,
        class_outlines={
            name: score_class(labelled, found, name, threshold, outlines=True)
            for name in shared
            if by_outline
        },
    )


def _class_notes(known: Sequence[str], labelled: Sequence[str]) -> tuple[str, ...]:
    if len(known) == 1 and len(labelled) > 1:
        return (
            f"The model has one class, so {', '.join(labelled)} count as one; --classes selects among them.",
        )
    unknown = [name for name in labelled if name not in known]
    if len(known) > 1 and unknown:
        return (f"The model has no class named {', '.join(unknown)}; those labels count only in the total.",)
    return ()
