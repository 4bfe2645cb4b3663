"""The names that shapes have, and the classes that they come to."""

from collections.abc import Iterable

import numpy as np

from covcascade.io.files import natural_order
from covcascade.io.labels.locate import folded

DEFAULT_CLASS = "object"
MAX_CLASSES = 100_000
IGNORE_MARK, COMPLETE_MARK = "__ignore__", "__labelled__"

_COMPLETE_MARKS = (COMPLETE_MARK, "__labeled__", "__background__")


def marks_complete(label: str) -> bool:
    """Whether a shape of this name is a region in which every object is labelled."""
    return label.strip().lower() in _COMPLETE_MARKS


class Labels:
    """Numbers each name as it first comes. Names that differ only in case are one class."""

    def __init__(self, declared: Iterable[str]) -> None:
        self.numbers: dict[str, int] = {}
        for label in declared:
            if not marks_complete(label):
                self.number(label)
        self._declared_count = len(self.numbers)

    def number(self, label: str) -> int:
        if len(self.numbers) >= MAX_CLASSES and label not in self.numbers:
            raise ValueError(f"it is over the limit of {MAX_CLASSES:,} classes")
        return self.numbers.setdefault(label, len(self.numbers))

    def _spellings(self) -> list[str]:
        return [label.strip() or DEFAULT_CLASS for label in self.numbers]

    def firsts(self) -> np.ndarray:
        """For each name, the number of the first of its class."""
        seen: dict[str, int] = {}
        return np.array(
            [seen.setdefault(folded(name), n) for n, name in enumerate(self._spellings())], np.intp
        )

    def respelt(self) -> list[str]:
        """The names that are merged into another."""
        names = self._spellings()
        return [name for name, first in zip(names, self.firsts(), strict=True) if name != names[first]]

    def classes(self, used: np.ndarray) -> tuple[tuple[str, ...], np.ndarray]:
        """Declared names in their order, then those in use, sorted; and the class of each of `used`."""
        spellings = self._spellings()
        merged = [spellings[first] for first in self.firsts()]
        others = sorted((merged[number] for number in np.flatnonzero(np.bincount(used))), key=natural_order)
        names = tuple(dict.fromkeys(merged[: self._declared_count] + others))
        places = {name: place for place, name in enumerate(names)}
        return names or (DEFAULT_CLASS,), np.array([places.get(name, 0) for name in merged], np.intp)[used]
