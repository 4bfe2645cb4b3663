"""What a detector finds in one image."""

import html
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from covcascade import drawing

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_NOTEBOOK_ROWS = 10


@dataclass(frozen=True, eq=False)
class Detections:
    """Objects in order of falling score."""

    boxes: np.ndarray
    """(n, 4) floats: x0, y0, x1, y1, 0-based and half-open."""
    scores: np.ndarray
    """(n,) floats in 0..1."""
    classes: np.ndarray
    """(n,) indices into `class_names`."""
    class_names: tuple[str, ...] = ("object",)

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, keep: np.ndarray | slice) -> "Detections":
        """The detections that a mask, an index array or a slice selects."""
        return Detections(self.boxes[keep], self.scores[keep], self.classes[keep], self.class_names)

    def to_table(self) -> dict[str, np.ndarray]:
        """Columns by name, as `pandas.DataFrame` and `polars.DataFrame` take them."""
        corners = dict(zip(("x0", "y0", "x1", "y1"), self.boxes.T, strict=True))
        return {**corners, "score": self.scores, "class": np.array(self.class_names)[self.classes]}

    def draw(self, image: np.ndarray) -> np.ndarray:
        """An 8-bit RGB copy of the image with the detections on it."""
        return drawing.draw_detections(image, self.boxes, self.scores, self.classes, self.class_names)

    def plot(self, image: np.ndarray | None = None, ax: "Axes | None" = None) -> "Axes":
        """Plot the boxes with Matplotlib, over the image if one is given."""
        from matplotlib import pyplot
        from matplotlib.collections import PolyCollection

        axes = pyplot.gca() if ax is None else ax
        if image is not None:
            axes.imshow(drawing.to_display(image), extent=(0, image.shape[1], image.shape[0], 0))
        outlines = self.boxes[:, [[0, 1], [2, 1], [2, 3], [0, 3]]]
        for index, name in enumerate(self.class_names):
            color = np.divide(drawing.class_color(index), 255)
            members = list(outlines[self.classes == index])
            drawn = PolyCollection(members, facecolors="none", edgecolors=[color], label=name)
            axes.add_collection(drawn, autolim=not axes.images)
        if not axes.images:
            axes.autoscale_view()
            axes.set_aspect("equal")
            axes.yaxis.set_inverted(True)
        if len(self.class_names) > 1:
            for text in axes.legend(loc="upper right").get_texts():
                text.set_parse_math(False)
        return axes

    def _repr_html_(self) -> str:
        columns = self[:_NOTEBOOK_ROWS].to_table()
        rows = ["".join(f"<th>{name}</th>" for name in columns)]
        for *numbers, name in zip(*columns.values(), strict=True):
            cells = [*(f"{number:.2f}" for number in numbers), html.escape(name)]
            rows.append("".join(f"<td>{cell}</td>" for cell in cells))
        shown = f"; the best {_NOTEBOOK_ROWS}:" if len(self) > _NOTEBOOK_ROWS else ""
        body = "".join(f"<tr>{row}</tr>" for row in rows)
        return f"<table><caption>{len(self)} detections{shown}</caption>{body}</table>"
