import numpy as np

from covcascade.applications.annotating.marks import CLICK, Marks, marked
from covcascade.detections import Detections
from covcascade.drawing import class_color
from covcascade.geometry.outlines import Outlines
from covcascade.gui.drawing import draw


def test_drawing_what_an_edit_changed_gives_the_picture_that_drawing_all_does():
    corners = np.random.default_rng(0).uniform(-5, 490, (300, 2))
    boxes = np.hstack([corners, corners + 24])
    found = Detections(boxes, np.ones(300), np.arange(300) % 2, ("a", "b"), Outlines.of_ellipses(boxes))
    before = draw((512, 512), found, Marks(), None)
    for objects, marks in (
        (found, Marks(marked(found[:1], CLICK))),
        (found[1:], Marks(rejected=marked(found[0], CLICK))),
        (found, Marks(complete=np.array([[0.0, 0, 90, 70]]))),
    ):
        whole, patched = (draw((512, 512), objects, marks, each).pixels for each in (None, before))
        assert np.abs(whole.astype(int) - patched).max() <= 1 and (whole != before.pixels).any()
    x, y = np.rint(4 * (corners[0] + 12)).astype(int)
    filled = draw((512, 512), found[:1], Marks(marked(found[:1], CLICK)), None).pixels[y, x]
    assert tuple(filled[:3]) == class_color(0) and 0 < filled[3] < 255
