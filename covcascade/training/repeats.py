"""Finding the held-back objects that training has seen after all, in copies of their images."""

import numpy as np

from covcascade.imaging.mean_object import cell_means
from covcascade.imaging.views import View
from covcascade.imaging.windows import windows_on
from covcascade.parallel import spans
from covcascade.training.training_set import TrainingSet

_SIDE = 12
_VIEW = View("straight", _SIDE, _SIDE, 6.0, 6.0)
_SAME = 0.93
"""Two objects are one if their surroundings differ from the usual with this correlation."""
_Y, _X = np.indices((_SIDE, _SIDE)) - (_SIDE - 1) / 2
_AROUND = np.maximum(np.abs(_X), np.abs(_Y)) > 2


def repeated_objects(data: TrainingSet) -> np.ndarray:
    """Which of `all_objects` are held back and repeat a fitted or earlier one, even flipped or turned."""
    windows = windows_on(data.all_objects.boxes, data.object_pieces)
    patches = cell_means(data.pyramids, windows, _VIEW, ("c0",))[:, :, :, 0]
    held, repeated = np.flatnonzero(~data.is_fitted), np.zeros(len(windows), bool)
    order = np.where(data.is_fitted, -1, np.arange(len(windows)))
    turned = [
        np.rot90(each, turns, (1, 2)) for each in (patches[held], patches[held, ::-1]) for turns in range(4)
    ]
    # Objects of one kind look alike in any case, and so does uneven light.
    shared = [patches.mean(axis=0), *(_X**p * _Y**q for p in range(3) for q in range(3 - p))]
    usual = np.linalg.qr(np.array(shared)[:, _AROUND].T)[0]
    others, copies = _unusual(patches, usual), _unusual(np.concatenate(turned), usual)
    for part in spans(len(others), 2048):
        likeness = (copies @ others[part].T).reshape(len(turned), len(held), len(others[part])).max(axis=0)
        is_earlier = (order[part] < held[:, None]) & (
            data.object_scenes[part] != data.object_scenes[held, None]
        )
        repeated[held] |= ((likeness > _SAME) & is_earlier).any(axis=1)
    return repeated


def _unusual(patches: np.ndarray, usual: np.ndarray) -> np.ndarray:
    rows = patches[:, _AROUND]
    rest = rows - rows @ usual @ usual.T
    return (rest / (np.linalg.norm(rest, axis=1, keepdims=True) + 1e-4)).astype(np.float32)
