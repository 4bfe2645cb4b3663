"""GeoJSON, in pixels as QuPath writes it, or in the map coordinates of a GeoTIFF."""

import itertools
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import msgspec
import numpy as np

from covcascade.geometry.boxes import box_areas
from covcascade.io.documents import read_json
from covcascade.io.files import reading
from covcascade.io.images import image_size, imagej_view, map_transform
from covcascade.io.labels import shapes
from covcascade.io.labels.builder import LINE_NOTE, SetBuilder
from covcascade.io.labels.classes import COMPLETE_MARK, IGNORE_MARK, marks_complete
from covcascade.io.labels.locate import ImageFinder
from covcascade.io.labels.request import Request
from covcascade.scenes import LabelledSet

_NAME_MARK = re.compile(r" - .*$|(^|[ _.-]+)(annotations?|detections?|objects?|labels?|cells|nuclei)$", re.I)
_CLASS_KEYS = ("class", "class_name", "classname", "label", "category", "species")
_MOST_PARTS = 3
"""A QuPath annotation with more is many objects that were merged."""
_LONGITUDE_AND_LATITUDE = 4326
_Number = Annotated[float, msgspec.Meta(gt=-shapes.MAX_COORDINATE, lt=shapes.MAX_COORDINATE)]
_DECODERS: dict[str, list[Callable[[msgspec.Raw], Any]]] = {
    name: [msgspec.json.Decoder(each).decode for each in schemas]
    for name, schemas in {
        "Point": (list[_Number], list[list[_Number]]),
        "Polygon": (list[list[list[_Number]]], list[list[list[list[_Number]]]]),
    }.items()
}
"""For one, and for its Multi form."""


class Plane(msgspec.Struct):
    z: int = 0
    t: int = 0


class Node(msgspec.Struct, gc=False):
    """A collection, a feature or a geometry."""

    type: str
    features: list["Node"] = []
    geometry: "Node | None" = None
    geometries: list["Node"] = []
    coordinates: msgspec.Raw = msgspec.Raw()
    properties: dict[str, Any] | None = None
    id: Any = None
    plane: Plane | None = None
    crs: Any = None
    coordinate_space: str = ""


class _Feature(NamedTuple):
    shape: shapes.Shape
    label: str
    kind: str
    """QuPath's type of object, such as "annotation" or "cell"; empty from other tools."""
    ignore: bool | None
    """None unless the file says."""
    frame: int | Plane | None


def read_geojson(request: Request, files: Sequence[Path]) -> LabelledSet:
    builder, finder = SetBuilder(request), ImageFinder(request)
    for path in files:
        document = read_json(path, Node | list[Node])
        root = Node("FeatureCollection", document) if isinstance(document, list) else document
        with reading(path, "GeoJSON"):
            by_name = defaultdict(list)
            for node in _feature_nodes([root]):
                by_name[str((node.properties or {}).get("file_name") or "")].append(node)
            for name, nodes in by_name.items() or [("", [])]:
                image = finder.locate(name, path) if name else finder.owner_of(path, _NAME_MARK)
                features = [feature for node in nodes for feature in _features(builder, node, path)]
                if features and request.with_shapes and image.is_file():
                    stated, features = len(features), _in_pixels(features, root, image)
                    for _ in range(stated - len(features)):
                        builder.note("left out a feature that lies off its image", path.name)
                _add_features(builder, image, features)
    builder.name_the_unnamed()
    builder.note_unlabelled()
    return builder.build()


def has_own_image(finder: ImageFinder, path: Path) -> bool:
    return finder.find_owner(path, _NAME_MARK) is not None


def _feature_nodes(nodes: Iterable[Node]) -> Iterator[Node]:
    for node in nodes:
        if node.type == "FeatureCollection":
            yield from _feature_nodes(node.features)
        elif node.type == "Feature":
            yield node
            if children := (node.properties or {}).get("childObjects"):
                yield from _feature_nodes(msgspec.json.decode(msgspec.json.encode(children), type=list[Node]))
        else:
            yield Node("Feature", geometry=node)


def _label(properties: dict[str, Any]) -> str:
    name = str(properties.get("name"))
    if marks_complete(name) or name == IGNORE_MARK:
        return name
    stated = properties.get("classification")
    if isinstance(stated, dict):
        stated = stated.get("name") or ": ".join(stated.get("names") or ())
    lowered = {} if stated else {key.lower(): value for key, value in properties.items()}
    return str(stated or next((lowered[key] for key in _CLASS_KEYS if lowered.get(key) is not None), ""))


def _features(builder: SetBuilder, node: Node, path: Path) -> Iterator[_Feature]:
    properties = node.properties or {}
    kind = str(properties.get("objectType") or properties.get("object_type") or "").lower()
    if not kind and (older := re.fullmatch(r"Path(\w+)Object", str(node.id))):
        kind = older[1].lower()
    if node.geometry is None or kind in ("root", "tile", "tmacore", "tma_core"):
        return
    frame = msgspec.convert(properties.get("frame"), int | None, strict=False)
    ignore = properties.get("ignore")
    drawn = (
        _shapes(builder, node.geometry, kind, path) if builder.request.with_shapes else [shapes.point(0, 0)]
    )
    for shape in drawn:
        yield _Feature(
            shape,
            _label(properties),
            kind,
            bool(ignore) if isinstance(ignore, int) else None,
            node.geometry.plane if frame is None else frame,
        )


