"""Choosing the reader for one label file."""

import itertools

from covcascade.errors import InputError
from covcascade.io.documents import read_json, read_lines, read_xml
from covcascade.io.files import reading, suffix_of
from covcascade.io.labels import (
    cell_counter,
    coco,
    cvat,
    dlib,
    dota,
    geojson,
    imagej,
    labelme,
    opencv,
    sniffing,
    via,
    voc,
    yolo,
)
from covcascade.io.labels.request import Request
from covcascade.io.labels.table_kinds import read_tables
from covcascade.io.labels.yolo_rows import has_yolo_shape
from covcascade.scenes import LabelledSet

FORMATS = (
    "COCO, YOLO, Pascal VOC, labelme, CVAT, VIA, DOTA, GeoJSON, dlib, OpenCV, ImageJ, CSV, masks, "
    "or pos and neg folders"
)


def read_file(request: Request) -> LabelledSet:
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
    raise InputError(f"{path}: it is not a label file: give {FORMATS}")


def _read_json_file(request: Request) -> LabelledSet:
    """COCO is tried first, as its files are the ones too large to read twice."""
    path, document = request.source, None
    try:
        document = read_json(path, coco.schema(request))
    except InputError:
        if sniffing.json_kind(path) in ("coco", "list", ""):
            raise
    if isinstance(document, list):
        return coco.read_coco_results(request, document)
    if document and document.images is not None:
        return coco.read_coco(request, document)
    match kind := sniffing.json_kind(path):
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
    if sniffing.is_image_list(lines):
        return yolo.read_image_list(request)
    return read_tables(request, [path])
