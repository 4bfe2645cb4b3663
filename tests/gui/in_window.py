"""The plugin in a real napari window, worked with the mouse. It needs a display, and tools/ on the path."""

import csv
import threading
from functools import partial
from pathlib import Path

import npe2
import numpy as np
import pytest
from benchmarks.annotating.window import RIGHT, Window
from PIL import Image
from qtpy.QtCore import Qt
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QFileDialog, QInputDialog, QLabel

import covcascade
from covcascade.applications.annotating import learning, live_model
from covcascade.applications.annotating.marks import ORIGINS
from covcascade.drawing import class_color
from covcascade.geometry.boxes import box_centres
from covcascade.geometry.overlap import BoxIndex
from covcascade.gui.launch import open_window
from covcascade.io.images import calibration
from covcascade.synthetic import micrograph

SCENES = [micrograph(np.random.default_rng(seed), (200, 240), 12) for seed in (1, 2, 3)]
BOXES = SCENES[0][1]
CENTRES = box_centres(BOXES)


@pytest.fixture(scope="module")
def one_window():
    window = Window(*open_window())
    yield window
    window.viewer.close()


@pytest.fixture
def window(one_window, monkeypatch):
    monkeypatch.setattr(learning, "_STEPS", 20)
    one_window.panel.drags.button(0).click()
    one_window.panel.controller.options.clear()
    return one_window


@pytest.fixture
def folder(tmp_path):
    for name, (image, _) in zip(("0", "1", "<b>2"), SCENES, strict=True):
        Image.fromarray(image).save(tmp_path / f"{name}.png")
    return tmp_path


@pytest.fixture
def answer(monkeypatch):
    """Give what the next dialogues return."""

    def give(text):
        monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: str(text))
        for name in ("getOpenFileName", "getSaveFileName"):
            monkeypatch.setattr(QFileDialog, name, lambda *_: (str(text), ""))
        monkeypatch.setattr(QInputDialog, "getText", lambda *_, **__: (text, True))

    return give


def opened(window, folder, model=None):
    window.panel.controller.open(folder, model)
    return window.until(lambda shown: shown.annotator.images == folder and shown.is_current)


def said(window, words):
    window.wait(lambda: words in window.panel.message.text() and not window.panel.job.isVisible())


def share_found(boxes, found):
    return np.mean(BoxIndex(found.boxes).overlaps(boxes).iou > 0.5)


def test_click_see_correct_measure(window, folder, answer):
    panel = window.panel
    assert not panel.measure.isEnabled()
    answer(folder)
    annotator = window.after(partial(window.press, panel.open_folder)).annotator
    for point in CENTRES[::5]:
        window.click(point)
    shown = window.until(lambda shown: shown.marked == 3 and shown.is_current)
    assert (
        share_found(BOXES[::5], annotator.marks.objects) == 1 and share_found(BOXES, annotator.objects) > 0.9
    )
    count = len(annotator.objects)
    assert panel.count.text() == f"{count} objects" and panel.histogram.counts.sum() == count
    screen = window.viewer.screenshot(flash=False)[:, :, :3].astype(int)
    assert (np.abs(screen - class_color(0)).sum(axis=2) < 60).sum() > 50 * count

    window.click(CENTRES[4], RIGHT)
    window.until(lambda shown: shown.rejected == 1)
    assert share_found(BOXES[4:5], annotator.objects) == 0
    window.key(Qt.Key.Key_Z, Qt.KeyboardModifier.ControlModifier)
    assert window.until(lambda shown: not shown.rejected).counts == shown.counts

    window.press(panel.next)
    window.until(lambda shown: shown.index == 1 and shown.is_current)
    assert np.array_equal(window.viewer.layers["image"].data, SCENES[1][0])
    assert share_found(SCENES[1][1], annotator.objects) > 0.9
    window.press(panel.accept)
    window.until(lambda shown: shown.marked > 10 and shown.is_current)
    window.press(panel.least_sure)
    window.until(lambda shown: shown.index != 1 and not panel.job.isVisible())
    said(window, "least sure here")

    answer(folder / "my.model")
    window.press(panel.save)
    said(window, "Saved the model")
    window.press(panel.measure)
    said(window, "in 3 of 3 images")
    with (folder / "measurements/objects.csv").open(encoding="utf-8-sig") as file:
        measured = len(list(csv.DictReader(file)))
    model = covcascade.load(folder / "my.model")
    assert measured == sum(len(model.detect(image)) for image, _ in SCENES) > 30
    assert len(covcascade.read_labels(folder / "covcascade-labels").scenes) == 2


def test_each_drag_does_its_job_and_only_pan_moves_the_view(window, folder):
    annotator, camera, panel = (
        opened(window, folder, "round").annotator,
        window.viewer.scene.camera,
        window.panel,
    )
    centre, box, outline = camera.center, BOXES[0].reshape(2, 2), [(20, 20), (60, 25), (55, 60), (22, 50)]
    paths = ([box[0], box.mean(axis=0), box[1]], outline, [(5, 100), (100, 150), (235, 195)])
    for number, path in enumerate(paths, 1):
        window.press(panel.drags.button(number))
        before = len(annotator.marks)
        window.drag(path)
        window.wait(lambda before=before: len(annotator.marks) > before)
    objects = annotator.marks.objects
    assert [ORIGINS[each] for each in objects.columns["origin"][:3]] == ["box", "outline", "accepted"]
    np.testing.assert_allclose(objects.boxes[:2], [BOXES[0], (20, 20, 60, 60)], atol=0.6)
    np.testing.assert_allclose(annotator.marks.complete, [(5, 100, 235, 195)], atol=0.6)
    assert camera.center == centre
    window.press(panel.drags.button(0))
    window.drag([(100, 100), (110, 100), (130, 100)])
    window.after(partial(panel.controller.edit, id))
    assert camera.center != centre and annotator.marks.objects is objects


