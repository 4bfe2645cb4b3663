"""Training a grid of variants on the same samples over several seeds, and keeping each finished run."""

import hashlib
import itertools
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from covcascade import __version__, synthetic
from covcascade.applications.batch.cluster import map_tasks
from covcascade.descriptors.catalogue import DESCRIPTORS
from covcascade.detection.model_file import read_record, write_record
from covcascade.errors import InputError
from covcascade.evaluation.comparison_report import write_comparison_report
from covcascade.evaluation.outcome import Outcome, cpu_clock, measure
from covcascade.io.labels import read_labels, select_classes
from covcascade.io.results import check_output, write_table
from covcascade.parallel import ordered_map, thread_count
from covcascade.recipes.train import RECIPES, train_detector
from covcascade.records import require
from covcascade.scenes import LabelledSet, Scene
from covcascade.training.run import Run
from covcascade.training.settings import STAGE_OPTIONS, Settings, StageRule, settings_from

TABLE, REPORT, RUNS = "runs.csv", "report.html", "runs"
_AXES = ("recipe", "geometry", "color", "descriptor", "features")
_DEFAULT_GRID = {"recipe": "paper", "geometry": "straight,polar", "descriptor": "covariance"}


def compare(
    data: str | Path | LabelledSet,
    test: str | Path | LabelledSet,
    output: str | Path,
    *,
    seeds: int = 3,
    classes: Sequence[str] | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Callable[[str], object] = len,
    **options: Any,
) -> dict[str, list[Outcome]]:
    """Train every variant with the seeds 0 to `seeds` - 1, and score it on `test`.

    `options` are those of `covcascade.train`. Each of `recipe`, `geometry`, `color`, `descriptor` and
    `features` may list several values, and every combination is a variant. The variants of one seed get the
    same objects, jitter and first negatives; later negatives are each cascade's own false alarms.

    Writes runs.csv and report.html in the folder `output`, and returns each variant's outcomes by name.
    Finished runs stay in that folder, and serve again for the same pixels, labels and settings.
    """
    require(seeds >= 1, "a comparison needs at least one seed")
    thread_count(jobs)
    variants = _variants({name: value for name, value in options.items() if value is not None})
    folder, sets = Path(output), [_labelled(data, "train", classes), _labelled(test, "test", classes)]
    require(any(len(scene.boxes) for scene in sets[1].scenes), f"{sets[1].source}: it has no objects to find")
    for name in (TABLE, REPORT):
        check_output(folder / name, [labelled.source for labelled in sets])
    fingerprints = [_fingerprint(labelled, jobs) for labelled in sets]
    plan = [(name, replace(each, seed=seed)) for seed in range(seeds) for name, each in variants.items()]
    keys = {settings: _digest(__version__, fingerprints, settings) for _, settings in plan}
    paths = {settings: folder / RUNS / f"{key}.run" for settings, key in keys.items()}
    done: dict[Settings, Outcome] = {}
    for settings, path in paths.items():
        with suppress(InputError):  # A run that is missing or damaged is made again.
            done[settings] = read_record(Outcome, path)

    waiting = {settings: name for name, settings in plan if settings not in done}
    reused = f"; {len(done)} more are reused from {folder / RUNS}" if done else ""
    progress(f"Runs to train: {len(waiting)}{reused}")
    # Here, runs take turns on all threads, so that Ctrl-C stops at once. A cluster runs one on each thread.
    task = partial(_run, sets[0], sets[1], 1 if scheduler else jobs)
    for settings, outcome in map_tasks(task, waiting, 1, scheduler, in_order=False) if waiting else ():
        write_record(outcome, paths[settings])
        done[settings] = outcome
        _write_runs(folder / TABLE, [(*run, done[run[1]]) for run in plan if run[1] in done])
        progress(f"Run {len(done)} of {len(plan)}: {waiting[settings]}, seed {settings.seed}")

    _write_runs(folder / TABLE, [(*run, done[run[1]]) for run in plan])
    results = {name: [done[settings] for own, settings in plan if own == name] for name in variants}
    write_comparison_report(
        folder / REPORT, f"Trained on {sets[0].source}, tested on {sets[1].source}", results
    )
    return results


