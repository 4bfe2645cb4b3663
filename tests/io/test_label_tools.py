"""What particular labelling tools write, beyond the plain form of their format."""

import json
import math

import label_samples as samples
import numpy as np
import pytest
import tifffile
from label_samples import HEIGHT, WIDTH, contents, feature, save_images, truth, write
from PIL import Image

from covcascade.errors import InputError
from covcascade.io.labels import read_labels
from covcascade.io.labels.formats import read_image_names

BOX = [20, 30, 40, 50]


@pytest.fixture
def folder(tmp_path):
    save_images(tmp_path / "set", ["a.png"])
    return tmp_path / "set"


def only_scene(path, split="train"):
    (scene,) = read_labels(path, split).scenes
    return scene


def boxes_in(path):
    return only_scene(path).boxes.round(3).tolist()


def coco_file(folder, annotations, **members):
    listed = [{"image_id": 1} | each for each in annotations]
    document = {"images": [{"id": 1, "file_name": "a.png"}], "annotations": listed} | members
    return write(folder / "set.json", json.dumps(document))


def cvat_file(folder, body):
    return write(folder / "annotations.xml", f'<annotations><image name="a.png">{body}</image></annotations>')


def assert_runs_down_to_the_right(scene):
    """A 40×10 rod about (40, 30), turned 45° clockwise on the screen."""
    along, across = ((scene.objects.outlines[0] - (40, 30)) @ [[1, 1], [1, -1]] / math.sqrt(2)).T
    np.testing.assert_allclose([np.ptp(along), np.ptp(across)], [40, 10], atol=0.1)


def test_rotations_turn_clockwise_in_every_format(folder):
    corners = "<xmin>20</xmin><ymin>25</ymin><xmax>60</xmax><ymax>35</ymax>"
    turn = "<attributes><attribute><name>rotation</name><value>45.0</value></attribute></attributes>"
    rotated = "<robndbox><cx>40</cx><cy>30</cy><w>40</w><h>10</h><angle>0.785398</angle></robndbox>"
    for body in (rotated, f"<bndbox>{corners}</bndbox>{turn}"):
        text = samples.voc_file("a.png", f"<object>{body}</object>")
        assert_runs_down_to_the_right(only_scene(write(folder / "a.xml", text)))
    for tag in ('box xtl="20" ytl="25" xbr="60" ybr="35"', 'ellipse cx="40" cy="30" rx="20" ry="5"'):
        assert_runs_down_to_the_right(only_scene(cvat_file(folder, f'<{tag} rotation="45"/>')))
    annotation = {"bbox": [20, 25, 40, 10], "segmentation": [], "attributes": {"rotation": 45}}
    assert_runs_down_to_the_right(only_scene(coco_file(folder, [annotation])))
    ellipse = {"name": "ellipse", "cx": 40, "cy": 30, "rx": 20, "ry": 5, "theta": math.pi / 4}
    files = {"a": {"filename": "a.png", "regions": {"0": {"shape_attributes": ellipse}}}}
    assert_runs_down_to_the_right(only_scene(write(folder / "via.json", json.dumps(files))))
    points = np.array([(-20, -5), (20, -5), (20, 5), (-20, 5)]) @ [[1, 1], [-1, 1]] / math.sqrt(2) + (40, 30)
    for kind in ("ellipse", "rotation", "quadrilateral"):
        shapes = [{"shape_type": kind, "points": points.tolist()}]
        assert_runs_down_to_the_right(only_scene(write(folder / "a.json", json.dumps({"shapes": shapes}))))


def test_cvat_masks_groups_and_flags(folder):
    body = """<mask label="a" rle="0, 4, 2" left="10" top="20" width="3" height="2"/>
    <polygon label="a" points="30,0;34,0;30,3" group_id="1"/><points label="eye" points="31,1" group_id="1"/>
    <polygon label="a" points="40,0;44,0;40,3" group_id="1"/><polyline label="a" points="1,1;9,9"/>
    <box label="a" xtl="0" ytl="0" xbr="5" ybr="5"><attribute name="difficult">true</attribute></box>"""
    labelled = read_labels(cvat_file(folder, body))
    (scene,) = labelled.scenes
    assert (scene.boxes.tolist(), scene.ignored.tolist()) == (
        [[10, 20, 13, 22], [30, 0, 44, 3]],
        [[0, 0, 5, 5]],
    )
    assert scene.objects.outlines.areas.tolist() == [4, 12] and [13, 21] in scene.objects.outlines[0].tolist()
    assert (labelled.class_names, len(labelled.problems)) == (("a",), 2)


