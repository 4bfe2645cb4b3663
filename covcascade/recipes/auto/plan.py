"""Where the `auto` recipe starts from, and how much work it does."""

import math
from dataclasses import dataclass, replace

import numpy as np

from covcascade.detection.size_prior import SizePrior
from covcascade.geometry.boxes import log_aspects
from covcascade.imaging.windows import make_windows
from covcascade.recipes.auto.general import general_cascade
from covcascade.recipes.auto.network import Network
from covcascade.recipes.auto.patches import MOST_CELLS, straight_cells
from covcascade.training.settings import Settings
from covcascade.training.training_set import TrainingSet

_FULL_EFFORT_SECONDS = 55
_STEPS, _STEPS_AN_OBJECT, _FEWEST_STEPS = 6500, 5, 2000
_WARM_STEPS, _WARM_STEPS_AN_OBJECT, _FEWEST_WARM_STEPS = 4200, 5, 400
_RATE, _DECAY_OBJECTS = 1.5e-3, 1500
_WARM_RATES, _WARM_DECAYS = (5e-4, 9e-4), (1.0, 0.1)
"""For 20 objects and for hundreds. A strong decay keeps few objects from being learnt by heart."""
_FEW_OBJECTS, _MOST_UPRIGHT, _SQUARISH = 700, 2500, 1.45
_SHARE_BEFORE_OUTLINES = 0.8
"""An outliner makes boxes exact, which the last steps would be for."""
_MOST_SLENDER = 3.0
RESHAPING, _VARIED_SHAPES, _FEWEST_FOR_SHAPES = 0.7, 0.22, 100
_INVERTING, _CROWDED, _TRIED_PLACES = 0.07, (0.17, 0.25), 10_000
_CUT_PIXELS, _CUT_SHARE = 1.5, 0.1
_LEAST_EFFORT, _RETREAT = 0.1, 0.18


@dataclass(frozen=True)
class Plan:
    start: Network | None
    effort: float
    """The part of the full number of samples and trees that the stages before the network get."""
    steps: float
    rate: float
    decay: float
    start_classes: tuple[int, ...] = ()
    """For each class, its number in `start`, if that knows them."""
    retreat: float = 0.0
    """The part of the way that the weights go back to `start` at the end, to keep more of what it knew."""
    wants_pose: bool = False


def suits_general_model(data: TrainingSet, settings: Settings) -> bool:
    """Whether its window and descriptors can serve."""
    chosen = (
        settings.geometry
        or settings.descriptor
        or settings.features
        or settings.order
        or settings.feature_spec
    )
    most = _SQUARISH if data.labelled_count > _FEW_OBJECTS else _MOST_SLENDER
    fits = 1 / most < data.aspect < most and data.pyramids.color != "rgb" and not data.crops
    return settings.recipe == "auto" and fits and not chosen


def starts_from_general_model(data: TrainingSet, settings: Settings) -> bool:
    """With many small or grey objects, a network of their own does as well and detects faster.

    With thousands of upright ones it does better.
    """
    is_as_costly = straight_cells(data) == MOST_CELLS and data.pyramids.color != "gray"
    most = _FEW_OBJECTS if not is_as_costly else _MOST_UPRIGHT if data.upright else math.inf
    wanted = data.labelled_count <= most
    return settings.from_model is None and suits_general_model(data, settings) and wanted


def plan_for(data: TrainingSet, settings: Settings, start: Network | None = None) -> Plan:
    """With no time budget the amount of work is fixed, so the machine's load cannot change the model."""
    count, budget = data.labelled_count, (settings.time or math.inf) / _FULL_EFFORT_SECONDS
    if start is None and starts_from_general_model(data, settings):
        start = general_cascade().network
    share = 1 if data.all_objects.outlines is None else _SHARE_BEFORE_OUTLINES
    if start:
        steps = min(_FEWEST_WARM_STEPS + _WARM_STEPS_AN_OBJECT * count, _WARM_STEPS * share)
        rate = float(np.interp(math.log10(count), (1.3, 3), _WARM_RATES))
        decay = float(np.interp(math.log10(count), (1.3, 2.5), _WARM_DECAYS))
        plan = Plan(
            start,
            min(max(count / 400, _LEAST_EFFORT), 1),
            steps,
            rate,
            decay,
            retreat=_RETREAT * data.scarcity,
        )
    else:
        decay = float(np.clip(_DECAY_OBJECTS / count, 0.2, 1.4))
        plan = Plan(None, 1, min(_FEWEST_STEPS + _STEPS_AN_OBJECT * count, _STEPS * share), _RATE, decay)
    steps_wanted = settings.steps or plan.steps * (budget if 1 < budget < math.inf else 1)
    return replace(
        plan,
        effort=min(plan.effort, max(budget, 0.05)),
        steps=steps_wanted,
        wants_pose=_wants_pose(data),
    )


def _wants_pose(data: TrainingSet) -> bool:
    """Elsewhere those inputs would only help to learn the labels by heart."""
    boxes, frames = data.all_objects.boxes, data.pyramids.shapes[data.object_pieces, ::-1]
    is_cut = (np.minimum(boxes[:, :2], frames - boxes[:, 2:]) < _CUT_PIXELS).any(axis=1)
    has_cut = is_cut.mean() > _CUT_SHARE and data.labelled_count >= _FEWEST_FOR_SHAPES and not data.crops
    return bool(has_cut or reshaping_for(data))


def size_prior_for(data: TrainingSet) -> SizePrior | None:
    """Many labels teach the network to do without one. Crops tell nothing of sizes."""
    strength = float(np.interp(math.log10(data.labelled_count), (1.5, 2.5), (1, 0)))
    return SizePrior.of(data.all_objects.boxes, data.sizes, strength) if strength and not data.crops else None


def inverting_for(data: TrainingSet, rng: np.random.Generator) -> float:
    """Few labels may show one polarity of two. But in a crowd, the gaps look like inverted objects."""
    if not data.scarcity or data.crops:
        return 0.0
    regions = data.first_regions()
    chosen = rng.integers(0, len(regions), _TRIED_PLACES)
    pictures, areas = (np.array([region[k] for region in regions])[chosen] for k in (0, 1))
    x, y = rng.uniform(areas[:, :2], areas[:, 2:]).T
    iou, _, usable = data.whole().assign(make_windows(x, y, data.typical_size, pictures))
    crowding = (usable & (iou > 0.1)).sum() / max(usable.sum(), 1)
    return _INVERTING * data.scarcity * float(np.interp(crowding, _CROWDED, (1, 0)))


def reshaping_for(data: TrainingSet) -> float:
    """Learning to see stretched windows repays only with many labels of varied shapes."""
    is_varied = log_aspects(data.all_objects.boxes).std() > _VARIED_SHAPES
    return RESHAPING if is_varied and data.labelled_count >= _FEWEST_FOR_SHAPES and not data.crops else 0.0
