"""The sizes of the objects in view."""

import numpy as np
from qtpy.QtCore import QRectF, Qt
from qtpy.QtGui import QColor, QPainter, QPaintEvent
from qtpy.QtWidgets import QWidget

from covcascade.drawing import class_color

_HEIGHT, _MOST_BINS = 90, 30


class Histogram(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.setFixedHeight(_HEIGHT)
        self.show_sizes(np.zeros(0), "")

    def show_sizes(self, diameters: np.ndarray, unit: str) -> None:
        bins = int(np.clip(2 * np.sqrt(len(diameters)), 5, _MOST_BINS))
        self.counts, edges = np.histogram(diameters, bins)
        self._texts = ("", "", "")
        if len(diameters):
            self._texts = (
                f"{edges[0]:.3g}",
                f"Diameter, median {np.median(diameters):.3g} {unit}",
                f"{edges[-1]:.3g}",
            )
        self.update()

    def paintEvent(self, _: QPaintEvent) -> None:
        painter = QPainter(self)
        floor, step = self.height() - self.fontMetrics().height() - 2, self.width() / len(self.counts)
        for number, height in enumerate(floor * self.counts / max(self.counts.max(), 1)):
            painter.fillRect(QRectF(number * step, floor - height, step - 1, height), QColor(*class_color(1)))
        sides = Qt.AlignmentFlag.AlignLeft, Qt.AlignmentFlag.AlignHCenter, Qt.AlignmentFlag.AlignRight
        for text, side in zip(self._texts, sides, strict=True):
            painter.drawText(self.rect(), side | Qt.AlignmentFlag.AlignBottom, text)
        painter.end()
