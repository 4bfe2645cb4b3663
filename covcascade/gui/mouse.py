"""What clicks and drags on the image mean."""

from collections.abc import Callable, Iterator
from enum import Enum
from typing import Any

import numpy as np

from covcascade.applications.annotating.annotator import Annotator
from covcascade.geometry.outlines import Outlines
from covcascade.gui.canvas import Canvas
from covcascade.records import require

_LEFT, _RIGHT = 1, 2
_STILL = 5
"""A click may slip by so many pixels of the screen."""


class Drag(Enum):
    """With each one's button and tool tip."""

    PAN = "Pan", "Dragging moves the view."
    BOX = "Box", "Drag a box around an object that a click gets wrong."
    OUTLINE = "Outline", "Draw around an object. The model learns to outline as you do."
    ACCEPT = (
        "Accept",
        "Drag a box in which all is right. Its outlines become labels, and the rest background.",
    )


class Mouse:
    """`follow` is a napari drag callback. It hands each gesture to `edit`, as a function of the annotator."""

    def __init__(self, canvas: Canvas, edit: Callable[[Callable[[Annotator], object]], None]) -> None:
        self._canvas, self._edit = canvas, edit
        self.drag, self.kind = Drag.PAN, 0

    def follow(self, _: object, event: Any) -> Iterator[None]:
        if not self._canvas.is_active or event.modifiers or event.button not in (_LEFT, _RIGHT):
            return
        button, kind, start = event.button, self.kind, np.array(event.pos)
        drag = self.drag if button == _LEFT else Drag.PAN
        points, has_moved = [self._canvas.point_of(event)], False
        event.handled = drag != Drag.PAN  # The view follows a drag only if it has had the press.
        yield
        while event.type == "mouse_move":
            has_moved |= bool(np.abs(event.pos - start).max() > _STILL)
            if drag != Drag.PAN:
                points.append(self._canvas.point_of(event))
                if has_moved:
                    self._canvas.show_stroke(_stroke(drag, np.array(points)))
            yield
        has_moved |= bool(np.abs(event.pos - start).max() > _STILL)
        (x, y), path = points[0], np.array([*points, self._canvas.point_of(event)])
        if not has_moved:
            self._edit(lambda own: own.add_point(x, y, kind) if button == _LEFT else _reject(own, x, y))
        elif drag != Drag.PAN:
            self._canvas.show_stroke(path[:0])
            self._edit(lambda own: _apply(own, drag, path, kind))


def _reject(annotator: Annotator, x: float, y: float) -> None:
    require(annotator.reject(x, y), "there is no outline here to reject")


def _stroke(drag: Drag, points: np.ndarray) -> np.ndarray:
    if drag == Drag.OUTLINE:
        return points
    return Outlines.of_boxes(points[[0, -1]].reshape(1, 4)).vertices[[0, 1, 2, 3, 0]]


def _apply(annotator: Annotator, drag: Drag, path: np.ndarray, kind: int) -> None:
    if drag == Drag.OUTLINE:
        annotator.add_outline(path, kind)
    elif drag == Drag.BOX:
        annotator.add_box(path[[0, -1]], kind)
    else:
        annotator.accept(path[[0, -1]])
