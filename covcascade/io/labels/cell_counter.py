"""The XML of ImageJ's Cell Counter."""

import re
from collections.abc import Sequence
from pathlib import Path

from covcascade.io.documents import read_xml
from covcascade.io.files import reading
from covcascade.io.labels.builder import SetBuilder
from covcascade.io.labels.classes import DEFAULT_CLASS
from covcascade.io.labels.imagej import Window
from covcascade.io.labels.locate import ImageFinder
from covcascade.io.labels.numbers import parse_coordinate, parse_index
from covcascade.io.labels.request import Request
from covcascade.io.labels.shapes import point
from covcascade.scenes import LabelledSet

ROOT_TAG = "cellcounter_marker_file"

_NAME_MARK = re.compile(r"^cell ?counter[ _-]*", re.IGNORECASE)


def read_cell_counter(request: Request, files: Sequence[Path]) -> LabelledSet:
    builder, finder = SetBuilder(request), ImageFinder(request)
    markers = []
    for path in files:
        root = read_xml(path)
        if root.tag != ROOT_TAG:
            builder.note("left out an XML file that is not Cell Counter's", path.name)
            continue
        with reading(path, "Cell Counter's markers"):
            stated = root.findtext(".//image_filename", "").strip().removeprefix("Counter Window - ")
            window = Window(builder, finder.owner_of(path, _NAME_MARK, stated))
            for kind in root.iter("marker_type") if request.with_shapes or window.is_stack else ():
                name = kind.findtext("name", "").strip() or f"Type {kind.findtext('type', '').strip()}"
                for marker in kind.iterfind("marker"):
                    x, y = (parse_coordinate(marker.findtext(tag, "")) for tag in ("markerx", "markery"))
                    image = window.image_at(page=parse_index(marker.findtext("markerz", "0")))
                    markers.append((image, window.upright(point(x + 0.5, y + 0.5)), name))
    names = {name for _, _, name in markers}
    is_unnamed = len(names) == 1 and re.fullmatch(r"Type \d*", names.pop())
    for image, shape, name in markers:
        builder.add_shape(image, shape, DEFAULT_CLASS if is_unnamed else name)
    builder.note_unlabelled()
    return builder.build()
