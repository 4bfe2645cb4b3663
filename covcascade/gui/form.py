"""The panel's widgets, their places and their texts."""

from qtpy.QtCore import Qt
from qtpy.QtWidgets import (
    QButtonGroup,
    QComboBox,
    QHBoxLayout,
    QLabel,
    QLineEdit,
    QMenu,
    QProgressBar,
    QPushButton,
    QRadioButton,
    QSizePolicy,
    QSlider,
    QSpinBox,
    QVBoxLayout,
    QWidget,
)

from covcascade.applications.annotating.guesses import LEAST_SCORE
from covcascade.gui.histogram import Histogram
from covcascade.gui.mouse import Drag
from covcascade.gui.snapshot import Snapshot

_FIRST_STEP = "Click a few objects, small and large, to begin."


def _label(text: str = "", style: str = "") -> QLabel:
    """Names of files and classes stay text, and a long one does not widen the panel."""
    label = QLabel(text, textFormat=Qt.TextFormat.PlainText, wordWrap=True, styleSheet=style)
    label.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
    label.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
    return label


def _button(text: str, tip: str) -> QPushButton:
    return QPushButton(text, toolTip=tip)


def _row(*widgets: QWidget, stretched: QWidget | None = None) -> QHBoxLayout:
    row = QHBoxLayout()
    row.setContentsMargins(0, 0, 0, 0)
    for widget in widgets:
        row.addWidget(widget, int(stretched in (None, widget)))
    return row


class Form(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.open_folder = _button("Folder…", "Open a folder of images, with its subfolders.")
        self.open_file = _button("Stack…", "Open a stack, a video or one image.")
        self.open_layers = _button("Layers…", "Save napari's visible images in a folder, and open that.")
        self.previous, self.next = (
            _button("◀", "The previous image (Page Up)"),
            _button("▶", "The next image (Page Down)"),
        )
        self.number = QSpinBox(minimum=1, keyboardTracking=False, alignment=Qt.AlignmentFlag.AlignCenter)
        self.number.setButtonSymbols(QSpinBox.ButtonSymbols.NoButtons)
        self.least_sure = _button("Least sure", "Go to the place where a correction would help most.")
        self.name, self.channel_row = _label(), QWidget(visible=False)
        self.channels = QLineEdit(
            placeholderText="automatic", toolTip="Those that show the objects: 2, or 1,3"
        )

        self.drags = QButtonGroup(self)
        for number, drag in enumerate(Drag):
            self.drags.addButton(
                QRadioButton(drag.value[0], toolTip=drag.value[1], checked=not number), number
            )
        self.classes = QComboBox(minimumContentsLength=6, toolTip="The class of the objects that you mark")
        self.classes.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.add_class, self.rename_class = (
            _button("Add…", "Add a class."),
            _button("Rename…", "Rename this class."),
        )
        self.undo = _button("Undo", "Take back the last edit (Ctrl+Z).")
        self.accept = _button(
            "Accept image", "All outlines in this image become labels, and the rest background."
        )

        self.state, self.count = _label(), _label(style="font-size: 15pt; font-weight: bold")
        self.details, self.histogram = _label(), Histogram()
        self.slider = QSlider(Qt.Orientation.Horizontal, minimum=round(100 * LEAST_SCORE), maximum=99)
        self.slider.setToolTip("Lower it to show more objects, and raise it to show only the surest.")
        self.threshold = QLabel()

        self.start, self.starts = (
            _button("Start from", "Go on from another model, with the same labels."),
            QMenu(self),
        )
        self.start.setMenu(self.starts)
        self.save = _button("Save model…", "For covcascade detect and covcascade measure.")
        self.measure = _button("Measure all", "Run the model on every image, and write tables and a report.")
        self.job, self.progress, self.stop = (
            QWidget(visible=False),
            QProgressBar(textVisible=False),
            QPushButton("Stop"),
        )
        self.job_title, self.message = _label(), _label()
        self.work = QWidget(enabled=False)
        """All that needs open images."""
        self._lay_out()

    def describe(self, snapshot: Snapshot) -> None:
        """Fill all that the user can't edit."""
        total, marked = sum(snapshot.counts), snapshot.marked
        counts = zip(snapshot.class_names, snapshot.counts, strict=True)
        by_class = ", ".join(f"{name}: {count:,}" for name, count in counts)
        by_origin = f"{marked:,} marked (filled), {total - marked:,} found, {snapshot.rejected:,} rejected"
        idle = "The model is up to date." if snapshot.has_model else _FIRST_STEP
        self.name.setText(snapshot.annotator.pictures[snapshot.index].name)
        self.count.setText(f"{total:,} object" + "s" * (total != 1))
        self.details.setText(f"{by_class}\n{by_origin}" if snapshot.class_names[1:] else by_origin)
        self.state.setText(idle if snapshot.is_current else "Learning and searching…")
        self.histogram.show_sizes(snapshot.diameters, snapshot.unit)
        self.work.setEnabled(True)
        self.undo.setEnabled(snapshot.can_undo)
        self.channel_row.setVisible(snapshot.channel_count > 1)
        for widget in (self.least_sure, self.accept, self.slider, self.save, self.measure):
            widget.setEnabled(snapshot.has_model)

    def _lay_out(self) -> None:
        work, job, whole = QVBoxLayout(self.work), QVBoxLayout(self.job), QVBoxLayout(self)
        for inner in (work, job):
            inner.setContentsMargins(0, 0, 0, 0)
        work.addLayout(_row(self.previous, self.number, self.next, self.least_sure, stretched=self.number))
        work.addWidget(self.name)
        self.channel_row.setLayout(_row(QLabel("Channels:"), self.channels, stretched=self.channels))
        work.addWidget(self.channel_row)
        work.addSpacing(10)
        work.addWidget(_label("Click: this is an object.\nRight-click: this is not."))
        work.addLayout(_row(QLabel("Drag:"), *self.drags.buttons()))
        work.addLayout(
            _row(QLabel("Class:"), self.classes, self.add_class, self.rename_class, stretched=self.classes)
        )
        work.addLayout(_row(self.undo, self.accept))
        work.addSpacing(10)
        for widget in (self.count, self.details, self.state, self.histogram):
            work.addWidget(widget)
        work.addLayout(_row(QLabel("Threshold:"), self.slider, self.threshold, stretched=self.slider))
        work.addSpacing(10)
        work.addLayout(_row(self.start, self.save, self.measure))
        job.addWidget(self.job_title)
        job.addLayout(_row(self.progress, self.stop, stretched=self.progress))
        whole.addLayout(_row(QLabel("Open:"), self.open_folder, self.open_file, self.open_layers))
        for widget in (self.work, self.job, self.message):
            whole.addWidget(widget)
        whole.addStretch()
