import os
from pathlib import Path

import pytest
from hypothesis import settings

import covcascade
from covcascade.recipes import train as recipes
from covcascade.recipes.auto import plan, train_dense_scan
from covcascade.recipes.auto import train as auto
from covcascade.synthetic import micrographs

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def benchmark_data():
    """The folder of real benchmark sets that datasets.md describes."""
    folder = Path(os.environ.get("COVCASCADE_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("the benchmark sets are absent: see datasets.md")
    return folder


def shorten_training(monkeypatch, batches):
    """Less work than by default, and still none of it decided by the clock."""
    monkeypatch.setattr(plan, "_STEPS", batches)
    monkeypatch.setattr(plan, "_WARM_STEPS", batches // 2)
    monkeypatch.setattr(recipes, "_OUTLINE_STEPS", batches // 2)
    monkeypatch.setattr(auto, "_CANDIDATE_WINDOWS", 2_000_000)
    monkeypatch.setattr(train_dense_scan, "_SAMPLES", 3000)
    monkeypatch.setattr(train_dense_scan, "_MINED_WINDOWS", 1_000_000)
    monkeypatch.setattr(train_dense_scan, "STAGES", ((16, 0.1), (24, 0.25), (24, 0.3)))


@pytest.fixture
def brief_training(monkeypatch):
    shorten_training(monkeypatch, 240)


@pytest.fixture(scope="session")
def detector():
    """A small model of synthetic bubbles."""
    with pytest.MonkeyPatch.context() as monkeypatch:
        shorten_training(monkeypatch, 500)
        return covcascade.train(micrographs(8, seed=1))


@pytest.fixture(scope="session")
def model_path(detector, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "bubbles.model"
    detector.save(path)
    return path
