"""The measurements of a batch, gathered as its pictures finish."""

import pickle
import tempfile
import weakref
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from covcascade.applications.measuring.tally import Tally
from covcascade.detections import Detections
from covcascade.geometry.shapes import LENGTHS
from covcascade.io.calibration import MICROMETRES_IN, stated_calibration
from covcascade.io.results import ImageResult
from covcascade.io.tables import table_file, text_cell, write_table
from covcascade.parallel import spans
from covcascade.records import require

TABLE_FILES = ("objects.csv", "images.csv", "summary.csv")
Columns = dict[str, np.ndarray]
_ROWS_AT_ONCE = 4096


class Measurements:
    """Three tables, each as columns by name, which `pandas.DataFrame` and `polars.DataFrame` take.

    Rows wait in a temporary file until a table is asked for, so a long batch takes no more memory than a
    short one. Known lengths are converted to `unit`, or else to the first that a picture has, unless
    `converts` is false.
    """

    def __init__(self, unit: str | None = None, converts: bool = True) -> None:
        spelt = stated_calibration(1, 1, unit or "")
        known = ", ".join(MICROMETRES_IN)
        require(
            unit is None or bool(spelt and spelt.micrometres),
            f"lengths can be converted to {known}, not to {unit!r}; with a pixel size, any unit will do",
        )
        self.failures: list[str] = []
        """A line for each input that could not be searched to its end."""
        self.notes: list[str] = []
        """What a user should know before relying on the figures."""
        self.tallies: dict[tuple[str, str | None], Tally] = defaultdict(Tally)
        """By unit and class. With several classes, None stands for them all."""
        self._unit, self._converts = spelt.unit if spelt else None, converts
        self._figure_names: list[str] = []
        self._rows = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._rows.close)

    def add(self, result: ImageResult) -> None:
        """Take one picture from a `MeasuringSearch`."""
        found = self._in_common_unit(result.detections)
        names, unit = found.class_names, found.metadata["unit"]
        if len(names) > 1:
            self.tallies[unit, None].add(found)
        for index, name in enumerate(names):
            self.tallies[unit, name].add(found, index)
        own = Tally()
        own.add(found)
        counts = np.bincount(found.classes, minlength=len(names)).tolist() if len(names) > 1 else []
        picture = {
            "filename": result.name,
            "frame": result.frame,
            "width": result.width,
            "height": result.height,
            **dict(zip(("pixel_width", "pixel_height"), found.metadata["pixel"], strict=True)),
            "unit": unit,
            **own.figures(),
            **{f"count_{name}": count for name, count in zip(names, counts, strict=False)},
        }
        # The picture with the most channels has every column.
        self._figure_names = max(self._figure_names, list(found.columns), key=len)
        self._rows.seek(0, 2)
        pickle.dump((picture, replace(found, outlines=None)), self._rows)

    def _in_common_unit(self, found: Detections) -> Detections:
        unit = found.metadata["unit"]
        if unit not in MICROMETRES_IN or not self._converts:
            return found
        self._unit = self._unit or unit
        factor = MICROMETRES_IN[unit] / MICROMETRES_IN[self._unit]
        scaled = {name: found.columns[name] * factor for name in LENGTHS}
        scaled["area"] = found.columns["area"] * factor**2
        facts = {"unit": self._unit, "pixel": [side * factor for side in found.metadata["pixel"]]}
        return replace(found, columns=found.columns | scaled, metadata=found.metadata | facts)

    @cached_property
    def objects(self) -> Columns:
        """A row an object."""
        parts = [self._object_columns(*each) for each in self.pictures()]
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}

    @cached_property
    def images(self) -> Columns:
        """A row an image, or a frame of a stack or video."""
        return _as_columns(list(self.image_rows()))

    @property
    def summary(self) -> Columns:
        """A row a class and unit. With several classes, a row named "all" comes first."""
        return _as_columns(self.summary_rows())

    def image_rows(self) -> Iterator[dict[str, Any]]:
        return (picture for picture, _ in self.pictures())

    def summary_rows(self) -> list[dict[str, Any]]:
        return [
            {
                "class": "all" if name is None else name,
                "unit": unit,
                "images": tally.images,
                **tally.figures(),
            }
            for (unit, name), tally in self.tallies.items()
        ]

    def write(self, folder: str | Path) -> None:
        """Write objects.csv, images.csv and summary.csv."""
        objects, images, summary = (Path(folder, name) for name in TABLE_FILES)
        with table_file(objects) as file:
            for number, each in enumerate(self.pictures()):
                columns = self._object_columns(*each)
                file.write("" if number else ",".join(columns) + "\n")
                for rows in spans(len(columns["id"]), _ROWS_AT_ONCE):
                    file.writelines(_lines({name: column[rows] for name, column in columns.items()}))
        write_rows(images, list(next(self.image_rows())), self.image_rows())
        write_rows(summary, list(self.summary_rows()[0]), self.summary_rows())

    def totals(self) -> dict[str, Tally]:
        """Of all classes together, by unit."""
        return {unit: self.tallies.get((unit, None), tally) for (unit, _), tally in self.tallies.items()}

    def pictures(self) -> Iterator[tuple[dict[str, Any], Detections]]:
        """Each picture's row, and its objects with their figures as `columns`."""
        start, end = 0, self._rows.seek(0, 2)
        while start < end:
            self._rows.seek(start)
            picture = pickle.load(self._rows)
            start = self._rows.tell()
            yield picture

    def _object_columns(self, picture: dict[str, Any], found: Detections) -> Columns:
        count, absent = len(found), np.full(len(found), np.nan)
        figures = {name: found.columns.get(name, absent) for name in self._figure_names}
        return {
            "filename": np.full(count, picture["filename"], object),
            "frame": np.full(count, np.nan if picture["frame"] is None else picture["frame"]),
            "id": np.arange(1, count + 1),
            "class": np.array(found.class_names, object)[found.classes],
            "score": found.scores,
            **{name: column for name, column in figures.items() if not name.startswith("intensity")},
            "unit": np.full(count, picture["unit"], object),
            **{name: column for name, column in figures.items() if name.startswith("intensity")},
        }


def write_rows(path: Path, header: Sequence[str], rows: Iterable[dict[str, Any]]) -> None:
    """A table of figures to seven digits, with an empty cell for NaN."""

    def cell(value: object) -> object:
        if isinstance(value, float):
            return float(f"{value:.7g}") if np.isfinite(value) else None
        return value

    write_table(path, header, ([cell(row[name]) for name in header] for row in rows))


def _as_columns(rows: Sequence[dict[str, Any]]) -> Columns:
    return {name: np.array([np.nan if row[name] is None else row[name] for row in rows]) for name in rows[0]}


def _lines(columns: Columns) -> Iterator[str]:
    """Rows of CSV. One format a row takes a fraction of the time of a call a cell."""
    formats, cells = [], []
    for name, column in columns.items():
        number = "%.15g" if name.startswith(("intensity_sum", "frame")) else "%.7g"
        values = column.tolist()
        if column.dtype == object:
            values = list(map({text: text_cell(text) for text in set(values)}.__getitem__, values))
        elif column.dtype == bool:
            values = np.where(column, "true", "false").tolist()
        elif not (finite := np.isfinite(column)).all():
            values = [number % value if known else "" for value, known in zip(values, finite, strict=True)]
        formats.append(number if isinstance(values[0], float) else "%s")
        cells.append(values)
    return map((",".join(formats) + "\n").__mod__, zip(*cells, strict=True))