def test_cvat_tracks_and_subsets(tmp_path):
    for subset in ("Train", "Test"):
        save_images(tmp_path / "images" / subset, ["a.png"])
    images = '<image name="a.png" subset="Train"/><image name="a.png" subset="Test"/>'
    write(tmp_path / "annotations.xml", f"<annotations>{images}</annotations>")
    assert [only_scene(tmp_path, split).path.parent.name for split in ("train", "test")] == ["Train", "Test"]
    save_images(tmp_path / "images", ["frame_000003.PNG"])
    boxes = "".join(
        f'<box frame="{3 + n}" outside="{n}" xtl="20" ytl="30" xbr="40" ybr="50"/>' for n in (0, 1)
    )
    write(tmp_path / "annotations.xml", f'<annotations><track label="car">{boxes}</track></annotations>')
    assert contents(read_labels(tmp_path)) == {"frame_000003.PNG": [(tuple(BOX), "car")]}


def test_cvat_marks_every_mask_as_a_crowd_but_coco_only_crowds(folder):
    crowd = {"iscrowd": 1, "bbox": [1, 0, 1, 1], "segmentation": {"size": [2, 4], "counts": [2, 3, 3]}}
    plain = {"bbox": [20, 30, 20, 20]}
    assert boxes_in(coco_file(folder, [plain, crowd])) == [BOX]
    assert boxes_in(coco_file(folder, [plain, crowd | {"attributes": {"occluded": False}}])) == [
        BOX,
        [1, 0, 3, 2],
    ]
    assert boxes_in(coco_file(folder, [crowd])) == [[1, 0, 3, 2]]


@pytest.mark.parametrize("size", [(WIDTH, HEIGHT), (HEIGHT, WIDTH)])
def test_label_studio_labels_the_upright_photo_whichever_size_it_states(folder, size):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.new("L", (WIDTH, HEIGHT)).save(folder / "b.jpg", exif=exif)
    images = [{"id": 1, "file_name": "b.jpg", "width": size[0], "height": size[1]}]
    path = coco_file(folder, [], images=images, info={"contributor": "Label Studio"})
    assert only_scene(path).load().shape == (WIDTH, HEIGHT)


@pytest.mark.parametrize(
    ("attributes", "names"),
    [
        ([{"name": "first", "type": "red"}, {"name": "second", "type": "red"}], ("red",)),
        ([{"kind": {"red": True, "white": False}}, {"kind": {"white": True}}], ("red", "white")),
        ([{"id": "1"}, {"id": "2"}, {"id": "3"}], ("object",)),
    ],
)
def test_the_via_attribute_that_is_the_class(folder, attributes, names):
    outline = {"name": "polyline", "all_points_x": [20, 40, 40, 21], "all_points_y": [30, 30, 50, 33]}
    regions = [{"shape_attributes": outline, "region_attributes": each} for each in attributes]
    labelled = read_labels(
        write(folder / "v.json", json.dumps({"a": {"filename": "a.png", "regions": regions}}))
    )
    assert (labelled.class_names, labelled.scenes[0].boxes.tolist()) == (names, [BOX] * len(regions))


def test_dota_difficult_objects_names_with_spaces_and_two_versions(folder):
    rows = "20 30 40 30 40 50 20 50 small car 0\n0 0 9 0 9 9 0 9 ship 1\n"
    write(folder / "labelTxt-v1.0" / "a.txt", rows)
    labelled = read_labels(folder)
    assert contents(labelled) == {"a.png": [(tuple(BOX), "small car")]}
    assert labelled.scenes[0].ignored.tolist() == [[0, 0, 9, 9]]
    write(folder / "labelTxt-v1.5" / "a.txt", rows)
    with pytest.raises(InputError, match="label one image"):
        read_labels(folder)


