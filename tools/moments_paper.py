"""Repeat the experiments of "Region moments" (Doretto and Yao) on the vehicles set."""

import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from benchmarks.papers.invariant_checks import Samples, invariant_checks
from benchmarks.papers.protocol import DataFolder
from benchmarks.papers.rotated_samples import Sheet, cut_out, read_samples
from sklearn.metrics import roc_auc_score, roc_curve
from sklearn.model_selection import GroupKFold
from threadpoolctl import threadpool_limits

import covcascade
from covcascade.cli import options
from covcascade.cli.running import run_script
from covcascade.cli.terminal import print_table, say
from covcascade.descriptors.covariance import VARIANCE_FLOOR
from covcascade.descriptors.geodesic import in_whole_vectors
from covcascade.evaluation import charts, page
from covcascade.evaluation.comparison_report import with_spread
from covcascade.recipes.svm.classifiers import Svm
from covcascade.recipes.svm.train_classifiers import fit_geodesic, fit_linear

_SYNTHETIC_ANGLES = range(0, 180, 20)
_REAL_ANGLES = np.array([0, 20, 45, 65, 90])
_FOLDS = 5
_DESCRIBE = {
    "RC": covcascade.region_covariance,
    "CM": covcascade.central_moments,
    "CMI": partial(covcascade.moment_invariants, compressed=True),
    "RM": covcascade.radial_moments,
}
_TABLE_2 = [(name, features) for features in ("anisotropic", "isotropic") for name in _DESCRIBE]
_FIGURE_2 = [(name, features) for name in ("CMI", "RM") for features in ("color", "gradients", "shape")]
_EXPERIMENTS = ("(a) Synthetic test rotations", "(b) Real test rotations", "(c) Synthetic training rotations")


@dataclass(frozen=True)
class Scores:
    """A classifier's margins, with the truth and the camera's angle for each."""

    margins: np.ndarray
    is_car: np.ndarray
    angles: np.ndarray

    def areas(self) -> tuple[float, float]:
        """The area under the ROC curve, and its spread over angle."""
        groups = self.angles == np.unique(self.angles)[:, None]
        spread = np.std([roc_auc_score(self.is_car[group], self.margins[group]) for group in groups])
        return roc_auc_score(self.is_car, self.margins), float(spread)


@dataclass(frozen=True)
class Material:
    """Cars that lie along x stand for the paper's sequence at 0°, and the others for its turned cameras."""

    level: np.ndarray
    level_sheets: list[Sheet]
    """One for each synthetic angle."""
    turned: np.ndarray
    turned_sheet: Sheet
    every: Samples
    """The training cars at all angles."""


def moments_paper(
    data: DataFolder, output: options.Folder = Path("experiments"), seeds: options.Seeds = 3
) -> None:
    """Table 2 (area under ROC ± its spread over angle), Figures 1 and 2, the SVMs' speed, and checks of CMI.

    A seed draws the background samples. The figures and the speeds are of the first.
    """
    materials = [_material(data / "vehicles", np.random.default_rng(seed)) for seed in range(seeds)]
    rows = [["Descriptor", "Length", *_EXPERIMENTS, "Greatest deviation over seeds"]]
    speeds, scores = [["SVM", "Training, s", "A test sample, ns"]], {}
    with threadpool_limits(1):
        for name, features in _TABLE_2 + _FIGURE_2:
            say(f"{name}, {features}")
            runs = [_experiments(material, name, features) for material in materials]
            length, scores[name, features], (training, testing) = runs[0]
            areas = np.array([[each.areas() for each in run[1]] for run in runs])
            cells = [f"{area:.3f} ± {spread:.3f}" for area, spread in areas.mean(axis=0)]
            deviation = areas[..., 0].std(axis=0, ddof=seeds > 1).max()
            rows.append([f"{name} {features}", str(length), *cells, f"{deviation:.3f}"])
            if features == "isotropic":
                speeds.append([name, f"{training:.3f}", f"{testing * 1e9:.0f}"])
        checks = [_checks(material) for material in materials]
    print_table(rows)
    print_table(speeds)
    checked = [[name, with_spread(np.array([each[name] for each in checks]), ".3f")] for name in checks[0]]
    print_table([["Check", "Area under ROC in (b)"], *checked])
    first = [
        _roc_chart(title, {key: scores[key][k] for key in _TABLE_2}) for k, title in enumerate(_EXPERIMENTS)
    ]
    second = [
        _roc_chart(name, {key: own[0] for key, own in scores.items() if key[0] == name})
        for name in ("CMI", "RM")
    ]
    page.write_page(
        output / "moments.html",
        "Region moments on vehicles",
        page.section("Table 2", page.table(rows)),
        page.section("The SVMs of (c), on isotropic features", page.table(speeds)),
        page.section("Figure 1", *first),
        page.section("Figure 2: feature sets, under synthetic test rotations", *second),
    )
    say(f"Wrote {output / 'moments.html'}.")