def _shapes(builder: SetBuilder, geometry: Node, kind: str, path: Path) -> list[shapes.Shape]:
    if geometry.type == "GeometryCollection":
        return [shape for member in geometry.geometries for shape in _shapes(builder, member, kind, path)]
    single = geometry.type.removeprefix("Multi")
    if single == "LineString":
        builder.note(LINE_NOTE, path.name)
        return []
    if single not in _DECODERS or not geometry.coordinates:
        raise ValueError(f"a {geometry.type[:40]!r} is no geometry with coordinates")
    decode_one, decode_several = _DECODERS[single]
    members = (
        [decode_one(geometry.coordinates)]
        if single == geometry.type
        else decode_several(geometry.coordinates)
    )
    if single == "Point":
        return [shapes.point(*_flat([position])) for position in members if position]
    parts = [shapes.flat_polygon(_flat(rings[0])) for rings in members if rings and rings[0]]  # Less holes.
    return (
        parts if not parts or (kind == "annotation" and len(parts) > _MOST_PARTS) else [shapes.union(parts)]
    )


def _flat(positions: list[list[float]]) -> list[float]:
    """x, y, x, y, ..., without any heights."""
    if set(map(len, positions)) != {2}:
        if min(map(len, positions)) < 2:
            raise ValueError("a position needs an x and a y")
        positions = [position[:2] for position in positions]
    return list(itertools.chain.from_iterable(positions))


def _epsg_code(crs: Any) -> int | None:
    text = str(crs)
    code = re.search(r"EPSG\D{1,3}(\d{4,6})\b", text, re.I)
    return int(code[1]) if code else _LONGITUDE_AND_LATITUDE if "CRS84" in text else None


def _in_pixels(features: list[_Feature], root: Node, image: Path) -> list[_Feature]:
    """Where the file doesn't say which coordinates it has, they are those that put it on the image."""
    is_map = root.coordinate_space == "map" or bool(root.crs)
    if not is_map and (root.coordinate_space or any(feature.kind for feature in features)):
        return features
    corners = np.array([feature.shape.corners for feature in features]).reshape(-1, 2)
    transform, code = map_transform(image), _epsg_code(root.crs)
    if transform and (None in (code, transform.crs) or code == transform.crs):
        pixels = transform.to_pixels(corners).reshape(-1, 2, 2)
        is_on_image = ((pixels.max(axis=1) >= 0) & (pixels.min(axis=1) <= image_size(image))).all(axis=1)
        if is_on_image.any():
            moved = [each._replace(shape=shapes.mapped(each.shape, transform.to_pixels)) for each in features]
            return [feature for feature, is_on in zip(moved, is_on_image, strict=True) if is_on]
    is_within_a_pixel = 0 < np.ptp(corners, axis=0).max() < 1
    if is_map or is_within_a_pixel or (transform and not (np.abs(corners) < image_size(image)).all(1).any()):
        if transform is None:
            raise ValueError(f"it is in map coordinates, but {image.name} has no place on a map")
        system = f" (EPSG:{transform.crs})" if transform.crs else ""
        raise ValueError(f"it does not lie on {image.name}: save it in that image's coordinates{system}")
    return features


def _fields(features: list[_Feature]) -> set[int]:
    """The places of the QuPath annotations that objects were detected or counted in."""
    kinds = np.array([feature.kind for feature in features])
    annotations = [n for n in np.flatnonzero(kinds == "annotation") if not features[n].shape.is_point]
    if not annotations or len(features) < 2:
        return set()
    from covcascade.geometry.overlap import BoxIndex

    boxes = np.array([feature.shape.corners for feature in features]) + np.array([-0.01, -0.01, 0.01, 0.01])
    planes: dict[str, int] = {}
    pictures = np.array([planes.setdefault(repr(feature.frame), len(planes)) for feature in features])
    pairs = BoxIndex(boxes[annotations], pictures[annotations]).pairs(boxes, pictures)
    inner, outer = pairs.first, np.array(annotations)[pairs.second]
    is_inside = (pairs.cover > 0.99) & (box_areas(boxes[inner]) < box_areas(boxes[outer]) / 4)
    inner, outer = inner[is_inside], outer[is_inside]
    is_plain = np.array([feature.label in ("", "Region*") for feature in features])
    is_busy = np.bincount(outer, minlength=len(features)) > 2
    return {*outer[kinds[inner] != "annotation"].tolist(), *np.flatnonzero(is_plain & is_busy).tolist()}


def _add_features(builder: SetBuilder, path: Path, features: list[_Feature]) -> None:
    needs_view = any(isinstance(feature.frame, Plane) or feature.kind for feature in features)
    view = imagej_view(path) if needs_view and path.is_file() else None
    with_shapes = builder.request.with_shapes
    fields = _fields(features) if with_shapes else set()
    if not features:
        builder.add_image(path)
    for place, (shape, label, _, stated, frame) in enumerate(features):
        if not isinstance(frame, int):
            plane = frame or Plane()
            frame = view.frame_at(plane.z, plane.t) if view and view.frame_count > 1 else None
        image = builder.add_image(path, frame=frame)
        ignore = label in ("Ignore*", IGNORE_MARK) if stated is None else stated
        is_field = stated is None and not ignore and (place in fields or label == "Region*")
        if with_shapes:
            builder.add_shape(image, shape, COMPLETE_MARK if is_field else label, ignore)
