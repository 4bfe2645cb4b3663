"""Bubbles in micrographs: their sizes, and which images hold polymer."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import astuple, dataclass, field, replace
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from covcascade import drawing
from covcascade.applications import sizing
from covcascade.applications.search import Search
from covcascade.applications.tables import Row, side_table
from covcascade.detections import Detections
from covcascade.errors import InputError
from covcascade.geometry.boxes import box_centres
from covcascade.io import images
from covcascade.io.files import suffix_of
from covcascade.io.overwrite import writing
from covcascade.io.results import ImageResult, write_table

POLYMER_FILES = ("objects.csv", "images.csv", "histograms.svg")
_OBJECT_HEADER = ["image", "frame", "x_px", "y_px", "diameter", "unit", "score", "cut_by_frame"]
_IMAGE_HEADER = ["image", "frame", "verdict", "count", "sized", "area_fraction"]
_SIZE_HEADER = ["d10", "d50", "d90", "sauter_mean"]


class BubbleSearch(Search):
    """Draws whole bubbles in orange, and those cut by the frame in blue."""

    def draw(self, image: np.ndarray, found: Detections) -> np.ndarray:
        cut = sizing.cut_by_frame(found.boxes, image.shape[0], image.shape[1])
        colors = np.array(drawing.PALETTE)[cut.astype(int)]
        return replace(found.overlay(), outlines=found.shapes, colors=colors).draw(image)


@dataclass
class PolymerSurvey:
    """Measures each micrograph of a batch, and gathers the sizes of them all."""

    pixel_size: float | None = None
    """The width of a pixel in `unit`. Without it, each TIFF's calibration is used, or else pixels."""
    unit: str = "µm"
    rule: sizing.PolymerRule = field(default_factory=sizing.PolymerRule)
    polymer_images: int = field(default=0, init=False)
    _diameters: dict[str, list[np.ndarray]] = field(default_factory=lambda: defaultdict(list), init=False)

    def __post_init__(self) -> None:
        if self.pixel_size is not None and not 0 < self.pixel_size < np.inf:
            raise InputError(f"the pixel size must be above 0, not {self.pixel_size}")

    def diameters(self) -> dict[str, np.ndarray]:
        """Those of every whole bubble so far, by unit."""
        return {unit: np.concatenate(parts) for unit, parts in self._diameters.items()}

    def write(self, results: Iterable[ImageResult], folder: Path) -> None:
        """Write the table of objects, the table of images and the histograms."""
        objects, summary, histograms = (folder / name for name in POLYMER_FILES)
        with side_table(summary, [*_IMAGE_HEADER, *_SIZE_HEADER, "unit"]) as add_image:

            def object_rows() -> Iterator[Row]:
                for result in results:
                    image_row, rows = self._measure(result)
                    add_image(image_row)
                    yield from rows

            write_table(objects, _OBJECT_HEADER, object_rows())
        with writing(histograms) as draft:
            _histograms(self.diameters()).savefig(draft, metadata={"Date": None})

    def _measure(self, result: ImageResult) -> tuple[Row, list[Row]]:
        found, picture = result.detections, (result.name, result.frame)
        scale, unit = self._scale(result.path)
        diameters = sizing.diameters_of(found.boxes) * scale
        cut = sizing.cut_by_frame(found.boxes, result.height, result.width)
        whole = diameters[~cut]
        if len(whole):
            self._diameters[unit].append(whole)
        covered = sizing.area_fraction(found.boxes, result.height, result.width)
        holds_polymer = self.rule.holds(len(found), covered)
        self.polymer_images += holds_polymer
        figures = sizing.size_figures(whole)
        image_row = [
            *picture,
            "polymer" if holds_polymer else "no polymer",
            len(found),
            len(whole),
            _rounded(covered),
            *(map(_rounded, astuple(figures)) if figures else [None] * len(_SIZE_HEADER)),
            unit,
        ]
        objects = zip(box_centres(found.boxes), diameters, found.scores, cut, strict=True)
        return image_row, [
            [*picture, _rounded(x), _rounded(y), _rounded(diameter), unit, _rounded(score), int(is_cut)]
            for (x, y), diameter, score, is_cut in objects
        ]

    def _scale(self, path: Path | None) -> tuple[float, str]:
        if self.pixel_size is not None:
            return self.pixel_size, self.unit
        is_tiff = path is not None and suffix_of(path) in (".tif", ".tiff")
        return (images.pixel_size(path) if path and is_tiff else None) or (1.0, "px")


def _rounded(value: float) -> float:
    return float(f"{value:.5g}")


def _histograms(diameters: dict[str, np.ndarray]) -> Figure:
    """By number and by volume, a row for each unit."""
    rows = diameters or {"px": np.zeros(0)}
    figure = Figure(figsize=(10, 3.6 * len(rows)), layout="constrained")
    for pair, (unit, sizes) in zip(figure.subplots(len(rows), 2, squeeze=False), rows.items(), strict=True):
        bins = int(np.clip(np.sqrt(len(sizes)), 8, 60))
        pair[0].hist(sizes, bins, edgecolor="white")
        pair[1].hist(sizes, bins, weights=100 * sizes**3 / np.sum(sizes**3), edgecolor="white")
        pair[0].set(title=f"{len(sizes):,} whole bubbles, by number", ylabel="Bubbles")
        pair[1].set(title="By volume", ylabel="% of volume")
        for axes in pair:
            axes.set_xlabel(f"Diameter ({unit})", parse_math=False)
    return figure
