"""Vehicles in aerial images or video, with counts a frame."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from covcascade.applications.tables import side_table
from covcascade.io.files import VIDEO_SUFFIXES, suffix_of
from covcascade.io.results import ImageResult, write_results
from covcascade.io.video import frame_times

VEHICLE_FILES = ("vehicles.csv", "counts.csv")


class _Clock:
    """Frames' times. It reads no further than asked, as a video may be damaged after that frame."""

    def __init__(self) -> None:
        self._path: Path | None = None

    def seconds(self, path: Path, frame: int) -> float:
        if path != self._path:
            self._path, self._coming, self._times = path, frame_times(path), list[float]()
        self._times += itertools.islice(self._coming, max(frame + 1 - len(self._times), 0))
        return self._times[frame]


def write_vehicles(results: Iterable[ImageResult], folder: Path, class_names: Sequence[str]) -> None:
    """Write every box, and a count for every picture: those with no vehicle too, and by class if several."""
    boxes, counts = (folder / name for name in VEHICLE_FILES)
    classes = [f"count_{name}" for name in class_names] if len(class_names) > 1 else []
    clock = _Clock()

    with side_table(counts, ["image", "frame", "seconds", "count", *classes]) as add_row:

        def counting() -> Iterator[ImageResult]:
            for result in results:
                seconds = None
                if result.frame is not None and result.path and suffix_of(result.path) in VIDEO_SUFFIXES:
                    seconds = round(clock.seconds(result.path, result.frame), 3)
                by_class = np.bincount(result.detections.classes, minlength=len(classes))[: len(classes)]
                add_row([result.name, result.frame, seconds, len(result.detections), *by_class.tolist()])
                yield result

        write_results(boxes, counting())
