"""Bubbles in micrographs: their sizes, which images hold polymer, and the errors of both against labels."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from covcascade.applications.measuring import histograms
from covcascade.applications.measuring.measurements import Measurements, write_rows
from covcascade.applications.measuring.search import MeasuringSearch, measured
from covcascade.detections import Detections
from covcascade.drawing import PALETTE
from covcascade.drawing.overlay import Overlay
from covcascade.errors import InputError
from covcascade.evaluation import Evaluation
from covcascade.io.overwrite import writing
from covcascade.io.results import ImageResult

POLYMER_FILES = ("objects.csv", "images.csv", "histograms.svg")
_OBJECT_HEADER = ("image", "frame", "x_px", "y_px", "diameter", "unit", "score", "cut_by_frame")
_IMAGE_HEADER = ("image", "frame", "verdict", "count", "sized", "area_fraction")
_SIZE_HEADER = ("d10", "d50", "d90", "sauter_mean", "unit")
_MOST_ELONGATED = 1.3


@dataclass(frozen=True)
class PolymerRule:
    """What an image of polymer has. Area is the better sign, as false alarms tend to be small."""

    min_count: int = 1
    min_area: float = 0.01

    def holds(self, count: int, area_fraction: float) -> bool:
        return count >= self.min_count and area_fraction >= self.min_area

    def holds_for(self, found: Detections, area_fraction: float) -> bool:
        """Only the round ones of the measured objects speak for polymer."""
        if not len(found):
            return self.holds(0, 0)
        areas, is_round = (
            found.columns["area"],
            found.columns["feret_max"] <= _MOST_ELONGATED * found.columns["feret_min"],
        )
        return self.holds(int(is_round.sum()), area_fraction * areas[is_round].sum() / areas.sum())


class BubbleSearch(MeasuringSearch):
    """Draws whole bubbles in orange, and those cut by the frame in blue."""

    def overlay(self, found: Detections, numbers: bool | None = True) -> Overlay:
        cut = found.columns["cut"]
        colors = np.array(PALETTE)[cut.astype(int)]
        return replace(super().overlay(found, False), colors=colors, dashed=np.zeros_like(cut))


class PolymerSurvey:
    """Gathers the results of a `BubbleSearch`, each in its own file's unit, and judges each image."""

    def __init__(self, rule: PolymerRule) -> None:
        self.rule, self.measurements = rule, Measurements(converts=False)

    @property
    def polymer_images(self) -> int:
        return sum(row["verdict"] == "polymer" for row in self._image_rows())

    def write(self, results: Iterable[ImageResult], folder: Path) -> None:
        """Write the table of objects, the table of images and the histograms."""
        for result in results:
            self.measurements.add(result)
        objects, images, chart = (folder / name for name in POLYMER_FILES)
        write_rows(objects, _OBJECT_HEADER, self._object_rows())
        write_rows(images, _IMAGE_HEADER + _SIZE_HEADER, self._image_rows())
        totals = self.measurements.totals().items()
        panels = [panel for unit, tally in totals for panel in histograms.size_panels(tally, unit)]
        with writing(chart) as draft:
            draft.write_text(histograms.sheet(panels, "The diameters of whole bubbles"), "utf-8")

    def _image_rows(self) -> Iterator[dict[str, Any]]:
        for row, found in self.measurements.pictures():
            verdict = "polymer" if self.rule.holds_for(found, row["area_fraction"]) else "no polymer"
            yield row | {"image": row["filename"], "verdict": verdict, "sized": row["whole"]}

    def _object_rows(self) -> Iterator[dict[str, Any]]:
        for row, found in self.measurements.pictures():
            columns = (*(found.columns[name] for name in ("x", "y", "diameter", "cut")), found.scores)
            for x, y, diameter, cut, score in zip(*(column.tolist() for column in columns), strict=True):
                cells = (row["filename"], row["frame"], x, y, diameter, row["unit"], score, int(cut))
                yield dict(zip(_OBJECT_HEADER, cells, strict=True))


@dataclass(frozen=True)
class PolymerErrors:
    count_error: float
    """The images' absolute errors in count, summed, as a share of all objects."""
    median_diameter_error: float
    """Of the detections that found a label, as a share of its diameter."""
    diameter_bias: float
    """The median of the same errors with their signs."""
    polymer_images: int
    polymer_images_found: int
    other_images: int
    other_images_rejected: int


def polymer_errors(evaluation: Evaluation, rule: PolymerRule) -> PolymerErrors:
    """Images with no labelled object are the negatives, and any detection on them counts, as in real use."""
    if evaluation.overall is None:
        raise InputError(f"{evaluation.labelled.source}: counting needs whole images, not crops")
    labelled, judged = [], []
    for scene, every in zip(evaluation.labelled.scenes, evaluation.found, strict=True):
        found = measured(every[every.scores >= evaluation.threshold], scene.load(), None)
        labelled.append(len(scene.boxes) > 0)
        judged.append(rule.holds_for(found, found.metadata["covered"] / max(found.metadata["pixels"], 1)))
    sized, positive, verdicts = (
        evaluation.outlines or evaluation.overall,
        np.array(labelled),
        np.array(judged),
    )
    return PolymerErrors(
        count_error=evaluation.overall.count_error,
        median_diameter_error=np.nan if sized.size_error is None else sized.size_error,
        diameter_bias=np.nan if sized.size_bias is None else sized.size_bias,
        polymer_images=int(positive.sum()),
        polymer_images_found=int(verdicts[positive].sum()),
        other_images=int((~positive).sum()),
        other_images_rejected=int((~verdicts[~positive]).sum()),
    )
