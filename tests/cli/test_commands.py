"""The commands and tools, called as a shell calls them."""

import csv
import errno
import itertools
import json
import os
import runpy
import signal
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import covcascade
from covcascade import synthetic
from covcascade.applications.search import Search
from covcascade.cli import main, terminal
from covcascade.detections import Detections
from covcascade.io.overwrite import locked
from covcascade.io.video import video_writer

TOOLS = Path(__file__).parents[2] / "tools"
QUICK = ["--recipe", "paper", "--stages", "2", "--candidates", "4", "--max-learners", "3"]


@dataclass
class Run:
    code: int
    out: str
    errors: list[str]


@pytest.fixture
def run(monkeypatch, capsys):
    def call(command, *arguments):
        is_tool = command.endswith(".py")
        monkeypatch.setattr(sys, "argv", ["covcascade"] * (not is_tool) + [command, *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            runpy.run_path(str(TOOLS / command), run_name="__main__") if is_tool else main()
        captured = capsys.readouterr()
        errors = [line for line in captured.err.splitlines() if not line.startswith("Compiling")]
        return Run(stop.value.code or 0, captured.out, errors)

    handler = signal.getsignal(signal.SIGTERM)
    yield call
    signal.signal(signal.SIGTERM, handler)


@pytest.fixture(autouse=True)
def workplace(tmp_path, monkeypatch):
    """The current folder, with images/1.png to 3.png and labels.json, whose image ids are 10, 20 and 30."""
    monkeypatch.chdir(tmp_path)
    Path("images").mkdir()
    images, boxes = [], []
    for number, scene in enumerate(synthetic.micrographs(3, seed=77).scenes, 1):
        Image.fromarray(scene.load()).save(f"images/{number}.png")
        images.append({"id": 10 * number, "file_name": f"images/{number}.png"})
        for x0, y0, x1, y1 in scene.boxes.tolist():
            boxes.append({"image_id": 10 * number, "category_id": 5, "bbox": [x0, y0, x1 - x0, y1 - y0]})
    labels = {"images": images, "annotations": boxes, "categories": [{"id": 5, "name": "[bold]bubble"}]}
    Path("labels.json").write_text(json.dumps(labels))


def rows_of(text):
    return list(csv.DictReader(text.splitlines()))


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "covcascade", "--help"]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace", check=True)
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported and not imported & {"numpy", "numba", "scipy", "matplotlib", "PIL"}
    assert all(name in done.stdout for name in ("demo", "train", "detect", "evaluate", "inspect"))


def test_version(run):
    assert run("--version").out == f"covcascade {covcascade.__version__}\n"


def test_train_saves_a_model_that_inspect_describes(run):
    trained = run("train", "labels.json", "-o", "out/my.model", *QUICK)
    assert trained.code == 0 and os.listdir("out") == ["my.model"]
    assert covcascade.load("out/my.model").class_names == ("[bold]bubble",)
    assert "[bold]bubble" in trained.out and len(trained.errors) >= 2
    assert run("inspect", "out/my.model").out == trained.out


@pytest.mark.parametrize("name", ["my.zip", "my.json"])
def test_a_model_named_like_a_label_file_can_be_trained_again(run, model_path, name):
    Path(name).write_bytes(model_path.read_bytes())
    assert run("train", "labels.json", "-o", name, *QUICK).code == 0
    assert covcascade.load(name).recipe == "paper"


def test_training_that_is_killed_resumes_to_the_same_model(run):
    command = ["train", "labels.json", *QUICK, "--stages", "6", "-o"]
    run(*command, "whole.model")
    with subprocess.Popen(
        [sys.executable, "-m", "covcascade", *command, "out/my.model"], stderr=subprocess.PIPE
    ) as process:
        while process.poll() is None and not Path("out/my.model.checkpoint").exists():
            time.sleep(0.002)
        process.kill()
    assert not Path("out/my.model").exists()
    resumed = run(*command, "out/my.model")
    assert any("Resuming after stage" in line for line in resumed.errors)
    assert Path("out/my.model").read_bytes() == Path("whole.model").read_bytes()
    assert os.listdir("out") == ["my.model"]


@pytest.mark.parametrize("output", ["out/found.csv", "out --format labelme"])
def test_the_next_run_removes_the_draft_of_a_killed_one(run, model_path, output):
    command = ["detect", str(model_path), "images", "-o", *output.split()]
    dying = "import os, covcascade.cli; os.replace = lambda *_: os._exit(9); covcascade.cli.main()"
    assert subprocess.call([sys.executable, "-c", dying, *command]) == 9
    assert list(Path("out").glob(".*partial*"))
    assert run(*command).code == 0 and not list(Path("out").glob(".*partial*"))


def test_inspect_describes_labels(run):
    inspected = run("inspect", "labels.json")
    assert inspected.code == 0 and "[bold]bubble" in inspected.out


def test_detect_keeps_coco_ids_and_gives_the_librarys_detections(run, model_path):
    done = run("detect", model_path, "labels.json", "-o", "found.json", "--min-score", 0)
    results = json.loads(Path("found.json").read_text())
    assert (done.code, done.out) == (0, "")
    assert {(each["image_id"], each["category_id"]) for each in results} == {(10, 5), (20, 5), (30, 5)}
    found = covcascade.load(model_path).detect(synthetic.micrographs(1, seed=77).scenes[0].load(), 0)
    scores = [each["score"] for each in results if each["image_id"] == 10]
    assert scores == pytest.approx(found.scores.tolist(), abs=1e-6)


def test_detect_prints_csv_and_draws(run, model_path):
    done = run("detect", model_path, "images", "--draw", "drawn")
    assert len({row["filename"] for row in rows_of(done.out)}) == 3
    assert Image.open("drawn/2.png").mode == "RGB"


def test_a_size_range_limits_what_is_found(run, model_path):
    def widths(*options):
        rows = rows_of(run("detect", model_path, "images", *options).out)
        return [float(row["xmax"]) - float(row["xmin"]) for row in rows if row["score"]]

    assert min(widths()) < 25 < min(widths("--min-size", 40))


def test_one_bad_image_is_named_and_the_rest_are_saved(run, model_path):
    Path("images/2.png").write_bytes(b"")
    done = run("detect", model_path, "images", "-o", "found.csv")
    assert done.code == 1 and "2.png" in done.errors[0]
    assert len({row["filename"] for row in rows_of(Path("found.csv").read_text())}) == 2


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ("detect [red]absent.model images", "[red]absent.model"),
        ("detect labels.json images", "labels.json"),
        ("detect MODEL [/b]absent.png -o found.csv", "absent.png"),
        ("detect MODEL absent.png", "absent.png"),
        ("detect MODEL labels.json -o labels.json", "labels.json"),
        ("detect MODEL images -o labels.json", "labels.json"),
        ("detect MODEL images -o images/1.png", "1.png"),
        ("detect MODEL images -o labels.json/found.csv", "found.csv"),
        ("detect MODEL images --draw images", "1.png"),
        ("detect MODEL images --min-size 50 --max-size 20", "--min-size"),
        ("detect MODEL images --jobs 0", "jobs"),
        ("detect MODEL images --scheduler bogus://x", "bogus://x"),
        ("evaluate MODEL absent.json", "absent.json"),
        ("evaluate MODEL labels.json --report images/1.png", "1.png"),
        ("evaluate MODEL labels.json --classes fish", "fish"),
        ("train labels.json -o labels.json", "labels.json"),
        ("train labels.json -o images", "images"),
        ("train labels.json -o my.model --recipe fastest", "fastest"),
        ("inspect absent.model", "absent.model"),
    ],
)
def test_a_mistake_gets_one_line_and_changes_no_file(run, model_path, arguments, named):
    before = {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}
    done = run(*(model_path if word == "MODEL" else word for word in arguments.split()))
    assert (done.code, done.out, len(done.errors)) == (1, "", 1) and named in done.errors[0]
    assert {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()} == before


