"""From a mouse click to the frame that answers it, in a real window."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image

from benchmarks.annotating.window import RIGHT, Window, clocks
from benchmarks.timings.measuring import Rows
from covcascade import read_labels
from covcascade.geometry.boxes import box_centres
from covcascade.gui.launch import open_window
from covcascade.synthetic import micrograph

_HEADER = ["Median, s", "Longest, s", "Median CPU, s"]
_CORRECTIONS, _REPEATS, _CROWD = 10, 5, 5000


@contextmanager
def _window_on(fill: Callable[[Path], object]) -> Iterator[Window]:
    with TemporaryDirectory() as folder:
        fill(Path(folder))
        window = Window(*open_window())
        try:
            window.after(partial(window.panel.controller.open, Path(folder)))
            yield window
        finally:
            window.panel.controller.close()
            window.viewer.close()


def _timed(window: Window, action: Callable[[], object], settled: bool = False) -> np.ndarray:
    window.after(action, settled)
    return clocks() - window.acted


def _row(name: str, times: list[np.ndarray]) -> list[str]:
    wall, processor = np.transpose(times)
    return [name, *(f"{seconds:.2f}" for seconds in (np.median(wall), wall.max(), np.median(processor)))]


def rounds(labels: Path) -> Rows:
    """Clicks and rejections in turn, on the first picture of a set. The first two load the kernels."""
    scene, rng, times = read_labels(labels).scenes[0], np.random.default_rng(0), []
    with _window_on(partial(shutil.copy, scene.path)) as window:
        for number, point in enumerate(rng.permutation(box_centres(scene.boxes))[: _CORRECTIONS + 2]):
            act = partial(window.click, point)
            if number % 2:
                proposed = window.panel.snapshot.annotator.proposed
                act = partial(window.click, proposed.polygons[len(proposed) - 1].mean(axis=0), RIGHT)
            times.append(_timed(window, act, settled=True))
        height, width = window.panel.snapshot.image.shape[:2]
    yield ["From a correction to new outlines", *_HEADER]
    yield _row(f"{width}×{height}, {len(scene.boxes)} objects", times[2:])


def edits() -> Rows:
    """Each edit follows the last at once, so that the model is learning or searching meanwhile."""
    image, boxes = micrograph(np.random.default_rng(0), (2048, 2048), _CROWD + 200, (13.0, 20.0))
    with _window_on(lambda folder: Image.fromarray(image).save(folder / "crowd.png")) as window:
        panel = window.panel
        window.after(
            partial(panel.controller.edit, lambda own: [own.add_box(box) for box in boxes[::1000]]), True
        )
        shown = panel.snapshot.annotator.objects
        points = iter(np.random.default_rng(0).permutation(box_centres(shown.boxes)))
        yield [f"An edit among {len(shown):,} objects", *_HEADER]

        def repeated(name: str, *actions: Callable[[], object]) -> list[str]:
            """The last action is timed."""
            times = [[_timed(window, each) for each in actions][-1] for _ in range(_REPEATS + 1)]
            return _row(name, times[1:])

        def reject() -> None:
            rejected.append(next(points))
            window.click(rejected[-1], RIGHT)

        rejected: list[np.ndarray] = []
        undo, accept = partial(window.press, panel.undo), partial(window.press, panel.accept)
        yield repeated("Threshold", lambda: panel.slider.setValue(panel.slider.value() - 1))
        yield repeated("Reject", reject)
        yield repeated("Add and outline", reject, lambda: window.click(rejected[-1]))
        yield repeated("Undo", reject, undo)
        yield repeated("Accept the image", undo, accept)
        yield repeated("Reject, with all accepted", reject)
