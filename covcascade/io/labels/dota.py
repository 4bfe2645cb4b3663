"""DOTA: one text file an image, with the four corners of each rotated box."""

import re
from collections.abc import Sequence
from pathlib import Path

from covcascade.errors import InputError
from covcascade.io.documents import read_lines
from covcascade.io.labels.builder import SetBuilder
from covcascade.io.labels.locate import ImageFinder
from covcascade.io.labels.numbers import is_number, parse_coordinate, split_fields
from covcascade.io.labels.request import Request
from covcascade.io.labels.shapes import polygon
from covcascade.scenes import LabelledSet

_HEADING = re.compile(r"(imagesource|gsd|acquisition dates?)\s*:", re.IGNORECASE)


def is_dota_row(line: str) -> bool:
    fields = split_fields(line[:400])
    has_corners = len(fields) > 8 and all(map(is_number, fields[:8]))
    return bool(_HEADING.match(line)) or (has_corners and not is_number(fields[8]) and len(line) < 400)


def read_dota(request: Request, files: Sequence[Path]) -> LabelledSet:
    builder, finder = SetBuilder(request), ImageFinder(request)
    label_files: dict[int, Path] = {}
    for path in files:
        image = builder.add_image(finder.image_of(path))
        if (other := label_files.setdefault(image, path)) != path:  # The set comes in several versions.
            raise InputError(f"{request.source}: {other} and {path} label one image: name one's folder")
        for number, line in read_lines(path) if request.with_shapes else ():
            if _HEADING.match(line):
                continue
            fields = split_fields(line)
            try:
                if len(fields) < 9:
                    raise ValueError("a row must be `x1 y1 x2 y2 x3 y3 x4 y4 class difficult`")
                shape = polygon(list(map(parse_coordinate, fields[:8])))
                is_difficult = (
                    len(fields) > 9 and is_number(fields[-1]) and parse_coordinate(fields.pop()) != 0
                )
            except ValueError as error:
                raise InputError(f"{path}: line {number}: {error}") from None
            builder.add_shape(image, shape, " ".join(fields[8:]), is_difficult)
    builder.note_unlabelled()
    return builder.build()
