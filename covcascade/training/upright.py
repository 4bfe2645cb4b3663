"""Whether objects have an "up": can they be told from themselves turned?"""

import numpy as np

from covcascade.cascade.dense import DenseScan
from covcascade.training.corpus import Corpus

_SURE = 0.9
_FOLDS = 5


def has_up(corpus: Corpus, rng: np.random.Generator) -> bool:
    if corpus.aspect != 1:
        return True
    chosen = np.sort(rng.permutation(len(corpus.objects))[:600])
    if len(chosen) < 2:
        return False
    windows, scan = corpus.object_windows[chosen], DenseScan(1 / 6, 8, 8, ())

    def seen(angle: float) -> np.ndarray:
        windows["angle"] = angle
        return scan.codes(corpus.pyramids, windows)[:, : len(windows)].T.astype(float)

    upright = seen(0)
    return max(_agreement(upright - seen(angle)) for angle in (np.pi / 2, np.pi)) > _SURE


def _agreement(changes: np.ndarray) -> float:
    """The part of the objects that change as those of other folds do.

    Folds are runs of whole pictures, so that one picture's light or shadows don't pass for an "up".
    """
    changes = changes / (np.sqrt((changes**2).mean(axis=0)) + 1)
    folds = np.array_split(changes, min(_FOLDS, len(changes)))
    return float(
        np.mean(np.concatenate([fold @ (changes.sum(axis=0) - fold.sum(axis=0)) > 0 for fold in folds]))
    )
