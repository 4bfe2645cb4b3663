"""What label files really hold, and the layouts that they come in."""

import base64
import json
import shutil

import label_samples as samples
import numpy as np
import pytest
import roifile
import tifffile
from label_samples import HEIGHT, WIDTH, contents, save_images, truth, write
from PIL import Image

from covcascade.detections import Detections
from covcascade.errors import InputError
from covcascade.io.labels import read_labels
from covcascade.io.results import ImageResult, write_results


def only_scene(path):
    (scene,) = read_labels(path).scenes
    return scene


@pytest.mark.parametrize(
    ("size", "is_turned"), [((WIDTH, HEIGHT), False), ((HEIGHT, WIDTH), True), ((0, 0), True)]
)
def test_the_stated_size_tells_which_way_up_a_photo_was_labelled(tmp_path, size, is_turned):
    stored = np.zeros((HEIGHT, WIDTH), np.uint8)
    stored[8:24, 48:72] = 255
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(stored).save(tmp_path / "a.jpg", exif=exif)
    box = (36, 48, 52, 72) if is_turned else (48, 8, 72, 24)
    scene = only_scene(
        write(tmp_path / "a.xml", samples.voc_file("a.jpg", samples.voc_object(box, "x"), size))
    )
    x0, y0, x1, y1 = scene.boxes[0].astype(int)
    assert scene.load()[y0:y1, x0:x1].mean() > 250


def test_an_image_resized_after_labelling_is_refused(tmp_path):
    save_images(tmp_path, ["a.png"])
    scene = only_scene(write(tmp_path / "a.xml", samples.voc_file("a.png", "", (160, 120))))
    with pytest.raises(InputError, match=r"a\.png: it is 80×60 pixels, but was labelled at 160×120"):
        scene.load()


def test_voc_parts_difficult_objects_and_a_stale_file_name(tmp_path):
    save_images(tmp_path, ["a.png", "old.png"])
    part = samples.voc_object((1, 1, 5, 5), "hand").replace("object", "part")
    objects = samples.voc_object((47, 2, 60, 20), "person", part)
    objects += samples.voc_object((3, 4, 9, 9), "person", "<difficult>1</difficult>")
    write(tmp_path / "a.xml", samples.voc_file("old.png", objects))
    labelled = read_labels(tmp_path)
    assert contents(labelled) == {"a.png": [((47, 2, 60, 20), "person")]}
    assert labelled.scenes[0].ignored.tolist() == [[3, 4, 9, 9]]
    assert labelled.problems == ("left out an image that has no label file: old.png",)


def test_voc_image_sets_choose_the_split(tmp_path):
    save_images(tmp_path / "JPEGImages")
    samples.voc(tmp_path)
    write(tmp_path / "ImageSets" / "Main" / "train.txt", "a ø\nc\n")
    write(tmp_path / "ImageSets" / "Main" / "val.txt", "b\n")
    assert list(contents(read_labels(tmp_path))) == ["a ø.png", "c.png"]
    assert list(contents(read_labels(tmp_path, "test"))) == ["b.png"]


def test_dlib_ignore_and_a_path_from_another_computer(tmp_path):
    save_images(tmp_path / "day1", ["a.png"])
    save_images(tmp_path / "day2", ["a.png"])
    box = "<box top='2' left='1' width='10' height='20' ignore='1'/>"
    text = f"<dataset><images><image file='C:\\Users\\me\\day2\\a.png'>{box}</image></images></dataset>"
    scene = only_scene(write(tmp_path / "set.xml", text))
    assert (scene.path.parent.name, scene.ignored.tolist(), len(scene.boxes)) == ("day2", [[1, 2, 11, 22]], 0)
    with pytest.raises(InputError, match="could be either"):
        read_labels(write(tmp_path / "set.xml", text.replace("day2", "day3")))


def test_yolo_keeps_a_box_past_the_edge_and_ignores_a_score(tmp_path):
    save_images(tmp_path / "images", ["a.png", "b.png"])
    write(tmp_path / "labels" / "a.txt", "0 1.0371 0.5 0.25 0.5 0.93\n")
    for path in (tmp_path, tmp_path / "images", tmp_path / "labels"):
        assert contents(read_labels(path)) == {"a.png": [((72.968, 15, 92.968, 45), "object")], "b.png": []}