def _material(folder: Path, rng: np.random.Generator) -> Material:
    images, (training, testing) = read_samples([folder / "train.json", folder / "test.json"], rng)
    for samples in (training, testing):
        samples["angle"] = _REAL_ANGLES[np.abs(samples["angle"][:, None] - _REAL_ANGLES).argmin(axis=1)]
    level, turned = training[training["angle"] == 0], testing[testing["angle"] > 0]
    angles, counts = np.unique(turned["angle"][turned["is_car"]], return_counts=True)
    print(f"{level['is_car'].sum()} training cars at 0°; test cars at {angles.astype(int)}°: {counts}")
    sheets = [cut_out(images, level, degrees) for degrees in _SYNTHETIC_ANGLES]
    return Material(
        level, sheets, turned, cut_out(images, turned, 0), (cut_out(images, training, 0), training["is_car"])
    )


def _checks(material: Material) -> dict[str, float]:
    level = material.level_sheets[0], material.level["is_car"]
    return invariant_checks(level, material.every, (material.turned_sheet, material.turned["is_car"]))


def _experiments(
    material: Material, name: str, features: str
) -> tuple[int, list[Scores], tuple[float, float]]:
    """The descriptor's length, the scores of (a), (b) and (c), and the CPU seconds of (c)'s SVM."""
    fit, is_car, turns = (
        fit_geodesic if name == "RC" else fit_linear,
        material.level["is_car"],
        len(_SYNTHETIC_ANGLES),
    )
    level = np.stack([_columns(sheet, name, features) for sheet in material.level_sheets], axis=2)
    turned = _columns(material.turned_sheet, name, features)
    margins = np.empty(level.shape[1:])
    for fitted, held in GroupKFold(_FOLDS).split(is_car, groups=material.level["image"]):
        machine = fit(level[:, fitted, 0], is_car[fitted])
        margins[held] = _margins(machine, level[:, held].reshape(len(level), -1)).reshape(-1, turns)
    scores = [Scores(margins.ravel(), is_car.repeat(turns), np.tile(_SYNTHETIC_ANGLES, len(is_car)))]
    upright = fit(level[:, :, 0], is_car)
    started = time.thread_time()
    augmented = fit(level.reshape(len(level), -1), is_car.repeat(turns))
    training = time.thread_time() - started
    for machine in (upright, augmented):
        scores.append(Scores(_margins(machine, turned), material.turned["is_car"], material.turned["angle"]))
    vectors, started = in_whole_vectors(turned), time.thread_time()
    augmented.margins(vectors)
    return len(level), scores, (training, (time.thread_time() - started) / vectors.shape[1])


def _columns(sheet: Sheet, name: str, features: str) -> np.ndarray:
    described = sheet.describe(_DESCRIBE[name], features)
    if name != "RC":
        return described.T
    rows, columns = np.triu_indices(described.shape[1])
    return (described[:, rows, columns] + VARIANCE_FLOOR * (rows == columns)).T


def _margins(machine: Svm, columns: np.ndarray) -> np.ndarray:
    return machine.margins(in_whole_vectors(columns))[: columns.shape[1]]


def _roc_chart(title: str, curves: dict[tuple[str, str], Scores]) -> page.Html:
    figure, axes = charts.new_chart("False positive rate", "True positive rate")
    for key, scores in curves.items():
        axes.plot(*roc_curve(scores.is_car, scores.margins)[:2], label=" ".join(key))
    axes.set_title(title)
    charts.add_legend(axes)
    return page.chart(figure, f"ROC curves: {title}")


if __name__ == "__main__":
    run_script(moments_paper)
