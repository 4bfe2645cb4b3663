"""Polygons, circles and masks keep their outlines."""

import base64
import gc
import io
import json

import label_samples as samples
import numpy as np
import pytest
import roifile
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from label_samples import HEIGHT, WIDTH, save_images, write
from PIL import Image
from pycocotools import mask as coco_masks
from scipy import ndimage
from skimage.measure import points_in_poly

from covcascade.geometry.outlines import Outlines
from covcascade.io.labels import formats, read_labels, select_classes
from covcascade.io.labels.parts import joined
from covcascade.io.labels.rle import rings_of
from covcascade.io.labels.tracing import trace
from covcascade.scenes import LabelledSet, Scene

masks = arrays(bool, st.tuples(st.integers(1, 9), st.integers(1, 9)), fill=st.nothing())


def painted(ring, shape):
    centres = np.indices(shape)[::-1].reshape(2, -1).T + np.array([0.5001, 0.50003])
    return points_in_poly(centres, ring).reshape(shape)


def first_objects(path):
    return read_labels(path, check_images=False).scenes[0].objects


def coco_file(folder, *annotations):
    listed = [{"image_id": 1} | each for each in annotations]
    document = {"images": [{"id": 1, "file_name": "a.png"}], "annotations": listed}
    return write(folder / "set.json", json.dumps(document))


@pytest.mark.parametrize(
    ("writer", "fill"),
    [
        (samples.yolo_polygons, 0.5),
        (samples.labelme_polygons, 0.5),
        (samples.labelme_circles, np.pi / 4),
        (samples.csv_radius, np.pi / 4),
        (samples.csv_diameter, np.pi / 4),
        (samples.imagej, [np.pi / 4, 0.5]),
        *((writer, None) for writer in (samples.coco, samples.labelme_rectangles, samples.masks)),
    ],
)
def test_each_shape_keeps_its_area_and_a_rectangle_is_no_outline(tmp_path, writer, fill):
    save_images(tmp_path / "images")
    first, _, background = read_labels(writer(tmp_path)).scenes
    assert background.objects.outlines is None
    if fill is None:
        assert first.objects.outlines is None
    else:
        np.testing.assert_allclose(first.objects.outlines.areas, np.multiply(fill, [16**2, 24**2]), 1e-5)
        np.testing.assert_allclose(first.objects.outlines.boxes, first.boxes, atol=0.05)


@given(masks)
def test_a_traced_mask_paints_itself_again_less_its_holes(mask):
    mask = np.pad(mask, (0, 1))
    rings, _ = trace(mask)
    assert len(rings) == ndimage.label(mask, np.ones((3, 3)))[1]
    (ring,) = outline = joined(rings, np.zeros(len(rings), int), 1)
    filled = ndimage.binary_fill_holes(mask)
    if len(ring):
        np.testing.assert_array_equal(painted(ring, mask.shape), filled)
        assert outline.areas[0] == filled.sum()
    else:
        assert not mask.any() or filled[ndimage.find_objects(filled.astype(int))[0]].all()


@given(masks, st.sampled_from([1, 11]))
def test_run_lengths_as_pycocotools_packs_them(mask, scale):
    mask = np.kron(mask, np.ones((scale, scale), np.uint8))
    packed = coco_masks.encode(np.asfortranarray(mask))
    rings = rings_of(packed["counts"].decode(), *mask.shape)
    assert [ring.tolist() for ring in rings] == [ring.tolist() for ring in trace(mask)[0]]


@pytest.mark.parametrize("counts", [[3, 6], [3, -1, 2], "3o", "o" * 30 + "7"])
def test_runs_that_do_not_fit_are_refused(counts):
    with pytest.raises(ValueError, match="run-length mask"):
        rings_of(counts, 2, 4)


def test_parts_of_several_objects_are_joined_whichever_way_they_run():
    triangle = np.array([(0, 0), (4, 0), (0, 3)])
    rings = [triangle, triangle[::-1] + 10, triangle + 50, triangle * 2 + 20, triangle, triangle / 9 + 1]
    outlines = joined(Outlines.of(rings), np.array([3, 3, 0, 3, 1, 1]), 4)
    assert outlines.areas.tolist() == [6, 6, 0, 36]