@pytest.mark.parametrize(
    ("row", "cause"), [("0 40 30 10 10", "not pixels"), ("2 .5 .5 .1 .1", "class 2"), ("0 .5 .5", "class cx")]
)
def test_a_bad_yolo_row_is_named(tmp_path, row, cause):
    save_images(tmp_path / "images")
    path = samples.yolo_boxes(tmp_path)
    write(tmp_path / "labels" / "b.txt", f"\n{row}")
    with pytest.raises(InputError, match=rf"b\.txt: line 2: .*{cause}"):
        read_labels(path)


@pytest.mark.parametrize(
    "config",
    [
        "train: ../train/images\nval: ../valid/images",
        "path: /content/drive/set\ntrain: train/images\nval: valid/images\ntest:",
        "train: D:\\work\\set\\train\\images\nval: [valid/images]",
        "train: list.txt\nval: valid/images",
        None,
    ],
)
def test_yolo_splits(tmp_path, config):
    for part, name in (("train", "a"), ("valid", "b")):
        save_images(tmp_path / part / "images", [f"{name}.png"])
        write(tmp_path / part / "labels" / f"{name}.txt", "1 0.5 0.5 0.5 0.5")
    write(tmp_path / "list.txt", "./train/images/a.png\n")
    write(
        *(
            (tmp_path / "data.yaml", f"{config}\nnames: [yes, no]")
            if config
            else (tmp_path / "obj.names", "yes\nno")
        )
    )
    assert contents(read_labels(tmp_path)) == {"a.png": [((20, 15, 60, 45), "no")]}
    assert list(contents(read_labels(tmp_path, "test"))) == ["b.png"]


def test_coco_in_its_official_layout(tmp_path):
    save_images(tmp_path / "val2017")
    text = samples.coco(tmp_path).read_text().replace("images/", "")
    assert contents(read_labels(write(tmp_path / "annotations" / "instances_val2017.json", text))) == truth()


def test_roboflows_parent_category_is_no_class(tmp_path):
    save_images(tmp_path / "images")
    document = json.loads(samples.coco(tmp_path).read_text())
    children = [item | {"supercategory": "cells"} for item in document["categories"]]
    document["categories"] = [{"id": 0, "name": "cells", "supercategory": "none"}, *children]
    assert read_labels(write(tmp_path / "set.json", json.dumps(document))).class_names == ("red", "white")


def test_two_whole_sets_in_a_folder_are_not_guessed_between(tmp_path):
    save_images(tmp_path / "images")
    shutil.copy(samples.coco(tmp_path), tmp_path / "other.json")
    with pytest.raises(InputError, match=r"name one of its label files: other\.json, set\.json"):
        read_labels(tmp_path)


def test_labelme_embedded_image_groups_and_marks(tmp_path):
    save_images(tmp_path, ["a.png"])
    pixels, data = (
        np.array(Image.open(tmp_path / "a.png")),
        base64.b64encode((tmp_path / "a.png").read_bytes()),
    )
    (tmp_path / "a.png").unlink()
    shapes = [
        {"label": "Cat", "points": [[1, 2], [5, 2], [5, 9]], "group_id": 0},
        {"label": "Cat", "points": [[20, 4], [30, 4], [30, 12]], "group_id": 0},
        {"label": "cat", "points": [[40, 4], [50, 14]], "shape_type": "rectangle"},
        {"label": "__ignore__", "points": [[0, 30], [9, 39]], "shape_type": "rectangle"},
        {"label": "nose", "points": [[3, 3]], "shape_type": "point"},
    ]
    write(
        tmp_path / "a.json", json.dumps({"shapes": shapes, "imagePath": "a.png", "imageData": data.decode()})
    )
    labelled = read_labels(tmp_path)
    assert contents(labelled) == {"a.json": [((1, 2, 30, 12), "Cat"), ((40, 4, 50, 14), "Cat")]}
    assert labelled.scenes[0].ignored.tolist() == [[0, 30, 9, 39]]
    assert len(labelled.problems) == 2
    np.testing.assert_array_equal(labelled.scenes[0].load(), pixels)


