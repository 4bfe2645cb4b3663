"""Telling which program a CSV file is from."""

from collections.abc import Sequence
from pathlib import Path

from covcascade.errors import InputError
from covcascade.io.files import reading
from covcascade.io.labels import imagej_results, napari, via
from covcascade.io.labels.builder import SetBuilder
from covcascade.io.labels.columns import plain_name
from covcascade.io.labels.locate import ImageFinder
from covcascade.io.labels.request import Request
from covcascade.io.labels.table import DELIMITERS, Table, first_rows
from covcascade.scenes import LabelledSet


def read_tables(request: Request, files: Sequence[Path]) -> LabelledSet:
    """One table for a whole set, or a table an image."""
    if len(files) == 1:
        for delimiter in DELIMITERS[:3]:
            for number, row in first_rows(files[0], delimiter):
                if via.SHAPE_HEADING in map(plain_name, row):
                    return via.read_csv_file(request.at(files[0]), delimiter, number, row)
    builder, finder = SetBuilder(request), ImageFinder(request)
    tables = [Table(path, request.with_shapes) for path in files]
    if len(tables) > 1 and not all(_is_of_one_image(table, finder) for table in tables):
        names = ", ".join(path.name for path in files[:8])
        raise InputError(f"{request.source}: name one of its tables: {names}")
    for table in tables:
        with reading(table.path, "a table"):
            if imagej_results.is_results(table):
                imagej_results.add_results(builder, finder, table)
            elif napari.is_layer(table):
                napari.add_layer(builder, finder, table)
            else:
                table.add_to(builder, finder)
    return builder.build()


def _is_of_one_image(table: Table, finder: ImageFinder) -> bool:
    return table.columns.file is None or finder.paired_with(table.path) is not None
