"""YOLO text labels, with or without a data.yaml."""

import itertools
import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from covcascade.errors import InputError
from covcascade.io.documents import read_lines, read_yaml
from covcascade.io.files import IMAGE_SUFFIXES, list_files, list_images
from covcascade.io.images import image_size
from covcascade.io.labels.builder import DEFAULT_CLASS, SetBuilder
from covcascade.io.labels.locate import ImageFinder
from covcascade.io.labels.numbers import is_number, parse_coordinate, split_fields
from covcascade.io.labels.shapes import Shape, centred_box
from covcascade.io.labels.splits import SPLIT_NAMES
from covcascade.scenes import LabelledSet

_NAME_LISTS = ("classes.txt", "obj.names", "classes.names", "_darknet.labels", "labels/classes.txt")
_CONFIGS = ("data.yaml", "dataset.yaml", "data.yml")

_Pairs = dict[Path, Path | None]
"""Each image's label file."""


def is_yolo_row(line: str) -> bool:
    fields = split_fields(line[:200])
    return len(fields) >= 5 and all(map(is_number, fields[:4]))


def _swapped(path: Path, old: str, new: str) -> Path | None:
    """The path with its last folder named `old` renamed."""
    parts = list(Path(os.path.abspath(path)).parts)
    for place in reversed(range(len(parts))):
        if parts[place].lower() == old:
            parts[place] = new.capitalize() if parts[place].istitle() else new
            return Path(*parts)
    return None


def _label_file_of(image: Path) -> Path | None:
    for folder in (_swapped(image.parent, "images", "labels"), image.parent):
        if folder and (folder / f"{image.stem}.txt").is_file():
            return folder / f"{image.stem}.txt"
    return None


def _config(path: Path) -> dict[str, Any]:
    config = read_yaml(path)
    if not isinstance(config, dict):
        raise InputError(f"{path}: it is not a YOLO data.yaml, with `train` and `names`")
    return {key.lower(): value for key, value in config.items()}


def is_config(path: Path) -> bool:
    config = read_yaml(path)
    return isinstance(config, dict) and "train" in config and bool({"names", "nc"} & config.keys())


def _names_in(path: Path, config: dict[str, Any]) -> dict[int, str]:
    names = config.get("names", [])
    numbered = names.items() if isinstance(names, dict) else enumerate(names)
    if isinstance(names, str) or not all(
        str(key).isdecimal() and isinstance(name, str) for key, name in numbered
    ):
        raise InputError(f"{path}: `names` must be a list of names, or `0: name` lines")
    return {int(key): name for key, name in (names.items() if isinstance(names, dict) else enumerate(names))}


def _names_near(folder: Path) -> dict[int, str]:
    """Class names from the nearest list or data.yaml, up to the top of an images/train layout."""
    folder = Path(os.path.abspath(folder))
    layout = {"images", "labels", "obj_train_data", *SPLIT_NAMES["train"], *SPLIT_NAMES["test"]}
    while True:
        for path in filter(Path.is_file, (folder / name for name in _CONFIGS + _NAME_LISTS)):
            if path.name in _CONFIGS:
                return _names_in(path, _config(path))
            return dict(enumerate(name for _, name in read_lines(path, comments=False)))
        if folder.name.lower() not in layout:
            return {}
        folder = folder.parent


