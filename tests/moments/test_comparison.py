"""`compare`, its report, and the drawing of patches."""

import csv
import re
import threading
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import covcascade
from covcascade.applications import comparison
from covcascade.cli import app
from covcascade.evaluation.outcome import ROC_RATES
from covcascade.evaluation.patches import draw_patches, patch_outline
from covcascade.imaging.views import View
from covcascade.recipes.paper import train as paper
from covcascade.synthetic import micrographs

TRAIN, TEST = micrographs(2, seed=1, shape=(160, 160)), micrographs(1, seed=2, shape=(160, 160))
QUICK = {"stages": 2, "candidates": 2, "max_learners": 2}
ONE = {"seeds": 1, "geometry": "polar", **QUICK}


def table(folder):
    with (folder / "runs.csv").open() as file:
        return list(csv.DictReader(file))


@pytest.fixture(scope="module")
def compared(tmp_path_factory):
    folder = tmp_path_factory.mktemp("comparison")
    data = replace(TRAIN, source="<script>alert(1)</script>")
    return folder, covcascade.compare(data, TEST, folder, seeds=2, descriptor=["covariance", "rm"], **QUICK)


def test_the_table_has_every_run_with_the_figures_of_evaluate(compared):
    folder, results = compared
    rows = table(folder)
    assert [(row["variant"], row["seed"]) for row in rows] == [
        (name, seed) for seed in "01" for name in results
    ]
    assert list(results) == ["straight covariance", "straight rm", "polar covariance", "polar rm"]
    detector = covcascade.train(TRAIN, recipe="paper", geometry="polar", descriptor="rm", seed=1, **QUICK)
    expected = covcascade.evaluate(detector, TEST, by_stage=True)
    assert float(rows[-1]["ap50"]) == pytest.approx(expected.overall.ap50, abs=1e-4)
    assert results["polar rm"][1].stage_rates.to_dict() == expected.stages.to_dict()


def test_the_roc_curve_rises_through_the_cascades_own_rates(compared):
    for outcome in (outcome for outcomes in compared[1].values() for outcome in outcomes):
        figures = dict(outcome.figures)
        assert (np.diff(outcome.roc) >= 0).all() and outcome.roc[-1] == 1
        assert outcome.roc[np.searchsorted(ROC_RATES, figures["fppw"])] >= 1 - figures["miss_rate"] - 1e-9


def test_the_report_is_self_contained_and_keeps_text_as_text(compared):
    report = (compared[0] / "report.html").read_text()
    sources = re.findall(r'(?:src|href)="([^"]*)"', report)
    assert len(sources) == 4 + 4 and all(source.startswith("data:image") for source in sources)
    assert "<script" not in report and "&lt;script&gt;" in report and "±" in report


def test_the_variants_of_a_seed_start_from_the_same_samples(tmp_path, monkeypatch):
    seen, fit_stage = [], paper.fit_stage

    def spy(options, pyramids, positives, negatives, *rest):
        if len(pyramids.shapes) == len(TRAIN.scenes):
            seen.append(positives.tobytes() + negatives.tobytes())
        return fit_stage(options, pyramids, positives, negatives, *rest)

    monkeypatch.setattr(paper, "fit_stage", spy)
    covcascade.compare(TRAIN, TEST, tmp_path, seeds=2, color="gray,lab", **QUICK | {"stages": 1})
    assert len(set(seen[:4])) == len(set(seen[4:])) == 1 and seen[0] != seen[4]


def test_an_interrupted_comparison_keeps_its_finished_runs(tmp_path):
    def stop(line):
        if line.startswith("Run 1 "):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        covcascade.compare(TRAIN, TEST, tmp_path, **ONE | {"seeds": 2}, progress=stop)
    first, lines = table(tmp_path), []
    covcascade.compare(TRAIN, TEST, tmp_path, **ONE | {"seeds": 2}, progress=lines.append)
    assert lines[0].startswith("Runs to train: 1; 1 more") and len(lines) == 2
    assert table(tmp_path)[:1] == first and len(table(tmp_path)) == 2


