"""Every format gives the same set, however its text was saved."""

import json
import pickle
import re

import label_samples as samples
import numpy as np
import pytest
from label_samples import HEIGHT, WIDTH, contents, truth

from covcascade.errors import InputError
from covcascade.io.labels import read_labels, select_classes, with_backgrounds

TEXT_SUFFIXES = {".json", ".geojson", ".xml", ".txt", ".yaml", ".dat", ".csv"}
TEXT_WRITERS = [writer for writer in samples.WRITERS if writer not in (samples.imagej, samples.masks)]


@pytest.fixture
def folder(tmp_path):
    samples.save_images(tmp_path / "set" / "images")
    return tmp_path / "set"


def assert_truth(path, writer):
    with_classes = writer not in samples.WITHOUT_CLASSES
    assert contents(read_labels(path), with_classes) == truth(with_classes)


def rewrite(folder, change, suffixes=TEXT_SUFFIXES):
    for path in folder.rglob("*"):
        if path.suffix in suffixes:
            path.write_bytes(change(path.read_text("utf-8")).encode())


def decimal_commas(text):
    return re.sub(r"(\d)\.(\d)", r"\1,\2", text)


@pytest.mark.parametrize("writer", samples.WRITERS)
def test_each_format_gives_the_same_boxes_from_its_file_and_its_folder(folder, writer, monkeypatch):
    path = writer(folder)
    assert_truth(path, writer)
    monkeypatch.chdir(folder)
    assert_truth(".", writer)
    assert_truth(path.relative_to(folder), writer)
    labelled = pickle.loads(pickle.dumps(read_labels(path)))
    assert labelled.problems == ()
    assert [scene.load().shape for scene in labelled.scenes] == [(HEIGHT, WIDTH, 3)] * 3
    assert len({scene.image_id for scene in labelled.scenes}) == 3


@pytest.mark.parametrize("writer", samples.WRITERS)
def test_a_missing_image_is_named(folder, writer):
    path = writer(folder)
    (folder / "images" / "b.png").unlink()
    with pytest.raises(InputError, match=r"cannot find its image .*[/\\]b\b|b\.csv: .*no image has its name"):
        read_labels(path)


@pytest.mark.parametrize("writer", TEXT_WRITERS)
@pytest.mark.parametrize(
    "change",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: "\n" + text.replace("\n", "  \n\n").rstrip(),
        lambda text: text.replace("images/", "images\\\\" if text.startswith("{") else "images\\"),
    ],
    ids=["windows", "old mac", "empty rows", "backslashes"],
)
def test_text_as_editors_save_it(folder, writer, change):
    path = writer(folder)
    rewrite(folder, change)
    assert_truth(path, writer)


@pytest.mark.parametrize("writer", TEXT_WRITERS)
def test_another_encoding_is_named(folder, writer):
    path = writer(folder)
    for file in folder.rglob("*"):
        if file.suffix in TEXT_SUFFIXES - {".xml", ".yaml"}:
            file.write_text(file.read_text("utf-8"), "utf-16")
        elif file.suffix == ".xml":
            file.write_text(file.read_text("utf-8"), "latin-1")
    with pytest.raises(InputError, match=r"UTF-8|not well-formed"):
        read_labels(path)


@pytest.mark.parametrize("writer", samples.TABLES)
@pytest.mark.parametrize(
    "change",
    [
        lambda text: decimal_commas(text.replace(",", ";")),
        lambda text: "sep=;\n" + text.replace(",", ";"),
        lambda text: text.replace(",", "\t"),
        lambda text: re.sub(r"(\d+)\.(\d+)", r'"\1,\2"', text),
        lambda text: "Bubbles, day 2,,,\n,,,,\n" + text + ",,,,\n",
        lambda text: re.sub(r"(?m)^(?=.)", ",", text),
        lambda text: text.replace(",", " , "),
        lambda text: text.replace("xmin", "X Min").replace("radius", "RADIUS").replace("b.png", "B.PNG"),
    ],
    ids=["semicolons", "sep line", "tabs", "quoted commas", "title", "empty column", "padding", "case"],
)
def test_tables_as_spreadsheets_save_them(folder, writer, change):
    path = writer(folder)
    rewrite(folder, change)
    assert_truth(path, writer)


@pytest.mark.parametrize("writer", [samples.yolo_boxes, samples.yolo_polygons, samples.opencv])
@pytest.mark.parametrize("separator", [";", "\t", ","])
def test_space_separated_rows_after_a_spreadsheet(folder, writer, separator):
    path = writer(folder)
    change = str if separator == "," else decimal_commas
    rewrite(folder, lambda text: change(re.sub(r" (?=\d)", separator, text)), {".txt", ".dat"})
    assert_truth(path, writer)


