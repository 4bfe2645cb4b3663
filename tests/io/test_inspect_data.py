import label_samples as samples
import numpy as np
import pytest
from PIL import Image

from covcascade.cli.inspect_data import inspect_data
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
        "their class: 1",
        "outside their image: 1",
        "is empty",
        "no such file",
    ):
        assert problem in report
