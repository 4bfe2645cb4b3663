"""An object's figures, against drawn shapes and scikit-image."""

import numpy as np
import pytest
from scipy.spatial import ConvexHull, distance
from skimage.measure import regionprops
from test_raster import star

from covcascade.detections import Detections
from covcascade.errors import InputError
from covcascade.geometry.outlines import Outlines

BLANK = np.zeros((400, 400))


def objects(*polygons):
    outlines = Outlines.of(polygons)
    return Detections(outlines.boxes, np.ones(len(outlines)), np.zeros(len(outlines), int), outlines=outlines)


def figures(polygon, image=BLANK, pixel_size=None):
    return {name: column.item() for name, column in objects(polygon).measure(image, pixel_size).items()}


def turned(points, degrees):
    """Anticlockwise as a picture is shown, and moved to the middle."""
    z = np.dot(points, (1, 1j)) * np.exp(-1j * np.radians(degrees))
    return np.c_[z.real, z.imag] + 200


@pytest.mark.parametrize("pixel", [(1, 1), (0.5, 0.5), (1, 2.5)])
@pytest.mark.parametrize("degrees", [0, 30, 90, 135])
def test_a_turned_rod_has_its_drawn_figures_whatever_the_pixels_shape(degrees, pixel):
    rod = turned([(-40, -5), (40, -5), (40, 5), (-40, 5)], degrees)
    got = figures(rod / pixel, np.zeros((900, 900)), pixel)
    drawn = {"area": 800, "perimeter": 180, "feret_max": np.hypot(80, 10), "feret_min": 10, "solidity": 1}
    drawn |= {"aspect_ratio": 8, "angle": degrees, "x": 200 / pixel[0], "y": 200 / pixel[1], "cut": False}
    assert {name: got[name] for name in drawn} == pytest.approx(drawn)


@pytest.mark.parametrize("seed", range(12))
def test_figures_agree_with_regionprops_and_qhull(seed):
    rng = np.random.default_rng(seed)
    polygon = turned(star(rng, 0, 90) * (2, 1), rng.uniform(0, 180))
    image = rng.integers(0, 65535, (400, 400, 4)).astype(np.uint16)
    got, (region,) = figures(polygon, image), regionprops(objects(polygon).to_mask(image.shape), image)
    theirs = {
        "area": region.area,
        "diameter": region.equivalent_diameter_area,
        "major_axis": region.axis_major_length,
        "minor_axis": region.axis_minor_length,
        "x": region.centroid[1] + 0.5,
        "y": region.centroid[0] + 0.5,
    }
    assert {name: got[name] for name in theirs} == pytest.approx(theirs, rel=0.003)
    assert abs((got["angle"] - np.degrees(region.orientation)) % 180 - 90) < 0.3
    for name in ("mean", "std", "min", "max"):
        own = [got[f"intensity_{name}_{channel}"] for channel in (1, 2, 3, 4)]
        assert own == pytest.approx(getattr(region, f"intensity_{name}"))
    assert got["intensity_sum_4"] == region.image_intensity[..., 3].sum()
    hull = ConvexHull(polygon)
    assert got["solidity"] == pytest.approx(got["area"] / hull.volume)
    assert got["feret_max"] == pytest.approx(distance.pdist(polygon).max())
    assert got["feret_min"] == pytest.approx(np.ptp(polygon @ hull.equations[:, :2].T, axis=0).min())


def test_a_disc_is_round_also_when_it_is_traced_along_pixels():
    halves = np.rint(np.sqrt(30**2 - (np.arange(-30, 30) + 0.5) ** 2))
    right = np.c_[np.repeat(halves, 2), np.repeat(np.arange(-30, 31), 2)[1:-1]]
    traced = np.vstack([right, -right]) + 200
    traced = traced[(traced != np.roll(traced, 1, axis=0)).any(axis=1)]
    traced = traced[(np.roll(traced, 1, axis=0) != np.roll(traced, -1, axis=0)).all(axis=1)]
    assert figures(traced)["perimeter"] == pytest.approx(60 * np.pi, rel=0.02)
    disc = Detections.of_boxes([[170, 170, 230, 230]]).measure(BLANK)
    assert [disc["diameter"][0], disc["circularity"][0]] == pytest.approx([60, 1], rel=0.002)
    assert figures([(9, 9), (29, 9), (29, 19), (19, 19), (19, 29), (9, 29)])["perimeter"] == 80


@pytest.mark.parametrize("kind", [bool, np.float16, ">u2"])
def test_unusual_pixel_types_keep_their_values(kind):
    image = np.eye(20).astype(kind)
    assert figures([(2, 2), (6, 2), (6, 6), (2, 6)], image)["intensity_mean_1"] == 0.25


def test_nan_pixels_are_left_out_and_an_area_of_them_cuts_an_object():
    image = np.full((100, 100), 1e9 + 0.5)
    image[20, 20] = image[9, 9] = image[:, 60:] = np.nan
    got = Detections.of_boxes([[10, 10, 30, 30], [40, 10, 60, 30], [70, 10, 90, 30]]).measure(image)
    assert got["cut"].tolist() == [False, True, True]
    assert got["intensity_mean_1"][:2].tolist() == [1e9 + 0.5] * 2 and got["intensity_std_1"][0] == 0
    assert np.isnan([got[f"intensity_{name}_1"][2] for name in ("mean", "std", "min", "max", "sum")]).all()


def test_no_objects_and_points_give_the_same_columns():
    none, point = (Detections.of_boxes(boxes).measure(BLANK) for boxes in ([], [[5, 6, 5, 6]]))
    assert list(none) == list(point) and not any(map(len, none.values()))
    assert (point["x"][0], point["area"][0], point["feret_min"][0]) == (5, 0, 0)


@pytest.mark.parametrize("size", [0, -1, np.nan, np.inf, (1, 2, 3), "1"])
def test_a_bad_pixel_size_is_refused(size):
    with pytest.raises(InputError, match="pixel size"):
        Detections.of_boxes().measure(BLANK, size)
