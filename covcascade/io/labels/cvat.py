"""CVAT's own XML, for images and for video."""

import math
from collections import defaultdict
from pathlib import Path
from xml.etree.ElementTree import Element

from covcascade.io.files import VIDEO_SUFFIXES, suffix_of
from covcascade.io.labels import shapes
from covcascade.io.labels.builder import LINE_NOTE, Drawn, SetBuilder, stated_size
from covcascade.io.labels.classes import IGNORE_MARK
from covcascade.io.labels.locate import ImageFinder
from covcascade.io.labels.numbers import parse_coordinate, parse_coordinates, parse_flag, parse_index
from covcascade.io.labels.request import Request
from covcascade.io.labels.splits import of_split
from covcascade.scenes import LabelledSet

_IGNORE_FLAGS = ("ignore", "difficult", "iscrowd", "is_crowd")


def read_cvat(request: Request, root: Element) -> LabelledSet:
    builder, finder = SetBuilder(request), ImageFinder(request)
    subsets = dict.fromkeys(item.get("subset", "") for item in root if item.tag in ("image", "track"))
    chosen = of_split(map(Path, subsets), request.split) if len(subsets) > 1 else None
    items = [item for item in root if chosen is None or Path(item.get("subset", "")) == chosen]
    for item in items:
        if item.tag == "image":
            name = item.get("name", "")
            in_subset = item.get("subset") and finder.find(f"{item.get('subset')}/{name}", exactly=True)
            size = stated_size(*(parse_coordinate(item.get(side) or "0") for side in ("width", "height")))
            image = builder.add_image(in_subset or finder.locate(name), size)
            _add_shapes(builder, image, [(child, child) for child in item], name)
    _add_tracks(builder, finder, root, [item for item in items if item.tag == "track"])
    return builder.build()


def _add_tracks(builder: SetBuilder, finder: ImageFinder, root: Element, tracks: list[Element]) -> None:
    """The frames are those of the video if it is near, or else the pictures that CVAT exports."""
    if len({track.get("task_id") for track in tracks}) > 1:
        raise ValueError("it has the videos of several tasks: export each task alone")
    by_frame = defaultdict(list)
    for track in tracks:
        for item in track:
            if not parse_flag(item.get("outside")):
                by_frame[parse_index(item.get("frame", ""))].append((item, track))
    source = root.findtext("meta//source", "")
    video = finder.find(source) if by_frame and suffix_of(source) in VIDEO_SUFFIXES else None
    for frame, items in sorted(by_frame.items()):
        path = video or finder.locate(f"frame_{frame:06}")
        _add_shapes(builder, builder.add_image(path, frame=frame if video else None), items, path.name)


def _add_shapes(builder: SetBuilder, image: int, items: list[tuple[Element, Element]], name: str) -> None:
    """Each shape comes with the element that has its label: itself, or its track."""
    drawn = []
    for item, owner in items if builder.request.with_shapes else ():
        if item.tag == "polyline":
            builder.note(LINE_NOTE, name)
        label, group = owner.get("label", ""), owner.get("group_id", "0")
        ignore = label == IGNORE_MARK or any(
            flag.get("name", "").lower() in _IGNORE_FLAGS and parse_flag(flag.text)
            for flag in item.iterfind("attribute")
        )
        drawn += [Drawn(shape, label, None if group == "0" else group, ignore) for shape in _shapes(item)]
    builder.add_grouped(image, drawn)


def _numbers(item: Element, *names: str) -> list[float]:
    if not all(map(item.get, names)):
        raise ValueError(f"a <{item.tag}> lacks {', '.join(names[:-1])} or {names[-1]}")
    return [parse_coordinate(item.get(name, "")) for name in names]


def _vertices(item: Element) -> list[float]:
    values = parse_coordinates(item.get("points", "").replace(";", " ").replace(",", " "))
    if not values or len(values) % 2:
        raise ValueError(f"a <{item.tag}> needs points such as 10,20;30,40")
    return values


def _shapes(item: Element) -> list[shapes.Shape]:
    angle = math.radians(parse_coordinate(item.get("rotation") or "0"))
    match item.tag:
        case "box":
            return [shapes.turned_box(_numbers(item, "xtl", "ytl", "xbr", "ybr"), angle)]
        case "ellipse":
            x, y, radius_x, radius_y = _numbers(item, "cx", "cy", "rx", "ry")
            return [shapes.ellipse(x, y, radius_x, radius_y, angle)]
        case "polygon":
            return [shapes.polygon(_vertices(item))]
        case "points":
            values = _vertices(item)
            return list(map(shapes.point, values[::2], values[1::2]))
        case "mask":
            from covcascade.io.labels.rle import rings_of

            left, top, width, height = (
                parse_index(item.get(name, "")) for name in ("left", "top", "width", "height")
            )
            runs = [parse_index(run) for run in item.get("rle", "").split(",")]
            # Its runs go along the rows, where COCO's go down the columns.
            rings = [ring[:, ::-1] + (left, top) for ring in rings_of(runs, width, height)]
            return [shapes.polygon(*rings)] if rings else []
        case "skeleton":
            joints = [
                _vertices(joint)[:2]
                for joint in item.iterfind("points")
                if not parse_flag(joint.get("outside"))
            ]
            return [shapes.mean_point(joints)] if joints else []
        case "cuboid":
            names = [
                axis + corner + face for face in "12" for corner in ("tl", "bl", "tr", "br") for axis in "xy"
            ]
            return [shapes.Shape(shapes.bounds_of(_numbers(item, *names)))]
    return []