@pytest.mark.parametrize(("other", "start"), [(0, 20), (0.5, 20), (1, 19)])
def test_one_box_shows_that_a_whole_voc_set_counts_from_zero(folder, other, start):
    for name, x in (("a", 20), ("b", other)):
        text = samples.voc_file(f"{name}.png", samples.voc_object((x - 1, 29, 40, 50), "cell"))
        write(folder / "Annotations" / f"{name}.xml", text)
    write(folder / "ImageSets" / "Main" / "train.txt", "a")
    assert boxes_in(folder) == [[start, start + 10, 40, 50]]


@pytest.mark.parametrize(
    "body",
    [
        "<polygon><pt><x>20</x><y>30</y></pt><pt><x>40</x><y>30</y></pt><pt><x>20</x><y>50</y></pt></polygon>",
        "<bndbox><x0>20</x0><y0>30</y0><x1>40</x1><y1>30</y1><x2>20</x2><y2>50</y2></bndbox>",
    ],
)
def test_polygons_in_voc(folder, body):
    scene = only_scene(write(folder / "a.xml", samples.voc_file("a.png", f"<object>{body}</object>")))
    assert (scene.boxes.tolist(), scene.objects.outlines.areas.tolist()) == ([BOX], [200])


@pytest.mark.parametrize(
    "rest",
    [
        "0.91 1",
        "0.91 17",
        "7",
        "0.3 0.6 2 0 0 0",
        "0.3 0.6 0.93 0.4 0.7 0.81",
        "0.3 0.6 0.4 0.7",
        "0.3 0.6 2",
    ],
)
def test_what_follows_a_yolo_box_is_no_polygon(folder, rest):
    write(folder / "a.txt", f"0 0.375 0.66666667 0.25 0.33333333 {rest}")
    scene = only_scene(folder)
    assert (scene.boxes.round(3).tolist(), scene.objects.outlines) == ([BOX], None)


@pytest.mark.parametrize("rest", ["", "0.9", "0.9 4"])
@pytest.mark.parametrize("corners", ["0.25 0.5 0.5 0.5 0.25 1.0", "0.25 0.5 0.5 0.5 0.375 0.75 0.25 1"])
def test_a_yolo_polygon_is_no_box(folder, corners, rest):
    write(folder / "a.txt", f"0 {corners} {rest}")
    assert only_scene(folder).objects.outlines.areas.tolist() == [300]


def test_darknet_lists_are_the_splits(tmp_path):
    for split, name in (("train", "a"), ("valid", "b")):
        save_images(tmp_path / f"obj_{split}_data", [f"{name}.png"])
        write(tmp_path / f"obj_{split}_data" / f"{name}.txt", "0 0.5 0.5 0.5 0.5")
        write(tmp_path / f"{split}.txt", f"data/obj_{split}_data/{name}.png\n")
    assert [only_scene(tmp_path, split).path.name for split in ("train", "test")] == ["a.png", "b.png"]


@pytest.mark.parametrize("has_test_images", [False, True])
@pytest.mark.parametrize("has_config", [False, True])
def test_validation_stands_in_for_an_absent_or_unlabelled_test_split(tmp_path, has_test_images, has_config):
    for split in ("train", "valid"):
        save_images(tmp_path / split / "images", [f"{split}.png"])
        write(tmp_path / split / "labels" / f"{split}.txt", "0 0.5 0.5 0.5 0.5")
    if has_test_images:
        save_images(tmp_path / "test" / "images", ["test.png"])
    if has_config:
        write(tmp_path / "data.yaml", "train: train/images\nval: valid/images\ntest: test/images\nnames: [a]")
    assert only_scene(tmp_path, "test").path.name == "valid.png"


def two_objects():
    mask = np.zeros((HEIGHT, WIDTH), np.uint8)
    mask[30:50, 20:40], mask[5:15, 50:70] = 1, 2
    return mask


@pytest.mark.parametrize(
    ("image", "mask", "others"),
    [
        ("0_img.png", "0_masks.png", ["0_flows.tif", "0_cp_masks.png"]),
        ("a.png", "a_cp_masks.png", ["a_outlines_cp_masks.png", "a_cp_output.png", "a_cp_outlines.txt"]),
        ("images/a.png", "masks/a.png", ["text_data/a.txt", "images/a.txt", "masks/a.tif", "images/a.czi"]),
    ],
)
def test_masks_among_by_products(tmp_path, image, mask, others):
    for name in (image, mask, *others):
        write(tmp_path / name, "20,30,20,31,20,32,20,33\n")
        if name.endswith((".png", ".tif")):
            Image.fromarray(two_objects() * (name == mask)).save(tmp_path / name)
    labelled = read_labels(tmp_path)
    assert contents(labelled) == {image.split("/")[-1]: [(tuple(BOX), "object"), ((50, 5, 70, 15), "object")]}
    assert not any("no label file" in problem for problem in labelled.problems)


