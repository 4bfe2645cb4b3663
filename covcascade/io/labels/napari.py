"""The CSV of napari's points and shapes layers."""

import itertools

import numpy as np

from covcascade.io.images import ImageJView, imagej_view
from covcascade.io.labels import shapes
from covcascade.io.labels.builder import LINE_NOTE, SetBuilder
from covcascade.io.labels.locate import ImageFinder
from covcascade.io.labels.rows import cell_at
from covcascade.io.labels.table import Table
from covcascade.io.tables import unmarked


def is_layer(table: Table) -> bool:
    return "axis1" in table.places


def add_layer(builder: SetBuilder, finder: ImageFinder, table: Table) -> None:
    """The last two axes are y and x, with whole numbers at pixels' centres. The others pick the frame."""
    columns = table.places
    axes = [
        columns.get(f"axis{number}") for number in range(sum(name.startswith("axis") for name in columns))
    ]
    if None in axes or ("vertexindex" in columns and not {"index", "shapetype"} <= columns.keys()):
        raise ValueError("it lacks one of napari's columns")
    path, kind_column = table.own_image(finder), columns.get("shapetype")
    view = imagej_view(path) if len(axes) > 2 and path.is_file() else None
    is_stack, body = view is not None and view.frame_count > 1, list(table.body())
    if not body or not is_stack:
        builder.add_image(path)
    # A shape has a row for each vertex.
    groups = itertools.groupby(
        body, lambda each: cell_at(each[1], columns.get("index")) if kind_column is not None else each
    )
    for _, ((number, first), *others) in groups if builder.request.with_shapes or is_stack else ():
        with table.at_line(number):
            positions = np.array([table.values(row, axes) for row in [first, *(row for _, row in others)]])
            if not positions.size or not (np.abs(positions) < shapes.MAX_COORDINATE).all():
                raise ValueError("a number is missing")
            frame = None
            if view and is_stack:
                leading = positions[0, :-2].round().astype(int).tolist()
                if len(leading) != 1 + (1 < view.slices < view.frame_count) or min(leading) < 0:
                    raise ValueError(f"its axes are not those of {path.name}: open each channel as a layer")
                frame = leading[0] if len(leading) == 1 else np.ravel_multi_index(leading, _extents(view))
            image = builder.add_image(path, frame=None if frame is None else int(frame))
            shape = _shape(
                "point" if kind_column is None else cell_at(first, kind_column).lower(),
                positions[:, :-3:-1] + 0.5,
            )
            if shape is None:
                builder.note(LINE_NOTE, table.path.name)
            else:
                builder.add_shape(image, shape, unmarked(cell_at(first, table.columns.label)))


def _extents(view: ImageJView) -> tuple[int, int]:
    times = view.frame_count // view.slices
    return (times, view.slices) if view.slices_vary_fastest else (view.slices, times)


def _shape(kind: str, vertices: np.ndarray) -> shapes.Shape | None:
    if kind in ("line", "path"):
        return None
    if kind == "ellipse":
        return shapes.inscribed_ellipse(vertices)
    if kind not in ("point", "polygon", "rectangle"):
        raise ValueError(f"unknown shape-type {kind[:40]!r}")
    return shapes.point(*vertices[0].tolist()) if kind == "point" else shapes.polygon(vertices)
