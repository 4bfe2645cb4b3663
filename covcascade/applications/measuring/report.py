"""The summary of a batch's measurements as rows of text, and as one self-contained page."""

import itertools
import math
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from covcascade.applications.measuring import histograms
from covcascade.applications.measuring.measurements import Measurements
from covcascade.applications.measuring.search import PIXELS
from covcascade.applications.measuring.tally import CALIPERS
from covcascade.evaluation import page

_MOST_LISTED = 200
_SIZES = {
    **{"d10": "D10", "d50": "D50", "d90": "D90"},
    **{"dv10": "Dv10", "dv50": "Dv50", "dv90": "Dv90", "sauter_mean": "Sauter mean"},
}
_CALIPERS = {f"median_{name}": heading for name, heading in CALIPERS.items()}
_CAPTION = (
    "D is by number and Dv by volume. Sizes are of whole objects, corrected for those that the frame cuts."
)


def summary_rows(measurements: Measurements) -> list[list[str]]:
    """The headings, then a row for each class and unit."""
    named = ((row["class"], row) for row in measurements.summary_rows())
    return _table("Class", named, _sizes_shown(measurements))


def summary_caption(measurements: Measurements) -> str:
    calipers = " Length and width are the medians of feret_max and feret_min."
    return _CAPTION + calipers * (len(_sizes_shown(measurements)) > len(_SIZES))


def _sizes_shown(measurements: Measurements) -> dict[str, str]:
    """Headings by column."""
    return _CALIPERS | _SIZES if any(each.is_slender for each in measurements.tallies.values()) else _SIZES


def picture_name(name: str, frame: int | None) -> str:
    return name if frame is None else f"{name}, frame {frame}"


def write_report(
    path: Path,
    measurements: Measurements,
    overlays: Iterable[tuple[np.ndarray, str]],
    settings: Sequence[tuple[str, str]],
) -> None:
    """`overlays` are pictures with their captions, and `settings` are names with their values."""
    pictures = sum(tally.images for tally in measurements.totals().values())
    listed = itertools.islice(measurements.image_rows(), _MOST_LISTED)
    named = ((picture_name(row["filename"], row["frame"]), row) for row in listed)
    failures = measurements.failures
    page.write_page(
        path,
        f"Measurements of {pictures:,} {'picture' if pictures == 1 else 'pictures'}",
        page.section(
            "Summary",
            page.table(summary_rows(measurements)),
            page.note(summary_caption(measurements)),
            *(page.note(f"Note: {note}.") for note in measurements.notes),
        ),
        page.section("Not measured", *map(page.note, failures[:_MOST_LISTED])) if failures else "",
        page.section("Distributions", *_distributions(measurements)),
        page.section(
            "Overlays",
            page.note("A number is the object's id in objects.csv. The frame cuts those with a broken line."),
            page.gallery(overlays, "large"),
        ),
        page.section(
            "Pictures",
            page.table(_table("Picture", named, _sizes_shown(measurements))),
            page.note(f"The first {_MOST_LISTED}; images.csv has all.") if pictures > _MOST_LISTED else "",
        ),
        page.section("Settings", page.facts(settings)),
    )


def _distributions(measurements: Measurements) -> Iterable[str]:
    for (unit, name), tally in measurements.tallies.items():
        if tally.whole:
            heading = f"{'All classes' if name is None else name}: {tally.whole:,} whole of {tally.count:,}"
            yield page.element("h3", heading)
            yield histograms.sheet(
                [*histograms.size_panels(tally, unit), *histograms.shape_panels(tally, unit)], heading
            )
    if not any(tally.whole for tally in measurements.tallies.values()):
        yield page.note("No whole object was found.")


def _table(
    heading: str, named: Iterable[tuple[str, dict[str, Any]]], shown: dict[str, str]
) -> list[list[str]]:
    rows = [[heading, "Count", "Whole", "Density", "Area fraction", *shown.values(), "Unit"]]
    for name, row in named:
        counts = [f"{row['count']:,}", f"{row['whole']:,}", _density(row["density"], row["unit"])]
        sizes = [_figure(row[size]) for size in shown]
        rows.append([name, *counts, f"{_figure(100 * row['area_fraction'], 3)}%", *sizes, row["unit"]])
    return rows


def _density(density: float, unit: str) -> str:
    """In a larger unit where there is a usual one, as a µm² seldom holds an object."""
    larger = {PIXELS: "Mpx", "nm": "µm²", "µm": "mm²", "mm": "m²", "m": "km²"}.get(unit)
    return f"{_figure(density * 1e6)} /{larger}" if larger else f"{_figure(density)} /{unit}²"


def _figure(value: float, digits: int = 4) -> str:
    if not math.isfinite(value):
        return "–"
    return f"{value:,.0f}" if 10**digits <= value < 1e9 else f"{value:.{digits}g}"
