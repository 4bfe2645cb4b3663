"""Pascal VOC: one XML file an image."""

from collections.abc import Sequence
from pathlib import Path
from xml.etree.ElementTree import Element

from covcascade.errors import InputError
from covcascade.io.documents import read_lines, read_xml
from covcascade.io.files import reading
from covcascade.io.labels.builder import SetBuilder, stated_size
from covcascade.io.labels.locate import ImageFinder
from covcascade.io.labels.numbers import is_number, parse_coordinate, parse_flag
from covcascade.io.labels.shapes import Corners, Shape
from covcascade.scenes import LabelledSet


def read_voc(source: Path, files: Sequence[Path], finder: ImageFinder | None = None) -> LabelledSet:
    builder, finder = SetBuilder(source), finder or ImageFinder(source)
    for path in files:
        root = read_xml(path)
        if root.tag != "annotation":
            builder.note("left out an XML file that is not Pascal VOC", path.name)
            continue
        with reading(path, "Pascal VOC"):
            # Files are often renamed after labelling, which leaves <filename> stale.
            image_path = finder.paired_with(path) or finder.locate(
                root.findtext("filename") or path.stem, path
            )
            sides = (root.findtext(f"size/{side}", "") for side in ("width", "height"))
            size = stated_size(*(parse_coordinate(side) if is_number(side) else 0 for side in sides))
            image = builder.add_image(image_path, size)
            for item in root.iterfind("object"):
                ignore = parse_flag(item.findtext("difficult"))
                builder.add_shape(image, Shape(_corners(item)), item.findtext("name", ""), ignore)
    builder.note_unlabelled(source)
    return builder.build()


def _corners(item: Element) -> Corners:
    """VOC counts pixels from 1 and includes the last, so only the minima move."""
    texts = [item.findtext(f"bndbox/{name}", "") for name in ("xmin", "ymin", "xmax", "ymax")]
    if not all(texts):
        raise ValueError("an <object> has no <bndbox> with xmin, ymin, xmax and ymax")
    x0, y0, x1, y1 = map(parse_coordinate, texts)
    if x1 < x0 - 1 or y1 < y0 - 1:
        x0, x1, y0, y1 = min(x0, x1), max(x0, x1), min(y0, y1), max(y0, y1)
    return x0 - 1, y0 - 1, x1, y1


def read_image_set(path: Path) -> LabelledSet:
    """The images that a list in ImageSets/Main names."""
    annotations = path.absolute().parents[2] / "Annotations"
    if not annotations.is_dir():
        raise InputError(f"{path}: cannot find its labels in {annotations}")
    names = dict.fromkeys(line.removesuffix("-1").rstrip() for _, line in read_lines(path))
    # A list for one class adds 1, 0 or -1 to each name.
    stems = [
        name if (annotations / f"{name}.xml").is_file() else name.rsplit(maxsplit=1)[0]
        for name in names
        if name
    ]
    return read_voc(path, [annotations / f"{stem}.xml" for stem in stems], ImageFinder(annotations))
