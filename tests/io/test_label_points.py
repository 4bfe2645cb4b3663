"""Clicks as labels, and regions that are marked as wholly labelled."""

import json

import label_samples as samples
import numpy as np
import pytest
import roifile
import tifffile
from label_samples import HEIGHT, WIDTH, feature, save_images, write
from PIL import Image
from skimage.draw import disk

from covcascade.errors import InputError
from covcascade.io.labels import read_labels, select_classes

POINTS = [[10.5, 20.5], [60.5, 40.5]]
PIXELS = [[10, 20], [60, 40]]


@pytest.fixture
def folder(tmp_path):
    save_images(tmp_path / "set", ["a.png"])
    return tmp_path / "set"


def coco(folder, annotations=None, **info):
    annotations = annotations or [{"keypoints": [*each, 2], "num_keypoints": 1} for each in POINTS]
    listed = [{"image_id": 1} | each for each in annotations]
    document = {"images": [{"id": 1, "file_name": "a.png"}], "annotations": listed, "info": info}
    return write(folder / "set.json", json.dumps(document))


def labelme(folder, shapes=None):
    shapes = shapes or [("cell", "point", [each]) for each in POINTS]
    listed = [
        dict(zip(("label", "shape_type", "points", "group_id"), shape, strict=False)) for shape in shapes
    ]
    return write(folder / "a.json", json.dumps({"shapes": listed}))


def multi_point(folder, **fields):
    roi = roifile.ImagejRoi.frompoints(PIXELS, name="0030-0035")
    roi.roitype = roifile.ROI_TYPE.POINT
    for name, value in fields.items():
        setattr(roi, name, value)
    roi.tofile(folder / "a.roi")
    return folder / "a.roi"


def cell_counter(folder, types=(PIXELS, [])):
    marker = "<Marker><MarkerX>{}</MarkerX><MarkerY>{}</MarkerY><MarkerZ>1</MarkerZ></Marker>"
    body = "".join(
        f"<Marker_Type><Type>{number}</Type>{''.join(marker.format(*each) for each in pixels)}</Marker_Type>"
        for number, pixels in enumerate(types, 1)
    )
    image = "<Image_Properties><Image_Filename>a.png</Image_Filename></Image_Properties>"
    text = f"<CellCounter_Marker_File>{image}<Marker_Data>{body}</Marker_Data></CellCounter_Marker_File>"
    return write(folder / "CellCounter_day 1.xml", text)


def napari(folder):
    return write(folder / "Points.csv", "index,axis-0,axis-1\n0.0,20.0,10.0\n1.0,40.0,60.0\n")


def table(folder):
    return write(folder / "set.csv", "image;X (px);Y (px)\na.png;10,5;20,5\na.png;60,5;40,5\n")


def bare_table(folder):
    return write(folder / "a_points.csv", "10.5,20.5\n60.5,40.5\n")


def imagej_results(folder):
    return write(folder / "Results.csv", " ,Area,Mean,X,Y\n1,0,7,10.500,20.500\n2,0,9,60.500,40.500\n")


def via(folder):
    regions = [{"shape_attributes": {"name": "point", "cx": x, "cy": y}} for x, y in POINTS]
    return write(folder / "via.json", json.dumps({"a.png1": {"filename": "a.png", "regions": regions}}))


def cvat(folder):
    image = '<image name="a.png"><points label="cell" points="10.5,20.5;60.5,40.5"/></image>'
    return write(folder / "annotations.xml", f"<annotations>{image}</annotations>")


def geojson(folder):
    return write(folder / "a.geojson", json.dumps(feature("MultiPoint", POINTS)))


def dots(folder, name="a_mask.png", radii=(1,), colours=(255, 255)):
    image = np.zeros((HEIGHT, WIDTH, *np.shape(colours)[1:]), np.uint8)
    for (x, y), colour in zip([*PIXELS, [30, 30]], colours, strict=False):
        for level, radius in enumerate(radii):
            image[disk((y, x), radius)] = np.subtract(colour, 50 * level)
    Image.fromarray(image).save(folder / name)
    return folder


def soft_dots(folder):
    return dots(folder, "a_dots.png", (5, 3, 1))


WRITERS = [coco, labelme, multi_point, cell_counter, napari, table, bare_table, imagej_results]
WRITERS += [via, cvat, geojson, dots, soft_dots]


@pytest.mark.parametrize("writer", WRITERS)
def test_each_format_gives_the_same_points(folder, writer):
    for path in (writer(folder), folder):
        labelled = read_labels(path)
        (scene,) = labelled.scenes
        assert (scene.objects.points.tolist(), scene.boxes.tolist()) == (POINTS, np.tile(POINTS, 2).tolist())
        assert (len(labelled.class_names), labelled.problems, scene.objects.outlines) == (1, (), None)


def test_counters_marker_types_and_dot_colours_are_classes(folder):
    counted = multi_point(folder, counters=np.uint8([0, 1]), counter_positions=np.uint32([0, 0]))
    assert read_labels(counted).class_names == ("counter 0", "counter 1")
    assert read_labels(cell_counter(folder, [PIXELS[:1], [], PIXELS[1:]])).class_names == ("Type 1", "Type 3")
    counted.unlink()
    dots(folder, colours=[(255, 0, 0), (0, 255, 0), (255, 0, 0)])
    assert sorted(read_labels(folder).class_names) == ["#00ff00", "#ff0000"]
    assert read_labels(dots(folder, colours=[1, 2, 3])).class_names == ("object",)


