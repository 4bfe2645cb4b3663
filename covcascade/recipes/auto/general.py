"""The shipped general model, which knows what an object of any kind looks like."""

from functools import cache
from pathlib import Path

import numpy as np

import covcascade.descriptors.catalogue  # noqa: F401  (Registers the records that the file names.)
from covcascade.detection.detector import Detector
from covcascade.detection.model_file import read_record
from covcascade.imaging.pyramid import Pyramids
from covcascade.recipes.auto.model import AutoCascade

GENERAL_MODEL = Path(__file__).parents[2] / "models" / "objects.model"


@cache
def general_cascade() -> AutoCascade:
    finder = read_record(Detector, GENERAL_MODEL).finder
    assert isinstance(finder, AutoCascade)
    return finder


def general_embedding(pyramids: Pyramids, windows: np.ndarray) -> np.ndarray:
    """(windows, features): what its network makes of each window."""
    return np.sqrt(general_cascade().network.hidden_values(pyramids, windows))
