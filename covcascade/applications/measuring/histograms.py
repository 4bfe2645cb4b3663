"""Histograms as SVG. Loading a plotting library would take longer than measuring most batches."""

from collections.abc import Sequence

import numpy as np

from covcascade.applications.measuring.distribution import Distribution
from covcascade.applications.measuring.tally import CALIPERS, Tally
from covcascade.drawing.overlay import round_length
from covcascade.evaluation.page import Html, element

_WIDTH, _HEIGHT = 480, 250
_LEFT, _RIGHT, _TOP, _BOTTOM = 48, 456, 40, 204
_FILL, _INK, _RULE = "#0072b2", "#1c2126", "#d5dae0"


def size_panels(tally: Tally, unit: str) -> list[Html]:
    """The diameters by number and by volume, each with its three percentiles."""
    figures, panels = tally.figures(), []
    for power, kind, prefix in ((0, "number", "d"), (3, "volume", "dv")):
        marks = [f"{prefix.capitalize()}{n} {figures[f'{prefix}{n}']:.4g}" for n in (10, 50, 90)]
        title = f"By {kind}: {', '.join(marks)}" if tally.whole else f"By {kind}: no whole object"
        panels.append(_panel(tally.diameters, tally.whole, power, title, f"Diameter ({unit})"))
    return panels


def shape_panels(tally: Tally, unit: str) -> list[Html]:
    return [
        _panel(values, tally.whole, 0, f"By number: median {values.percentiles(0.5):.3g}", _axis(name, unit))
        for name, values in tally.shapes.items()
    ]


def sheet(panels: Sequence[Html], description: str) -> Html:
    """One picture of panels, two in a row, to go in a page or in a file of its own."""
    placed = [
        element("g", panel, transform=f"translate({number % 2 * _WIDTH} {number // 2 * _HEIGHT})")
        for number, panel in enumerate(panels)
    ]
    return element(
        "svg",
        element("title", description),
        element("rect", width="100%", height="100%", fill="white"),
        *placed,
        xmlns="http://www.w3.org/2000/svg",
        viewBox=f"0 0 {2 * _WIDTH} {(len(panels) + 1) // 2 * _HEIGHT}",
        style=f"font: 12px sans-serif; fill: {_INK}",
    )


def _axis(name: str, unit: str) -> str:
    return f"{CALIPERS[name]}, {name} ({unit})" if name in CALIPERS else name.replace("_", " ").capitalize()


def _panel(values: Distribution, count: int, power: int, title: str, label: str) -> Html:
    parts = [_text(title, _LEFT, _TOP - 16, "start"), _text(label, (_LEFT + _RIGHT) / 2, _BOTTOM + 34)]
    low, high = values.percentiles([0, 1])
    if np.isnan(low):
        return Html("".join(parts))
    step = round_length(max(high - low, high / 10) / np.clip(np.sqrt(count), 6, 24))
    edges = step * np.arange(low // step, high // step + 2)
    percents = 100 * values.histogram(edges, power)
    xs, tallest = np.linspace(_LEFT, _RIGHT, len(edges)), percents.max()
    for tick in np.arange(0, tallest * 1.001, round_length(tallest / 2.5)):
        y = _BOTTOM - tick / tallest * (_BOTTOM - _TOP)
        parts += [_line(f"M{_LEFT} {y:.1f}H{_RIGHT}", _RULE), _text(f"{tick:g}%", _LEFT - 6, y + 4, "end")]
    bars = zip(xs, xs[1:], _BOTTOM - percents / tallest * (_BOTTOM - _TOP), strict=False)
    path = "".join(f"M{x0 + 0.5:.1f} {_BOTTOM}V{y:.1f}H{x1 - 0.5:.1f}V{_BOTTOM}Z" for x0, x1, y in bars)
    parts += [element("path", d=path, fill=_FILL), _line(f"M{_LEFT} {_BOTTOM}H{_RIGHT}", _INK)]
    spacing = round_length((edges[-1] - edges[0]) / 3.5)
    for tick in spacing * np.arange(np.ceil(edges[0] / spacing - 1e-6), edges[-1] / spacing + 1e-6):
        x = float(np.interp(tick, edges, xs))
        parts += [_line(f"M{x:.1f} {_BOTTOM}v4", _INK), _text(f"{tick + 0:g}", x, _BOTTOM + 17)]
    return Html("".join(parts))


def _text(text: str, x: float, y: float, anchor: str = "middle") -> Html:
    return element("text", text, x=f"{x:.1f}", y=f"{y:.1f}", style=f"text-anchor: {anchor}")


def _line(path: str, color: str) -> Html:
    return element("path", d=path, stroke=color)
