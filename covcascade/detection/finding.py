"""One scan of one pyramid, from windows to finished objects."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from covcascade.detection.finder import Finder
from covcascade.detection.grid import ScanRegion
from covcascade.detection.model_file import read_record
from covcascade.detection.suppression import suppress_by_outline
from covcascade.detections import Detections
from covcascade.geometry.boxes import box_areas
from covcascade.imaging.pyramid import Pyramids
from covcascade.outlining.outliner import Outliner

GENERAL_OUTLINER = Path(__file__).parents[1] / "models" / "general.outliner"
_SURE_QUALITY, _QUALITY_POWER = 0.9, 2.0
_BOX_SHARE = 0.6
_FAINTEST = 0.05
"""Weaker candidates are not worth an outline."""


@cache
def general_outliner() -> Outliner:
    return read_record(Outliner, GENERAL_OUTLINER)


def find_objects(
    finder: Finder,
    outliner: Outliner | None,
    pyramids: Pyramids,
    region: ScanRegion,
    min_score: float = 0.0,
    outlines: bool = False,
    jobs: int | None = 1,
    weigh: Callable[[Detections], Detections] | None = None,
) -> Detections:
    """In order of falling score, and cut to the picture as labels are.

    A model's own `outliner` also judges and suppresses. With `outlines` the general one only draws.
    `weigh` may lower the finished scores.
    """
    found = (
        finder.find(pyramids, region, jobs) if outliner is None else finder.candidates(pyramids, region, jobs)
    )
    height, width = pyramids.shapes[region.picture].tolist()
    found = replace(found, boxes=found.boxes.clip(0, (width, height, width, height)))
    found = found[
        (box_areas(found.boxes) > 0) & (found.scores >= max(min_score, _FAINTEST if outliner else 0))
    ]
    if outliner:
        found, qualities = outliner.outline(pyramids, region.picture, found, jobs)
        scores = found.scores * np.minimum(qualities / _SURE_QUALITY, 1) ** _QUALITY_POWER
        found = suppress_by_outline(replace(found, scores=scores)[box_areas(found.boxes) > 0], finder.nesting)
    found = weigh(found) if weigh else found
    return (
        held_to_boxes(general_outliner().outline(pyramids, region.picture, found, jobs)[0], found)
        if outlines and not outliner
        else found
    )


def held_to_boxes(outlined: Detections, found: Detections, share: float = _BOX_SHARE) -> Detections:
    """Each outline stretched to its detector's box, which has learnt where these objects' labels end."""
    assert outlined.outlines is not None
    vertices, owners = outlined.outlines.vertices, outlined.outlines.owners
    own, target = outlined.boxes, outlined.boxes + (found.boxes - outlined.boxes) * share
    gains = (target[:, 2:] - target[:, :2]) / np.maximum(own[:, 2:] - own[:, :2], 1e-9)
    moved = (vertices - own[owners, :2]) * gains[owners] + target[owners, :2]
    return replace(found, boxes=target, outlines=replace(outlined.outlines, vertices=moved))
