"""The tables and the HTML report of a comparison."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogFormatterSciNotation, MaxNLocator

from covcascade.evaluation import charts, page, patches
from covcascade.evaluation.outcome import ROC_RATES, Outcome
from covcascade.evaluation.tables import Rows

Results = Mapping[str, Sequence[Outcome]]
"""Each variant's name, and its outcome for each seed."""

_COLUMNS = {
    "ap50": ("AP50", ".3f"),
    "ap": ("AP50:95", ".3f"),
    "miss_rate": ("Miss rate", ".1%"),
    "fppw": ("FPPW", ".1e"),
    "stages": ("Stages", ".1f"),
    "learners": ("Learners", ".0f"),
    "train_seconds": ("Training, s", ".1f"),
    "detect_seconds": ("Detection, s", ".2f"),
}
_WITH_SPREAD = ("ap50", "ap", "miss_rate", "learners")
CAPTION = (
    "Means over the seeds, ± one standard deviation. Miss rate and false positives per window (FPPW) "
    "are after the last stage, before merging. Times are CPU seconds; detection is for one image."
)


def figures_of(outcomes: Sequence[Outcome], name: str) -> np.ndarray:
    """One figure, for each seed."""
    return np.array([dict(outcome.figures)[name] for outcome in outcomes])


def with_spread(values: np.ndarray, style: str) -> str:
    return f"{values.mean():{style}}" + (f" ± {values.std(ddof=1):{style}}" if len(values) > 1 else "")


def summary_rows(results: Results) -> Rows:
    measured = dict(next(iter(results.values()))[0].figures)
    columns = {name: column for name, column in _COLUMNS.items() if name in measured}
    rows = [["Variant", "Seeds", *(heading for heading, _ in columns.values())]]
    for variant, outcomes in results.items():
        rows.append([variant, str(len(outcomes))])
        for name, (_, style) in columns.items():
            values = figures_of(outcomes, name)
            rows[-1].append(
                with_spread(values if name in _WITH_SPREAD else values.mean(keepdims=True), style)
            )
    return rows


def write_comparison_report(path: Path, title: str, results: Results) -> None:
    summary = summary_rows(results)
    accuracy = [page.chart(_ap_chart(results), "AP50 of each variant")] if "AP50" in summary[0] else []
    first = next(iter(results.values()))[0].stage_rates
    pictures = []
    for variant, outcomes in results.items():
        drawn = patches.draw_patches(outcomes[0].detector)
        pictures += [page.element("h3", variant), page.picture(drawn, f"The patches of {variant}")]
    page.write_page(
        path,
        title,
        page.section("Accuracy and cost", page.table(summary), page.note(CAPTION), *accuracy),
        page.section(
            "Single windows",
            page.note(
                f"Means over the seeds, on the windows of {first.objects:,} objects and a sample of "
                f"{first.windows:,} background windows. A marker is a stage, the first at the right."
            ),
            page.chart(_stage_chart(results), "Miss rate against false positives per window, by stage"),
            page.chart(_roc_chart(results), "ROC curves"),
        ),
        page.section("Learners a stage", page.chart(_learner_chart(results), "Weak learners in each stage")),
        page.section("Chosen patches", page.note(f"From the first seed. {patches.CAPTION}"), *pictures),
    )


def by_stage(outcomes: Sequence[Outcome]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Mean miss rate, FPPW and learners of each stage. A cascade that ended early stays as it was."""
    rates = [outcome.stage_rates for outcome in outcomes]
    longest = max(len(each.learners) for each in rates)
    tables = np.zeros((len(rates), 3, longest))
    for table, each in zip(tables, rates, strict=True):
        stage = np.arange(longest).clip(max=len(each.learners) - 1)
        table[:2], table[2, : len(each.learners)] = (each.miss_rates[stage], each.fppw[stage]), each.learners
    miss_rates, fppw, learners = tables.mean(axis=0)
    return miss_rates, fppw, learners


def _line(axes: Axes, x: np.ndarray, y: np.ndarray, name: str, marker: str = "o") -> None:
    dashes = ("-", "--", ":", "-.")[len(axes.lines) // 10 % 4]  # There are ten colours.
    axes.plot(x, y, marker=marker, markersize=3, linestyle=dashes, label=name)


def _ap_chart(results: Results) -> Figure:
    figure, axes = charts.new_chart("AP50: the mean, and a dot for each seed", "")
    figure.set_figheight(1 + 0.3 * len(results))
    for row, outcomes in enumerate(results.values()):
        values = figures_of(outcomes, "ap50")
        axes.barh(row, values.mean(), color=f"C{row}", alpha=0.6)
        axes.plot(values, [row] * len(values), "k.")
    axes.set_yticks(range(len(results)), list(results))
    axes.set(xlim=(0, 1), ylim=(len(results) - 0.5, -0.5))
    return figure


def _stage_chart(results: Results) -> Figure:
    figure, axes = charts.new_chart("False positives per window", "Miss rate")
    for variant, outcomes in results.items():
        miss_rates, fppw, _ = by_stage(outcomes)
        _line(axes, fppw.clip(1 / max(outcomes[0].stage_rates.windows, 1)), miss_rates, variant)
    axes.set_xscale("log")
    axes.xaxis.set_minor_formatter(LogFormatterSciNotation(minor_thresholds=(0.7, 0.3)))
    charts.add_legend(axes)
    return figure


def _roc_chart(results: Results) -> Figure:
    figure, axes = charts.new_chart("False positives per window", "Detection rate")
    for variant, outcomes in results.items():
        _line(axes, ROC_RATES, np.mean([outcome.roc for outcome in outcomes], axis=0), variant, marker="")
    axes.set(xscale="log", ylim=(0, 1.02))
    charts.add_legend(axes)
    return figure


def _learner_chart(results: Results) -> Figure:
    figure, axes = charts.new_chart("Stage", "Weak learners, or support vectors")
    for variant, outcomes in results.items():
        learners = by_stage(outcomes)[2]
        _line(axes, np.arange(len(learners)) + 1, learners, variant)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set_ylim(0, 1.1 * axes.dataLim.ymax)
    charts.add_legend(axes)
    return figure
