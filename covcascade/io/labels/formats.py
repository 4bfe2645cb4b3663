"""Telling which format a file or folder is in."""

import itertools
import os
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path

import msgspec

from covcascade.errors import InputError
from covcascade.io.documents import read_json, read_lines, read_xml
from covcascade.io.files import IMAGE_SUFFIXES, LABEL_SUFFIXES, VIDEO_SUFFIXES, files_in, reading, suffix_of
from covcascade.io.labels import (
    cell_counter,
    coco,
    crops,
    cvat,
    dlib,
    dota,
    geojson,
    imagej,
    labelme,
    masks,
    opencv,
    via,
    voc,
    yolo,
)
from covcascade.io.labels.request import Request
from covcascade.io.labels.splits import of_split, split_folders
from covcascade.io.labels.table_kinds import read_tables
from covcascade.io.labels.yolo_rows import has_yolo_shape, is_yolo_row
from covcascade.io.ledger import outputs_in
from covcascade.scenes import LabelledSet

_FORMATS = (
    "COCO, YOLO, Pascal VOC, labelme, CVAT, VIA, DOTA, GeoJSON, dlib, OpenCV, ImageJ, CSV, masks, "
    "or pos and neg folders"
)
_SUFFIXES = LABEL_SUFFIXES | {".geojson"}

_Reader = Callable[[Request, list[Path]], LabelledSet]


def read_labels(path: str | Path, split: str = "train", check_images: bool = True) -> LabelledSet:
    """Read a label file or folder in any format of docs/formats.md. Pixels are read when a scene is loaded.

    `split` is "train" or "test", and matters only where `path` holds both, as a data.yaml does.
    Without `check_images`, a missing image fails only when its scene is loaded.

    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = Path(folder, "set.csv").write_text("file,x,y,radius,class\\na.png,30,40,10,cell")
    ...     labelled = read_labels(Path(folder, "set.csv"), check_images=False)
    >>> objects = labelled.scenes[0].objects
    >>> labelled.class_names, objects.boxes.tolist(), objects.outlines.areas.round().tolist()
    (('cell',), [[20.0, 30.0, 40.0, 50.0]], [314.0])
    """
    labelled = _read(Request(Path(path), split))
    if check_images:
        _check_images(Path(path), labelled)
    return labelled


def read_image_names(path: str | Path) -> LabelledSet:
    """The images of a label file's test split, to be searched. Its shapes may be absent or unsound."""
    return _read(Request(Path(path), "test", with_shapes=False))


def _read(request: Request) -> LabelledSet:
    folder = request.source
    with reading(folder, "labels"):
        folder.stat()
        if not folder.is_dir():
            return _read_file(request)
        outputs = outputs_in(folder, _SUFFIXES)
        labelled, problem = _read_folder(request), "left out covcascade's own results"
        if labelled is None and outputs:
            labelled = _read_folder(replace(request, with_outputs=True))
            problem = "found no labels but covcascade's own results"
    if labelled is None:
        if next(folder.glob("*_seg.npy"), None):
            raise InputError(f"{folder}: a _seg.npy could run code when read: save Cellpose's masks as PNG")
        raise InputError(f"{folder}: there are no labels in this folder: give {_FORMATS}")
    names = ", ".join(output.relative_to(folder).as_posix() for output in outputs[:8])
    return _noting(labelled, f"{problem}: {names}") if outputs else labelled


def _noting(labelled: LabelledSet, *problems: str) -> LabelledSet:
    return replace(labelled, problems=labelled.problems + problems)


def _check_images(source: Path, labelled: LabelledSet) -> None:
    listing, missing = cache(files_in), []
    for scene in labelled.scenes:
        folder, separator, name = str(scene.path).rpartition(os.sep)
        if name not in listing(folder + separator or ".") and not os.path.isfile(str(scene.path)):
            missing.append(str(scene.path))
    if missing:
        others = f", nor {len(missing) - 1:,} more" if missing[1:] else ""
        raise InputError(f"{source}: cannot find its image {missing[0][-300:]!r}{others}")


def _read_file(request: Request) -> LabelledSet:
    path = request.source
    with reading(path, "labels"):
        match suffix_of(path):
            case ".json":
                return _read_json_file(request)
            case ".geojson":
                return geojson.read_geojson(request, [path])
            case ".xml":
                return _read_xml_file(request)
            case ".yaml" | ".yml":
                return yolo.read_config(request)
            case ".csv" | ".tsv":
                return read_tables(request, [path])
            case ".zip" | ".roi":
                return imagej.read_imagej(request, [path])
            case ".dat" | ".lst" | ".info":
                return opencv.read_info(request)
            case ".txt":
                return _read_text_file(request)
            case ".xlsx" | ".xls" | ".ods":
                raise InputError(f"{path}: save the sheet as CSV")
    raise InputError(f"{path}: it is not a label file: give {_FORMATS}")


