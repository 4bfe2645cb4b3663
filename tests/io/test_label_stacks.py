"""Labels on the frames of stacks and videos, and ImageJ's units, slices and orientation."""

import numpy as np
import pytest
import roifile
import tifffile
from label_samples import HEIGHT, WIDTH, save_images, write

from covcascade.errors import InputError
from covcascade.io import video
from covcascade.io.labels import read_labels

BOX = [20, 30, 40, 50]


def stack(path, axes="", shape=(), **options):
    """Each plane holds its own number."""
    planes = np.arange(np.prod(shape, dtype=int), dtype=np.uint16).reshape(*shape, 1, 1)
    metadata = {"axes": f"{axes}YX"} | options.pop("metadata", {})
    options.setdefault("imagej", not path.name.endswith(".ome.tif"))
    tifffile.imwrite(path, planes + np.zeros((HEIGHT, WIDTH), np.uint16), metadata=metadata, **options)


def planes_and_boxes(path):
    return [(scene.load().flat[0], scene.boxes.round(2).tolist()) for scene in read_labels(path).scenes]


@pytest.mark.parametrize(
    ("options", "values"),
    [
        ({"resolution": (1 / 0.65, 1 / 0.65), "metadata": {"unit": "um"}}, "13,19.500,13.000,13.000"),
        ({"resolution": (1 / 0.65, 1 / 0.65), "metadata": {"unit": "um"}}, "20,30,20,20"),
        ({"resolution": (0.5, 0.25), "metadata": {"unit": "nm"}}, "40,120,40,80"),
        ({"resolution": (2, 2), "metadata": {"unit": "mm", "xorigin": 10, "yorigin": 40}}, "5,-5,10,10"),
        ({"resolution": (300, 300), "resolutionunit": "inch", "imagej": False}, "0.067,0.100,0.067,0.067"),
    ],
    ids=["microns", "scale removed", "oblong pixels", "origin", "a printer's inches"],
)
def test_results_are_in_the_images_unit(tmp_path, options, values):
    stack(tmp_path / "a.tif", **options)
    write(tmp_path / "Results.csv", f" ,Area,BX,BY,Width,Height\n1,5,{values}\n")
    assert planes_and_boxes(tmp_path) == [(0, [BOX])]


@pytest.mark.parametrize(("delimiter", "mark"), [("\t", "."), (";", ",")])
def test_results_with_three_decimals_a_bare_title_and_summary_rows(tmp_path, delimiter, mark):
    stack(tmp_path / "a.tif")
    rows = [f"1|{label}|20.000|30.000|20.000|20.000\n" for label in ("a", "Mean", "SD")]
    text = "".join([" |Label|BX|BY|Width|Height\n", *rows]).replace("|", delimiter).replace(".", mark)
    labelled = read_labels(write(tmp_path / "day1.txt", text))
    assert (labelled.class_names, labelled.scenes[0].boxes.tolist()) == (("object",), [BOX])


def test_results_of_a_missing_image_are_not_put_on_another(tmp_path):
    stack(tmp_path / "a.tif")
    rows = "1,a.tif,20,30,20,20\n2,a-2.tif,20,30,20,20"
    with pytest.raises(InputError, match=r"cannot find its image .*a-2\.tif"):
        read_labels(write(tmp_path / "a.csv", f" ,Label,BX,BY,Width,Height\n{rows}"))


def test_results_in_a_scale_that_was_not_saved_are_refused(tmp_path):
    stack(tmp_path / "a.tif")
    with pytest.raises(InputError, match=r"a\.tif has no scale"):
        read_labels(write(tmp_path / "a.csv", " ,BX,BY,Width,Height\n1,13,19.5,12.35,13.65"))


