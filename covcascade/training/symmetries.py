"""Which changes leave objects alike: can they be told from themselves turned, mirrored or recoloured?"""

from collections.abc import Callable
from itertools import product

import numpy as np

from covcascade.descriptors.cell_maps import window_codes
from covcascade.imaging.pyramid import Pyramids
from covcascade.imaging.windows import join_windows
from covcascade.training.augment import jittered
from covcascade.training.training_set import TrainingSet

Embedding = Callable[[Pyramids, np.ndarray], np.ndarray]
"""A row of learnt features for each window."""
_SURE, _LIKELY, _THOUSANDS, _MANY_SCENES = 0.9, 0.66, (800, 4000), 20
_FOLDS = 5
_MANY, _SLENDER = 100, 2.2
_VIEWS, _ALIKE, _UNANIMOUS = 8, 0.07, 0.96
_FEWEST_FOR_UP, _FEWEST_FOR_MIRROR, _CLOSER = 8, 4, 0.9
_MOST_OBJECTS, _FEWEST_FOR_HUE = 600, 20


def has_up(data: TrainingSet, embed: Embedding, rng: np.random.Generator) -> bool:
    """Whether the objects, or those of some class, can be told from themselves turned."""
    windows, classes = data.whole().object_windows, data.all_objects.classes
    if len(windows) < _FEWEST_FOR_UP and data.aspect != 1:
        return True
    kinds = [windows[classes == each] for each in np.unique(classes)]
    by_class = [own for own in kinds if _FEWEST_FOR_UP <= len(own) < len(windows)]
    tests = list(product([windows, *by_class], (np.pi, np.pi / 2)))
    if 1 < len(windows) < _MANY:
        is_plain = len(windows) >= _FEWEST_FOR_UP and _shows(data, 8, windows, "angle", np.pi, _UNANIMOUS)
        if is_plain or _change_alike_when_upended(data, windows, embed, rng):
            return True
        # A few rods or cars often lie side by side, so only many show that they always lie one way.
        tests = tests[2 if 1 / _SLENDER < data.aspect < _SLENDER else 1 :]
    elif len(np.unique(data.object_scenes)) >= _MANY_SCENES:
        # Thousands of objects show all their angles unturned, so a weak cue such as shadows is worth keeping.
        least = np.interp(np.log(len(windows)), np.log(_THOUSANDS), (_SURE, _LIKELY))
        if _shows(data, 8, _some(windows, rng), "angle", np.pi, least):
            return True
    return any(_shows(data, 8, _some(own, rng), "angle", turn) for own, turn in tests if len(own) > 1)


def _change_alike_when_upended(
    data: TrainingSet, windows: np.ndarray, embed: Embedding, rng: np.random.Generator
) -> bool:
    """By the mean cosine between two objects' changes. The pixels of a few show only a plain up."""
    count, views = len(windows), jittered(np.tile(windows, _VIEWS), rng, 0.06, 0.12)
    views["mirror"] = np.resize([1, -1], _VIEWS).repeat(count)
    upended = views.copy()
    upended["angle"] = np.pi
    changes = embed(data.pyramids, views) - embed(data.pyramids, upended)
    changes = changes.reshape(_VIEWS, count, -1).mean(axis=0)
    changes /= np.sqrt((changes**2).mean(axis=0)) + np.abs(changes).mean() / 2 + 1e-9
    changes /= np.linalg.norm(changes, axis=1, keepdims=True) + 1e-9
    cosine = ((changes.sum(axis=0) ** 2).sum() - count) / (count * (count - 1))
    return bool(cosine > max(_ALIKE, 1 / count))


def mirror_is_another(data: TrainingSet, background: np.ndarray, rng: np.random.Generator) -> bool:
    """Whether the mirror images of some class look like another class, or like windows of `background`."""
    windows, classes = data.object_windows, data.objects.classes
    for each in np.unique(classes):
        own = _some(windows[classes == each], rng)
        if len(own) < _FEWEST_FOR_MIRROR or not _shows(data, 8, own, "mirror", -1):
            continue
        mirrored = own.copy()
        mirrored["mirror"] = -1
        others = join_windows(
            [_some(windows[classes != each], rng), _some(background, rng, 10 * _MOST_OBJECTS)]
        )
        seen, kin, rivals = (_codes(data, 8, part) for part in (mirrored, own, others))
        if len(rivals) and np.mean(_nearest(seen, rivals) < _CLOSER * _nearest(seen, kin)) > 0.5:
            return True
    return False


def has_own_hue(data: TrainingSet, rng: np.random.Generator) -> bool:
    """Whether some class has a colour of its own, or too few objects to show that it has none."""
    if data.pyramids.color == "gray":
        return True
    inside, classes = 4, data.objects.classes
    members = (_some(data.object_windows[classes == each], rng) for each in np.unique(classes))
    return any(len(own) < _FEWEST_FOR_HUE or _shows(data, inside, own, "hue", np.pi) for own in members)


def _some(windows: np.ndarray, rng: np.random.Generator, most: int = _MOST_OBJECTS) -> np.ndarray:
    return windows[np.sort(rng.permutation(len(windows))[:most])]


def _codes(data: TrainingSet, cells: int, windows: np.ndarray) -> np.ndarray:
    return window_codes(data.pyramids, windows, 1 / 6, cells, cells)[:, : len(windows)].T.astype(np.float32)


def _nearest(codes: np.ndarray, others: np.ndarray) -> np.ndarray:
    """The squared distance from each row of `codes` to the nearest row of `others`."""
    return ((others**2).sum(axis=1) - 2 * codes @ others.T).min(axis=1) + (codes**2).sum(axis=1)


def _shows(
    data: TrainingSet, cells: int, windows: np.ndarray, field: str, value: float, least: float = _SURE
) -> bool:
    """Whether nearly all the objects look different in the same way when that field has that value."""
    changed = windows.copy()
    changed[field] = value
    return bool(_agreement(_codes(data, cells, windows).astype(float) - _codes(data, cells, changed)) > least)


def _agreement(changes: np.ndarray) -> float:
    """The part of the objects that change as those of other folds do.

    Folds are runs of whole pictures, so that one picture's light or shadows don't pass for an "up".
    """
    changes = changes / (np.sqrt((changes**2).mean(axis=0)) + 1)
    folds = np.array_split(changes, min(_FOLDS, len(changes)))
    return float(
        np.mean(np.concatenate([fold @ (changes.sum(axis=0) - fold.sum(axis=0)) > 0 for fold in folds]))
    )
