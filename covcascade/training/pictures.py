"""Decoding a set's images into the one buffer that training samples from."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from covcascade.detection.grid import Box, whole_picture
from covcascade.geometry.boxes import box_centres
from covcascade.imaging.blank import Content
from covcascade.imaging.exposures import best_exposure, find_exposures
from covcascade.imaging.pyramid import Pyramids, build_pyramid, join_pyramids
from covcascade.imaging.windows import octave_for
from covcascade.parallel import ordered_map, thread_count
from covcascade.scenes import Scene
from covcascade.training import pieces
from covcascade.training.channel_choice import Look
from covcascade.training.pieces import Budget
from covcascade.training.run import Run

_DECODED_PIXELS = 60_000_000
"""The most pyramid pixels of pictures that wait to be stored."""
_ENOUGH_OBJECTS = 250


class Pictures(NamedTuple):
    """A piece is what `Pyramids` calls a picture: a whole scene or, in a large set, a part of one."""

    pyramids: Pyramids
    scenes: np.ndarray
    """The scene of each piece."""
    areas: dict[int, Box]
    """What can be scanned, by piece."""
    object_pieces: np.ndarray
    """The piece that shows each object of the scenes that were loaded."""
    blank_has_objects: bool

    @property
    def scene_count(self) -> int:
        return int(self.scenes[-1]) + 1

    @property
    def scene_shapes(self) -> np.ndarray:
        return self.pyramids.shapes[np.searchsorted(self.scenes, np.arange(self.scene_count))]


def load_pictures(scenes: Sequence[Scene], look: Look, smallest: float, run: Run) -> Pictures:
    """All the scenes or, under a time budget, as many as take a quarter of it."""
    first_octave = octave_for(smallest * pieces.FINEST_STEP)
    typical = look.typical_pixels * 4 / 3 / 4**first_octave
    boxes = np.concatenate([scene.boxes for scene in scenes])
    budget, fits = (
        Budget.plan(boxes, len(scenes), typical),
        typical * len(scenes) <= pieces.MAX_PYRAMID_PIXELS,
    )
    threads = min(max(int(_DECODED_PIXELS / look.typical_pixels / 3), 1), thread_count(run.jobs))
    owners: list[int] = []
    areas, object_pieces, blanks, rng = {}, [], [], run.rng(5)

    def build(scene: Scene) -> tuple[Pyramids, bool]:
        picture = look.render(scene)
        exposure = best_exposure(find_exposures(*picture), scene.boxes)
        whole = build_pyramid(picture.pixels, look.color, exposure.levels, run.jobs if threads == 1 else 1)
        return whole.without_octaves_below(first_octave), exposure.content == Content.NOTHING

    def parts() -> Iterator[Pyramids]:
        total = objects = 0
        area: Box | None
        for number, (whole, blank) in enumerate(ordered_map(build, scenes, threads)):
            run.report("data", number / len(scenes))
            if run.spent > 0.25 and objects >= _ENOUGH_OBJECTS:
                return
            own, first = scenes[number].boxes, len(owners)
            has_room = total + len(whole.pixels) <= pieces.MAX_PYRAMID_PIXELS
            if (fits and has_room) or len(whole.pixels) <= budget.pixels_around(own):
                kept, area, places = (
                    [whole],
                    whole_picture(whole.shapes, 0, (0, 0)).area,
                    np.zeros(len(own), int),
                )
            else:
                with_tile = number % budget.tile_every == 0 and total < pieces.MAX_PYRAMID_PIXELS
                kept, area, places = _cut(whole, own, budget, rng if with_tile else None)
            if area:
                areas[first] = area
            owners.extend([number] * len(kept))
            object_pieces.append(first + places)
            blanks.append(blank and len(own) > 0)
            total, objects = total + sum(len(part.pixels) for part in kept), objects + len(own)
            yield from kept

    pyramids = join_pyramids(parts())
    return Pictures(pyramids, np.array(owners), areas, np.concatenate(object_pieces), any(blanks))


def _cut(
    whole: Pyramids, boxes: np.ndarray, budget: Budget, rng: np.random.Generator | None
) -> tuple[list[Pyramids], Box | None, np.ndarray]:
    """The pieces of a scene, the first one's area to scan, and the piece of each object."""
    # A scene without a tile keeps its coarsest octave, so that every scene has a piece.
    first, area = budget.tile(whole, boxes, rng) if rng else (whole.without_octaves_below(-1), None)
    centres, places = box_centres(boxes), np.zeros(len(boxes), int)
    outside = ~((centres >= area[:2]) & (centres <= area[2:])).all(axis=1) if area else places == 0
    places[outside] = 1 + np.arange(outside.sum())
    return [first, *budget.surroundings(whole, boxes[outside])], area, places