def _read_json_file(request: Request) -> LabelledSet:
    """COCO is tried first, as its files are the ones too large to read twice."""
    path, document = request.source, None
    try:
        document = read_json(path, coco.schema(request))
    except InputError:
        if _json_kind(path) in ("coco", "list", ""):
            raise
    if isinstance(document, list):
        return coco.read_coco_results(request, document)
    if document and document.images is not None:
        return coco.read_coco(request, document)
    match kind := _json_kind(path):
        case "labelme":
            return labelme.read_labelme(request, [path])
        case "via" | "via project":
            return via.read_json_file(request, kind == "via project")
        case "geojson":
            return geojson.read_geojson(request, [path])
    raise InputError(f"{path}: it is not COCO, labelme, GeoJSON, or VIA of version 1 or 2")


def _read_xml_file(request: Request) -> LabelledSet:
    root = read_xml(request.source)
    match root.tag:
        case "annotation":
            return voc.read_voc(request, [request.source])
        case "annotations":
            return cvat.read_cvat(request, root)
        case "dataset":
            return dlib.read_dlib(request, root)
        case cell_counter.ROOT_TAG:
            return cell_counter.read_cell_counter(request, [request.source])
    raise InputError(f"{request.source}: <{root.tag[:40]}> is not Pascal VOC, CVAT, dlib or Cell Counter")


def _read_text_file(request: Request) -> LabelledSet:
    path = request.source
    if path.absolute().parent.parent.name == "ImageSets":
        return voc.read_image_set(request)
    lines = [line for _, line in itertools.islice(read_lines(path), 20)]
    if any(map(dota.is_dota_row, lines[:2])):
        return dota.read_dota(request, [path])
    if all(map(has_yolo_shape, lines[:2])):
        return yolo.read_label_files(request, [path])
    if sum(map(opencv.is_info_row, lines)) > len(lines) / 2:
        return opencv.read_info(request)
    if _is_image_list(lines):
        return yolo.read_image_list(request)
    return read_tables(request, [path])


def _is_image_list(lines: list[str]) -> bool:
    pictures = IMAGE_SUFFIXES | VIDEO_SUFFIXES
    return bool(lines) and all(suffix_of(line.strip('"')) in pictures and "," not in line for line in lines)


def _read_folder(request: Request) -> LabelledSet | None:
    """A file that describes the whole set comes first, then a split's folder, then files by image."""
    folder = request.source
    files = request.files(folder, _SUFFIXES)
    near = [path for path in files if path.parent == folder or path.parent == folder / "annotations"]
    json_kind, xml_kind = cache(_json_kind), cache(lambda path: read_xml(path).tag)
    whole = _chosen(
        request,
        _of_kind(near, (".yaml", ".yml"), yolo.is_config)
        or _of_kind(near, (".json",), lambda path: json_kind(path) == "coco")
        or _of_kind(near, (".xml",), lambda path: xml_kind(path) == "dataset")
        or [path for path in near if opencv.is_info_file(path)],
    )
    lists = [path for path in files if path.parent == folder / "ImageSets" / "Main" and path.stem.isalpha()]
    if whole := whole or of_split(lists, request.split):
        return _read_file(request.at(whole))
    for part in split_folders(request):
        if labelled := _read_folder(request.at(part)):
            return labelled
    texts = yolo.text_files_for(request, files)
    readers: list[tuple[list[Path], _Reader]] = [
        (_of_kind(files, (".json",), lambda path: json_kind(path) == "labelme"), labelme.read_labelme),
        (_of_kind(files, (".xml",), lambda path: xml_kind(path) == "annotation"), voc.read_voc),
        (_text_labels(texts, is_yolo_row, "labels"), _read_yolo_folder),
        (_of_kind(files, (".zip", ".roi"), imagej.holds_rois), imagej.read_imagej),
    ]
    found, reader = max(readers, key=lambda entry: len(entry[0]))
    if found:
        others = [other[0] for other, _ in readers if other and other is not found]
        return _noting(
            reader(request, found), *(f"left out labels in another format, such as {o}" for o in others)
        )
    positives, negatives = crops.crop_folders(folder)
    if positives:
        return crops.read_crops(request, positives, negatives)

    def last_resorts() -> Iterator[tuple[list[Path], _Reader]]:
        """Such files often lie beside another format's labels, so they count only where there are none."""
        yield masks.mask_files_in(request), masks.read_mask_files
        yield _of_kind(near, (".xml",), lambda path: xml_kind(path) == "annotations"), _read_one
        for kind in ("via project", "via"):
            yield _of_kind(files, (".json",), lambda path, kind=kind: json_kind(path) == kind), _read_one
        yield (
            _of_kind(files, (".geojson", ".json"), lambda p: json_kind(p) == "geojson"),
            geojson.read_geojson,
        )
        markers = _of_kind(files, (".xml",), lambda path: xml_kind(path) == cell_counter.ROOT_TAG)
        yield markers, cell_counter.read_cell_counter
        yield _text_labels(files, dota.is_dota_row, "labeltxt"), dota.read_dota
        yield [path for path in files if suffix_of(path) in (".csv", ".tsv")], _read_table_folder
        yield (
            _of_kind(near, (".json",), lambda path: request.with_outputs and json_kind(path) == "list"),
            _read_one,
        )
        # These are not sound, and reading them says why.
        faulty = _text_labels(texts, has_yolo_shape) or [
            p for p in texts if "labels" in p.absolute().parts[-3:-1]
        ]
        yield faulty, yolo.read_label_files
        yield [path for path in texts if path.parent.name.lower() == "labeltxt"], dota.read_dota

    return next((reader(request, found) for found, reader in last_resorts() if found), None)


