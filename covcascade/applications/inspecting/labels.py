"""`inspect DATA`: what a labelled set holds, before any training."""

from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from PIL import Image

from covcascade.applications.inspecting import crop_sheet
from covcascade.detections import Detections
from covcascade.drawing import to_display
from covcascade.errors import InputError
from covcascade.io.labels import read_labels
from covcascade.io.overwrite import writing
from covcascade.io.results import check_output
from covcascade.scenes import LabelledSet, Scene

_SURVEYED_SCENES = 8


@dataclass
class _Survey:
    """What one pass over the images finds."""

    sizes: list[tuple[int, int]] = field(default_factory=list)
    kinds: Counter[str] = field(default_factory=Counter)
    problems: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    unreadable: list[str] = field(default_factory=list)
    tiles: dict[int, list[Image.Image]] = field(default_factory=lambda: defaultdict(list))


def inspect_data(path: str | Path, sheet: Path | None) -> None:
    """Print counts, sizes, classes and problems, and save sample crops to `sheet` if it is given.

    Raises InputError, after the report, if an image cannot be read.
    """
    if sheet is not None and sheet.suffix.lower() != ".png":
        raise InputError(f"{sheet}: the sheet's name must end with .png")
    labelled = read_labels(path, check_images=False)
    check_output(sheet, [path, *(scene.path for scene in labelled.scenes if scene.path)])
    survey = _survey(labelled)
    print(
        *_summary(labelled, survey), "", *_class_table(labelled), "", *_problems(labelled, survey), sep="\n"
    )
    if sheet is not None and survey.tiles:
        with writing(sheet) as draft:
            crop_sheet.draw_sheet(labelled, survey.tiles).save(draft, "PNG")
        print(f"\nSample crops: {sheet}")
    if survey.unreadable:
        raise InputError(f"{path}: {len(survey.unreadable):,} of its images cannot be read")


def _all_objects(labelled: LabelledSet) -> tuple[np.ndarray, np.ndarray]:
    """The width and height, which are 0 for a point, and the class of every object."""
    boxes = np.concatenate([scene.boxes for scene in labelled.scenes])
    return boxes[:, 2:] - boxes[:, :2], np.concatenate([scene.classes for scene in labelled.scenes])


def _outline_count(scene: Scene) -> int:
    return 0 if scene.objects.outlines is None else int(scene.objects.outlines.present.sum())


def _kind(image: np.ndarray) -> str:
    channels = np.atleast_3d(image).shape[2]
    return f"{ {1: 'grey', 3: 'colour'}.get(channels, f'{channels}-channel') } {image.dtype}"


def _survey(labelled: LabelledSet) -> _Survey:
    survey = _Survey()
    sides, classes = _all_objects(labelled)
    edges = np.cumsum([len(scene.boxes) for scene in labelled.scenes])[:-1]
    point_side = crop_sheet.side_around_points(labelled, sides)
    for scene, chosen in zip(labelled.scenes, np.split(crop_sheet.sampled(classes), edges), strict=True):
        try:
            image = scene.load()
        except InputError as error:
            survey.unreadable.append(str(error))
            continue
        survey.sizes.append((image.shape[1], image.shape[0]))
        survey.kinds[_kind(image)] += 1
        for problem, count in _object_problems(scene.objects, survey.sizes[-1]).items():
            if count:
                survey.problems[problem] += [scene.name] * count
        if chosen.any():
            picture = Image.fromarray(to_display(image))
            for row in np.flatnonzero(chosen):
                survey.tiles[int(scene.classes[row])].append(
                    crop_sheet.draw_tile(picture, scene.objects[row], point_side)
                )
    return survey


def _object_problems(objects: Detections, size: tuple[int, int]) -> dict[str, int]:
    boxes, outlines = objects.boxes, objects.outlines
    sides = boxes[:, 2:] - boxes[:, :2]
    inside = (np.minimum(boxes[:, 2:], size) - np.maximum(boxes[:, :2], 0)).clip(0)
    is_point, is_outside = ~sides.any(axis=1), ((boxes[:, :2] < 0) | (boxes[:, :2] > size)).any(axis=1)
    # Rods that cross have one box but not one outline.
    marks = boxes
    if outlines is not None:
        marks = np.column_stack([boxes, np.bincount(outlines.owners, outlines.vertices.prod(1), len(boxes))])
    return {
        "boxes that are mostly outside their image": int((inside.prod(1) < sides.prod(1) / 2).sum()),
        "points that are outside their image": int((is_point & is_outside).sum()),
        "labels that repeat another": len(marks) - len(np.unique(marks, axis=0)),
        "boxes under 8 pixels across": int(((sides.max(1, initial=0) < 8) & ~is_point).sum()),
    }