def test_ctrl_c_keeps_the_earlier_results_and_the_next_run_goes_on(run, model_path, monkeypatch):
    command = ("detect", model_path, "images", "-o", "found.csv", "--jobs", 1)
    run(*command)
    whole, find, calls = Path("found.csv").read_text(), Search.find, []

    def stopping(*arguments):
        calls.append(arguments)
        if len(calls) == 3:
            raise KeyboardInterrupt
        return find(*arguments)

    monkeypatch.setattr(Search, "find", stopping)
    assert run(*command).code != 0 and Path("found.csv").read_text() == whole
    assert run(*command).code == 0 and Path("found.csv").read_text() == whole
    assert len(calls) == 4


def test_a_second_command_to_the_same_output_is_refused_at_once():
    with locked("out/found.csv"):
        command = [sys.executable, "-m", "covcascade", "detect", "round", "images", "-o", "out/found.csv"]
        second = subprocess.run(command, capture_output=True, text=True)
    assert second.returncode == 1 and "another run is writing it" in second.stderr
    assert not Path("out").exists()


def test_overlays_and_an_export_can_share_a_folder(run):
    for _ in range(2):
        assert run("detect", "round", "images", "-o", "out", "--format", "imagej", "--draw", "out").code == 0
    assert len(list(Path("out").glob("*.png"))) == 6
    scenes = covcascade.read_labels("out").scenes
    assert [scene.path.read_bytes() for scene in scenes] == [
        Path(f"images/{number}.png").read_bytes() for number in (1, 2, 3)
    ]


