"""Objects on Matplotlib's axes."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.patheffects import withStroke

from covcascade.drawing.boxes import class_color
from covcascade.drawing.display import to_display
from covcascade.geometry.outlines import Outlines

_TEXT_STYLE: dict[str, Any] = {"ha": "center", "va": "center", "size": 6, "color": "white", "clip_on": True}


def plot_objects(
    axes: Axes, image: np.ndarray | None, outlines: Outlines, classes: np.ndarray, class_names: Sequence[str]
) -> None:
    """Each outline in its class's colour, the way up that images are. One with no extent is a cross."""
    if image is not None:
        axes.imshow(to_display(image), extent=(0, image.shape[1], image.shape[0], 0))
    boxes = outlines.boxes
    for index, name in enumerate(class_names):
        color, members = np.divide(class_color(index), 255), classes == index
        drawn = PolyCollection(
            list(outlines[members]), facecolors="none", edgecolors=[color], linewidths=0.8, label=name
        )
        axes.add_collection(drawn, autolim=not axes.images)
        if len(points := boxes[members & (boxes[:, :2] == boxes[:, 2:]).all(axis=1)]):
            axes.scatter(points[:, 0], points[:, 1], 12, color=color, marker="+")
    if not axes.images:
        axes.autoscale_view()
        axes.set_aspect("equal")
        axes.yaxis.set_inverted(True)
    if len(class_names) > 1:
        for label in axes.legend(loc="upper right").get_texts():
            label.set_parse_math(False)


def plot_texts(axes: Axes, centres: np.ndarray, texts: Iterable[str]) -> None:
    for (x, y), text in zip(centres.tolist(), texts, strict=True):
        axes.text(x, y, text, path_effects=[withStroke(linewidth=1.2, foreground="black")], **_TEXT_STYLE)
