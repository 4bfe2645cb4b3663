"""The curves of a report, one line for each named result."""

from collections.abc import Iterable

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from covcascade.evaluation.accuracy import Accuracy
from covcascade.evaluation.stages import StageRates
from covcascade.geometry.matching import RECALL_POINTS


def new_chart(x_label: str, y_label: str) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(6.4, 4.0), layout="constrained")
    axes = figure.add_subplot(xlabel=x_label, ylabel=y_label)
    axes.grid(alpha=0.3)
    return figure, axes


def add_legend(axes: Axes) -> None:
    """Name every line, with users' names shown as they are."""
    # Left to itself, Matplotlib hides a name that starts with "_" and typesets one that holds "$".
    legend = axes.legend(axes.lines, [""] * len(axes.lines), fontsize="small")
    for text, line in zip(legend.get_texts(), axes.lines, strict=True):
        text.set(text=line.get_label(), parse_math=False)


def precision_recall_chart(named: Iterable[tuple[str, Accuracy]]) -> Figure:
    """A dot marks where the threshold puts each curve."""
    figure, axes = new_chart("Recall", "Precision")
    for name, accuracy in named:
        (line,) = axes.plot(RECALL_POINTS, accuracy.curve, label=f"{name}: AP50 {accuracy.ap50:.3f}")
        axes.scatter(accuracy.recall, accuracy.precision, color=line.get_color(), zorder=3)
    axes.set(xlim=(0, 1.02), ylim=(0, 1.02))
    add_legend(axes)
    return figure


def agreement_chart(pairs: np.ndarray, quantity: str) -> Figure:
    """(n, 2) labelled and found values, about the line on which they would be equal."""
    figure, axes = new_chart(f"Labelled {quantity}", f"Found {quantity}")
    limits = (0, 1.05 * max(pairs.max(), 1))
    axes.plot(limits, limits, color="grey", linewidth=0.8)
    many = len(pairs) > 300
    axes.plot(*pairs.T, ".", markersize=3 if many else 8, alpha=0.4 if many else 0.8, rasterized=many)
    axes.set(xlim=limits, ylim=limits)
    return figure


def miss_rate_chart(named: Iterable[tuple[str, StageRates]]) -> Figure:
    """A marker for each stage. A stage that passes no background window is drawn as passing one."""
    figure, axes = new_chart("False positives per window", "Miss rate")
    for name, rates in named:
        axes.semilogx(rates.fppw.clip(1 / max(rates.windows, 1)), rates.miss_rates, "o-", label=name)
    add_legend(axes)
    return figure