@pytest.mark.parametrize("name", ["SegmentationObject", "masks"])
def test_a_rim_of_255_is_void_but_an_object_of_255_is_an_object(folder, name):
    mask = two_objects()
    mask[50:58, 60:70] = 255
    (folder / name).mkdir()
    if name == "masks":
        Image.fromarray(mask).save(folder / name / "a.png")
        assert len(boxes_in(folder)) == 3
    rims = np.zeros_like(mask)
    rims[28:52, 18:42] = rims[3:17, 48:72] = 255
    Image.fromarray(np.where(mask, mask, rims)).save(folder / name / "a.png")
    assert boxes_in(folder) == [BOX, [50, 5, 70, 15]]
    assert only_scene(folder).ignored.tolist() == [[60, 50, 70, 58]]


@pytest.mark.parametrize("scale", [np.uint32(2**31 - 1), np.float32(0.25), np.int16(-3), np.float64(1)])
def test_masks_of_any_type(folder, scale):
    tifffile.imwrite(folder / "a_mask.tif", two_objects() * scale)
    assert sorted(boxes_in(folder)) == [BOX, [50, 5, 70, 15]]


def ring(x0, y0, x1, y1):
    return [[[x0, y0], [x1, y0], [x1, y1], [x0, y1], [x0, y0]]]


def test_qupath_cells_in_their_annotation(folder):
    cell = feature("Polygon", ring(*BOX), "cell", "Tumor")
    cell["properties"]["measurements"] = {"Circularity": math.nan}
    features = [
        feature("Polygon", ring(10, 10, 70, 55), name="Stroma"),
        cell,
        feature("Polygon", ring(0, 0, 9, 9), name="Ignore*"),
        feature("MultiPolygon", [ring(72, y, 78, y + 5) for y in range(0, 40, 10)]),
        feature("LineString", [[0, 0], [9, 9]]),
    ]
    labelled = read_labels(write(folder / "a.png.json", json.dumps(features)))
    (scene,) = labelled.scenes
    assert (labelled.class_names, len(scene.boxes), scene.boxes[0].tolist()) == (("Tumor",), 5, BOX)
    np.testing.assert_allclose(scene.complete, [[10, 10, 70, 55]])
    assert scene.ignored.tolist() == [[0, 0, 9, 9]]


def test_qupath_planes(tmp_path):
    tifffile.imwrite(
        tmp_path / "a.tif", np.zeros((2, 3, 60, 80), "u1"), imagej=True, metadata={"axes": "TZYX"}
    )
    features = [
        feature("Polygon", ring(*BOX), plane={"c": -1, "z": 1, "t": 1}),
        feature("Polygon", ring(*BOX)),
    ]
    write(tmp_path / "a.geojson", json.dumps(features))
    assert [scene.name for scene in read_labels(tmp_path).scenes] == ["a.tif#0", "a.tif#4"]


