"""The one table of objects: what a detector finds in an image, and what is labelled in one."""

import html
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import numpy.typing as npt

from covcascade import drawing
from covcascade.geometry.boxes import as_boxes, box_centres
from covcascade.geometry.frame import cut_by_frame, edge_weights
from covcascade.geometry.outlines import Outlines
from covcascade.records import require

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from covcascade.drawing.overlay import Overlay

PixelSize = float | tuple[float, float]
"""A pixel's side, or its width and height."""
_NOTEBOOK_ROWS = 10
_POINT_RADIUS = 2


def pixel_sides(pixel_size: PixelSize | None) -> tuple[float, float]:
    """A pixel's width and height, which are 1 by default."""
    sides = np.ravel(1.0 if pixel_size is None else pixel_size)
    fits = len(sides) in (1, 2) and sides.dtype.kind in "uif" and ((sides > 1e-30) & (sides < 1e30)).all()
    require(
        bool(fits), f"the pixel size must be above 0, as one number or a width and a height, not {pixel_size}"
    )
    return float(sides[0]), float(sides[-1])


@dataclass(frozen=True, eq=False)
class Detections:
    """A row an object. A detector gives them in order of falling score, and labels all score 1.

    >>> found = Detections(np.array([[0.0, 0, 8, 8], [9, 9, 20, 20]]), np.array([0.9, 0.4]), np.zeros(2, int))
    >>> len(found[found.scores > 0.5]), found[1].boxes.tolist()
    (1, [[9.0, 9.0, 20.0, 20.0]])
    """

    boxes: np.ndarray
    """(n, 4) floats: x0, y0, x1, y1 in pixels, 0-based and half-open."""
    scores: np.ndarray
    """(n,) floats in 0..1."""
    classes: np.ndarray
    """(n,) indices into `class_names`."""
    class_names: tuple[str, ...] = ("object",)
    outlines: Outlines | None = None
    """A polygon for each object, or None where no object has one."""
    points: np.ndarray | None = None
    """(n, 2) x, y of labels that are clicks, whose boxes have no area; NaN for the other objects."""
    columns: dict[str, np.ndarray] = field(default_factory=dict)
    """Any further (n,) arrays of numbers or booleans by name, such as measurements."""
    metadata: dict[str, Any] = field(default_factory=dict)
    """Facts about the picture as a whole, such as its unit, as values that JSON holds."""

    @classmethod
    def of_boxes(cls, boxes: npt.ArrayLike = (), classes: npt.ArrayLike = 0) -> "Detections":
        """Objects with a score of 1. By default there are none."""
        corners = as_boxes(boxes)
        return cls(corners, np.ones(len(corners)), np.full(len(corners), classes, np.intp))

    @classmethod
    def concatenate(cls, parts: Sequence["Detections"]) -> "Detections":
        """The parts' rows in turn, with the first one's class names and the columns that all have."""
        if len(parts) < 2:
            return parts[0] if parts else cls.of_boxes()
        outlines = points = None
        if any(part.outlines is not None for part in parts):
            outlines = Outlines.concatenate([part.outlines or Outlines.absent(len(part)) for part in parts])
        if any(part.points is not None for part in parts):
            points = np.vstack(
                [np.full((len(p), 2), np.nan) if p.points is None else p.points for p in parts]
            )
        shared = [name for name in parts[0].columns if all(name in part.columns for part in parts)]
        return cls(
            np.concatenate([part.boxes for part in parts]),
            np.concatenate([part.scores for part in parts]),
            np.concatenate([part.classes for part in parts]),
            parts[0].class_names,
            outlines,
            points,
            {name: np.concatenate([part.columns[name] for part in parts]) for name in shared},
        )

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, keep: int | np.integer | np.ndarray | slice) -> "Detections":
        """The rows that an integer, a mask, an index array or a slice selects. One row is a table too."""
        rows: Any = np.array([keep]) if isinstance(keep, int | np.integer) else keep
        outlines, points = (None if each is None else each[rows] for each in (self.outlines, self.points))
        columns = {name: column[rows] for name, column in self.columns.items()}
        own = self.boxes[rows], self.scores[rows], self.classes[rows]
        return Detections(*own, self.class_names, outlines, points, columns, self.metadata)

    def ranked(self) -> "Detections":
        """In order of falling score."""
        return self[np.argsort(-self.scores, kind="stable")]

    def shifted(self, x: float, y: float) -> "Detections":
        """Moved by so many pixels."""
        return replace(
            self,
            boxes=self.boxes + np.array([x, y, x, y]),
            outlines=None if self.outlines is None else self.outlines.shifted((x, y)),
            points=None if self.points is None else self.points + np.array([x, y]),
        )

    def to_table(self) -> dict[str, np.ndarray]:
        """Columns by name, as `pandas.DataFrame` and `polars.DataFrame` take them.

        >>> list(Detections.of_boxes([[0, 0, 8, 8]]).to_table())
        ['x0', 'y0', 'x1', 'y1', 'score', 'class']
        """
        corners = dict(zip(("x0", "y0", "x1", "y1"), self.boxes.T, strict=True))
        names = np.array(self.class_names)[self.classes]
        return {**corners, "score": self.scores, "class": names, **self.columns}

    @property
    def polygons(self) -> Outlines:
        """Each object's outline, or its box where it has none."""
        corners = Outlines.of_boxes(self.boxes)
        return corners if self.outlines is None else self.outlines.filled_from(corners)

    def to_mask(self, shape: Sequence[int]) -> np.ndarray:
        """An int32 label image of an image's (h, w, ...) shape: 0 for background, and i + 1 on row i.

        An object has the pixels whose centres lie in its outline, or in its box if it has none. Where two
        overlap the smaller is on top, so that nested ones show. One under a pixel wide gets its middle one.

        >>> Detections.of_boxes([[0, 0, 2, 1], [2, 1, 3, 2]]).to_mask((2, 3)).tolist()
        [[1, 1, 0], [0, 0, 2]]
        """
        from covcascade.geometry.raster import paint

        polygons, mask = self.polygons, np.zeros(tuple(shape[:2]), np.int32)
        order = np.argsort(-polygons.areas, kind="stable")
        paint(mask, polygons[order], order + 1)
        slight = np.flatnonzero((self.boxes[:, 2:] - self.boxes[:, :2]).min(axis=1) < 1)
        middles = np.floor(box_centres(self.boxes[slight]))
        paint(mask, Outlines.of_boxes(np.hstack([middles, middles + 1])), slight + 1)
        return mask

    @property
    def shapes(self) -> Outlines:
        """What is measured: each object's outline, or the ellipse in its box where it has none."""
        if self.outlines is not None and self.outlines.present.all():
            return self.outlines
        ellipses = Outlines.of_ellipses(self.boxes)
        return ellipses if self.outlines is None else self.outlines.filled_from(ellipses)

    def measure(self, image: npt.ArrayLike, pixel_size: PixelSize | None = None) -> dict[str, np.ndarray]:
        """Each object's size, shape, angle and intensities in its (h, w) or (h, w, c) image, as (n,) columns.

        They are those of `covcascade measure`. `pixel_size` is a pixel's side, or its width and height, in
        the unit wanted for lengths; `x` and `y` stay in pixels. An object with no outline is taken for the
        ellipse in its box, so detect with `outlines=True`.

        >>> found = Detections.of_boxes([[10, 10, 30, 30]])
        >>> columns = found.measure(np.full((64, 64), 7), pixel_size=0.5)
        >>> [round(columns[name].item(), 3) for name in ("id", "x", "diameter", "intensity_mean_1")]
        [1, 20.0, 10.0, 7.0]
        """
        from covcascade.geometry.intensities import intensity_columns
        from covcascade.geometry.shapes import shape_columns

        pixels, shapes = np.asarray(image), self.shapes
        is_image = pixels.ndim in (2, 3) and pixels.size > 0 and pixels.dtype.kind in "buif"
        require(is_image, f"an image is an (h, w) or (h, w, channels) array of numbers, not {pixels.shape}")
        cut = cut_by_frame(shapes, pixels)
        return {
            "id": np.arange(1, len(self) + 1),
            "class": np.array(self.class_names)[self.classes],
            "score": self.scores,
            **shape_columns(shapes, pixel_sides(pixel_size)),
            "cut": cut,
            "weight": edge_weights(shapes.boxes, pixels.shape) * ~cut,
            **intensity_columns(shapes, pixels),
        }

    def overlay(
        self,
        *,
        numbers: bool | None = None,
        scores: bool = False,
        pixel_size: PixelSize | None = None,
        unit: str = "µm",
    ) -> "Overlay":
        """What `draw` draws, for a program that changes it or draws it at another size."""
        from covcascade.drawing.overlay import Overlay

        # A box's line goes through its outermost pixels, and a point gets a mark around it.
        middles, halves = box_centres(self.boxes), (self.boxes[:, 2:] - self.boxes[:, :2]) / 2
        halves = np.where(halves > 0, halves - 0.5, _POINT_RADIUS)
        boxes = np.rint(np.hstack([middles - halves, middles + halves]) - 0.5) + 0.5
        counts = np.bincount(self.classes, minlength=len(self.class_names)).tolist()
        colors = [drawing.class_color(index) for index in range(len(counts))]
        listed = zip(self.class_names, counts, colors, strict=False)
        return Overlay(
            replace(self, boxes=boxes).polygons,
            np.array(colors)[self.classes],
            dashed=self.columns.get("cut", np.zeros(len(self), bool)),
            legend=[(f"{name}: {count:,}", color) for name, count, color in listed if count or not len(self)],
            numbered=numbers,
            scores=self.scores if scores else None,
            scale=None if pixel_size is None else (pixel_sides(pixel_size)[0], unit),
        )

    def draw(
        self,
        image: np.ndarray,
        *,
        numbers: bool | None = None,
        scores: bool = False,
        pixel_size: PixelSize | None = None,
        unit: str = "µm",
    ) -> np.ndarray:
        """An (h, w, 3) uint8 copy of the image with each outline or box, and the count of each class.

        Objects are numbered from 1, by default only where the numbers fit in them. `scores` adds the
        scores, and `pixel_size`, in `unit`, a scale bar.

        >>> Detections.of_boxes([[10, 10, 30, 30]]).draw(np.zeros((64, 64)))[10, 20].tolist()
        [230, 159, 0]
        """
        return self.overlay(numbers=numbers, scores=scores, pixel_size=pixel_size, unit=unit).draw(image)

    def plot(
        self,
        image: np.ndarray | None = None,
        ax: "Axes | None" = None,
        *,
        numbers: bool = False,
        scores: bool = False,
    ) -> "Axes":
        """Plot each outline or box with Matplotlib, over the image if one is given.

        `numbers` and `scores` write those in the objects.

        >>> from matplotlib.figure import Figure
        >>> axes = Detections.of_boxes([[1, 1, 9, 9]]).plot(ax=Figure().add_subplot(), numbers=True)
        >>> axes.texts[0].get_text()
        '1'
        """
        from matplotlib import pyplot

        from covcascade.drawing.plotting import plot_objects, plot_texts

        axes = pyplot.gca() if ax is None else ax
        plot_objects(axes, image, self.polygons, self.classes, self.class_names)
        if numbers or scores:
            lines = (
                [f"{row}"] * numbers + [f"{score:.2f}"] * scores for row, score in enumerate(self.scores, 1)
            )
            plot_texts(axes, box_centres(self.boxes), map("\n".join, lines))
        return axes

    def _repr_html_(self) -> str:
        columns = replace(self[:_NOTEBOOK_ROWS], columns={}).to_table()
        rows = ["".join(f"<th>{name}</th>" for name in columns)]
        for *numbers, name in zip(*columns.values(), strict=True):
            cells = [*(f"{number:.2f}" for number in numbers), html.escape(name)]
            rows.append("".join(f"<td>{cell}</td>" for cell in cells))
        shown = f"; the best {_NOTEBOOK_ROWS}:" if len(self) > _NOTEBOOK_ROWS else ""
        body = "".join(f"<tr>{row}</tr>" for row in rows)
        return f"<table><caption>{len(self)} detections{shown}</caption>{body}</table>"
