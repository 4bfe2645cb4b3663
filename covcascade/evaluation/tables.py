"""An evaluation's figures as rows of text, for the terminal and for the report."""

import numpy as np

from covcascade.evaluation.accuracy import Accuracy
from covcascade.evaluation.evaluating import Evaluation
from covcascade.evaluation.stages import StageRates

Rows = list[list[str]]
"""The headings, then the body."""


def named_accuracies(evaluation: Evaluation) -> list[tuple[str, Accuracy]]:
    """The total, then each class, and then the same by outline."""
    named = [("all", evaluation.overall), *evaluation.classes.items()] if evaluation.overall else []
    outlined = (
        [("all", evaluation.outlines), *evaluation.class_outlines.items()] if evaluation.outlines else []
    )
    return named + [(f"{name}, by outline", accuracy) for name, accuracy in outlined]


def accuracy_rows(evaluation: Evaluation) -> Rows:
    rows = [["Class", "Objects", "AP50", "AP50:95", "Precision", "Recall", "F1", "Count error", "Size error"]]
    for name, each in named_accuracies(evaluation):
        shares = [f"{share:.3f}" for share in (each.ap50, each.ap, each.precision, each.recall, each.f1)]
        errors = ["–" if error is None else f"{error:.1%}" for error in (each.count_error, each.size_error)]
        rows.append([name, str(each.objects), *shares, *errors])
    return rows


def accuracy_caption(evaluation: Evaluation) -> str:
    radius = evaluation.overall and evaluation.overall.radius
    return (
        f"{len(evaluation.labelled.scenes)} images. Precision, recall, F1 and the errors are at "
        f"a score of {evaluation.threshold:.2f} and IoU 0.5"
        + (f", or within {radius:.3g} px of a label that is a point." if radius else ".")
    )


def count_rows(evaluation: Evaluation, accuracy: Accuracy) -> Rows:
    """Each image's count against its labels', the worst first."""
    counts = zip(evaluation.labelled.scenes, accuracy.counts.tolist(), strict=True)
    ranked = sorted(counts, key=lambda each: -abs(each[1][1] - each[1][0]))
    return [
        ["Image", "Labelled", "Found", "Difference"],
        *([scene.name, str(true), str(found), f"{found - true:+}"] for scene, (true, found) in ranked),
    ]


def size_rows(accuracy: Accuracy) -> Rows:
    """Percentiles of the sizes of the hits, and of their labels."""
    percentiles = np.percentile(accuracy.sizes, (10, 50, 90), axis=0)
    return [
        ["Size (px)", "Labelled", "Found", "Difference"],
        *(
            [name, f"{true:.1f}", f"{found:.1f}", f"{found / true - 1:+.1%}"]
            for name, (true, found) in zip(("D10", "D50", "D90"), percentiles, strict=True)
        ),
    ]


def stage_rows(rates: StageRates) -> Rows:
    stages = enumerate(zip(rates.learners, rates.miss_rates, rates.fppw, strict=True), 1)
    return [
        ["Stage", "Learners", "Miss rate", "False positives per window"],
        *([str(number), str(count), f"{miss:.2%}", f"{fppw:.2e}"] for number, (count, miss, fppw) in stages),
    ]


def stage_caption(rates: StageRates) -> str:
    return f"{rates.objects:,} objects and {rates.windows:,} background windows, before merging."
