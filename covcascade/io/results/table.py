"""Results as one CSV table of boxes."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from covcascade.io.results.record import ImagePaths, ImageResult
from covcascade.io.tables import write_table

HEADER = ("filename", "frame", "width", "height", "class", "xmin", "ymin", "xmax", "ymax", "score")


def write_csv(output: Path | None, results: Iterable[ImageResult]) -> None:
    paths = ImagePaths(output)
    write_table(output, HEADER, (row for result in results for row in _rows(result, paths.of(result))))


def _rows(result: ImageResult, path: str) -> Iterator[tuple[object, ...]]:
    found, picture = result.detections, (path, result.frame, result.width, result.height)
    if not len(found):
        yield (*picture, *[None] * 6)  # The image was searched, and reads back as a background.
    for corners, score, index, _, _ in replace(result, detections=replace(found, outlines=None)).rows():
        yield (*picture, found.class_names[index], *corners, score)
