import json

import label_samples as samples
import numpy as np
import pytest
import tifffile
from PIL import Image

from covcascade.applications.inspecting.labels import inspect_data
from covcascade.drawing import class_color
from covcascade.errors import InputError


def test_the_report_and_its_sheet(tmp_path, capsys):
    samples.save_images(tmp_path / "images")
    path = samples.coco(tmp_path)
    for _ in range(2):  # The second run replaces the first one's sheet.
        inspect_data(path, tmp_path / "sheet.png")
    report = " ".join(capsys.readouterr().out.split())
    for fact in ("Images 3, of which 1 are backgrounds", "80×60", "red 2 16×16 23×23 30×30", "No problems"):
        assert fact in report
    assert np.array(Image.open(tmp_path / "sheet.png"))[30:110, 10:90].std() > 20
    with pytest.raises(InputError, match="will not overwrite"):
        inspect_data(path, tmp_path / "images" / "b.png")


def test_every_problem_is_listed_before_the_failure(tmp_path, capsys):
    samples.save_images(tmp_path)
    (tmp_path / "c.png").write_bytes(b"")
    rows = ["b.png,1,1,21,21"] * 3 + [
        "b.png,1,1,18,52",
        "b.png,75,1,95,21",
        "c.png,1,1,21,21",
        "d.png,1,1,21,21",
    ]
    with pytest.raises(InputError, match="2 of its images cannot be read"):
        inspect_data(samples.write(tmp_path / "set.csv", "\n".join(rows)), None)
    report = capsys.readouterr().out
    for problem in (
        "repeat another: 2",
        "outside their image: 1",
        "is empty",
        "no such file",
    ):
        assert problem in report
    assert "shape" not in report.partition("Problems")[2]


@pytest.mark.parametrize("channels", [2, 5])
def test_outlines_points_and_regions_on_any_number_of_channels(tmp_path, capsys, channels):
    pixels = np.zeros((channels, 60, 80), np.uint16)
    tifffile.imwrite(tmp_path / "a.tif", pixels, imagej=True, metadata={"axes": "CYX"})
    shapes = [
        ("rod", "polygon", [[10, 10], [12, 10], [40, 40], [38, 40]]),
        ("rod", "polygon", [[40, 10], [38, 10], [10, 40], [12, 40]]),
        ("rod", "rectangle", [[50, 2], [54, 50]]),
        ("spot", "points", [[60, 10], [70, 20], [70, 50]]),
        ("__labelled__", "rectangle", [[0, 0], [80, 55]]),
    ]
    listed = [dict(zip(("label", "shape_type", "points"), shape, strict=True)) for shape in shapes]
    inspect_data(samples.write(tmp_path / "a.json", json.dumps({"shapes": listed})), tmp_path / "sheet.png")
    report = " ".join(capsys.readouterr().out.split())
    for fact in (
        f"1 {channels}-channel uint16",
        "2 outlines, 1 plain boxes, 3 points",
        "Complete 1 ",
        "spot 3 P",
    ):
        assert fact in report
    assert "repeat" not in report and "under 8" not in report
    sheet = np.array(Image.open(tmp_path / "sheet.png"))
    rod = (sheet[22:118, 4:100] == class_color(0)).all(axis=2)
    assert rod[40:56, 40:56].any() and not rod[:30, 60:].any()
    assert tuple(sheet[144 + 48, 4 + 48]) == class_color(1)