def _row(line: str, has_keypoints: bool, size: tuple[int, int]) -> tuple[int, Shape]:
    """The class number, and the shape in pixels."""
    number, *values = map(parse_coordinate, split_fields(line))
    if len(values) < 4 or number < 0 or not number.is_integer():
        raise ValueError("a row must be `class cx cy w h`, or a class and a polygon")
    is_box = len(values) <= 5 or has_keypoints  # A fifth value is a score.
    shares = values[: 4 if is_box else len(values) // 2 * 2]
    if max(map(abs, shares)) > 2.5:
        raise ValueError("YOLO values must be shares of the image's size, from 0 to 1, not pixels")
    pixels = [value * side for value, side in zip(shares, itertools.cycle(size))]
    if is_box:
        return int(number), centred_box(*pixels)
    xs, ys = pixels[::2], pixels[1::2]
    return int(number), Shape((min(xs), min(ys), max(xs), max(ys)), [pixels])


def _read_pairs(
    source: Path, pairs: _Pairs, names: dict[int, str], has_keypoints: bool = False
) -> LabelledSet:
    if not any(pairs.values()):
        raise InputError(f"{source}: none of its images has a label file in a `labels` folder or beside it")
    builder = SetBuilder(source, (names[number] for number in sorted(names)))
    for image_path, label_file in pairs.items():
        image = builder.add_image(image_path)
        if label_file is None:
            builder.note("took an image that has no label file for a background", image_path.name)
            continue
        try:
            size = image_size(image_path)
        except InputError as error:
            builder.note("cannot read an image", str(error))  # Loading the scene raises this again.
            continue
        for line_number, line in read_lines(label_file):
            try:
                number, shape = _row(line, has_keypoints, size)
                if names and number not in names:
                    raise ValueError(f"class {number} is not among the {len(names)} class names")
            except ValueError as error:
                raise InputError(f"{label_file}: line {line_number}: {error}") from None
            builder.add_shape(image, shape, names.get(number, str(number)))
    builder.note_unlabelled(source)
    labelled = builder.build()
    is_nameless = not names and labelled.class_names == ("0",)
    return replace(labelled, class_names=(DEFAULT_CLASS,)) if is_nameless else labelled


def _listed_pairs(path: Path) -> _Pairs:
    finder = ImageFinder(path)
    images = (finder.locate(line.strip('"')) for _, line in read_lines(path))
    return {image: _label_file_of(image) for image in images}


def _pairs_below(place: Path) -> _Pairs:
    """Each image with its labels. Labels without an image get a path that names the missing one."""
    pairs = {image: _label_file_of(image) for image in list_images(place)}
    labels, paired = _swapped(place, "images", "labels"), set(pairs.values())
    if labels and labels.is_dir():
        for path in list_files(labels, {".txt"}):
            if path not in paired and path.name not in _NAME_LISTS:
                pairs[(place / path.relative_to(labels)).with_suffix(".*")] = path
    return pairs


def read_image_list(path: Path) -> LabelledSet:
    """A train.txt with one image a line."""
    return _read_pairs(path, _listed_pairs(path), _names_near(path.parent))


def read_config(path: Path, split: str) -> LabelledSet:
    config = _config(path)
    parts = (config.get(name) for name in SPLIT_NAMES[split] + SPLIT_NAMES["train"])
    part = next((part for part in parts if part not in (None, "", "null", "~")), None)
    entries, root = part if isinstance(part, list) else [part], config.get("path", "")
    if not all(isinstance(entry, str) for entry in [*entries, root]):
        raise InputError(f"{path}: `train` must be a folder, a text file or a list of them")
    pairs: _Pairs = {}
    for entry in entries:
        place = _resolved(path, root, str(entry))
        pairs |= _listed_pairs(place) if place.suffix == ".txt" else _pairs_below(place)
    names = _names_in(path, config) or _names_near(path.parent)
    return _read_pairs(path, pairs, names, "kpt_shape" in config)


def _resolved(config: Path, root: str, entry: str) -> Path:
    """Roboflow writes ../train/images for train/images, and `path` is often from another computer."""
    root, entry, folder = root.replace("\\", "/"), entry.replace("\\", "/"), config.parent
    parts = Path(entry).parts
    endings = [folder.joinpath(*parts[start:]) for start in range(1, len(parts) - 1)]
    inward = [folder / entry[3:]] if entry.startswith("../") and not root else []
    for place in (*inward, folder / root / entry, folder / entry, folder / Path(root).name / entry, *endings):
        if os.path.exists(place):
            return place
    raise InputError(f"{config}: cannot find its images at {Path(root, entry)}")


def read_label_files(source: Path, files: list[Path]) -> LabelledSet:
    """Label files in a `labels` folder, or beside their images."""
    pairs: _Pairs = {}
    finder = ImageFinder(source)
    for folder, own in itertools.groupby(sorted(files, key=os.path.dirname), os.path.dirname):
        images = _swapped(Path(folder), "labels", "images")
        if images and images.is_dir():  # In this layout a background needs no label file.
            pairs |= _pairs_below(images)
        else:
            pairs |= {finder.image_of(path): path for path in own}
    if not source.is_dir():
        pairs = {image: path for image, path in pairs.items() if path and path.samefile(source)}
    return _read_pairs(source, pairs, _names_near(source if source.is_dir() else source.parent))


def label_files_in(folder: Path) -> list[Path]:
    """The text files of a YOLO folder that hold labels, if it is one."""
    labels = _swapped(folder, "images", "labels")
    if labels and labels.is_dir() and "images" in map(str.lower, folder.absolute().parts[-2:]):
        folder = labels
    stems = {image.stem for image in list_files(folder, IMAGE_SUFFIXES)}

    def holds_labels(path: Path) -> bool:
        if path.name in _NAME_LISTS:
            return False
        if path.stem in stems or "labels" in (part.lower() for part in path.absolute().parts[-3:-1]):
            return True
        with path.open("rb") as file:
            return is_yolo_row(file.readline(200).decode("utf-8-sig", "replace"))

    return list(filter(holds_labels, list_files(folder, {".txt"})))
