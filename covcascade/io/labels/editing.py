"""Choosing a set's classes, and adding backgrounds to it."""

import itertools
import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from covcascade.errors import InputError
from covcascade.io.images import read_image
from covcascade.io.labels.locate import folded
from covcascade.io.labels.request import Request
from covcascade.scenes import LabelledSet, Scene


def select_classes(labelled: LabelledSet, spec: str | Sequence[str]) -> LabelledSet:
    """Keep or merge classes: `a,b` keeps those two, and `cell=red+white` merges two under a new name.

    Names match without regard to case. Objects of the other classes become background.

    >>> scene = Scene("a", lambda: np.zeros((60, 80)), [[0, 0, 9, 9], [20, 20, 40, 40]], [0, 1])
    >>> white = select_classes(LabelledSet((scene,), ("red", "white")), "white")
    >>> white.class_names, white.scenes[0].boxes.tolist()
    (('white',), [[20.0, 20.0, 40.0, 40.0]])
    """
    known = {folded(name): index for index, name in enumerate(labelled.class_names)}
    groups: dict[str, list[int]] = {}
    for part in [spec] if isinstance(spec, str) else spec:
        for item in _split(part, ",", known):
            name, _, members = ("", "", item) if folded(item) in known else item.rpartition("=")
            indices = [_index(labelled, known, member) for member in _split(members, "+", known) or [item]]
            name = name.strip() or "+".join(labelled.class_names[index] for index in indices)
            groups.setdefault(name, []).extend(indices)
    if not groups:
        raise InputError(f"no class is chosen: {labelled.source} has {', '.join(labelled.class_names)}")
    new_index = np.full(len(labelled.class_names), -1, np.intp)
    for place, indices in enumerate(groups.values()):
        for index in indices:
            if new_index[index] not in (-1, place):
                raise InputError(f"the class {labelled.class_names[index]!r} is chosen twice")
            new_index[index] = place
    scenes = []
    for scene in labelled.scenes:
        classes = new_index[scene.classes]
        objects = replace(scene.objects, classes=classes, class_names=tuple(groups))
        objects = objects[classes >= 0]
        if objects.outlines is not None and not objects.outlines.present.any():
            objects = replace(objects, outlines=None)
        if objects.points is not None and np.isnan(objects.points).all():
            objects = replace(objects, points=None)
        scenes.append(replace(scene, objects=objects))
    ids = labelled.category_ids and tuple(labelled.category_ids[indices[0]] for indices in groups.values())
    return replace(labelled, scenes=tuple(scenes), class_names=tuple(groups), category_ids=ids)


def _split(text: str, separator: str, known: dict[str, int]) -> list[str]:
    """A class such as `CD4+` is not split at its own name."""
    parts = [text] if folded(text.strip()) in known else text.split(separator)
    return [part.strip() for part in parts if part.strip()]


def _index(labelled: LabelledSet, known: dict[str, int], name: str) -> int:
    if folded(name) not in known:
        raise InputError(
            f"{labelled.source}: it has no class {name!r}, only {', '.join(labelled.class_names)}"
        )
    return known[folded(name)]


def with_backgrounds(labelled: LabelledSet, paths: Iterable[str | Path]) -> LabelledSet:
    """Add images, or folders of them, that hold no object. An image already in the set keeps its labels.

    >>> import tempfile
    >>> from PIL import Image
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     Image.new("L", (80, 60)).save(Path(folder, "empty.png"))
    ...     (scene,) = with_backgrounds(LabelledSet(()), [folder]).scenes
    ...     scene.load().shape, len(scene.boxes)
    ((60, 80), 0)
    """
    present = {os.path.realpath(scene.path) for scene in labelled.scenes if scene.path}
    images = {
        os.path.realpath(image): image for path in map(Path, paths) for image in Request(path).images(path)
    }
    ids = itertools.count(
        1 + max((s.image_id for s in labelled.scenes if isinstance(s.image_id, int)), default=0)
    )
    added = tuple(
        Scene(image.as_posix(), partial(read_image, image), image_id=next(ids), path=image)
        for real, image in images.items()
        if real not in present
    )
    return replace(labelled, scenes=labelled.scenes + added)
