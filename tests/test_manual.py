"""The manual's examples run, with short training, and its links lead somewhere."""

import json
import re
import runpy
import shlex
import signal
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from PIL import Image

from covcascade import api, synthetic
from covcascade.applications import comparison
from covcascade.recipes.train import train_detector
from covcascade.training.settings import StageRule

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("covcascade/**/*.md")])


def save_scenes(folder, seed, labelled):
    Path(folder).mkdir()
    for number, scene in enumerate(synthetic.micrographs(3, seed, shape=(160, 192)).scenes, 1):
        Image.fromarray(scene.load()).save(f"{folder}/{number}.png")
        shapes = [
            {"label": "bubble", "shape_type": "rectangle", "points": [box[:2], box[2:]]}
            for box in scene.boxes.tolist()
        ]
        if labelled:
            document = {"imagePath": f"{number}.png", "shapes": shapes}
            Path(f"{folder}/{number}.json").write_text(json.dumps(document))


def train_briefly(labelled, run, checkpoint):
    is_auto = run.settings.recipe == "auto"
    brief = {"time": 1.5} if is_auto else {"stages": 2, "rule": StageRule(candidates=2, max_learners=2)}
    run.settings = replace(run.settings, **brief)
    return train_detector(labelled, run, checkpoint)


def run_command(line, monkeypatch):
    program, *words = shlex.split(line, comments=True)
    assert program == "covcascade", "the examples use only what pip installs"
    monkeypatch.setattr(sys, "argv", [program, *words])
    with pytest.raises(SystemExit) as stop:
        runpy.run_path(str(ROOT / "covcascade/__main__.py"), run_name="__main__")
    assert not stop.value.code, line


@pytest.mark.parametrize(
    ("page", "made"),
    [
        ("README.md", ["my.model", "measurements/objects.csv", "found.csv", "annotated/1.png"]),
        ("docs/tutorial.md", ["sizes/images.csv", "report.html", "comparison/report.html", "chosen.model"]),
        ("docs/api.md", ["report.html"]),
        ("docs/gui.md", ["my.model", "photos/covcascade-labels/1.png.geojson"]),
    ],
)
def test_the_examples_run_in_order(page, made, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    for module in (api, comparison):
        monkeypatch.setattr(module, "train_detector", train_briefly)
    for seed, folder in enumerate(("labelled", "test", "photos")):
        save_scenes(folder, seed, labelled=folder != "photos")
    for kind, code in re.findall(r"```(console|python)\n(.*?)```", (ROOT / page).read_text("utf-8"), re.S):
        if kind == "python":
            exec(code, {})
        else:
            for line in code.splitlines():
                run_command(line, monkeypatch)
    assert all(Path(name).stat().st_size for name in made)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_links_lead_to_files_and_headings(page):
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", page.read_text("utf-8")):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists() and (not anchor or anchor in anchors(target)), link
