import numpy as np
import pytest
from skimage.measure import points_in_poly

from covcascade.detections import Detections
from covcascade.geometry.outlines import Outlines
from covcascade.geometry.overlap import pairwise_iou
from covcascade.geometry.raster import outline_ious


def star(rng, centre, radius):
    """A concave polygon that runs either way round."""
    count = rng.integers(5, 64)
    angles = np.linspace(0, 2 * np.pi, count, endpoint=False) * rng.choice([-1, 1]) + rng.random()
    return centre + radius * rng.uniform(0.4, 1, (count, 1)) * np.c_[np.cos(angles), np.sin(angles)]


def inside(polygon, shape, step=1.0):
    centres = (np.indices(shape)[::-1].reshape(2, -1).T + 0.5) * step
    return points_in_poly(centres, polygon).reshape(shape)


@pytest.mark.parametrize("size", [5, 600])
def test_outline_ious_agree_with_a_fine_grid(size):
    rng = np.random.default_rng(size)
    stars = Outlines.of([star(rng, rng.uniform(0.4, 0.6, 2) * size, 0.4 * size) for _ in range(6)])
    masks = [inside(polygon, (300, 300), size / 300) for polygon in stars]
    first, second = np.indices((6, 6)).reshape(2, -1)
    grid = [
        (masks[i] & masks[j]).sum() / (masks[i] | masks[j]).sum() for i, j in zip(first, second, strict=True)
    ]
    assert outline_ious(stars, first, stars, second) == pytest.approx(grid, abs=0.003)


def test_outline_ious_of_boxes_are_exact_where_edges_coincide():
    corners = np.random.default_rng(0).integers(0, 6, (30, 4)).astype(float)
    boxes = np.hstack([corners[:, :2], corners[:, :2] + corners[:, 2:] + 1]) + 1e5
    outlines, (first, second) = Outlines.of_boxes(boxes), np.indices((30, 30)).reshape(2, -1)
    assert outline_ious(outlines, first, outlines, second) == pytest.approx(
        pairwise_iou(boxes, boxes).ravel()
    )


def test_absent_and_flat_outlines_overlap_nothing():
    outlines = Outlines.of([[], [(0, 0), (2, 2)], [(0, 0), (2, 0), (2, 2)]])
    assert outline_ious(outlines, [0, 0, 1, 2], outlines, [0, 2, 2, 0]).tolist() == [0, 0, 0, 0]
    assert outline_ious(outlines, [], outlines, []).shape == (0,)


@pytest.mark.parametrize("seed", range(10))
def test_a_mask_holds_the_pixels_whose_centres_are_inside(seed):
    rng = np.random.default_rng(seed)
    outlines = Outlines.of([star(rng, rng.uniform(0, 40, 2), 25)])
    found = Detections(outlines.boxes, np.ones(1), np.zeros(1, int), outlines=outlines)
    assert np.array_equal(found.to_mask((40, 50, 3)), inside(outlines[0], (40, 50)))


def test_a_mask_shows_nested_objects_boxes_and_points():
    boxes = np.array([[2.0, 2, 4, 4], [0, 0, 8, 8], [9.2, 3.7, 9.2, 3.7], [-9, -9, -5, -5]])
    outlines = Outlines.of([[], [(0, 0), (8, 0), (8, 8), (0, 8)], [], []])
    mask = Detections(boxes, np.ones(4), np.zeros(4, int), outlines=outlines).to_mask((10, 10))
    assert np.bincount(mask.ravel()).tolist() == [35, 4, 60, 1] and mask[3, 9] == 3
    assert not Detections.of_boxes().to_mask((3, 3)).any()
