"""Choosing the writer for an output, and checking the output before work starts."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from covcascade.atomic import is_stream
from covcascade.errors import InputError
from covcascade.io.files import suffix_of
from covcascade.io.overwrite import check_writable, locked
from covcascade.io.results.coco import write_coco
from covcascade.io.results.folder import FolderFormat, check_folder, write_folder
from covcascade.io.results.geojson import GeoJson, write_geojson
from covcascade.io.results.imagej import ImageJ
from covcascade.io.results.labelme import Labelme
from covcascade.io.results.masks import Masks
from covcascade.io.results.record import ImageResult
from covcascade.io.results.table import write_csv
from covcascade.io.results.yolo import Yolo

FOLDER_FORMATS: dict[str, FolderFormat] = {
    "yolo": Yolo(),
    "labelme": Labelme(),
    "imagej": ImageJ(),
    "masks": Masks(),
    "geojson": GeoJson(),
}
RESULT_FORMATS = ("coco", "csv", *FOLDER_FORMATS)
_BY_SUFFIX = {".json": "coco", ".csv": "csv", ".geojson": "geojson"}


def result_format(output: str | Path | None, format: str | None = None) -> str:
    """The format that is asked for, or else the one that the output's name implies.

    >>> result_format("found.json"), result_format(None), result_format("review", "masks")
    ('coco', 'csv', 'masks')
    """
    if format is None:
        is_piped = output is None or is_stream(output)
        format = _BY_SUFFIX.get(suffix_of(output or ""), "csv" if is_piped else None)
    if format is None:
        raise InputError(
            f"{output}: end the name with .json, .csv or .geojson, or choose a format for a folder: "
            + ", ".join(FOLDER_FORMATS)
        )
    if format not in RESULT_FORMATS:
        raise InputError(f"there is no format {format!r}, only {', '.join(RESULT_FORMATS)}")
    if output is None and format != "csv":
        raise InputError(f"results in the {format} format need an output path")
    return format


def _folder_format(output: str | Path, format: str | None) -> FolderFormat | None:
    """None for a file, which GeoJSON also is where the name says so."""
    is_file = format == "geojson" and (suffix_of(output) in (".geojson", ".json") or is_stream(output))
    return None if is_file else FOLDER_FORMATS.get(format or "")


def check_output(
    path: str | Path | None,
    protected: Iterable[str | Path] = (),
    format: str | None = None,
    *,
    pictures: Sequence[Path] = (),
    class_names: Sequence[str] = (),
) -> None:
    """Refuse an output that cannot be written, or that would replace an input, an image, labels or a model.

    `format` is that of `write_results`; leave it out for other files, such as reports. With the `pictures`
    that are to be searched and the model's `class_names`, clashes in a folder are found before the search.

    >>> check_output(".", format="csv")
    Traceback (most recent call last):
    covcascade.errors.InputError: .: it is a folder, not a file
    """
    if format is not None:
        result_format(path, format)
    if path is not None:
        folder_format = _folder_format(path, format)
        check_writable(path, protected, folder=folder_format is not None)
        if folder_format:
            check_folder(Path(path), folder_format, pictures, class_names)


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
    """Stream results to a .json, .csv or .geojson file, a folder in `format`, or standard output as CSV.

    Earlier results stay whole unless this finishes. `category_ids` gives COCO's id for each class name.

    >>> from covcascade.detections import Detections
    >>> write_results(None, [ImageResult("a.png", None, 1, None, 48, 64, Detections.of_boxes([2, 3, 9, 8]))])
    filename,frame,width,height,class,xmin,ymin,xmax,ymax,score
    a.png,,64,48,object,2.0,3.0,9.0,8.0,1.0
    """
    format = result_format(output, format)
    with locked(output):
        check_output(output, format=format)
        if output is None or format == "csv":
            write_csv(None if output is None else Path(output), results)
        elif folder_format := _folder_format(output, format):
            write_folder(Path(output), results, folder_format)
        elif format == "geojson":
            write_geojson(Path(output), results)
        else:
            write_coco(Path(output), results, category_ids or {})
