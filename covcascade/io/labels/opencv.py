"""The info.dat and bg.txt of opencv_traincascade."""

import re
from pathlib import Path

from covcascade.errors import InputError
from covcascade.io.documents import read_lines
from covcascade.io.files import IMAGE_SUFFIXES, suffix_of
from covcascade.io.labels.builder import SetBuilder
from covcascade.io.labels.locate import ImageFinder
from covcascade.io.labels.numbers import is_number, parse_coordinate, split_fields
from covcascade.io.labels.request import Request
from covcascade.io.labels.shapes import sized_box
from covcascade.scenes import LabelledSet

_INFO_STEMS = ("info", "pos", "positive", "positives", "annotations")
_BACKGROUND_LISTS = ("bg.txt", "bg.dat", "neg.txt", "negatives.txt")
# The path ends at its suffix, so it may hold spaces.
_PATH_AND_NUMBERS = re.compile(
    rf'"?(.*\.(?:{"|".join(suffix[1:] for suffix in IMAGE_SUFFIXES)}))"?[\s;,]+(.+)', re.IGNORECASE
)


def is_info_row(line: str) -> bool:
    match = _PATH_AND_NUMBERS.fullmatch(line)
    fields = split_fields(match[2]) if match else []
    return (
        bool(fields)
        and all(map(is_number, fields))
        and fields[0] == str((len(fields) - 1) / 4).removesuffix(".0")
    )


def is_info_file(path: Path) -> bool:
    if path.stem.lower() not in _INFO_STEMS or suffix_of(path) not in (".dat", ".lst", ".info", ".txt"):
        return False
    return suffix_of(path) != ".txt" or any(is_info_row(line) for _, line in read_lines(path))


def _row(line: str, with_shapes: bool) -> tuple[str, list[float]]:
    match = _PATH_AND_NUMBERS.fullmatch(line)
    if not with_shapes and (match or suffix_of(line) in IMAGE_SUFFIXES):
        return match[1] if match else line, []
    if not match:
        raise ValueError("a row must be `image N x y w h ...`")
    count, *values = map(parse_coordinate, split_fields(match[2]))
    if len(values) != 4 * count:
        raise ValueError(f"it announces {count:g} boxes, but has {len(values)} numbers")
    return match[1], values


def read_info(request: Request) -> LabelledSet:
    path, builder, finder = request.source, SetBuilder(request), ImageFinder(request)
    for number, line in read_lines(path):
        try:
            name, values = _row(line, request.with_shapes)
        except ValueError as error:
            raise InputError(f"{path}: line {number}: {error}") from None
        image = builder.add_image(finder.locate(name))
        for start in range(0, len(values), 4):
            builder.add_shape(image, sized_box(*values[start : start + 4]))
    if next(read_lines(path), None) is None:
        raise InputError(f"{path}: the file is empty")
    for backgrounds in sorted(path.parent.iterdir()):
        if backgrounds.name.lower() in _BACKGROUND_LISTS:
            for _, line in read_lines(backgrounds):
                builder.add_image(finder.locate(line.strip('";,')))
    return builder.build()