def test_an_unknown_labelme_shape_is_not_taken_for_a_polygon(tmp_path):
    shape = {"points": [[9, 9], [12, 13]], "shape_type": "ring"}
    with pytest.raises(InputError, match="unknown shape_type 'ring'"):
        read_labels(write(tmp_path / "a.json", json.dumps({"shapes": [shape]})))


def test_a_namesake_in_another_folder_never_stands_in_for_a_missing_image(tmp_path):
    save_images(tmp_path / "day1", ["a.png"])
    save_images(tmp_path / "day2", ["b.png"])
    with pytest.raises(InputError, match=r"cannot find its image .*day2.a\.png"):
        read_labels(write(tmp_path / "set.csv", "day2/a.png,1,1,9,9"))


def test_imagej_rois_on_a_hyperstack(tmp_path):
    stack = np.arange(3 * 2, dtype=np.uint16).reshape(3, 2, 1, 1) + np.zeros((HEIGHT, WIDTH), np.uint16)
    tifffile.imwrite(tmp_path / "a.tif", stack, imagej=True, metadata={"axes": "TCYX"})
    points = [[1, 2], [9, 2], [9, 12]]
    rois = [roifile.ImagejRoi.frompoints(points, t=2), roifile.ImagejRoi.frompoints(points, position=3)]
    roifile.roiwrite(tmp_path / "RoiSet.zip", rois)
    labelled = read_labels(tmp_path / "RoiSet.zip")
    assert labelled.class_names == ("object",)
    assert [(scene.name, scene.load()[0, 0, 0]) for scene in labelled.scenes] == [
        ("a.tif#1", 2),
        ("a.tif#2", 4),
    ]


def _two_objects():
    mask = np.zeros((HEIGHT, WIDTH), np.uint8)
    mask[5:15, 10:30], mask[30:50, 40:60] = 1, 2
    return mask


def _with_white_palette(mask):
    image = Image.fromarray(mask)
    image.putpalette([255, 255, 255, 0, 0, 0, 255, 0, 0])
    return image


@pytest.mark.parametrize(
    "as_image",
    [
        lambda mask: Image.fromarray(mask > 0),
        lambda mask: Image.fromarray(np.uint8(255) * (mask == 0)),
        lambda mask: Image.fromarray(np.uint8([[0, 0, 0], [9, 0, 0], [0, 9, 0]])[mask]),
        _with_white_palette,
    ],
    ids=["binary", "black on white", "colours", "palette"],
)
def test_masks_beside_their_images(tmp_path, as_image):
    save_images(tmp_path, ["a.png"])
    as_image(_two_objects()).save(tmp_path / "a_masks.png")
    assert contents(read_labels(tmp_path), False) == {
        "a.png": [((10, 5, 30, 15), ""), ((40, 30, 60, 50), "")]
    }


def test_one_mask_file_an_object(tmp_path):
    save_images(tmp_path / "k" / "images", ["k.png"])
    (tmp_path / "k" / "masks").mkdir()
    for name, mask in {"x.png": _two_objects() > 0, "y.png": _two_objects() == 2}.items():
        Image.fromarray(mask).save(tmp_path / "k" / "masks" / name)
    assert only_scene(tmp_path).boxes.tolist() == [[10, 5, 60, 50], [40, 30, 60, 50]]


def test_a_mask_of_classes_is_not_taken_for_instances(tmp_path):
    save_images(tmp_path, ["a.png"])
    mask = _two_objects()
    mask[::8, ::8] = 1
    Image.fromarray(mask).save(tmp_path / "a_mask.png")
    with pytest.raises(InputError, match="only 2 values"):
        read_labels(tmp_path)


@pytest.mark.parametrize(
    "names", [("pos", "neg"), ("Positives", "negative_images"), ("vehicles", "non-vehicles")]
)
def test_crop_folders(tmp_path, names):
    for name in names:
        save_images(tmp_path / name, ["a.png"])
    labelled = read_labels(tmp_path)
    assert labelled.crops
    assert [scene.boxes.tolist() for scene in labelled.scenes] == [[[0, 0, WIDTH, HEIGHT]], []]
    assert [scene.name for scene in labelled.scenes] == [f"{name}/a.png" for name in names]


