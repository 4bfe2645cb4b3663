"""Many patch descriptors of many windows at once."""

from collections.abc import Sequence

import numpy as np

from covcascade.descriptors.base import Descriptor
from covcascade.imaging.integrals import Integrator, join_lookups
from covcascade.imaging.pyramid import Pyramids
from covcascade.imaging.views import View
from covcascade.records import record, require, require_array
from covcascade.simd import Workspace, padded

CHUNK = 240
"""Windows that are described at once. An odd count of vectors spreads rows over the cache's sets."""
_MAX_VALUES = 2**17


@record
class Probe:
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


class Bank:
    """Describes windows by the probes' vectors, end to end. Probes of one view share its integrals."""

    def __init__(self, probes: Sequence[Probe]) -> None:
        ends = np.cumsum([probe.length for probe in probes], dtype=int).tolist()
        self.length = ends[-1] if probes else 0
        self._views = []
        for view in dict.fromkeys(probe.view for probe in probes):
            members = [(probe, end) for probe, end in zip(probes, ends, strict=True) if probe.view == view]
            integrator = Integrator(
                view, [each for probe, _ in members for each in probe.descriptor.averages]
            )
            lookups = [
                integrator.lookup(probe.descriptor.averages, np.vstack([view.whole, probe.patches]))
                for probe, _ in members
            ]
            self._views.append((integrator, join_lookups(lookups), members))

    def describe(self, pyramids: Pyramids, windows: np.ndarray, out: np.ndarray, room: Workspace) -> None:
        """Fill the first `length` rows of `out`, which has a column a window, in whole vectors."""
        count = padded(len(windows))
        for integrator, lookup, members in self._views:
            averages = integrator.averages(pyramids, windows, lookup, room)
            for probe, end in members:
                patches = len(probe.patches)
                rows = (patches + 1) * len(probe.descriptor.averages)
                vectors = out[end - probe.length : end].reshape(patches, -1, count)
                probe.descriptor.describe(
                    averages[:rows].reshape(patches + 1, -1, count), probe.references, vectors
                )
                averages = averages[rows:]
