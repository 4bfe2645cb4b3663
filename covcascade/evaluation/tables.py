"""An evaluation's figures as rows of text, for the terminal and for the report."""

from covcascade.evaluation.accuracy import Accuracy
from covcascade.evaluation.evaluating import Evaluation
from covcascade.evaluation.stages import StageRates

Rows = list[list[str]]
"""The headings, then the body."""


def named_accuracies(evaluation: Evaluation) -> list[tuple[str, Accuracy]]:
    """The total, then each class."""
    return [("all", evaluation.overall), *evaluation.classes.items()] if evaluation.overall else []


def accuracy_rows(evaluation: Evaluation) -> Rows:
    rows = [["Class", "Objects", "AP50", "AP50:95", "Precision", "Recall", "F1", "Count error"]]
    for name, each in named_accuracies(evaluation):
        shares = [f"{share:.3f}" for share in (each.ap50, each.ap, each.precision, each.recall, each.f1)]
        rows.append([name, str(each.objects), *shares, f"{each.count_error:.1%}"])
    return rows


def accuracy_caption(evaluation: Evaluation) -> str:
    return (
        f"{len(evaluation.labelled.scenes)} images. Precision, recall, F1 and count error are at "
        f"a score of {evaluation.threshold:.2f} and IoU 0.5."
    )


def stage_rows(rates: StageRates) -> Rows:
    stages = enumerate(zip(rates.learners, rates.miss_rates, rates.fppw, strict=True), 1)
    return [
        ["Stage", "Learners", "Miss rate", "False positives per window"],
        *([str(number), str(count), f"{miss:.2%}", f"{fppw:.2e}"] for number, (count, miss, fppw) in stages),
    ]


def stage_caption(rates: StageRates) -> str:
    return f"{rates.objects:,} objects and {rates.windows:,} background windows, before merging."