def test_info_dat_wins_over_the_folders_that_it_describes(tmp_path):
    save_images(tmp_path / "pos", ["a.png"])
    save_images(tmp_path / "neg", ["b.png"])
    write(tmp_path / "info.dat", "pos\\a.png  1  2 3 10 10")
    write(tmp_path / "bg.txt", "neg/b.png")
    assert contents(read_labels(tmp_path)) == {"a.png": [((2, 3, 12, 13), "object")], "b.png": []}


@pytest.mark.parametrize("writer", [samples.coco, samples.dlib, samples.opencv])
@pytest.mark.parametrize("kept", [None, 0, 0.93])
def test_a_missing_empty_or_cut_off_label_file_is_named_in_one_line(tmp_path, writer, kept):
    save_images(tmp_path / "images")
    path = writer(tmp_path)
    if kept is None:
        path.unlink()
    else:
        path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(InputError, match=rf"\A[^\n]*{path.name}[^\n]*\Z"):
        read_labels(path)


def test_the_benchmark_sets_read_as_pycocotools_reads_them(benchmark_data):
    from pycocotools.coco import COCO

    path = benchmark_data / "cells" / "test.json"
    reference = COCO(path)
    for scene in read_labels(path).scenes:
        boxes = np.reshape(
            [a["bbox"] for a in reference.imgToAnns[scene.image_id] if not a["iscrowd"]], (-1, 4)
        )
        np.testing.assert_allclose(scene.boxes, np.hstack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]]))


def test_a_sets_own_image_goes_before_a_namesake_outside_it(tmp_path):
    for folder in (tmp_path, tmp_path / "set"):
        save_images(folder / "images")
    labelled = read_labels(samples.masks(tmp_path / "set"))
    assert {scene.path.parent for scene in labelled.scenes} == {tmp_path / "set" / "images"}


def test_a_folder_named_like_labels_or_a_map_layer_does_not_displace_a_table(tmp_path):
    save_images(tmp_path / "quantum_dots", ["a_dots.png"])
    write(tmp_path / "area.geojson", json.dumps(samples.feature("Point", [13.4, 52.5])))
    write(tmp_path / "quantum_dots" / "a_dots.txt", "")
    write(tmp_path / "set.csv", "a_dots.png,1,1,9,9")
    assert only_scene(tmp_path).boxes.tolist() == [[1, 1, 9, 9]]


def test_another_splits_labels_never_stand_in_for_the_training_split(tmp_path):
    for split in ("train", "val"):
        save_images(tmp_path / split, ["a.png"])
    write(tmp_path / "val" / "a.txt", "0 0.5 0.5 0.5 0.5")
    with pytest.raises(InputError, match="no labels"):
        read_labels(tmp_path)


def test_an_export_is_labels_with_what_is_put_into_it_but_not_for_a_folder_around_it(tmp_path):
    save_images(tmp_path / "labelled" / "images")
    own = contents(read_labels(samples.labelme_rectangles(tmp_path / "labelled")))
    save_images(tmp_path / "photos", ["new.png"])
    found = ImageResult(
        "new", tmp_path / "photos" / "new.png", 1, None, HEIGHT, WIDTH, Detections.of_boxes([1, 1, 9, 9])
    )
    exported = {"new.png": [((1, 1, 9, 9), "object")]}
    for output in ("review", "labelled/review", "photos/review"):
        write_results(tmp_path / output, [found], "labelme")
    around = read_labels(tmp_path / "labelled")
    assert (contents(around), around.problems) == (own, ("left out covcascade's own results: review",))
    alone = read_labels(tmp_path / "photos")
    assert contents(alone) == exported and "no labels but covcascade's own" in alone.problems[-1]
    shutil.copytree(tmp_path / "labelled" / "images", tmp_path / "review" / "labelled")
    assert contents(read_labels(tmp_path / "review")) == own | exported