def test_a_tools_tables_are_all_old_or_all_new(run, monkeypatch):
    command = ("detect_vehicles.py", "round", "--no-overlays", "-o", "out")
    run(*command, "images/1.png")
    earlier = {path: path.read_bytes() for path in Path("out").glob("*.csv")}
    calls = itertools.count()

    def stop_at_the_second_file(_):
        if next(calls):
            raise KeyboardInterrupt

    monkeypatch.setattr(os, "fsync", stop_at_the_second_file)
    assert run(*command, "images").code != 0 and next(calls) == 2
    assert {path: path.read_bytes() for path in Path("out").glob("*.csv")} == earlier


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("", (None, None, False, False)),
        ("--scale 2 --channels 1 --outlines --scores", (2, "1", True, True)),
        ("-o out --format masks", (None, None, True, False)),
    ],
)
def test_detects_options_reach_the_search(run, monkeypatch, options, expected):
    searches = []
    monkeypatch.setattr(Search, "find", lambda search, *_: searches.append(search) or Detections.of_boxes())
    assert run("detect", "round", "images/1.png", *options.split()).code == 0
    assert [(each.scale, each.channels, each.outlines, each.scores) for each in searches] == [expected]


def test_the_summary_says_when_objects_crowd_an_end_of_the_size_range(run, monkeypatch):
    monkeypatch.setattr(Search, "find", lambda *_: Detections.of_boxes([[0, 0, 30, 30]] * 20))
    assert len(run("detect", "round", "images").errors) == 1
    assert (
        "60 of 60 objects are at the small end"
        in run("detect", "round", "images", "--min-size", 30).errors[1]
    )


def test_progress_counts_a_videos_frames(run, monkeypatch):
    monkeypatch.setattr(terminal, "_LOG_SECONDS", 0)
    with video_writer("clip.mp4", 10) as write:
        for _ in range(3):
            write(np.zeros((48, 64, 3), np.uint8))
    lines = run("detect", "round", "clip.mp4", "-o", "found.csv").errors
    assert [line.split(", ")[1] for line in lines[:3]] == [f"frame {n} of 3" for n in (1, 2, 3)]


def test_a_full_disk_keeps_the_earlier_results(run, model_path, monkeypatch):
    run("detect", model_path, "images/1.png", "-o", "found.json")
    earlier = Path("found.json").read_text()

    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    done = run("detect", model_path, "images", "-o", "found.json")
    assert done.code == 1 and done.errors == ["error: found.json: cannot write it: No space left on device"]
    assert Path("found.json").read_text() == earlier


def test_evaluate_prints_the_same_figures_as_a_table_and_as_json(run, model_path):
    figures = json.loads(run("evaluate", model_path, "labels.json", "--json").out)
    table = run("evaluate", model_path, "labels.json", "--by-stage", "--report", "report.html").out
    assert f"{figures['ap50']:.3f}" in table and "Miss rate" in table
    assert f"{figures['ap50']:.3f}" in Path("report.html").read_text("utf-8")


def test_the_polymer_tool_can_be_run_twice_into_the_images_folder(run, model_path):
    for _ in range(2):
        done = run(
            "detect_polymers.py", "images", "-o", "images/out", "--model", model_path, "--pixel-size", 2
        )
        assert done.code == 0 and "Images with polymer: 3 of 3" in done.out and "in µm" in done.out
    assert "picked out: 3 of 3" in run("measure_polymers.py", model_path, "labels.json").out


def test_the_head_and_vehicle_tools_find_what_detect_finds(run, model_path):
    count = len(rows_of(run("detect", model_path, "images").out))
    run("detect_heads.py", "images", "--head-model", model_path, "--whole-image")
    run("detect_vehicles.py", model_path, "images", "--no-overlays")
    assert len(rows_of(Path("head-results/heads.csv").read_text())) == count
    assert sum(int(row["count"]) for row in rows_of(Path("vehicle-results/counts.csv").read_text())) == count


def test_the_demo_goes_from_twenty_labels_to_measurements(run):
    run("demo", "--time", 1)  # A second run replaces the first one's files.
    done = run("demo", "--time", 4)
    assert done.code == 0 and "synthetic" in done.out and "D50" in done.out
    assert sum(len(scene.boxes) for scene in covcascade.read_labels("demo-labelled").scenes) == 20
    assert {row["unit"] for row in rows_of(Path("demo-measurements/objects.csv").read_text("utf-8"))} == {
        "µm"
    }
    assert len(list(Path().glob("demo-*.png"))) == 4
    assert covcascade.load("demo.model").class_names == ("bubble",)
