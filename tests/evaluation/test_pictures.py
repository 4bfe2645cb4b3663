from dataclasses import replace

import numpy as np
import pytest
from matplotlib.figure import Figure

from covcascade import drawing, synthetic
from covcascade.detections import Detections
from covcascade.geometry.boxes import box_centres
from covcascade.geometry.outlines import Outlines

FOUND = Detections(
    np.array([[20.0, 30, 50, 60], [60, 40, 90, 80]]), np.array([0.9, 0.6]), np.array([1, 0]), ("a", "<b>$_$")
)


@pytest.mark.parametrize("store", [lambda a: a.astype(np.uint16) * 16 + 900, lambda a: a / 255e6 - 1])
def test_deep_images_are_stretched_for_display(store):
    ramp = np.tile(np.arange(256, dtype=np.uint8), (40, 1))
    assert np.array_equal(drawing.to_display(store(ramp)), drawing.to_display(ramp))


@pytest.mark.parametrize("image", [np.full((3, 4), np.nan), np.ones((3, 4, 4)), np.eye(3, 4, dtype=bool)])
def test_odd_images_display_as_rgb(image):
    shown = drawing.to_display(image)
    assert (shown.shape, shown.dtype) == ((3, 4, 3), np.uint8)


def dim_field(rng):
    image = rng.normal(1000, 10, (200, 200))
    image[40:80, 40:80] += 200
    return image


@pytest.mark.parametrize(
    ("place", "value"),
    [
        (np.s_[150:155, 150:155], 65535),
        (np.s_[150:158, 150:158], 60000 + np.arange(8)),
        (np.s_[180:190, 100:190], 65535),
        (np.s_[:, 120:], 0),
        (np.s_[90:], -3.4e38),
        (np.s_[90:], np.nan),
        (np.s_[90:], np.inf),
    ],
)
def test_specks_bars_and_fills_leave_the_rest_visible(place, value):
    image = dim_field(np.random.default_rng(0))
    image[place] = value
    shown = drawing.to_display(image.astype(np.float32))
    assert shown[40:80, 40:80].mean() > 200 and shown[:30, :100].mean() < 50


@pytest.mark.parametrize("count", [2, 3, 4, 5])
def test_each_channel_shows_in_a_range_of_its_own(count):
    image = np.zeros((200, 200, count))
    image[:, :, 0] = np.linspace(0, 60000, 200)
    image[:, :, -1] = dim_field(np.random.default_rng(0))
    shown = drawing.to_display(image.astype(np.uint16)).astype(int)
    assert (shown[40:80, 40:80] - shown[100:140, 40:80]).mean(axis=(0, 1)).max() > 100


def test_boxes_are_drawn_on_a_copy_in_their_class_colour():
    image = np.zeros((100, 100, 3), np.uint8)
    picture = FOUND.draw(image)
    assert tuple(picture[45, 20]) == tuple(picture[45, 49]) == drawing.class_color(1)
    assert tuple(picture[79, 70]) == drawing.class_color(0)
    assert not image.any() and not picture[45, 50].any()


def test_detections_as_a_table():
    table = {name: column.tolist() for name, column in FOUND.to_table().items()}
    assert table["x1"] == [50, 90] and table["score"] == [0.9, 0.6] and table["class"] == ["<b>$_$", "a"]
    assert all(len(column) == 0 for column in FOUND[:0].to_table().values())


def test_further_columns_follow_their_rows():
    found = replace(FOUND, columns={"area": np.array([7.0, 9.0])})
    assert Detections.concatenate([found[1], found]).to_table()["area"].tolist() == [9, 7, 9]
    assert not Detections.concatenate([found, FOUND]).columns


def test_the_notebook_table_keeps_names_as_text():
    assert "<td>&lt;b&gt;$_$</td>" in FOUND._repr_html_()


@pytest.mark.parametrize("image", [None, np.zeros((100, 120))])
def test_detections_plot_the_way_up_that_images_do(image):
    axes = FOUND.plot(image, Figure().add_subplot())
    axes.figure.draw_without_rendering()
    assert axes.yaxis_inverted()
    assert axes.collections[1].get_paths()[0].get_extents().extents.tolist() == [20, 30, 50, 60]


def test_micrographs_follow_their_seed():
    first, again, other = (synthetic.micrographs(1, seed).scenes[0] for seed in (1, 1, 2))
    assert np.array_equal(first.load(), again.load()) and np.array_equal(first.boxes, again.boxes)
    assert not np.array_equal(first.load(), other.load())


def test_a_micrographs_boxes_hold_dark_rings_inside_the_frame():
    image, boxes = synthetic.micrograph(np.random.default_rng(0), (300, 400), count=20)
    assert boxes.shape == (20, 4) and boxes.min() >= 0 and (boxes[:, 2:] <= (400, 300)).all()
    x, y = box_centres(boxes).astype(int).T
    assert np.mean(image[y, (boxes[:, 0] + 2).astype(int)] < image[y, x]) >= 0.9


def test_an_outline_is_drawn_thinly_and_its_number_inside_it():
    outlines = Outlines.of_ellipses(np.array([[60.0, 60, 140, 140]]))
    found = Detections(outlines.boxes, np.ones(1), np.zeros(1, int), outlines=outlines)
    radii = np.hypot(*(np.indices((200, 200)) - 99.5))
    bare = found.draw(np.zeros((200, 200)), numbers=False).any(axis=2)
    assert bare[abs(radii - 40) < 0.5].all() and not bare[(abs(radii - 40) > 2) & (radii < 70)].any()
    assert bare[:14, :40].any() and not bare[170:].any()
    inked = [found.draw(np.zeros((200, 200)), scores=asked)[radii < 30].sum() for asked in (False, True)]
    assert 0 < inked[0] < inked[1] / 2


@pytest.mark.parametrize(("zoom", "length"), [(1, 100), (2, 200), (0.5, 50)])
def test_a_scale_bar_is_as_long_as_it_says(zoom, length):
    """A fifth of the width is 60 µm, so the bar is 50 µm."""
    picture = FOUND.overlay(pixel_size=(0.5, 3)).draw(np.zeros((400, 600)), zoom)
    assert (picture[-30:] == 255).all(axis=2).sum(axis=1).max() == length


@pytest.mark.parametrize("shape", [(1, 1), (5, 300), (130, 130)])
def test_objects_outside_a_picture_and_no_objects_can_be_drawn(shape):
    far = Detections.of_boxes([[-1e7, -50, 1e7, 3], [500, 500, 500, 500], [0, 0, 1, 1]])
    for found in (far, far[:0]):
        assert found.draw(np.zeros(shape), numbers=True, scores=True, pixel_size=1e-7).shape == (*shape, 3)