@pytest.mark.parametrize(
    "segmentation",
    [
        [[1, 0, 3, 0, 3, 1, 2, 1, 2, 2, 1, 2]],
        [1, 0, 3, 0, 3, 1, 2, 1, 2, 2, 1, 2, 1, 0],
        [[[1, 0], [3, 0], [3, 1], [2, 1], [2, 2], [1, 2]]],
        [[1, 0], [3, 0], [3, 1], [2, 1], [2, 2], [1, 2]],
        {"size": [2, 4], "counts": [2, 3, 3]},
    ],
)
def test_a_stated_coco_box_stays_the_box(tmp_path, segmentation):
    plain = {"bbox": [5, 5, 2, 2], "segmentation": [[5, 5, 7, 5, 7, 7, 5, 7]]}
    outlined = {"segmentation": segmentation}
    objects = first_objects(coco_file(tmp_path, plain, outlined | {"bbox": [0, 0, 4, 4]}, outlined))
    assert objects.boxes.tolist() == [[5, 5, 7, 7], [0, 0, 4, 4], [1, 0, 3, 2]]
    assert (objects.outlines.counts.tolist(), objects.outlines.areas.tolist()) == ([0, 6, 6], [0, 3, 3])


@pytest.mark.parametrize(
    "segmentation",
    ["?", {}, [[1, None, 3]], {"size": [2, 2], "counts": [9, 9]}, [[0.1, 0.1, 0.3, 0.1, 0.1, 0.3]]],
)
def test_a_damaged_or_misplaced_outline_costs_no_box(tmp_path, segmentation):
    annotation = {"bbox": [10, 10, 20, 20], "segmentation": segmentation, "attributes": {"rotation": "left"}}
    labelled = read_labels(coco_file(tmp_path, annotation), check_images=False)
    assert (labelled.scenes[0].boxes.tolist(), labelled.scenes[0].objects.outlines) == (
        [[10, 10, 30, 30]],
        None,
    )
    assert labelled.problems[0].startswith("kept only the box")


def test_touching_objects_of_a_label_image_and_one_in_two_parts(tmp_path):
    save_images(tmp_path, ["a.png"])
    mask = np.zeros((HEIGHT, WIDTH), np.uint8)
    mask[5:15, 10:30], mask[10:20, 20:40], mask[40:44, 0:5] = 1, 2, 2
    Image.fromarray(mask).save(tmp_path / "a_mask.png")
    for value, ring in enumerate(first_objects(tmp_path).outlines, 1):
        np.testing.assert_array_equal(painted(ring, mask.shape), mask == value)


def test_a_labelme_mask(tmp_path):
    Image.fromarray(np.tri(4, dtype=bool)).save(png := io.BytesIO(), "PNG")
    shape = {"points": [[10, 20], [13, 23]], "shape_type": "mask"}
    shape["mask"] = base64.b64encode(png.getvalue()).decode()
    objects = first_objects(write(tmp_path / "a.json", json.dumps({"shapes": [shape]})))
    assert objects.boxes.tolist() == objects.outlines.boxes.tolist() == [[10, 20, 14, 24]]
    assert objects.outlines.areas.tolist() == [10]


def test_a_composite_roi_gives_an_object_a_part_with_curves_and_without_holes(tmp_path):
    triangle, hole = [0, 0, 0, 1, 20, 0, 1, 0, 20, 4], [0, 2, 2, 1, 5, 2, 1, 2, 5, 4]
    parabola, cubic = [0, 30, 0, 2, 40, 30, 50, 0, 4], [0, 60, 0, 3, 60, 20, 70, 20, 70, 0, 4]
    path = np.float32(triangle + hole + parabola + cubic)
    roi = roifile.ImagejRoi(roitype=roifile.ROI_TYPE.RECT, multi_coordinates=path, shape_roi_size=len(path))
    roi.tofile(tmp_path / "a.roi")
    np.testing.assert_allclose(first_objects(tmp_path / "a.roi").outlines.areas, [200, 200, 120], 0.01)


def test_selecting_classes_keeps_outlines_and_the_boxes_of_a_scene_without_classes(tmp_path):
    plain = LabelledSet((Scene("a", lambda: np.zeros((9, 9)), [[1, 2, 5, 6]]),))
    assert select_classes(plain, "object").scenes[0].boxes.tolist() == [[1, 2, 5, 6]]
    save_images(tmp_path / "images")
    white = select_classes(read_labels(samples.labelme_polygons(tmp_path)), "white")
    assert white.scenes[0].objects.outlines.areas.tolist() == [288]
    assert white.scenes[1].objects.outlines is None


def test_reading_leaves_the_garbage_collector_on(tmp_path, monkeypatch):
    monkeypatch.setattr(formats, "read_file", lambda _: gc.isenabled())
    assert read_labels(write(tmp_path / "a.csv", ""), check_images=False) is True
