"""Working the plugin's window with the mouse, for the timings, the tests and the manual's picture."""

import time
from collections.abc import Callable

import numpy as np
import numpy.typing as npt
from napari import Viewer
from qtpy.QtCore import QPoint, Qt
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QApplication, QOpenGLWidget, QWidget

from covcascade.gui.panel import Panel
from covcascade.gui.snapshot import Snapshot

LEFT, RIGHT = Qt.MouseButton.LeftButton, Qt.MouseButton.RightButton
_PATIENCE = 120
"""In seconds. Kernels may have to be compiled."""


def clocks() -> np.ndarray:
    """Seconds of wall time, and of this process's CPU time."""
    return np.array([time.perf_counter(), time.process_time()])


class Window:
    """The events go to the top-level window, so they reach only what is visible and enabled."""

    def __init__(self, viewer: Viewer, panel: Panel) -> None:
        self.viewer, self.panel, self._top = viewer, panel, panel.window()
        self._canvas = self._top.findChild(QOpenGLWidget)
        self.acted = clocks()
        """When the last action began or, for a click, when the button came up."""
        self._painted: Snapshot | None = None
        self._canvas.frameSwapped.connect(lambda: setattr(self, "_painted", panel.snapshot))
        assert QTest.qWaitForWindowExposed(self._top)

    def wait(self, condition: Callable[[], object]) -> None:
        deadline = time.monotonic() + _PATIENCE
        while QApplication.processEvents() or not condition():
            if time.monotonic() > deadline:
                raise TimeoutError(f"the panel says: {self.panel.message.text()}")
            time.sleep(0.002)

    def until(self, condition: Callable[[Snapshot], object]) -> Snapshot:
        """Wait for such a snapshot to be on the screen."""
        self.wait(lambda: self._painted and condition(self._painted))
        return self._painted

    def after(self, action: Callable[[], object], settled: bool = False) -> Snapshot:
        """The first snapshot on the screen after an action; if `settled`, the first that is current."""
        before = self.panel.snapshot
        self.acted = clocks()
        action()
        return self.until(lambda shown: shown is not before and (shown.is_current or not settled))

    def press(self, widget: QWidget) -> None:
        self._pause()  # The widget may be about to move.
        place = widget.mapTo(self._top, QPoint(min(10, widget.width() // 2), widget.height() // 2))
        self._click(place, LEFT)

    def click(self, point: npt.ArrayLike, button: Qt.MouseButton = LEFT) -> None:
        self._click(self.place_of(point), button)

    def drag(self, points: npt.ArrayLike) -> None:
        handle, places = self._top.windowHandle(), list(map(self.place_of, points))
        QTest.mousePress(handle, LEFT, pos=places[0])
        for place in places[1:]:
            QTest.mouseMove(handle, place)
            # napari passes over moves that come before its timer, and one slow frame can fill a pause.
            for _ in range(4):
                self._pause()
        QTest.mouseRelease(handle, LEFT, pos=places[-1])

    def key(self, key: Qt.Key, modifier: Qt.KeyboardModifier = Qt.KeyboardModifier.NoModifier) -> None:
        QTest.keyClick(self._canvas, key, modifier)

    def place_of(self, point: npt.ArrayLike) -> QPoint:
        """Where an x, y of the image is in the window."""
        camera, middle = self.viewer.scene.camera, np.array([self._canvas.width(), self._canvas.height()]) / 2
        x, y = np.rint(middle + (np.subtract(point, 0.5) - camera.center[:-3:-1]) * camera.zoom)
        return self._canvas.mapTo(self._top, QPoint(int(x), int(y)))

    def _click(self, place: QPoint, button: Qt.MouseButton) -> None:
        QTest.mousePress(self._top.windowHandle(), button, pos=place)
        self._pause()
        self.acted = clocks()
        QTest.mouseRelease(self._top.windowHandle(), button, pos=place)

    def _pause(self) -> None:
        due = time.monotonic() + 0.03
        self.wait(lambda: time.monotonic() > due)
