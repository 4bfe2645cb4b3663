"""Views that fit the objects' shape."""

import math

from covcascade.imaging.views import View

CROP_EXTENT = 0.9
"""A view of a crop stays inside it, even when it is jittered."""


def view_for(geometry: str, aspect: float, cells: int, extent: float, spectral: bool) -> View:
    """About `cells` squared cells, over a window `extent` times the object's size.

    The margin is equally wide all round, so a slender object has context on its long sides too.
    """
    root = math.sqrt(aspect)
    narrow = min(root, 1 / root)
    margin = (extent - 1) * (math.sqrt(narrow) if extent > 1 else narrow)
    width, height = root + margin, 1 / root + margin
    if geometry == "polar":
        rings = max(round(cells * 0.6), 1)
        return View(geometry, 4 * round(cells**2 / rings / 4), rings, width, height, spectral)
    shape = math.sqrt(width / height)
    return View(geometry, max(round(cells * shape), 2), max(round(cells / shape), 2), width, height, spectral)
