"""The XML of dlib's imglab."""

from xml.etree.ElementTree import Element

from covcascade.io.labels.builder import SetBuilder, stated_size
from covcascade.io.labels.locate import ImageFinder
from covcascade.io.labels.numbers import parse_coordinate, parse_flag
from covcascade.io.labels.request import Request
from covcascade.io.labels.shapes import sized_box
from covcascade.scenes import LabelledSet


def read_dlib(request: Request, root: Element) -> LabelledSet:
    builder, finder = SetBuilder(request), ImageFinder(request)
    for item in root.iter("image"):
        size = stated_size(*(parse_coordinate(item.get(side) or "0") for side in ("width", "height")))
        image = builder.add_image(finder.locate(item.get("file", "")), size)
        for box in item.iterfind("box") if request.with_shapes else ():
            texts = [box.get(name, "") for name in ("left", "top", "width", "height")]
            if not all(texts):
                raise ValueError(f"a <box> of {item.get('file')} lacks left, top, width or height")
            ignore = parse_flag(box.get("ignore"))
            builder.add_shape(
                image, sized_box(*map(parse_coordinate, texts)), box.findtext("label", ""), ignore
            )
    return builder.build()
