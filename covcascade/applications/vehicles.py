"""Vehicles in aerial images or video, with counts a frame."""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np

from covcascade.applications.tables import side_table
from covcascade.io.files import VIDEO_SUFFIXES, suffix_of
from covcascade.io.results import ImageResult, write_results
from covcascade.io.video import frame_rate

VEHICLE_FILES = ("vehicles.csv", "counts.csv")


def write_vehicles(results: Iterable[ImageResult], folder: Path, class_names: Sequence[str]) -> None:
    """Write every box, and a count for every picture: those with no vehicle too, and by class if several."""
    boxes, counts = (folder / name for name in VEHICLE_FILES)
    classes = [f"count_{name}" for name in class_names] if len(class_names) > 1 else []
    rate_of = lru_cache(maxsize=1)(frame_rate)

    with side_table(counts, ["image", "frame", "seconds", "count", *classes]) as add_row:

        def counting() -> Iterator[ImageResult]:
            for result in results:
                seconds = None
                if result.frame is not None and result.path and suffix_of(result.path) in VIDEO_SUFFIXES:
                    seconds = round(result.frame / rate_of(result.path), 3)
                by_class = np.bincount(result.detections.classes, minlength=len(classes))[: len(classes)]
                add_row([result.name, result.frame, seconds, len(result.detections), *by_class.tolist()])
                yield result

        write_results(boxes, counting())