@pytest.mark.parametrize(
    ("axes", "shape", "columns", "cells", "plane"),
    [
        ("Z", (3,), "Slice", ["2"], 1),
        ("T", (3,), "Slice", ["3"], 2),
        ("T", (3,), "Frame", ["1"], 0),
        ("TZC", (2, 3, 2), "Ch,Slice,Frame", ["1,2,2", "2,2,2"], 8),
    ],
)
def test_results_count_slices_and_frames_from_one(tmp_path, axes, shape, columns, cells, plane):
    stack(tmp_path / "a.tif", axes, shape)
    rows = "".join(f"1,Mask of a.tif:0040-0030:c:1/2,20,30,20,20,{each}\n" for each in cells)
    path = write(tmp_path / "Results.csv", f" ,Label,BX,BY,Width,Height,{columns}\n{rows}")
    assert planes_and_boxes(path) == [(plane, [BOX])]
    assert read_labels(path).class_names == ("object",)


@pytest.mark.parametrize(
    ("axes", "shape", "plane"), [("TZ", (2, 3), 3), ("ZT", (3, 2), 1), ("TCZ", (2, 2, 3), 6)]
)
@pytest.mark.parametrize("by_page", [False, True])
def test_a_roi_on_an_ome_stack_in_any_order(tmp_path, axes, shape, plane, by_page):
    stack(tmp_path / "a.ome.tif", axes, shape)
    position = {"position": 3 * (1 + ("C" in axes)) + 1} if by_page else {"z_position": 1, "t_position": 2}
    roi = roifile.ImagejRoi(roitype=roifile.ROI_TYPE.OVAL, left=20, top=30, right=40, bottom=50, **position)
    roi.tofile(tmp_path / "a.ome.roi")
    assert planes_and_boxes(tmp_path) == [(plane, [BOX])]


@pytest.mark.parametrize("orientation", range(1, 9))
def test_imagej_ignores_a_tiffs_orientation(tmp_path, orientation):
    pixels = np.zeros((HEIGHT, WIDTH), np.uint8)
    pixels[30:50, 10:40] = 1
    tifffile.imwrite(tmp_path / "a.tif", pixels, extratags=[(274, "H", 1, orientation)])
    roifile.ImagejRoi.frompoints([[10, 30], [40, 30], [40, 50]]).tofile(tmp_path / "a.roi")
    for path in (tmp_path / "a.roi", write(tmp_path / "a.csv", " ,BX,BY,Width,Height\n1,10,30,30,20")):
        (scene,) = read_labels(path).scenes
        x0, y0, x1, y1 = scene.boxes[0].astype(int)
        assert scene.load()[y0:y1, x0:x1].sum() == (x1 - x0) * (y1 - y0) == 600


@pytest.mark.parametrize("first_frame", ["0", ""])
def test_a_stacks_own_table_has_no_second_copy_of_a_frame(tmp_path, first_frame):
    stack(tmp_path / "a.tif", "Z", (3,))
    write(tmp_path / "a.csv", f"frame,x,y,w,h\n2,20,30,20,20\n{first_frame},20,30,20,20\n0,20,30,20,20\n")
    assert planes_and_boxes(tmp_path) == [(0, [BOX, BOX]), (2, [BOX])]


def test_a_slice_column_of_unknown_origin_is_not_guessed_at(tmp_path):
    stack(tmp_path / "a.tif", "Z", (3,))
    save_images(tmp_path, ["b.png"])
    assert len(read_labels(write(tmp_path / "b.csv", "x,y,z\n20,30,1")).scenes) == 1
    with pytest.raises(InputError, match="'z' may count from 0 or 1"):
        read_labels(write(tmp_path / "a.csv", "x,y,z\n20,30,1"))


def test_the_labelled_frames_of_a_video_take_one_pass(tmp_path, monkeypatch):
    with video.video_writer(tmp_path / "a.mp4", 10) as append:
        for level in range(0, 240, 8):
            append(np.full((HEIGHT, WIDTH, 3), level, np.uint8))
    rows = "".join(f"a.mp4,{frame},20,30,20,20\n" for frame in range(29, 0, -2))
    decoded, decode = [], video.decoded_frames
    monkeypatch.setattr(
        video, "decoded_frames", lambda stream: (decoded.append(1) or f for f in decode(stream))
    )
    levels = [
        level for level, _ in planes_and_boxes(write(tmp_path / "set.csv", f"file,frame,x,y,w,h\n{rows}"))
    ]
    np.testing.assert_allclose(levels, range(8, 240, 16), atol=3)
    assert len(decoded) == 30