def test_points_on_the_frames_of_a_stack(tmp_path):
    pixels = np.zeros((2, 3, HEIGHT, WIDTH), np.uint8)
    tifffile.imwrite(tmp_path / "a.tif", pixels, imagej=True, metadata={"axes": "TZYX"})
    layer = write(tmp_path / "a.csv", "index,axis-0,axis-1,axis-2,axis-3\n0,0,1,20,10\n1,1,2,40,60\n")
    for path in (
        layer,
        multi_point(tmp_path, counters=np.uint8([0, 0]), counter_positions=np.uint32([2, 6])),
    ):
        found = [(scene.name, scene.objects.points.tolist()) for scene in read_labels(path).scenes]
        assert found == [("a.tif#1", POINTS[:1]), ("a.tif#5", POINTS[1:])]


def test_coco_key_points_count_only_without_a_box(folder):
    annotations = [
        {"bbox": [20, 30, 20, 20], "keypoints": [25, 35, 2, 30, 40, 2]},
        {"bbox": [0, 0, 0, 0], "keypoints": [2, 4, 2, 0, 0, 0, 6, 8, 1]},
        {"keypoints": [50, 50, 2], "iscrowd": 1},
        {"keypoints": [0, 0, 0]},
    ]
    labelled = read_labels(coco(folder, annotations, radius=5))
    (scene,) = labelled.scenes
    np.testing.assert_array_equal(scene.objects.points, [[np.nan, np.nan], [4, 6]])
    assert (labelled.radius, scene.ignored.tolist(), len(labelled.problems)) == (5, [[45, 45, 55, 55]], 1)
    assert read_labels(coco(folder)).radius is None


def boxes(count):
    return [("cell", "rectangle", [[8 * n, 0], [8 * n + 7, 8]]) for n in range(count)]


def clicks(count, label="cell", y=30):
    return [(label, "point", [[8 * n + 3, y]]) for n in range(count)]


@pytest.mark.parametrize(
    ("shapes", "points", "problem"),
    [
        (boxes(9) + clicks(2), 0, "left out a stray point"),
        (boxes(9) + clicks(2, "dust"), 0, "left out a stray point"),
        (boxes(3) + clicks(3, "eye", 2) + clicks(3, "tail", 7), 0, "left out a key point"),
        ([(*boxes(1)[0], 4), (*clicks(1, "tail")[0], 4)], 0, "left out a key point"),
        (boxes(2) + clicks(9, y=4), 7, "left out a point on an object that has a box"),
        (boxes(9) + clicks(5), 5, "took a point among boxes for an object"),
    ],
)
def test_points_among_boxes_never_change_a_set_silently(folder, shapes, points, problem):
    labelled = read_labels(labelme(folder, shapes))
    objects = labelled.scenes[0].objects
    assert (0 if objects.points is None else np.isfinite(objects.points[:, 0]).sum()) == points
    assert len(objects) - points == sum(shape[1] == "rectangle" for shape in shapes)
    assert labelled.class_names == ("cell",) and labelled.problems[0].startswith(problem)


@pytest.mark.parametrize(
    "text",
    [
        "Day 1;\n10,5;20,5;\n60,5;40,5;",
        "10.5 20.5\n60.5 40.5",
        "Index,Axis 0,Axis 1\n0,20,10\n1,40,60\nTotal,60,70",
        "row,col\n20,10\n40,60",
        "x\ty\tclass\tname\tcolor\n10.5\t20.5\tcafé\t\t-1\n60.5\t40.5\tCafe\u0301\t\t-1",
    ],
)
def test_tables_of_points_as_people_save_them(folder, text):
    labelled = read_labels(write(folder / "a.csv", text))
    assert (labelled.scenes[0].objects.points.tolist(), len(labelled.class_names)) == (POINTS, 1)


def test_a_mask_named_after_a_picture_of_dots_is_no_image_of_dots(tmp_path):
    save_images(tmp_path / "images", ["quantum_dots.png"])
    (tmp_path / "masks").mkdir()
    dots(tmp_path / "masks", "quantum_dots.png", radii=[5])
    assert read_labels(tmp_path).scenes[0].objects.outlines.areas.tolist() == [69, 69]


def test_half_a_box_is_no_point(folder):
    with pytest.raises(InputError, match="'w' is half of a box"):
        read_labels(write(folder / "a.csv", "x,y,w,hight\n20,30,20,20"))


@pytest.mark.parametrize("name", ["__labelled__", "__background__"])
@pytest.mark.parametrize("writer", [each for each in samples.WRITERS if each not in samples.WITHOUT_CLASSES])
def test_every_format_with_names_marks_regions(tmp_path, monkeypatch, writer, name):
    (kept, _), (region, _) = samples.TRUTH["a ø.png"]
    monkeypatch.setitem(samples.TRUTH, "a ø.png", [(kept, "red"), (region, name)])
    monkeypatch.setattr(samples, "NAMES", ["red", name])
    save_images(tmp_path / "images")
    labelled = select_classes(labelled := read_labels(writer(tmp_path)), labelled.class_names)
    first, second, _ = labelled.scenes
    assert (labelled.class_names, len(first.boxes), second.complete.shape) == (("red",), 1, (0, 4))
    assert (first.complete[:, :2] >= np.array(region[:2]) - 1e-3).all()
    assert (first.complete[:, 2:] <= np.array(region[2:]) + 1e-3).all()
    assert np.prod(first.complete[0, 2:] - first.complete[0, :2]) >= 24**2 / 4.1


def test_a_region_of_any_shape_claims_nothing_outside_it(folder):
    corner = [[0, 0], [72, 0], [72, 12], [12, 12], [12, 48], [0, 48]]
    (scene,) = read_labels(labelme(folder, [("__labelled__", "polygon", corner)])).scenes
    np.testing.assert_allclose(scene.complete, [[0, 0, 72, 12], [0, 0, 12, 48]])
