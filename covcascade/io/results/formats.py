"""Choosing the writer for an output, and checking the output before work starts."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from covcascade.atomic import is_stream
from covcascade.errors import InputError
from covcascade.io.files import suffix_of
from covcascade.io.overwrite import check_writable, locked
from covcascade.io.results.coco import write_coco
from covcascade.io.results.folder import FolderFormat, check_folder, write_folder
from covcascade.io.results.imagej import ImageJ
from covcascade.io.results.labelme import Labelme
from covcascade.io.results.record import ImageResult
from covcascade.io.results.table import write_csv
from covcascade.io.results.yolo import Yolo

FOLDER_FORMATS: dict[str, FolderFormat] = {"yolo": Yolo(), "labelme": Labelme(), "imagej": ImageJ()}
RESULT_FORMATS = ("coco", "csv", *FOLDER_FORMATS)


def result_format(output: str | Path | None, format: str | None = None) -> str:
    """The format that is asked for, or else the one that the output's name implies."""
    if format is None:
        is_piped = output is None or is_stream(output)
        format = {".json": "coco", ".csv": "csv"}.get(suffix_of(output or ""), "csv" if is_piped else None)
    if format is None:
        raise InputError(
            f"{output}: end the name with .json or .csv, or choose a format for a folder: "
            + ", ".join(FOLDER_FORMATS)
        )
    if format not in RESULT_FORMATS:
        raise InputError(f"there is no format {format!r}, only {', '.join(RESULT_FORMATS)}")
    if output is None and format != "csv":
        raise InputError(f"results in the {format} format need an output path")
    return format


def check_output(
    path: str | Path | None, protected: Iterable[str | Path] = (), format: str | None = None
) -> None:
    """Refuse an output that cannot be written, or that would replace an input, an image or labels.

    `format` is that of `write_results`; leave it out for models and reports.
    """
    if format is not None:
        result_format(path, format)
    if path is not None:
        check_writable(path, protected, folder=format in FOLDER_FORMATS, model=format is None)
        if format in FOLDER_FORMATS:
            check_folder(Path(path), FOLDER_FORMATS[format])


@contextmanager
def claim_output(
    path: str | Path, protected: Iterable[str | Path] = (), model: bool = False
) -> Iterator[None]:
    """Check a file as `check_output` does, and refuse it to other runs while the block lasts.

    Only a `model` may replace a model.
    """
    with locked(path):
        check_writable(path, protected, model=model)
        yield


def write_results(
    output: str | Path | None,
    results: Iterable[ImageResult],
    format: str | None = None,
    category_ids: Mapping[str, int] | None = None,
) -> None:
    """Stream results to a .json or .csv file, to a folder in `format`, or as CSV to standard output.

    Earlier results stay whole unless this finishes. `category_ids` gives COCO's id for each class name.
    """
    format = result_format(output, format)
    check_output(output, format=format)
    if output is None or format == "csv":
        write_csv(None if output is None else Path(output), results)
    elif format == "coco":
        write_coco(Path(output), results, category_ids or {})
    else:
        write_folder(Path(output), results, FOLDER_FORMATS[format])
