"""`inspect DATA`: what a labelled set holds, before any training."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from covcascade.drawing import class_color, to_display
from covcascade.errors import InputError
from covcascade.io.labels import read_labels
from covcascade.io.overwrite import writing
from covcascade.io.results import check_output
from covcascade.scenes import LabelledSet, Scene

_TILE, _GAP, _COLUMNS, _ROWS, _CAPTION = 96, 4, 10, 8, 22
_MOST_CLASSES_SHOWN = 20
_CONTEXT = 1.5
"""A tile shows this many times its object's longer side."""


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
        "\n".join(
            [*_summary(labelled, survey), "", *_class_table(labelled), "", *_problems(labelled, survey)]
        )
    )
    if sheet is not None and survey.tiles:
        with writing(sheet) as draft:
            _sheet(labelled, survey.tiles).save(draft, "PNG")
        print(f"\nSample crops: {sheet}")
    if survey.unreadable:
        raise InputError(f"{path}: {len(survey.unreadable):,} of its images cannot be read")


def _all_objects(labelled: LabelledSet) -> tuple[np.ndarray, np.ndarray]:
    """The width and height, and the class, of every object."""
    boxes = np.concatenate([scene.boxes for scene in labelled.scenes])
    return boxes[:, 2:] - boxes[:, :2], np.concatenate([scene.classes for scene in labelled.scenes])


def _sampled(classes: np.ndarray) -> np.ndarray:
    """A mask of the objects to show: whole rows for each of the commonest classes, spread over the set."""
    shown = [index for index, _ in Counter(classes.tolist()).most_common(_MOST_CLASSES_SHOWN)]
    chosen = np.zeros(len(classes), bool)
    for index in shown:
        members = np.flatnonzero(classes == index)
        count = _COLUMNS * max(_ROWS // len(shown), 1)
        chosen[members[np.linspace(0, len(members) - 1, count).astype(int)]] = True
    return chosen


def _survey(labelled: LabelledSet) -> _Survey:
    survey = _Survey()
    sides, classes = _all_objects(labelled)
    shapes = np.log(sides[:, 0] / sides[:, 1])
    for index in np.unique(classes):
        shapes[classes == index] -= np.median(shapes[classes == index])
    edges = np.cumsum([len(scene.boxes) for scene in labelled.scenes])[:-1]
    by_scene = zip(labelled.scenes, np.split(_sampled(classes), edges), np.split(shapes, edges), strict=True)
    for scene, chosen, shape in by_scene:
        try:
            image = scene.load()
        except InputError as error:
            survey.unreadable.append(str(error))
            continue
        survey.sizes.append((image.shape[1], image.shape[0]))
        survey.kinds[f"{'grey' if image.ndim == 2 else 'colour'} {image.dtype}"] += 1
        for problem, count in _box_problems(scene, survey.sizes[-1], shape).items():
            if count:
                survey.problems[problem] += [scene.name] * count
        if chosen.any():
            picture = Image.fromarray(to_display(image))
            for box, index in zip(scene.boxes[chosen], scene.classes[chosen].tolist(), strict=True):
                survey.tiles[index].append(_tile(picture, box, index))
    return survey


def _box_problems(scene: Scene, size: tuple[int, int], log_shape: np.ndarray) -> dict[str, int]:
    sides = scene.boxes[:, 2:] - scene.boxes[:, :2]
    inside = (np.minimum(scene.boxes[:, 2:], size) - np.maximum(scene.boxes[:, :2], 0)).clip(0)
    return {
        "boxes that are mostly outside their image": int((inside.prod(1) < sides.prod(1) / 2).sum()),
        "boxes that repeat another": len(sides) - len(np.unique(scene.boxes, axis=0)),
        "boxes under 8 pixels across": int((sides.max(1, initial=0) < 8).sum()),
        "boxes of an odd shape for their class": int((np.abs(log_shape) > np.log(2.5)).sum()),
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
    rows["Ignored"] = f"{sum(len(scene.ignored) for scene in labelled.scenes):,} regions"
    return [f"{name:<9}{value}" for name, value in rows.items()]


def _class_table(labelled: LabelledSet) -> list[str]:
    sides, classes = _all_objects(labelled)
    width = max(map(len, ("Class", *labelled.class_names)))
    lines = [f"{'Class':<{width}}  Objects  Smallest     Median    Largest"]
    for index, name in enumerate(labelled.class_names):
        own = sides[classes == index]
        shown = (own[own.prod(1).argmin()], np.median(own, 0), own[own.prod(1).argmax()]) if len(own) else ()
        sizes = " ".join(f"{w:.0f}×{h:.0f}".rjust(10) for w, h in shown)
        lines.append(f"{name:<{width}}  {len(own):>7,}{sizes}")
    return lines


def _problems(labelled: LabelledSet, survey: _Survey) -> list[str]:
    lines = [*survey.unreadable, *labelled.problems]
    lines += [f"{problem}: {len(names):,}, first in {names[0]}" for problem, names in survey.problems.items()]
    if not any(len(scene.boxes) for scene in labelled.scenes):
        lines.append("there are no objects to learn from")
    return ["Problems", *(f"  - {line}" for line in lines)] if lines else ["No problems found."]


def _tile(picture: Image.Image, box: np.ndarray, index: int) -> Image.Image:
    side = _CONTEXT * (box[2:] - box[:2]).max()
    origin = (box[:2] + box[2:] - side) / 2
    extent = (*origin, *(origin + side))
    tile = picture.transform((_TILE, _TILE), Image.Transform.EXTENT, extent, Image.Resampling.BILINEAR)
    outline = (box - np.tile(origin, 2)) * _TILE / side
    ImageDraw.Draw(tile).rectangle(outline.tolist(), outline=class_color(index))
    return tile


def _sheet(labelled: LabelledSet, tiles: dict[int, list[Image.Image]]) -> Image.Image:
    step = _TILE + _GAP
    heights = {index: _CAPTION + step * -(-len(tiles[index]) // _COLUMNS) for index in sorted(tiles)}
    sheet = Image.new("RGB", (_COLUMNS * step + _GAP, sum(heights.values())), (32, 32, 32))
    top = 0
    for index, height in heights.items():
        ImageDraw.Draw(sheet).text(
            (_GAP, top + 2), labelled.class_names[index], class_color(index), font_size=14
        )
        for place, tile in enumerate(tiles[index]):
            row, column = divmod(place, _COLUMNS)
            sheet.paste(tile, (_GAP + column * step, top + _CAPTION + row * step))
        top += height
    return sheet
