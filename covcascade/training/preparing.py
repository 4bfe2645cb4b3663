"""From a labelled set to a training set: clean labels, decoded pictures, and a part held back."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from covcascade.detections import Detections
from covcascade.geometry.boxes import box_centres, box_sizes
from covcascade.records import require
from covcascade.scenes import LabelledSet, Scene
from covcascade.training.channel_choice import choose_look
from covcascade.training.pictures import load_pictures
from covcascade.training.repeats import repeated_objects
from covcascade.training.run import Run
from covcascade.training.shape import size_range, slips, window_aspect
from covcascade.training.symmetries import Embedding, has_up
from covcascade.training.training_set import TrainingSet

_UNLABELLED_AREA = 6000
"""How much of the unlabelled images is used, in areas of an object."""
_HELD_PART, _MOST_HELD, _LEAST_TO_HOLD = 0.1, 250, 8


def prepare(labelled: LabelledSet, unlabelled: Sequence[Scene], embed: Embedding, run: Run) -> TrainingSet:
    settings, spec = run.settings, run.settings.feature_spec
    scenes = [_with_boxes_on_outlines(scene) for scene in _shuffled(labelled.scenes, settings.seed)]
    scenes, counts = _cleaned(scenes, labelled.source)
    sizes = size_range(np.concatenate([scene.boxes for scene in scenes]), labelled.min_size, labelled.crops)
    old, labelled_count = settings.from_model, len(scenes)
    color, channels = (
        (old.color, settings.channels or old.channels) if old else (settings.color, settings.channels)
    )
    look = choose_look(scenes, spec.color if spec else color, channels or (), run)
    room = _UNLABELLED_AREA * sizes[0] * sizes[1] / look.typical_pixels
    scenes += _shuffled(tuple(unlabelled), settings.seed)[: max(round(room), 2)]
    pictures = load_pictures(scenes, look, sizes[0], run)
    loaded = scenes[: pictures.scene_count]

    labels, pieces = Detections.concatenate([scene.objects for scene in loaded]), pictures.object_pieces
    inside = (
        np.minimum(pictures.pyramids.shapes[pieces, ::-1] - labels.boxes[:, :2], labels.boxes[:, 2:]).min(
            axis=1
        )
        > 0
    )
    require(inside.any(), f"{labelled.source}: none of its boxes lies inside its image")
    keys = np.c_[pictures.scenes[pieces], labels.boxes, labels.classes][inside]
    rows = np.flatnonzero(inside)[np.unique(keys, axis=0, return_index=True)[1]]
    counts |= {
        "Boxes outside their image, left out": (~inside).sum(),
        "Repeated boxes, taken once": inside.sum() - len(rows),
        "Images left out, at random, to keep to the time": len(scenes) - len(loaded),
    }
    is_sampled = list(pictures.areas) != list(range(len(pictures.scenes)))
    data = TrainingSet(
        pictures,
        look,
        labels[rows],
        pieces[rows],
        np.concatenate([scene.ignored for scene in loaded]),
        np.repeat(np.arange(len(loaded)), [len(scene.ignored) for scene in loaded]),
        np.full(len(loaded), np.inf),
        labelled.class_names,
        window_aspect(labels.boxes[rows]),
        True,
        sizes,
        labelled.min_size,
        labelled.crops,
        (
            f"Data: {len(rows)} objects in {len(loaded)} images",
            *look.describe(),
            *(f"{what}: {count}" for what, count in counts.items() if count),
            *["To bound memory, all the objects are used, and a sample of the background"] * is_sampled,
        ),
    )
    data = replace(
        data,
        held_from=_hold_back(data),
        complete=np.concatenate([scene.complete for scene in loaded]),
        complete_scenes=np.repeat(np.arange(len(loaded)), [len(scene.complete) for scene in loaded]),
        unlabelled_scenes=max(len(loaded) - labelled_count, 0),
    )
    upright = has_up(data, embed, run.rng(1))
    return replace(data, upright=upright, aspect=spec.aspect if spec else data.aspect if upright else 1.0)


def _shuffled(scenes: tuple[Scene, ...], seed: int) -> list[Scene]:
    """The frames of one file stay together and in order, so that it is decoded once."""
    order = np.random.default_rng(seed).permutation(len(scenes)).tolist()
    # One scene with objects leads, so that no time budget leaves only backgrounds.
    order.sort(key=next((number for number in order if len(scenes[number].boxes)), 0).__ne__)
    files: dict[object, list[int]] = {}
    for number in order:
        files.setdefault(scenes[number].path or number, []).append(number)
    return [scenes[number] for frames in files.values() for number in sorted(frames)]


def _with_boxes_on_outlines(scene: Scene) -> Scene:
    """A model that learns outlines gives the boxes around those, so a box that is far off is corrected."""
    if scene.objects.outlines is None:
        return scene
    fitting = scene.objects.outlines.boxes
    far_off = np.abs(fitting - scene.boxes).max(axis=1) > 1.5 + box_sizes(fitting) / 5
    return replace(
        scene, objects=replace(scene.objects, boxes=np.where(far_off[:, None], fitting, scene.boxes))
    )


def _cleaned(scenes: list[Scene], source: str) -> tuple[list[Scene], dict[str, int]]:
    """Without boxes that have no area, and with slips of the mouse as ignored regions."""
    boxes = np.concatenate([np.zeros((0, 4)), *(scene.boxes for scene in scenes)])
    sound = np.isfinite(boxes).all(axis=1) & (boxes[:, 2:] > boxes[:, :2]).all(axis=1)
    require(sound.any(), f"{source}: it has no labelled object to learn from")
    slipped = np.zeros(len(boxes), bool)
    slipped[sound] = slips(boxes[sound])
    ends = np.cumsum([len(scene.boxes) for scene in scenes])[:-1]
    cleaned = [
        scene
        if kept.all()
        else replace(
            scene, objects=scene.objects[kept], ignored=np.vstack([scene.boxes[tiny], scene.ignored])
        )
        for scene, kept, tiny in zip(
            scenes, np.split(sound & ~slipped, ends), np.split(slipped, ends), strict=True
        )
    ]
    return cleaned, {
        "Boxes under 3 px, taken as ignored regions": slipped.sum(),
        "Boxes with no area, left out": (~sound).sum(),
    }


def _hold_back(data: TrainingSet) -> np.ndarray:
    """Whole scenes where there are many different ones, else the right-hand end of each."""
    held_from = data.held_from.copy()
    scanned = np.isin(data.object_pieces, list(data.pictures.areas))
    x, scenes = box_centres(data.all_objects.boxes[scanned])[:, 0], data.object_scenes[scanned]
    if len(x) < _LEAST_TO_HOLD:
        return held_from
    wanted = min(_HELD_PART * len(data.all_objects), _MOST_HELD, len(x) / 3)
    totals = np.cumsum(np.bincount(scenes, minlength=len(held_from)))
    last = int(np.searchsorted(totals, wanted))
    is_varied = last >= 2 or wanted < _MOST_HELD  # One crowded scene can't speak for hundreds.
    if len(np.unique(scenes)) >= 8 and totals[last] <= 2.5 * wanted and is_varied:
        whole = np.where(np.arange(len(held_from)) <= last, -np.inf, np.inf)
        if repeated_objects(replace(data, held_from=whole))[data.object_scenes <= last].mean() < 0.5:
            return whole
        # The scenes repeat each other, so all are cut at the same place.
        cut = np.quantile(x, 1 - wanted / len(x))
        return np.full(len(held_from), cut if cut > x.min() else np.inf)
    owed = 0.5
    for scene in np.unique(scenes):
        own = np.sort(x[scenes == scene])
        owed += len(own) * wanted / len(x)
        count = min(int(owed), len(own) - 1)
        if count and own[-count] > own[0]:
            held_from[scene], owed = (own[-count] + own[-count - 1]) / 2 + 1e-6, owed - count
    return held_from
