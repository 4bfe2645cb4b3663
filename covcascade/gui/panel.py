"""The dock widget: what its buttons do."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from threading import Event

import numpy as np
from napari import Viewer
from napari.layers import Image
from qtpy.QtCore import QEvent, QSignalBlocker
from qtpy.QtGui import QColor, QIcon, QPixmap
from qtpy.QtWidgets import QApplication, QFileDialog, QInputDialog

from covcascade.applications.annotating.annotator import Annotator
from covcascade.drawing import class_color
from covcascade.errors import InputError
from covcascade.gui.canvas import Canvas, is_own
from covcascade.gui.controller import Controller
from covcascade.gui.exporting import save_stacks, stacks_of
from covcascade.gui.form import Form
from covcascade.gui.mouse import Drag, Mouse
from covcascade.gui.snapshot import Snapshot
from covcascade.imaging.channels import parse_channels
from covcascade.models import SHIPPED, shipped_names

_ERROR_STYLE = "color: #e8604c; font-weight: bold"
_MODEL_FILES = "Models (*.model);;All files (*)"


class Panel(Form):
    def __init__(self, napari_viewer: Viewer) -> None:
        super().__init__()
        self._viewer, self.controller = napari_viewer, Controller()
        self.snapshot: Snapshot | None = None
        """What is on show."""
        keys = {"Control-Z": self.undo.click, "PageUp": self.previous.click, "PageDown": self.next.click}
        self._canvas = Canvas(napari_viewer, keys)
        self._mouse = Mouse(self._canvas, self._edit_shown)
        napari_viewer.mouse_drag_callbacks.append(self._mouse.follow)
        self._connect()
        self._tell("Open some images to begin.")

    def _connect(self) -> None:
        controller = self.controller
        for button, action in (
            (
                self.open_folder,
                lambda: self._open(QFileDialog.getExistingDirectory(self, "A folder of images")),
            ),
            (self.open_file, lambda: self._open(QFileDialog.getOpenFileName(self, "A stack or an image")[0])),
            (self.open_layers, self._open_layers),
            (self.previous, self.number.stepDown),
            (self.next, self.number.stepUp),
            (self.least_sure, controller.offer_least_sure),
            (self.add_class, lambda: self._name_class(self.classes.count(), "")),
            (
                self.rename_class,
                lambda: self._name_class(self.classes.currentIndex(), self.classes.currentText()),
            ),
            (self.undo, lambda: self._edit(Annotator.undo)),
            (self.accept, lambda: self._edit_shown(Annotator.accept)),
            (self.save, self._save_model),
            (self.measure, controller.measure),
            (self.stop, controller.stop),
        ):
            button.clicked.connect(lambda _=False, action=action: action())
        for name in shipped_names():
            self.starts.addAction(name, partial(self._start_from, SHIPPED / f"{name}.model"))
        self.starts.addSeparator()
        self.starts.addAction("A model file…", self._start_from_file)
        self.starts.addAction("The labels alone", partial(self._start_from, None))
        self.number.valueChanged.connect(lambda number: self._edit(lambda own: own.go_to(number - 1)))
        self.channels.editingFinished.connect(self._choose_channels)
        self.slider.valueChanged.connect(self._set_threshold)
        self.drags.idClicked.connect(lambda number: setattr(self._mouse, "drag", list(Drag)[number]))
        self.classes.currentIndexChanged.connect(lambda kind: setattr(self._mouse, "kind", kind))
        controller.changed.connect(self._show)
        controller.offered.connect(self._look_at)
        controller.progressed.connect(self._show_progress)
        controller.told.connect(self._tell)
        controller.failed.connect(self._warn)
        QApplication.instance().aboutToQuit.connect(controller.close)
        self.destroyed.connect(controller.close)

    def event(self, event: QEvent) -> bool:
        """napari takes a panel that is closed out of its dock, and may keep it alive."""
        if (
            event.type() == QEvent.Type.ParentChange
            and self.parent() is None
            and not self.controller.is_closed
        ):
            self.snapshot = None
            self.controller.changed.disconnect(self._show)
            self.controller.close()
            self._viewer.mouse_drag_callbacks.remove(self._mouse.follow)
            self._canvas.clear()
        return super().event(event)

    def _edit(self, change: Callable[[Annotator], object]) -> None:
        if self.message.styleSheet():
            self._tell("")
        self.controller.edit(change)

    def _edit_shown(self, change: Callable[[Annotator], object]) -> None:
        """A click that is made while the next picture loads must not land on that."""
        if shown := self.snapshot:
            self._edit(lambda own: own is shown.annotator and own.index == shown.index and change(own))

    def _open(self, path: str) -> None:
        if path:
            self.controller.options.pop("channels", None)
            self.controller.open(Path(path))

    def _open_layers(self) -> None:
        layers = [
            each
            for each in self._viewer.layers
            if isinstance(each, Image) and each.visible and not is_own(each)
        ]
        try:
            stacks = stacks_of(layers)
        except InputError as error:
            return self._warn(str(error))

        def save_and_open(cancel: Event) -> None:
            save_stacks(stacks, Path(folder), cancel)
            self._open(folder)

        if folder := QFileDialog.getExistingDirectory(
            self, "A folder to keep these images and their labels in"
        ):
            for layer in layers:
                layer.visible = False
            self.controller.start("Saving the layers", save_and_open)

    def _start_from(self, model: Path | None) -> None:
        if shown := self.snapshot:
            self.controller.open(shown.annotator.images, model, labels=shown.annotator.labels, resume=False)
            self.controller.edit(lambda own: own.go_to(shown.index))

    def _start_from_file(self) -> None:
        if path := QFileDialog.getOpenFileName(self, "A model to start from", "", _MODEL_FILES)[0]:
            self._start_from(Path(path))

    def _choose_channels(self) -> None:
        if self.channels.isModified():
            self.channels.setModified(False)
            try:
                self.controller.options["channels"] = parse_channels(self.channels.text().strip() or None)
            except InputError as error:
                return self._warn(str(error))
            self._start_from(None)

    def _name_class(self, kind: int, old: str) -> None:
        name, is_given = QInputDialog.getText(self, "Class", "Its name:", text=old)
        if is_given:
            self._edit(lambda own: own.rename_class(kind, name))

    def _set_threshold(self, percent: int) -> None:
        self.threshold.setText(f"{percent / 100:.2f}")
        self._edit(lambda own: setattr(own, "threshold", percent / 100))

    def _save_model(self) -> None:
        suggested = str(self.snapshot.annotator.labels.with_name("my.model")) if self.snapshot else ""
        if path := QFileDialog.getSaveFileName(self, "Save the model", suggested, _MODEL_FILES)[0]:
            self.controller.save_model(Path(path))

    def _show(self, snapshot: Snapshot) -> None:
        before, self.snapshot = self.snapshot, snapshot
        if before is None or before.annotator is not snapshot.annotator:
            before = None
            self._reset_inputs(snapshot)
        if not before or before.index != snapshot.index:
            with QSignalBlocker(self.number):
                self.number.setValue(snapshot.index + 1)
        if not before or before.class_names != snapshot.class_names:
            self._list_classes(snapshot.class_names)
        self._canvas.show(snapshot)
        self.describe(snapshot)

    def _reset_inputs(self, snapshot: Snapshot) -> None:
        """Later snapshots leave these alone, as the user may be ahead of them."""
        count, channels = (
            len(snapshot.annotator.pictures),
            parse_channels(self.controller.options.get("channels")),
        )
        with QSignalBlocker(self.number), QSignalBlocker(self.slider):
            self.number.setMaximum(count)
            self.slider.setValue(round(100 * snapshot.threshold))
        self.number.setSuffix(f" of {count:,}")
        self.threshold.setText(f"{snapshot.threshold:.2f}")
        self.channels.setText(",".join(map(str, channels)))
        self.classes.clear()

    def _list_classes(self, names: tuple[str, ...]) -> None:
        """A class that was just added is chosen."""
        is_added = 0 < self.classes.count() < len(names)
        chosen = len(names) - 1 if is_added else max(self.classes.currentIndex(), 0)
        self.classes.clear()
        for kind, name in enumerate(names):
            swatch = QPixmap(12, 12)
            swatch.fill(QColor(*class_color(kind)))
            self.classes.addItem(QIcon(swatch), name)
        self.classes.setCurrentIndex(chosen)

    def _look_at(self, region: np.ndarray) -> None:
        """A method of a widget, so that Qt calls it on the window's thread."""
        self._canvas.look_at(region)

    def _show_progress(self, title: str, done: float) -> None:
        self.job.setVisible(bool(title))
        self.job_title.setText(title)
        self.progress.setValue(round(100 * done))

    def _tell(self, text: str, style: str = "") -> None:
        self.message.setStyleSheet(style)
        self.message.setText(text)

    def _warn(self, problem: str) -> None:
        self._tell(f"Error: {problem}", _ERROR_STYLE)
