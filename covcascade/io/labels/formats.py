"""Telling which format a file or folder is in."""

import itertools
import os
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from pathlib import Path

import msgspec

from covcascade.errors import InputError
from covcascade.io.documents import read_json, read_lines, read_xml
from covcascade.io.files import IMAGE_SUFFIXES, LABEL_SUFFIXES, files_in, list_files, reading, suffix_of
from covcascade.io.labels import coco, crops, dlib, imagej, labelme, masks, opencv, table, voc, yolo
from covcascade.io.labels.splits import of_split, split_folder
from covcascade.scenes import LabelledSet

_FORMATS = "COCO, YOLO, Pascal VOC, labelme, dlib, OpenCV, ImageJ, CSV, masks, or pos and neg folders"


class _JsonKeys(msgspec.Struct):
    images: msgspec.Raw = msgspec.Raw()
    shapes: msgspec.Raw = msgspec.Raw()


_AnyJson = _JsonKeys | list[msgspec.Raw]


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
    path = Path(path)
    with reading(path, "labels"):
        path.stat()
        labelled = _read_folder(path, split) if path.is_dir() else _read_file(path, split)
    if check_images:
        _check_images(path, labelled)
    return labelled


def _check_images(source: Path, labelled: LabelledSet) -> None:
    listing, missing = cache(files_in), []
    for scene in labelled.scenes:
        folder, separator, name = str(scene.path).rpartition(os.sep)
        if name not in listing(folder + separator or ".") and not os.path.isfile(str(scene.path)):
            missing.append(str(scene.path))
    if missing:
        others = f", nor {len(missing) - 1:,} more" if missing[1:] else ""
        raise InputError(f"{source}: cannot find its image {missing[0][-300:]!r}{others}")


def _read_file(path: Path, split: str) -> LabelledSet:
    match suffix_of(path):
        case ".json":
            document = read_json(path, coco.Document | list[coco.Result])
            if isinstance(document, list):
                return coco.read_coco_results(path, document)
            return labelme.read_labelme(path, [path]) if document.shapes else coco.read_coco(path, document)
        case ".xml":
            root = read_xml(path)
            if root.tag not in ("annotation", "dataset"):
                raise InputError(f"{path}: <{root.tag[:40]}> is neither Pascal VOC nor dlib's XML")
            return voc.read_voc(path, [path]) if root.tag == "annotation" else dlib.read_dlib(path, root)
        case ".yaml" | ".yml":
            return yolo.read_config(path, split)
        case ".csv" | ".tsv":
            return table.read_tables(path, [path])
        case ".zip" | ".roi":
            return imagej.read_imagej(path, [path])
        case ".dat" | ".lst" | ".info":
            return opencv.read_info(path)
        case ".txt":
            return _read_text_file(path)
        case ".xlsx" | ".xls" | ".ods":
            raise InputError(f"{path}: save the sheet as CSV")
    raise InputError(f"{path}: it is not a label file: give {_FORMATS}")


def _read_text_file(path: Path) -> LabelledSet:
    if path.absolute().parent.parent.name == "ImageSets":
        return voc.read_image_set(path)
    lines = [line for _, line in itertools.islice(read_lines(path), 20)]
    if not lines or all(map(yolo.is_yolo_row, lines[:2])):
        return yolo.read_label_files(path, [path])
    if sum(map(opencv.is_info_row, lines)) > len(lines) / 2:
        return opencv.read_info(path)
    if all(suffix_of(line.strip('"')) in IMAGE_SUFFIXES and "," not in line for line in lines):
        return yolo.read_image_list(path)
    return table.read_tables(path, [path])


def _read_folder(folder: Path, split: str) -> LabelledSet:
    """A file that describes the whole set comes first, then a split's folder, then files by image."""
    files = list_files(folder, LABEL_SUFFIXES)
    if whole := _whole_set_file(folder, files, split):
        return _read_file(whole, split)
    if part := split_folder(folder, split):
        return _read_folder(part, split)
    readers: list[tuple[list[Path], Callable[[Path, list[Path]], LabelledSet]]] = [
        (_of_kind(files, (".json",), _is_labelme), labelme.read_labelme),
        (_of_kind(files, (".xml",), lambda path: _xml_kind(path) == "annotation"), voc.read_voc),
        (yolo.label_files_in(folder), yolo.read_label_files),
        (_of_kind(files, (".zip", ".roi"), imagej.holds_rois), imagej.read_imagej),
    ]
    found, reader = max(readers, key=lambda entry: len(entry[0]))
    if found:
        labelled = reader(folder, found)
        others = [str(other[0]) for other, _ in readers if other and other is not found]
        notes = tuple(f"left out labels in another format, such as {other}" for other in others)
        return replace(labelled, problems=labelled.problems + notes)
    positives, negatives = crops.crop_folders(folder)
    if positives:
        return crops.read_crops(folder, positives, negatives)
    if found := masks.mask_files_in(folder):
        return masks.read_mask_files(folder, found)
    if found := [path for path in files if suffix_of(path) in (".csv", ".tsv")]:
        chosen = of_split(found, split) if len(found) <= 3 else None
        return table.read_tables(folder, [chosen] if chosen else found)
    raise InputError(f"{folder}: there are no labels in this folder: give {_FORMATS}")


def _whole_set_file(folder: Path, files: list[Path], split: str) -> Path | None:
    image_sets = [
        path for path in files if path.parent == folder / "ImageSets" / "Main" and path.stem.isalpha()
    ]
    near = [path for path in files if path.parent == folder or path.parent == folder / "annotations"]
    candidates = (
        _of_kind(near, (".yaml", ".yml"), yolo.is_config)
        or _of_kind(near, (".json",), _is_coco)
        or _of_kind(near, (".xml",), lambda path: _xml_kind(path) == "dataset")
        or [path for path in near if opencv.is_info_file(path)]
    )
    if len(candidates) > 1 and not of_split(candidates, split):
        raise InputError(
            f"{folder}: name one of its label files: {', '.join(p.name for p in candidates[:8])}"
        )
    return candidates[0] if len(candidates) == 1 else of_split(candidates or image_sets, split)


def _of_kind(files: list[Path], suffixes: tuple[str, ...], test: Callable[[Path], bool]) -> list[Path]:
    """The files with these suffixes that pass a test. Among very many, a few decide for all."""
    found = [path for path in files if suffix_of(path) in suffixes]
    if len(found) > 20:
        return found if any(map(test, found[:: len(found) // 10])) else []
    return list(filter(test, found))


def _is_labelme(path: Path) -> bool:
    return bool(getattr(read_json(path, _AnyJson), "shapes", None))


def _is_coco(path: Path) -> bool:
    return bool(getattr(read_json(path, _AnyJson), "images", None))


def _xml_kind(path: Path) -> str:
    return read_xml(path).tag