def test_runs_from_other_pixels_labels_or_settings_or_with_damage_are_not_reused(tmp_path):
    scene = TEST.scenes[0]
    repainted = replace(TEST, scenes=(replace(scene, load=lambda: 255 - scene.load()),))
    relabelled = replace(TRAIN, scenes=tuple(replace(each, boxes=each.boxes + 1) for each in TRAIN.scenes))
    outlined = (replace(each.objects, outlines=each.objects.shapes) for each in TRAIN.scenes)
    scenes = (replace(each, objects=own) for each, own in zip(TRAIN.scenes, outlined, strict=True))
    lines = []
    for data, test, options in (
        (TRAIN, TEST, {}),
        (TRAIN, repainted, {}),
        (relabelled, TEST, {}),
        (replace(TRAIN, scenes=tuple(scenes)), TEST, {}),
        (TRAIN, TEST, {"margin": 0.3}),
    ):
        covcascade.compare(data, test, tmp_path, **ONE, **options, progress=lines.append)
    for path in (tmp_path / "runs").iterdir():
        path.write_bytes(path.read_bytes()[:-40])
    covcascade.compare(TRAIN, TEST, tmp_path, **ONE, progress=lines.append)
    assert lines == ["Runs to train: 1", "Run 1 of 1: polar covariance, seed 0"] * 6


@pytest.mark.parametrize(
    "options", [{"geometry": "polar,round"}, {"descriptor": ","}, {"recipe": "x"}, {"seeds": 0}]
)
def test_a_bad_grid_is_refused_before_any_run(options, tmp_path):
    with pytest.raises(covcascade.InputError):
        covcascade.compare(TRAIN, TEST, tmp_path, **options)
    assert not list(tmp_path.iterdir())


@pytest.fixture
def scheduler():
    distributed = pytest.importorskip("distributed")
    options = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0", "processes": False}
    with distributed.LocalCluster(n_workers=1, threads_per_worker=2, **options) as cluster:
        yield cluster.scheduler_address


def test_a_run_that_overtakes_an_earlier_one_on_a_cluster_is_kept(scheduler, tmp_path, monkeypatch):
    train, stopped = comparison.train_detector, threading.Event()

    def slow_for_the_first_seed(data, run, checkpoint):
        if run.settings.seed == 0 and not run.settings.time:
            stopped.wait(60)
        return train(data, run, checkpoint)

    def stop(line):
        if line.startswith("Run 1 "):
            stopped.set()
            raise KeyboardInterrupt

    monkeypatch.setattr(comparison, "train_detector", slow_for_the_first_seed)
    with pytest.raises(KeyboardInterrupt):
        covcascade.compare(TRAIN, TEST, tmp_path, **ONE | {"seeds": 2}, scheduler=scheduler, progress=stop)
    assert [row["seed"] for row in table(tmp_path)] == ["1"] and len(list(tmp_path.glob("runs/*"))) == 1


def test_a_cluster_gives_the_local_figures(compared, scheduler, tmp_path):
    covcascade.compare(TRAIN, TEST, tmp_path, **ONE | {"seeds": 2}, scheduler=scheduler)
    local = [row for row in table(compared[0]) if row["variant"] == "polar covariance"]
    assert [(row["ap"], row["fppw"]) for row in table(tmp_path)] == [
        (row["ap"], row["fppw"]) for row in local
    ]


def test_the_commands_compare_crops_and_draw_patches(compared, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for kind in ("positives", "negatives"):
        (tmp_path / "crops" / kind).mkdir(parents=True)
    for number, box in enumerate(TRAIN.scenes[0].boxes.tolist()):
        Image.fromarray(TRAIN.scenes[0].load()).crop(box).save(f"crops/positives/{number}.png")
    Image.fromarray(np.random.default_rng(0).integers(0, 255, (90, 90), np.uint8)).save(
        "crops/negatives/0.png"
    )
    app(
        ["compare", "crops", "--test", "crops", "--seeds", "1", "--stages", "1", "--candidates", "2"],
        standalone_mode=False,
    )
    assert "polar covariance" in capsys.readouterr().out and "ap50" not in table(tmp_path / "comparison")[0]
    detector = compared[1]["polar rm"][0].detector
    detector.save("my.model")
    app(["inspect", "my.model"], standalone_mode=False)
    assert np.array_equal(Image.open("chosen-patches.png"), draw_patches(detector))


def test_a_polar_patch_is_a_slice_of_an_annulus_also_across_the_seam():
    x, y = patch_outline(View("polar", 12, 4, 2.0, 2.0), np.array([10, 1, 3, 2])).T
    assert set(np.hypot(x, y).round(6)) == {0.25, 0.75}
    angles = np.degrees(np.arctan2(y, x))
    assert (angles.min(), angles.max()) == pytest.approx((-60, 30))


def test_the_mean_bubble_has_a_dark_rim(compared):
    mean_object = compared[1]["polar rm"][0].detector.mean_object[:, :, 0]
    assert mean_object[16, 9] < 0.8 * mean_object[16, 1]
