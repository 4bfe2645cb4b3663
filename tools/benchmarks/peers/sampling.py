"""Parts of a labelled set."""

from dataclasses import replace

import numpy as np

from covcascade.scenes import LabelledSet, Scene


def spread(scenes: tuple[Scene, ...], count: int) -> tuple[Scene, ...]:
    """At most `count` scenes, evenly spaced, because neighbours tend to look alike."""
    count = min(count, len(scenes))
    return tuple(scenes[index * len(scenes) // count] for index in range(count))


def with_object_count(labels: LabelledSet, count: int, seed: int) -> LabelledSet:
    """Whole images, drawn until they hold `count` objects. The surplus becomes ignored regions."""
    random = np.random.default_rng(seed)
    scenes = []
    for index in random.permutation(len(labels.scenes)):
        if count == 0:
            break
        scene = labels.scenes[index]
        kept, surplus = np.split(random.permutation(len(scene.boxes)), [count])
        ignored = np.vstack([scene.ignored, scene.boxes[surplus]])
        scenes.append(replace(scene, objects=scene.objects[kept], ignored=ignored))
        count -= len(kept)
    return replace(labels, scenes=tuple(scenes))
