"""Making one ring an object from the polygons of its parts and holes."""

import numpy as np

from covcascade.geometry.boxes import box_areas, box_centres
from covcascade.geometry.outlines import Outlines

_VERTICES_TRIED = 16


def nesting_depths(rings: Outlines, owners: np.ndarray | int = 0) -> np.ndarray:
    """How many other rings of the same owner enclose each ring."""
    depths = np.zeros(len(rings), np.intp)
    if len(rings) < 2:
        return depths
    from covcascade.geometry.overlap import BoxIndex

    boxes, areas = rings.boxes, rings.areas
    pairs = BoxIndex(boxes, owners).pairs(boxes, owners)
    inner, outer = pairs.first, pairs.second
    is_smaller = (areas[inner] < areas[outer]) | ((areas[inner] == areas[outer]) & (inner > outer))
    for first, second in np.stack([inner, outer], 1)[is_smaller & (pairs.cover > 1 - 1e-9)].tolist():
        from skimage.measure import points_in_poly

        ring = rings[first]
        depths[first] += points_in_poly(ring[:: 1 + len(ring) // _VERTICES_TRIED], rings[second]).all()
    return depths


def joined(rings: Outlines, owners: np.ndarray, count: int) -> Outlines:
    """An outline for each of `count` objects, given the object that each ring belongs to.

    Holes are dropped, and a bridge of no width joins separate parts, which keeps their area.
    A ring with no area is no outline, and nor is a lone upright rectangle, which the box states.
    """
    rings = _without_closing_vertices(rings)
    areas = rings.areas
    kept = areas > 0
    shared = np.flatnonzero(kept & (np.bincount(owners[kept], minlength=count) > 1)[owners])
    kept[shared] = nesting_depths(rings[shared], owners[shared]) == 0
    is_part = (np.bincount(owners[kept], minlength=count) > 1)[owners]
    whole = np.flatnonzero(kept & ~is_part & (areas < box_areas(rings.boxes) * (1 - 1e-4)))
    parts = np.flatnonzero(kept & is_part)
    places = np.full(count, len(rings))
    places[owners[whole]] = whole
    pool = [rings, Outlines.absent(1)]
    if len(parts):
        parts = parts[np.lexsort((box_centres(rings[parts].boxes).sum(axis=1), owners[parts]))]
        pool.append(_bridged(rings[parts], owners[parts]))
        places[np.unique(owners[parts])] = len(rings) + 1 + np.arange(len(pool[-1]))
    return rings if np.array_equal(places, np.arange(len(rings))) else Outlines.concatenate(pool)[places]


def _without_closing_vertices(rings: Outlines) -> Outlines:
    """Some formats repeat the first vertex at the end."""
    is_closed = rings.counts > 1
    firsts, lasts = rings.starts[:-1][is_closed], rings.starts[1:][is_closed] - 1
    is_closed[is_closed.copy()] = (rings.vertices[firsts] == rings.vertices[lasts]).all(axis=1)
    if not is_closed.any():
        return rings
    vertices = np.delete(rings.vertices, rings.starts[1:][is_closed] - 1, axis=0)
    return Outlines.from_counts(vertices, rings.counts - is_closed)


def _nearest_vertices(rings: Outlines, targets: np.ndarray) -> np.ndarray:
    """The place on each ring of the vertex that is nearest to its target."""
    owners, firsts = rings.owners, rings.starts[:-1]
    distances = np.square(rings.vertices - targets[owners]).sum(axis=1)
    nearest = np.flatnonzero(distances == np.minimum.reduceat(distances, firsts)[owners])
    return nearest[np.searchsorted(nearest, firsts)] - firsts


def _bridged(rings: Outlines, owners: np.ndarray) -> Outlines:
    """For each run of equal owners, a walk out along one side of its rings and back along the other."""
    firsts, counts = rings.starts[:-1], rings.counts
    is_first = np.diff(owners, prepend=-1) != 0
    is_last = np.roll(is_first, -1)
    exits = _nearest_vertices(rings, np.roll(box_centres(rings.boxes), -1, axis=0))
    entries = _nearest_vertices(rings, np.roll(rings.vertices[firsts + exits], 1, axis=0))
    entries, exits = np.where(is_first, exits, entries), np.where(is_last, entries, exits)
    (x, y), (next_x, next_y) = rings.vertices.T, rings.successors.T
    directions = np.where(np.bincount(rings.owners, (x + next_x) * (next_y - y)) < 0, -1, 1)
    steps_out = (exits - entries) * directions % counts
    # Each ring gives two legs. The rings at the two ends are walked whole, on the way back.
    lengths = np.concatenate([np.where(is_first | is_last, 0, steps_out + 1), counts - steps_out + 1])
    numbers = np.arange(len(rings))
    order = np.lexsort((np.concatenate([numbers, 2 * len(rings) - numbers]), np.tile(owners, 2)))
    legs = np.repeat(order, lengths[order])
    steps = np.arange(len(legs)) - np.repeat(np.cumsum(lengths[order]) - lengths[order], lengths[order])
    ring = legs % len(rings)
    rows = firsts[ring] + (np.concatenate([entries, exits])[legs] + steps * directions[ring]) % counts[ring]
    return Outlines.from_counts(rings.vertices[rows], np.bincount((np.cumsum(is_first) - 1)[ring]))
