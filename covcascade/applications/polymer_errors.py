"""How far the polymer survey's counts, diameters and verdicts are from a set's labels."""

from dataclasses import dataclass

import numpy as np

from covcascade.applications import sizing
from covcascade.errors import InputError
from covcascade.evaluation import Evaluation
from covcascade.geometry import matching


@dataclass(frozen=True)
class PolymerErrors:
    count_error: float
    """The images' absolute errors in count, summed, as a share of all objects."""
    median_diameter_error: float
    """Of the detections that found a label, as a share of its diameter."""
    diameter_bias: float
    """The median of the same errors with their signs."""
    polymer_images: int
    polymer_images_found: int
    other_images: int
    other_images_rejected: int


def polymer_errors(evaluation: Evaluation, rule: sizing.PolymerRule) -> PolymerErrors:
    """Images with no labelled object are the negatives, and any detection on them counts, as in real use."""
    if evaluation.overall is None:
        raise InputError(f"{evaluation.labelled.source}: counting needs whole images, not crops")
    errors, labelled, judged = [], [], []
    for scene, every in zip(evaluation.labelled.scenes, evaluation.found, strict=True):
        found = every[every.scores >= evaluation.threshold]
        outcomes = matching.match(
            found.boxes, found.scores, scene.boxes, scene.ignored, evaluation.labelled.min_size
        )
        hits = outcomes >= 0
        errors.append(
            sizing.diameters_of(found.boxes[hits]) / sizing.diameters_of(scene.boxes[outcomes[hits]]) - 1
        )
        labelled.append(len(scene.boxes) > 0)
        judged.append(rule.holds(len(found), sizing.area_fraction(found.boxes, *scene.load().shape[:2])))
    error, positive, verdicts = np.concatenate(errors), np.array(labelled), np.array(judged)
    return PolymerErrors(
        count_error=evaluation.overall.count_error,
        median_diameter_error=float(np.median(np.abs(error))) if len(error) else np.nan,
        diameter_bias=float(np.median(error)) if len(error) else np.nan,
        polymer_images=int(positive.sum()),
        polymer_images_found=int(verdicts[positive].sum()),
        other_images=int((~positive).sum()),
        other_images_rejected=int((~verdicts[~positive]).sum()),
    )
