import os
from pathlib import Path

import pytest
from hypothesis import settings

import covcascade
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


@pytest.fixture(scope="session")
def detector():
    """A small model of synthetic bubbles."""
    return covcascade.train(micrographs(8, seed=1), time=6)


@pytest.fixture(scope="session")
def model_path(detector, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "bubbles.model"
    detector.save(path)
    return path