def _chosen(request: Request, candidates: list[Path]) -> Path | None:
    """The one among files that each describe a whole set."""
    if len(candidates) < 2:
        return candidates[0] if candidates else None
    if chosen := of_split(candidates, request.split):
        return chosen
    names = ", ".join(path.name for path in candidates[:8])
    raise InputError(f"{request.source}: name one of its label files: {names}")


def _read_one(request: Request, candidates: list[Path]) -> LabelledSet:
    return _read_file(request.at(_chosen(request, candidates) or candidates[0]))


def _read_table_folder(request: Request, files: list[Path]) -> LabelledSet:
    chosen = of_split(files, request.split) if len(files) <= 3 else None
    return read_tables(request, [chosen] if chosen else files)


def _read_yolo_folder(request: Request, files: list[Path]) -> LabelledSet:
    """Darknet and CVAT list the images of each split, in train.txt and valid.txt."""
    lists = [path for path in request.source.glob("*.txt") if _is_image_list(_first_lines(path))]
    if of_split(lists, "train") != of_split(lists, "test") and (chosen := of_split(lists, request.split)):
        return yolo.read_image_list(request.at(chosen))
    return yolo.read_label_files(request, files)


def _of_kind(files: list[Path], suffixes: tuple[str, ...], test: Callable[..., bool]) -> list[Path]:
    """The files with these suffixes that pass a test. Among very many, a few decide for all."""
    found = [path for path in files if suffix_of(path) in suffixes]
    if len(found) > 20:
        return found if any(map(test, found[:: len(found) // 10])) else []
    return list(filter(test, found))


def _first_lines(path: Path) -> list[str]:
    """A look at a file that may be anything."""
    with path.open("rb") as file:
        lines = file.read(1000).decode("utf-8-sig", "replace").splitlines()
    return [line.strip() for line in lines[: max(len(lines) - 1, 1)] if line.strip() and line[0] != "#"][:5]


def _text_labels(files: list[Path], is_row: Callable[[str], bool], home: str = "") -> list[Path]:
    """The text files that hold such rows, and those that lie with them and are named after images.

    Empty files alone count only in a folder whose name starts with `home`, or beside their images.
    """
    texts = [path for path in files if suffix_of(path) == ".txt" and path.name not in yolo.NAME_LISTS]
    found = []
    for folder, members in itertools.groupby(sorted(texts, key=os.path.dirname), os.path.dirname):
        stems = {Path(name).stem for name in files_in(folder or ".") if suffix_of(name) in IMAGE_SUFFIXES}
        is_home = bool(home) and any(
            part.lower().startswith(home) for part in Path(folder).absolute().parts[-2:]
        )
        own = list(members)
        expected = {path for path in own if is_home or path.stem in stems}
        samples = filter(None, map(_first_lines, (path for path in own if path in expected)))
        has_rows = [any(map(is_row, lines)) for lines in itertools.islice(samples, 20)]
        if any(has_rows) or (not has_rows and (is_home or home == "labels")):
            found += [path for path in own if path in expected or any(map(is_row, _first_lines(path)[:1]))]
        elif any(map(is_row, itertools.chain.from_iterable(map(_first_lines, own[:20])))):
            found += [path for path in own if all(map(is_row, _first_lines(path)[:1]))]
    return found


def _json_kind(path: Path) -> str:
    """The format, by the keys of the outermost object or of a list's first."""
    document = read_json(path, dict[str, msgspec.Raw] | list[msgspec.Raw])
    if isinstance(document, list):
        keys = _keys(document[0]) if document else {}
        return "geojson" if "geometry" in keys else "via" if "regions" in keys else "list"
    for key, kind in (("shapes", "labelme"), ("images", "coco"), (via.PROJECT_KEY, "via project")):
        if key in document:
            return kind
    if "type" in document and document.keys() & {"features", "geometry", "geometries", "coordinates"}:
        return "geojson"
    return (
        "via"
        if any({"filename", "regions"} <= _keys(value).keys() for value in list(document.values())[:1])
        else ""
    )


def _keys(value: msgspec.Raw) -> dict[str, msgspec.Raw]:
    try:
        return msgspec.json.decode(value, type=dict[str, msgspec.Raw])
    except msgspec.MsgspecError:
        return {}
