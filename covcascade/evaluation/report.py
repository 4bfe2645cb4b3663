"""The HTML report of one evaluation."""

from pathlib import Path

from covcascade.evaluation import charts, page, tables
from covcascade.evaluation.evaluating import Evaluation
from covcascade.evaluation.mistakes import close_ups, worst_mistakes
from covcascade.evaluation.stages import StageRates

_GALLERY_SIZE = 24


def write_report(evaluation: Evaluation, path: str | Path, model_name: str = "The detector") -> None:
    """Write one file with the figures, the curves, and the worst misses and false alarms."""
    sections = []
    if evaluation.overall:
        sections += [_accuracy_section(evaluation), *_mistake_sections(evaluation)]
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
