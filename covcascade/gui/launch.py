"""Opening napari with the panel in it."""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from covcascade.applications.annotating.pictures import list_pictures
from covcascade.errors import import_extra
from covcascade.imaging.channels import parse_channels
from covcascade.models import load
from covcascade.parallel import thread_count
from covcascade.records import require

if TYPE_CHECKING:
    from napari import Viewer

    from covcascade.gui.panel import Panel


def has_display() -> bool:
    """Without one, Qt ends the process with no useful message."""
    return sys.platform != "linux" or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY")))


def open_window() -> tuple["Viewer", "Panel"]:
    napari = import_extra("napari", "gui")
    import_extra("qtpy", "gui")
    from qtpy.QtCore import Qt
    from qtpy.QtWidgets import QStyle

    from covcascade.gui.panel import Panel

    viewer = napari.Viewer(title="covcascade")
    panel = Panel(viewer)
    viewer.window.add_dock_widget(panel, name="covcascade", area="right", add_vertical_stretch=False)
    room, size = panel.screen().availableSize() * 0.9, panel.window().size()
    if size.width() < room.width():  # napari's own size leaves little for the image, between two docks.
        panel.window().setGeometry(
            QStyle.alignedRect(
                panel.layoutDirection(),
                Qt.AlignmentFlag.AlignCenter,
                room,
                panel.screen().availableGeometry(),
            )
        )
    return viewer, panel


def run_window(images: Path | None, model: str | None, **options: Any) -> None:
    """Until it is closed. `options` are an `Annotator`'s. Mistakes in them are reported before it opens."""
    start = load(model) if model else None
    parse_channels(options.get("channels"))
    thread_count(options.get("jobs"))
    if images:
        list_pictures(images)
    require(images or not (model or options.get("labels")), "--from and --labels need a FOLDER of images")
    require(has_display(), "there is no display to open a window on: in a notebook, use covcascade.Annotator")
    _, panel = open_window()
    panel.controller.options = {name: options.get(name) for name in ("channels", "jobs")}
    if images:
        panel.controller.open(images, start, labels=options.get("labels"))
    import_extra("napari", "gui").run()
