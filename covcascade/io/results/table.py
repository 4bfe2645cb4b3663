"""Results as one CSV table."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from covcascade.io.results.record import ImageResult
from covcascade.io.tables import write_table

HEADER = ("filename", "frame", "width", "height", "class", "xmin", "ymin", "xmax", "ymax", "score")


def write_csv(output: Path | None, results: Iterable[ImageResult]) -> None:
    write_table(output, HEADER, (row for result in results for row in _rows(result, output)))


def _rows(result: ImageResult, output: Path | None) -> Iterator[tuple[object, ...]]:
    picture = (result.path_from(output), result.frame, result.width, result.height)
    if not len(result.detections):
        yield (*picture, *[None] * 6)  # The image was searched, and reads back as a background.
    for corners, score, index in result.objects():
        yield (*picture, result.detections.class_names[index], *corners, score)