def _variants(options: dict[str, Any]) -> dict[str, Settings]:
    require("seed" not in options, "a comparison takes a number of `seeds`, not one `seed`")
    options = _DEFAULT_GRID | options
    grid = {axis: _listed(options[axis], axis) for axis in _AXES if axis in options}
    variants = {}
    for values in itertools.product(*grid.values()):
        chosen = options | dict(zip(grid, values, strict=True))
        require(
            chosen["recipe"] in RECIPES,
            f"the recipe is one of {', '.join(RECIPES)}, not {chosen['recipe']!r}",
        )
        # An option goes to the variants that have a use for it.
        if chosen["descriptor"] in DESCRIPTORS and not DESCRIPTORS[chosen["descriptor"]].has_order:
            chosen["order"] = None
        if chosen["recipe"] != "paper":
            chosen |= dict.fromkeys(STAGE_OPTIONS)
        shown = [value for value in values if value != "paper" or len(grid["recipe"]) > 1]
        variants[" ".join(shown)] = settings_from(chosen)
    return variants


def _listed(values: str | Sequence[str], axis: str) -> list[str]:
    words = (values if isinstance(values, str) else ",".join(values)).replace(",", " ").split()
    require(words, f"{axis} lists no value")
    return list(dict.fromkeys(words))


def _labelled(data: str | Path | LabelledSet, split: str, classes: Sequence[str] | None) -> LabelledSet:
    labelled = data if isinstance(data, LabelledSet) else read_labels(data, split=split)
    return select_classes(labelled, classes) if classes else labelled


def _digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:24]


def _fingerprint(labelled: LabelledSet, jobs: int | None) -> str:
    def of_scene(scene: Scene) -> str:
        labels = scene.boxes, scene.classes, scene.objects.polygons.vertices, scene.ignored, scene.complete
        arrays = map(np.ascontiguousarray, (scene.load(), *labels))
        return _digest(
            [(each.shape, each.dtype.str, hashlib.sha256(each.data).hexdigest()) for each in arrays]
        )

    scenes = list(ordered_map(of_scene, labelled.scenes, jobs))
    return _digest(scenes, labelled.class_names, labelled.min_size, labelled.crops)


def _run(
    data: LabelledSet, test: LabelledSet, jobs: int | None, settings: Settings
) -> tuple[Settings, Outcome]:
    _warm_up(replace(settings, seed=0))
    clock = cpu_clock(jobs)
    started = clock()
    detector = train_detector(data, Run(settings, jobs, None), None)
    return settings, measure(detector, test, clock() - started, jobs)


@cache
def _warm_up(settings: Settings) -> None:
    """Compile and import what a run needs, so that the first run's times are like the others'."""
    brief = (
        {"stages": 2, "rule": StageRule(candidates=1, max_learners=1)} if settings.recipe == "paper" else {}
    )
    scenes = synthetic.micrographs(1, shape=(96, 96))
    detector = train_detector(scenes, Run(replace(settings, time=0.1, **brief), 1, None), None)  # type: ignore[arg-type]
    detector.detect(scenes.scenes[0].load(), jobs=1)


def _write_runs(path: Path, runs: list[tuple[str, Settings, Outcome]]) -> None:
    rows = []
    for name, settings, outcome in runs:
        axes = [getattr(settings, axis) or getattr(outcome.detector, axis, "") for axis in _AXES]
        rows.append([name, *axes, settings.seed, *(float(f"{value:.5g}") for _, value in outcome.figures)])
    write_table(path, ["variant", *_AXES, "seed", *dict(runs[0][2].figures)], rows)