@pytest.mark.parametrize("writer", [samples.yolo_boxes, samples.opencv])
def test_a_title_in_a_format_without_one_is_named(folder, writer):
    path = writer(folder)
    rewrite(folder, lambda text: "My labels\n" + text, {".txt", ".dat"})
    with pytest.raises(InputError, match="line 1"):
        read_labels(path)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("file;x;y;r\nb.png;1.234;20;5", "thousands separator"),
        ("file,x,y,r\nb.png,10,5,20,5,3", "too many cells"),
        ("file,x,y,r\nb.png,10,,3", "line 2: a number is missing"),
        ("file,x,y,r\nb.png,10,12.Mar,3", "'12.Mar' is not a number"),
        ("file,x,y,r\nb.png,10,10,3\n,20,20,3", "line 3: the file name is missing"),
        ("file,x,y,r,class\nb.png,10,10,3", "cut off"),
        ("file,x (µm),y (µm),r (µm)\nb.png,10,10,3", "add a header|in pixels"),
        ("file,a,b,c,d\nb.png,10,10,30,30", "unknown headings"),
        ("b.png,10,10,3", "add a header"),
        ("b.png,30,30,10,10,red", "a width and a height"),
        ("", "empty"),
    ],
)
def test_an_ambiguous_table_is_refused_with_its_cause(folder, text, cause):
    with pytest.raises(InputError, match=f"t.csv.*({cause})"):
        read_labels(samples.write(folder / "t.csv", text))


@pytest.mark.parametrize(
    "text",
    [
        "file;x;y;w;h\nb.png;1.010;6,5;20;12",
        'file,x,y,w,h\nb.png,"1,010",6.5,20,12',
        "file,cx,cy,width,height\nb.png,1020,12.5,20,12",
        "file,x0,y0,x1,y1\nb.png,1010,6.5,1030,18.5",
        "file,x1,y1,x2,y2,width,height\nb.png,1010,6.5,1030,18.5,20,12",
        " ,Label,BX,BY,Width,Height\n1,b.png,1010,6.5,20,12",
    ],
)
def test_table_layouts(folder, text):
    (scene,) = read_labels(samples.write(folder / "t.csv", text)).scenes
    assert scene.boxes.tolist() == [[1010, 6.5, 1030, 18.5]]
    assert scene.load().shape == (HEIGHT, WIDTH, 3)


def test_a_table_in_fractions_and_named_after_its_image(folder):
    path = samples.write(folder / "images" / "b.csv", "xmin,ymin,xmax,ymax\n0.25,0.5,0.5,1")
    assert read_labels(path).scenes[0].boxes.tolist() == [[20, 30, 40, 60]]


def test_coco_keeps_ids_crowds_and_minimum_size(folder):
    path = samples.coco(folder)
    document = json.loads(path.read_text())
    document["annotations"][0]["iscrowd"] = 1
    document["annotations"][1] |= {"bbox": None, "segmentation": [[40, 30, 64, 31, 50, 54]]}
    document["annotations"] += [{"image_id": 99, "category_id": 7, "bbox": [1, 1, 5, 5]}]
    document["annotations"] += [{"image_id": "11", "category_id": 7, "bbox": [1, 1, 0, 5]}]
    labelled = read_labels(samples.write(path, json.dumps(document)))
    assert [scene.image_id for scene in labelled.scenes] == [10, 11, 12]
    assert (labelled.category_ids, labelled.min_size) == ((7, 8), 12)
    assert labelled.scenes[0].ignored.tolist() == [[4, 6, 20, 22]]
    assert labelled.scenes[0].boxes.tolist() == [[40, 30, 64, 54]]
    assert [problem.partition(": ")[2] for problem in labelled.problems] == ["image id 99", "images/b.png"]


def test_classes_are_selected_and_merged(folder):
    labelled = read_labels(samples.coco(folder))
    white = select_classes(labelled, "WHITE")
    assert (white.class_names, white.category_ids) == (("white",), (8,))
    assert contents(white) == {"a ø.png": [((40, 30, 64, 54), "white")], "b.png": [], "c.png": []}
    assert select_classes(labelled, "white, red").scenes[0].classes.tolist() == [1, 0]
    merged = select_classes(labelled, ["cell=red+White"])
    assert (merged.class_names, merged.scenes[0].classes.tolist()) == (("cell",), [0, 0])
    with pytest.raises(InputError, match="no class 'blue', only red, white"):
        select_classes(labelled, "blue")
    with pytest.raises(InputError, match="chosen twice"):
        select_classes(labelled, "red,cell=red+white")


def test_backgrounds_are_added_but_never_over_a_labelled_image(folder):
    samples.save_images(folder / "empty", ["e.png"])
    labelled = with_backgrounds(read_labels(samples.coco(folder)), [folder])
    assert contents(labelled) == truth() | {"e.png": []}
    assert labelled.scenes[-1].image_id == 13
    assert isinstance(labelled.scenes[-1].load(), np.ndarray)