def _summary(labelled: LabelledSet, survey: _Survey) -> list[str]:
    counts = [len(scene.boxes) for scene in labelled.scenes]
    backgrounds = sum(not len(scene.boxes) and not len(scene.ignored) for scene in labelled.scenes)
    rows = {"Labels": labelled.source + (" (crops)" if labelled.crops else "")}
    rows["Images"] = f"{len(counts):,}, of which {backgrounds:,} are backgrounds"
    if survey.sizes:
        ordered = sorted(survey.sizes, key=lambda size: size[0] * size[1])
        rows["Sizes"] = " to ".join(f"{w}×{h}" for w, h in dict.fromkeys([ordered[0], ordered[-1]]))
        rows["Pixels"] = ", ".join(f"{count:,} {kind}" for kind, count in survey.kinds.most_common())
    rows["Objects"] = f"{sum(counts):,}, at most {max(counts):,} in one image"
    outlines, points = (
        sum(map(_outline_count, labelled.scenes)),
        (~_all_objects(labelled)[0].any(axis=1)).sum(),
    )
    kinds = {"outlines": outlines, "plain boxes": sum(counts) - outlines - points, "points": points}
    if any(counts):
        rows["Shapes"] = ", ".join(f"{count:,} {kind}" for kind, count in kinds.items() if count)
    if complete := sum(len(scene.complete) > 0 for scene in labelled.scenes):
        rows["Complete"] = f"{complete:,} images have regions that are marked as wholly labelled"
    rows["Ignored"] = f"{sum(len(scene.ignored) for scene in labelled.scenes):,} regions"
    return [f"{name:<9}{value}" for name, value in rows.items()]


def _class_table(labelled: LabelledSet) -> list[str]:
    sides, classes = _all_objects(labelled)
    width = max(map(len, ("Class", *labelled.class_names)))
    lines = [f"{'Class':<{width}}  Objects  Smallest     Median    Largest"]
    for index, name in enumerate(labelled.class_names):
        own = sides[classes == index]
        boxed = own[own.any(axis=1)]
        order = boxed.prod(1).argsort()
        shown = (boxed[order[0]], np.median(boxed, 0), boxed[order[-1]]) if len(boxed) else ()
        sizes = " ".join(f"{w:.0f}×{h:.0f}".rjust(10) for w, h in shown)
        lines.append(f"{name:<{width}}  {len(own):>7,}{sizes}")
    return lines


def _unlabelled_objects(labelled: LabelledSet) -> str | None:
    """From the first few labelled images, as training will look at them."""
    from covcascade.api import prepare
    from covcascade.recipes.auto.lookalikes import survey
    from covcascade.training.run import Run
    from covcascade.training.settings import Settings

    with suppress(InputError):  # Whatever stops training is among the problems already.
        data = prepare(
            replace(labelled, scenes=tuple(s for s in labelled.scenes if len(s.boxes))[:_SURVEYED_SCENES])
        )
        if (seen := survey(data, data.first_regions(), Run(Settings()))).is_scattered:
            return (
                f"about {seen.unlabelled:,} objects look unlabelled, beside {seen.labelled:,} with labels: "
                "training takes them for more of the same, unless you give --labelled all"
            )
    return None


def _problems(labelled: LabelledSet, survey: _Survey) -> list[str]:
    lines = [*survey.unreadable, *labelled.problems]
    lines += [f"{problem}: {len(names):,}, first in {names[0]}" for problem, names in survey.problems.items()]
    if not any(len(scene.boxes) for scene in labelled.scenes):
        lines.append("there are no objects to learn from")
    elif not (survey.unreadable or labelled.crops) and (seen := _unlabelled_objects(labelled)):
        lines.append(seen)
    return ["Problems", *(f"  - {line}" for line in lines)] if lines else ["No problems found."]