def test_a_gis_layer_is_put_on_its_geotiff_or_refused(folder):
    keys = (1, 1, 0, 2, 1024, 0, 1, 1, 3072, 0, 1, 32633)
    tags = [(33550, "d", 3, (0.5, 0.5, 0)), (33922, "d", 6, (0, 0, 0, 5e5, 4e6, 0)), (34735, "H", 12, keys)]
    tifffile.imwrite(folder / "map.tif", np.zeros((HEIGHT, WIDTH), np.uint8), extratags=tags)

    def layer(name, *boxes):
        features = [feature("Polygon", ring(*box)) | {"properties": {"Species": "oak"}} for box in boxes]
        return write(folder / name, json.dumps({"type": "FeatureCollection", "features": features}))

    on_map, elsewhere = (500_010, 3_999_985, 500_020, 3_999_975), (6e5, 4e6, 600_010, 4_000_010)
    assert contents(read_labels(layer("map.geojson", on_map, elsewhere))) == {
        "map.tif": [(tuple(BOX), "oak")]
    }
    assert boxes_in(layer("map.geojson", BOX)) == [BOX]
    for box in (elsewhere, (15, 36.14, 15.0001, 36.1401)):
        with pytest.raises(InputError, match=r"does not lie on map\.tif.*EPSG:32633"):
            read_labels(layer("map.geojson", box))
    with pytest.raises(InputError, match="no place on a map"):
        read_labels(layer("a.geojson", (15, 36.14, 15.0001, 36.1401)))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("set.json", '{"images": [{"id": 5, "file_name": "a.png"}], "annotations": [{"caption": "a cat"}]}'),
        ("a.json", '{"shapes": [{"shape_type": "ring"}], "imagePath": "a.png"}'),
        ("a.xml", "<annotation><object><name>cat</name></object></annotation>"),
        ("set.xml", "<dataset><images><image file='a.png'><box/></image></images></dataset>"),
        ("set.xml", "<annotations><image name='a.png'><box/></image></annotations>"),
        ("set.csv", "filename,diagnosis\na.png,benign"),
        ("set.csv", "filename,xmin,ymin,xmax,ymax\na.png,1,?,,"),
        ("list.txt", "a.png"),
        ("data.yaml", "train: .\nnames: [cat]"),
        ("info.dat", "a.png 2 1 1 5 5"),
        ("a.roi", "damaged"),
    ],
)
def test_a_label_file_to_search_needs_only_its_images(folder, name, text):
    path = write(folder / name, text)
    with pytest.raises(InputError):
        read_labels(path)
    (scene,) = read_image_names(path).scenes
    assert (scene.path.name, scene.load().shape) == ("a.png", (HEIGHT, WIDTH, 3))


@pytest.mark.parametrize("writer", samples.WRITERS)
def test_every_format_names_the_same_images_without_its_shapes(tmp_path, writer):
    save_images(tmp_path / "images")
    assert contents(read_image_names(writer(tmp_path))).keys() == truth().keys()


@pytest.mark.parametrize(
    "tag", ['box xtl="2" ytl="2" xbr="6" ybr="5"', 'ellipse cx="4" cy="3" rx="2" ry="1"']
)
def test_an_infinite_angle_is_named(folder, tag):
    with pytest.raises(InputError, match=r"a box of a\.png has no finite position"):
        read_labels(cvat_file(folder, f'<{tag} rotation="1e999"/>'))


@pytest.mark.parametrize("names", [["a.png", "a_label.png"], ["mask_1.jpg"], ["a.png", "face_masks/b.png"]])
@pytest.mark.parametrize("kind", ["cvat", "via", "csv", "geojson"])
def test_a_labelled_picture_is_no_mask_whatever_its_name(tmp_path, kind, names):
    (tmp_path / "face_masks").mkdir()
    save_images(tmp_path, names)
    box = '<box xtl="20" ytl="30" xbr="40" ybr="50"/>'
    region = {"shape_attributes": {"name": "rect", "x": 20, "y": 30, "width": 20, "height": 20}}
    images = "".join(f'<image name="{name}">{box}</image>' for name in names)
    files = {
        "cvat": {"annotations.xml": f"<annotations>{images}</annotations>"},
        "via": {"via.json": json.dumps({name: {"filename": name, "regions": [region]} for name in names})},
        "csv": {"set.csv": "".join(f"{name},20,30,40,50\n" for name in names)},
        "geojson": {f"{name[:-4]}.geojson": json.dumps(feature("Polygon", ring(*BOX))) for name in names},
    }
    for name, text in files[kind].items():
        write(tmp_path / name, text)
    assert [scene.boxes.tolist() for scene in read_labels(tmp_path).scenes] == [[BOX]] * len(names)


@pytest.mark.parametrize("table", ["a_mask.csv", "a.csv"])
def test_a_table_of_a_masks_centres_does_not_replace_it(folder, table):
    mask = np.zeros((HEIGHT, WIDTH), np.uint8)
    mask[30:50, 20:40] = 1
    Image.fromarray(mask).save(folder / "a_mask.png")
    write(folder / table, "x,y\n30,40\n")
    assert contents(read_labels(folder), with_classes=False) == {"a.png": [(tuple(BOX), "")]}
