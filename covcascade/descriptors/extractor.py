"""Many patch descriptors of many windows at once."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, pairwise

import numpy as np

from covcascade.descriptors.base import Descriptor
from covcascade.imaging.integrals import Integrator, join_lookups
from covcascade.imaging.pyramid import Pyramids
from covcascade.imaging.views import View
from covcascade.parallel import spans
from covcascade.records import record, require, require_array
from covcascade.simd import Workspace, padded, workspace

CHUNK = 112
"""Windows that are described at once, in the cache. An odd count of vectors spreads rows over its sets."""
_MAX_VALUES = 2**17


@record("patch-group")
class PatchGroup:
    """One descriptor, of some patches of one view."""

    view: View
    descriptor: Descriptor
    patches: np.ndarray
    """(n, 4): column, row, columns, rows."""
    references: np.ndarray

    def __post_init__(self) -> None:
        count = len(self.patches)
        require_array(self.patches, np.int32, (count, 4), "patches")
        require_array(self.references, np.float32, (count, *self.descriptor.reference_shape), "references")
        require(self.view.holds(self.patches), "a patch lies outside its view")
        require(0 < count * len(self.descriptor.averages) <= _MAX_VALUES, "bad number of patches")

    @property
    def length(self) -> int:
        return len(self.patches) * self.descriptor.length


@record("feature-spec")
class FeatureSpec:
    """All that decides which numbers a network is given for a window."""

    aspect: float
    """The window's width over its height."""
    color: str
    groups: tuple[PatchGroup, ...]
    centre: np.ndarray
    scale: np.ndarray
    """Descriptors enter as (vector - centre) * scale."""


def _runs(lengths: Iterable[int]) -> list[slice]:
    return [slice(*ends) for ends in pairwise(accumulate(lengths, initial=0))]


class FeatureExtractor:
    """Describes windows by the groups' vectors, end to end. Probes of one view share its integrals."""

    def __init__(self, groups: Sequence[PatchGroup]) -> None:
        self.length = sum(group.length for group in groups)
        outputs = _runs(group.length for group in groups)
        self._views = []
        for view in dict.fromkeys(group.view for group in groups):
            own, rows = zip(
                *(each for each in zip(groups, outputs, strict=True) if each[0].view == view), strict=True
            )
            integrator = Integrator(view, [each for group in own for each in group.descriptor.averages])
            lookups = [
                integrator.lookup(group.descriptor.averages, np.vstack([view.whole, group.patches]))
                for group in own
            ]
            inputs = _runs(len(lookup.starts) - 1 for lookup in lookups)
            self._views.append((integrator, join_lookups(lookups), list(zip(own, inputs, rows, strict=True))))

    def describe(self, pyramids: Pyramids, windows: np.ndarray, out: np.ndarray, room: Workspace) -> None:
        """Fill the first `length` rows of `out`, which has a column a window, in whole vectors."""
        count = out.shape[1]
        for integrator, lookup, members in self._views:
            averages = integrator.averages(pyramids, windows, lookup, room)
            for group, inputs, outputs in members:
                patches = len(group.patches)
                group.descriptor.describe(
                    averages[inputs].reshape(patches + 1, -1, count),
                    group.references,
                    out[outputs].reshape(patches, -1, count),
                )

    def chunks(
        self, pyramids: Pyramids, windows: np.ndarray, room: Workspace, rows: int | None = None
    ) -> Iterator[tuple[slice, np.ndarray]]:
        """Parts of `windows`, each described in the first of `rows` rows of an array that is reused."""
        for part in spans(len(windows), CHUNK):
            vectors = room.floats("vectors", rows or self.length, padded(part.stop - part.start))
            self.describe(pyramids, windows[part], vectors, room)
            yield part, vectors

    def vectors(self, pyramids: Pyramids, windows: np.ndarray) -> np.ndarray:
        """(length, windows in whole vectors)."""
        vectors = np.empty((self.length, padded(len(windows))), np.float32)
        with workspace() as room:
            for part, chunk in self.chunks(pyramids, windows, room):
                vectors[:, part.start : padded(part.stop)] = chunk
        return vectors
