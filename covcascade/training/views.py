"""Views that fit the objects' shape."""

import math

from covcascade.imaging.views import View

CROP_EXTENT = 0.9
"""A view of a crop stays inside it, even when it is jittered."""


def fitting_stride(stride: float, aspect: float) -> float:
    """Shorter for slender objects, which a scan must not step over."""
    return max(stride * min(1.3 * math.sqrt(min(aspect, 1 / aspect)), 1), 0.1)


def lattice_view(aspect: float, cell: float, extent: float, spectral: bool) -> View:
    """A straight view of square cells of side `cell`, which windows that lie as far apart can share."""
    columns, rows = (max(round(side / cell), 2) for side in _sides(aspect, extent))
    return View("straight", columns, rows, columns * cell, rows * cell, spectral)


def view_for(geometry: str, aspect: float, cells: float, extent: float, spectral: bool) -> View:
    """About `cells` squared cells, over a window `extent` times the object's size."""
    width, height = _sides(aspect, extent)
    if geometry == "polar":
        rings = max(round(cells * 0.6), 1)
        return View(geometry, 4 * round(cells**2 / rings / 4), rings, width, height, spectral)
    shape = math.sqrt(width / height)
    return View(geometry, max(round(cells * shape), 2), max(round(cells / shape), 2), width, height, spectral)


def _sides(aspect: float, extent: float) -> tuple[float, float]:
    """The margin is equally wide all round, so a slender object has context on its long sides too."""
    root = math.sqrt(aspect)
    narrow = min(root, 1 / root)
    margin = (extent - 1) * (math.sqrt(narrow) if extent > 1 else narrow)
    return root + margin, 1 / root + margin
