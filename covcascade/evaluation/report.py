"""The HTML report of one evaluation."""

from pathlib import Path

from covcascade.evaluation import charts, page, tables
from covcascade.evaluation.accuracy import Accuracy
from covcascade.evaluation.evaluating import Evaluation
from covcascade.evaluation.mistakes import close_ups, worst_mistakes
from covcascade.evaluation.stages import StageRates

_GALLERY_SIZE = 24


def write_report(evaluation: Evaluation, path: str | Path, model_name: str = "The detector") -> None:
    """Write one HTML file: figures, curves, counts and sizes against the labels', and the worst mistakes.

    >>> import covcascade, tempfile
    >>> from covcascade.synthetic import micrographs
    >>> evaluation = covcascade.evaluate(covcascade.load("round"), micrographs(1, shape=(128, 128)))
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     write_report(evaluation, f"{folder}/report.html", "round")
    """
    sections = []
    if evaluation.overall:
        finest = evaluation.outlines or evaluation.overall
        sections += [_accuracy_section(evaluation), _count_section(evaluation, evaluation.overall)]
        if len(finest.sizes):
            sections.append(_size_section(finest, by_outline=finest is evaluation.outlines))
        sections += _mistake_sections(evaluation)
    if evaluation.stages:
        sections.append(_stage_section(evaluation.stages, model_name))
    page.write_page(path, f"{model_name} on {evaluation.labelled.source}", *sections)


def _accuracy_section(evaluation: Evaluation) -> page.Html:
    curves = charts.precision_recall_chart(tables.named_accuracies(evaluation))
    return page.section(
        "Accuracy",
        page.table(tables.accuracy_rows(evaluation)),
        *map(page.note, (tables.accuracy_caption(evaluation), *evaluation.notes)),
        page.chart(curves, "Precision against recall"),
    )


def _count_section(evaluation: Evaluation, accuracy: Accuracy) -> page.Html:
    rows = tables.count_rows(evaluation, accuracy)
    return page.section(
        "Counts",
        page.chart(
            charts.agreement_chart(accuracy.counts, "count"), "Each image's count against its labels'"
        ),
        page.table(rows),
    )


def _size_section(accuracy: Accuracy, by_outline: bool) -> page.Html:
    meaning = (
        "the diameter of the circle with its outline's area" if by_outline else "the root of its box's area"
    )
    return page.section(
        "Sizes",
        page.chart(charts.agreement_chart(accuracy.sizes, "size (px)"), "Each size against its label's"),
        page.table(tables.size_rows(accuracy)),
        page.note(
            f"Of the {len(accuracy.sizes):,} detections that found a label. A size is {meaning}. "
            f"The median error is {accuracy.size_error:.1%}, with a bias of {accuracy.size_bias:+.1%}, "
            f"and the mean IoU is {accuracy.mean_iou:.3f}."
        ),
    )


def _mistake_sections(evaluation: Evaluation) -> list[page.Html]:
    misses, alarms = worst_mistakes(evaluation, _GALLERY_SIZE)
    pictures = dict(close_ups(evaluation, misses + alarms))
    sections = []
    for heading, mistakes, hint in (
        (
            "Worst misses",
            misses,
            "The missed label is in the middle; if it looks found, it is labelled twice.",
        ),
        ("Worst false alarms", alarms, "A real object in the middle means that its label is missing or off."),
    ):
        captioned = []
        for mistake in mistakes:
            score = f"score {mistake.score:.2f}" if mistake.score else "not found"
            captioned.append(
                (pictures[mistake], f"{score}\n{evaluation.labelled.scenes[mistake.scene].name}")
            )
        text = f"Labels are blue and detections orange. {hint}" if mistakes else "None."
        sections.append(page.section(heading, page.note(text), page.gallery(captioned)))
    return sections


def _stage_section(rates: StageRates, model_name: str) -> page.Html:
    return page.section(
        "After each stage",
        page.chart(charts.miss_rate_chart([(model_name, rates)]), "Miss rate against false positives"),
        page.table(tables.stage_rows(rates)),
        page.note(tables.stage_caption(rates)),
    )
