"""The grid, the view and the rule of each stage of the paper's cascade."""

from dataclasses import replace

import numpy as np

from covcascade.imaging.views import View
from covcascade.recipes.paper.model import PaperCascade
from covcascade.training.settings import Settings, StageRule
from covcascade.training.training_set import TrainingSet
from covcascade.training.views import CROP_EXTENT, fitting_stride, lattice_view, view_for

_CELLS, _CELLS_IF_LARGE, _LARGE = 7, 8.5, 25
"""Along a view's side. Only objects of `_LARGE` pixels have the detail for the second."""
_EXTENT, _EXHAUSTIVE_EXTENT = 1.35, 1.5
_FIRST_COARSE = ((3, 0.16), (3, 0.24), (5, 0.48), (5, 0.8))
"""Most windows meet only these stages. Each has its cells, and its part of the usual cap on learners."""
_FIRST_STRAIGHT = ((0, 0.4), (5, 0.48), (5, 0.8))
"""Those of straight windows. With 0, a cell is as large as the stride, so that windows share integrals."""
_FIRST_FINE = (5, 0.48)
"""The same for the stage that all children meet. Large objects keep their cells there."""
_FEWEST_FINE = 3


def _by_labels(data: TrainingSet, few: float, many: float) -> float:
    """Rates that were measured on few objects flatter a stage, so the search must then be more lenient."""
    return float(np.interp(len(data.objects), (1000, 3000), (few, many)))


def stride_for(data: TrainingSet) -> float:
    return fitting_stride(_by_labels(data, 0.29, 0.34), data.aspect)


def few_enough(data: TrainingSet) -> float:
    """With no more of the background left on the coarse grid, the next stage is a fine one."""
    return _by_labels(data, 0.04, 0.012)


def has_enough(cascade: PaperCascade, data: TrainingSet) -> bool:
    """Whether more fine stages would cost time and add no accuracy."""
    fine = len(cascade.fine_stages) if cascade.coarse_stages else 0
    return fine >= _FEWEST_FINE and len(cascade.stages) >= _by_labels(data, 9, 17)


def plan_stage(
    cascade: PaperCascade, is_coarse: bool, data: TrainingSet, settings: Settings, descriptor_length: int
) -> tuple[View, StageRule]:
    """For the stage that comes next."""
    geometry, spectral = settings.geometry or "straight", settings.descriptor in (None, "covariance")
    number, rule = len(cascade.stages), settings.rule or StageRule()
    if not (is_coarse or cascade.coarse_stages):
        extent = CROP_EXTENT if data.crops else _EXHAUSTIVE_EXTENT
        return view_for(geometry, data.aspect, _CELLS, extent, spectral), rule
    cells, part = _CELLS_IF_LARGE if data.typical_size >= _LARGE else _CELLS, 1.0
    first = _FIRST_STRAIGHT if geometry == "straight" else _FIRST_COARSE
    if is_coarse and number < len(first):
        cells, part = first[number]
    elif not (is_coarse or cascade.fine_stages):
        cells, part = cells if cells > _CELLS else _FIRST_FINE[0], _FIRST_FINE[1]
    if cells:
        view = view_for(geometry, data.aspect, cells, _EXTENT, spectral)
    else:
        view = lattice_view(data.aspect, stride_for(data), _EXTENT, spectral)
    cap = rule.learner_cap(descriptor_length)
    if part < 1:
        cap = min(cap, round(part * StageRule().learner_cap(descriptor_length)))
    if not is_coarse:
        return view, replace(rule, max_learners=cap)
    # An object has several coarse windows, so the loss of one rarely loses the object.
    return view, StageRule(_by_labels(data, 0.985, 0.975), 0.99, 0, rule.candidates, cap)
