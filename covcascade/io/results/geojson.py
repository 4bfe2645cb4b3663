"""Results as GeoJSON, for QuPath in pixels and for a GIS in a GeoTIFF's map coordinates."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

import msgspec
import numpy as np

from covcascade.drawing import class_color
from covcascade.errors import InputError
from covcascade.geometry.outlines import Outlines
from covcascade.io.calibration import MapTransform
from covcascade.io.files import suffix_of
from covcascade.io.images import map_transform
from covcascade.io.overwrite import writing
from covcascade.io.results.folder import FolderFormat
from covcascade.io.results.record import DECIMALS, ImagePaths, ImageResult, flat_lists, json_text, pairs

Members = dict[str, object]


class GeoJson(FolderFormat):
    label_suffix = ".geojson"

    def write_labels(self, path: Path, result: ImageResult, picture: Path) -> None:
        transform = _transform_of(picture)
        with path.open("wb") as file:
            write_collection(file, features_of(result, transform, {}), _space(transform))


def write_geojson(output: Path, results: Iterable[ImageResult]) -> None:
    """All the pictures in one file, in which each feature names its own."""
    paths, space = ImagePaths(output), Members()

    def features() -> Iterator[Members]:
        for number, result in enumerate(results):
            transform = _transform_of(result.path)
            if number == 0:
                space.update(_space(transform))
            if _space(transform) != space:
                raise InputError(
                    f"{result.path}: its coordinate system is not that of the pictures before it, "
                    "so they can't share a file: give a folder and --format geojson"
                )
            frame = {} if result.frame is None else {"frame": int(result.frame)}
            yield from features_of(result, transform, {"file_name": json_text(paths.of(result)), **frame})

    with writing(output) as draft, draft.open("wb") as file:
        write_collection(file, features(), space)


def write_collection(file: BinaryIO, features: Iterable[Members | msgspec.Raw], members: Members) -> None:
    """`members` come after the features, and so may be filled in while those are made."""
    file.write(b'{"type":"FeatureCollection","features":[')
    for number, feature in enumerate(features):
        file.write((b",\n" if number else b"\n") + msgspec.json.encode(feature))
    file.write(b"\n]")
    for name, value in members.items():
        file.write(b',"%s":%s' % (name.encode(), msgspec.json.encode(value)))
    file.write(b"}\n")


def _transform_of(picture: Path | None) -> MapTransform | None:
    return map_transform(picture) if picture and suffix_of(picture) in (".tif", ".tiff") else None


def _space(transform: MapTransform | None) -> Members:
    """RFC 7946 knows only longitude and latitude, but GDAL still reads the older `crs` member."""
    if transform is None:
        return {}
    name = "OGC:1.3:CRS84" if transform.crs == 4326 else f"EPSG::{transform.crs}"
    crs = {"crs": {"type": "name", "properties": {"name": f"urn:ogc:def:crs:{name}"}}}
    return {"coordinate_space": "map", **(crs if transform.crs else {})}


def features_of(result: ImageResult, transform: MapTransform | None, picture: Members) -> Iterator[Members]:
    found, decimals = result.detections, DECIMALS
    shapes = found.polygons
    if found.points is not None:
        clicked = ~np.isnan(found.points[:, 0])
        shapes = Outlines.from_counts(found.points[clicked], clicked.astype(int)).filled_from(shapes)
    if transform:
        shapes = replace(shapes, vertices=transform.apply(shapes.vertices))
        decimals -= math.floor(math.log10(np.abs(np.array(transform.matrix)[:, :2]).max()))
    (x, y), (next_x, next_y) = shapes.vertices.T, shapes.successors.T
    clockwise = np.bincount(shapes.owners, (next_x - x) * (y + next_y), len(shapes)) > 0
    classes = [_class_members(name, index) for index, name in enumerate(found.class_names)]
    rows = (
        flat_lists(shapes, decimals),
        clockwise,
        found.classes,
        found.scores.astype(float).round(7).tolist(),
    )
    for values, is_clockwise, index, score in zip(*rows, strict=True):
        geometry: Members = {"type": "Point", "coordinates": values}
        if len(values) > 2:
            ring = pairs(values + values[:2])
            geometry = {"type": "Polygon", "coordinates": [ring[::-1] if is_clockwise else ring]}
        properties = {**classes[index], "score": score, "measurements": {"score": score}, **picture}
        yield {"type": "Feature", "geometry": geometry, "properties": properties}


def _class_members(name: str, index: int) -> Members:
    """QuPath's, and a plain `class` for a GIS's table. Annotations, unlike its detections, can be edited."""
    members: Members = {
        "objectType": "annotation",
        "classification": {"name": json_text(name), "color": class_color(index)},
        "class": json_text(name),
    }
    return members | {"ignore": False} if name.endswith("*") or name.startswith("__") else members
