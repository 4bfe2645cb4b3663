"""Which changes leave objects alike: can they be told from themselves turned, or recoloured?"""

import numpy as np

from covcascade.descriptors.cell_maps import window_codes
from covcascade.training.training_set import TrainingSet

_SURE = 0.9
_FOLDS = 5
_MOST_OBJECTS, _FEWEST_FOR_HUE = 600, 20


def has_up(data: TrainingSet, rng: np.random.Generator) -> bool:
    if data.aspect != 1:
        return True
    windows, cells = _some(data.object_windows, rng), 8
    turns = (np.pi / 2, np.pi)
    return len(windows) > 1 and any(_shows(data, cells, windows, "angle", turn) for turn in turns)


def has_own_hue(data: TrainingSet, rng: np.random.Generator) -> bool:
    """Whether some class has a colour of its own, or too few objects to show that it has none."""
    if data.pyramids.color == "gray":
        return True
    inside, classes = 4, data.objects.classes
    members = (_some(data.object_windows[classes == each], rng) for each in np.unique(classes))
    return any(len(own) < _FEWEST_FOR_HUE or _shows(data, inside, own, "hue", np.pi) for own in members)


def _some(windows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return windows[np.sort(rng.permutation(len(windows))[:_MOST_OBJECTS])]


def _shows(data: TrainingSet, cells: int, windows: np.ndarray, field: str, value: float) -> bool:
    """Whether nearly all the objects look different in the same way when that field has that value."""
    changed = windows.copy()
    changed[field] = value
    before, after = (
        window_codes(data.pyramids, each, 1 / 6, cells, cells)[:, : len(windows)].T
        for each in (windows, changed)
    )
    return _agreement(before.astype(float) - after) > _SURE


def _agreement(changes: np.ndarray) -> float:
    """The part of the objects that change as those of other folds do.

    Folds are runs of whole pictures, so that one picture's light or shadows don't pass for an "up".
    """
    changes = changes / (np.sqrt((changes**2).mean(axis=0)) + 1)
    folds = np.array_split(changes, min(_FOLDS, len(changes)))
    return float(
        np.mean(np.concatenate([fold @ (changes.sum(axis=0) - fold.sum(axis=0)) > 0 for fold in folds]))
    )