def test_the_slider_hides_the_less_sure_outlines(window, folder):
    count = sum(opened(window, folder, "round").counts)
    QTest.keyClick(window.panel.slider, Qt.Key.Key_End)
    shown = window.until(lambda shown: shown.threshold == 0.99)
    assert sum(shown.counts) < count and shown.is_current and window.panel.threshold.text() == "0.99"


def test_edits_show_while_the_model_is_learning(window, folder, monkeypatch):
    opened(window, folder)
    started, released = threading.Event(), threading.Event()

    def learn(*arguments):
        started.set()
        released.wait()
        return learning.learn(*arguments)

    monkeypatch.setattr(live_model, "learn", learn)
    try:
        window.click(CENTRES[0])
        window.wait(started.is_set)
        window.click(CENTRES[1])
        window.until(lambda shown: shown.marked == 2)
        assert "Learning" in window.panel.state.text()
    finally:
        released.set()
    assert window.until(lambda shown: shown.is_current).has_model


def test_classes_and_other_names_stay_text(window, folder, answer):
    panel = window.panel
    opened(window, folder, "round")
    answer("<i>big</i>")
    window.press(panel.add_class)
    window.until(lambda shown: len(shown.class_names) == 2)
    window.click(CENTRES[0])
    assert window.until(lambda shown: shown.marked).counts[1] == 1
    assert "<i>big</i>: 1" in panel.details.text()
    window.key(Qt.Key.Key_PageDown)
    window.key(Qt.Key.Key_PageDown)
    window.until(lambda shown: shown.index == 2)
    assert panel.name.text() == "<b>2.png"
    labels = [label for label in panel.findChildren(QLabel) if "<" in label.text()]
    assert {label.textFormat() for label in labels} == {Qt.TextFormat.PlainText}


def test_a_failure_is_shown_and_work_goes_on(window, folder, answer):
    panel = window.panel
    (folder / "1.png").write_bytes(b"no picture")
    annotator = opened(window, folder, "round").annotator
    window.press(panel.next)
    said(window, "1.png")
    window.press(panel.next)
    window.until(lambda shown: shown.index == 2)
    answer(folder / "0.png")
    window.press(panel.save)
    said(window, "will not overwrite")
    panel.starts.actions()[-2].trigger()
    said(window, "not a whole covcascade model")
    window.press(panel.measure)
    said(window, "in 2 of 3 images")
    assert panel.controller.annotator is annotator


def test_a_folder_opens_although_its_first_image_is_damaged(window, folder):
    (folder / "0.png").write_bytes(b"no picture")
    assert opened(window, folder).index == 1 and window.panel.number.text() == "2 of 3"


def test_layers_become_files_that_keep_their_labels(window, tmp_path, answer):
    viewer, panel = window.viewer, window.panel
    stack = np.array([image for image, _ in SCENES])
    (tmp_path / "bubbles.tif").write_bytes(b"the user's own")
    answer(tmp_path)
    own = [
        viewer.add_image(data, name=name, blending="additive", scale=(1, 0.5, 0.5), units=("s", "um", "um"))
        for name, data in (("bubbles", stack), ("other", stack[::-1] // 2))
    ]
    window.press(panel.open_layers)
    window.until(lambda shown: shown.annotator.images == tmp_path)
    path = tmp_path / "bubbles-2.tif"
    assert np.array_equal(covcascade.read_image(path, 2), np.dstack([stack[2], stack[0] // 2]))
    assert (
        calibration(path).micrometres == 0.5 and (tmp_path / "bubbles.tif").read_bytes() == b"the user's own"
    )
    panel.channels.setFocus()
    QTest.keyClicks(panel.channels, "1")
    first = window.after(partial(QTest.keyClick, panel.channels, Qt.Key.Key_Return)).annotator
    window.click(CENTRES[0])
    window.until(lambda shown: shown.marked and shown.unit == "µm")
    assert share_found(BOXES[:1], first.marks.objects) == 1
    assert first.updated_model().channels == (1,)
    for layer in own:
        layer.visible = True
    window.press(panel.open_layers)
    assert window.until(lambda shown: shown.annotator is not first).marked == 1
    assert len(list(tmp_path.glob("*.tif"))) == 2
    for layer in own:
        viewer.layers.remove(layer)


def test_napari_opens_the_panel_from_its_manifest_and_closes_it(window, folder):
    manager, viewer = npe2.PluginManager.instance(), window.viewer
    viewer.window.remove_dock_widget(window.panel)
    assert window.panel.controller.annotator is None and not len(viewer.layers)
    if "covcascade" not in manager:  # Where the package is not installed.
        manager.register(npe2.PluginManifest.from_file(Path(covcascade.__file__).parent / "gui/napari.yaml"))
    window = Window(viewer, viewer.window.add_plugin_dock_widget("covcascade")[1])
    opened(window, folder, "round")
    window.click(CENTRES[0], RIGHT)
    assert window.until(lambda shown: shown.rejected).rejected == 1
    window.press(window.panel.drags.button(1))
    window.drag(BOXES[1].reshape(2, 2)[[0, 1, 1]])
    assert window.until(lambda shown: shown.marked).marked == 1
