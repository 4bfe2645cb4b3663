"""YOLO text labels, with or without a data.yaml."""

import itertools
import os
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from covcascade.errors import InputError
from covcascade.io.documents import read_lines, read_yaml
from covcascade.io.files import UNREAD_SUFFIXES, files_in, suffix_of
from covcascade.io.images import image_size
from covcascade.io.labels.builder import SetBuilder
from covcascade.io.labels.classes import DEFAULT_CLASS
from covcascade.io.labels.editing import select_classes
from covcascade.io.labels.locate import ImageFinder
from covcascade.io.labels.request import Request
from covcascade.io.labels.splits import SPLIT_NAMES
from covcascade.io.labels.yolo_rows import Layout, layout_of, parse_row
from covcascade.io.ledger import LEDGER_NAME
from covcascade.scenes import LabelledSet

NAME_LISTS = ("classes.txt", "obj.names", "classes.names", "_darknet.labels", "labels/classes.txt")
_CONFIGS = ("data.yaml", "dataset.yaml", "data.yml")
_SAMPLED_FILES = 50

_Pairs = dict[Path, Path | None]
"""Each image's label file."""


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
    return (
        isinstance(config, dict)
        and "train" in map(str.lower, config)
        and bool({"names", "nc"} & config.keys())
    )


def _names_in(path: Path, config: dict[str, Any]) -> dict[int, str]:
    names = config.get("names", [])
    numbered = names.items() if isinstance(names, dict) else enumerate(names)
    if isinstance(names, str) or not all(
        str(key).isdecimal() and isinstance(name, str) for key, name in numbered
    ):
        raise InputError(f"{path}: `names` must be a list of names, or `0: name` lines")
    return {int(key): name for key, name in (names.items() if isinstance(names, dict) else enumerate(names))}


def _settings_near(folder: Path) -> tuple[dict[int, str], bool]:
    """The class names, and whether rows have key points, by the nearest list or data.yaml.

    It is sought up to the top of an images/train layout.
    """
    folder = Path(os.path.abspath(folder))
    layout = {"images", "labels", *SPLIT_NAMES["train"], *SPLIT_NAMES["test"]}
    while True:
        for path in filter(Path.is_file, (folder / name for name in _CONFIGS + NAME_LISTS)):
            if path.name in _CONFIGS:
                return _names_in(path, _config(path)), "kpt_shape" in _config(path)
            return dict(enumerate(name for _, name in read_lines(path, comments=False))), False
        if folder.name.lower().removeprefix("obj_").removesuffix("_data") not in layout:
            return {}, False
        folder = folder.parent


def _originals_for(images: Path) -> dict[str, Path]:
    """By stem. Where Ultralytics cannot read a picture, an export has a view of it and keeps the original."""
    names = files_in(images.with_name("originals")) if images.name == "images" else set()
    is_export = names and images.with_name("originals").joinpath(LEDGER_NAME).is_file()
    return {Path(name).stem: images.with_name("originals") / name for name in names if is_export}


def _read_pairs(request: Request, pairs: _Pairs, names: dict[int, str], has_keypoints: bool) -> LabelledSet:
    label_files = [path for path in pairs.values() if path and request.with_shapes]
    if request.with_shapes and not label_files:
        raise InputError(
            f"{request.source}: none of its images has a label file in a `labels` folder or beside it"
        )
    samples = (line for path in label_files[:_SAMPLED_FILES] for _, line in read_lines(path))
    layout = Layout.POSE if has_keypoints else layout_of(samples)
    builder = SetBuilder(request, (names[number] for number in sorted(names)))
    originals_for = cache(_originals_for)
    for image_path, label_file in pairs.items():
        if label_file is None and suffix_of(image_path) in UNREAD_SUFFIXES and request.with_shapes:
            builder.note("left out a picture in a format that is not read", image_path.name)
            continue
        image = builder.add_image(originals_for(image_path.parent).get(image_path.stem, image_path))
        if not request.with_shapes:
            continue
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
                number, shape = parse_row(line, layout, size)
                if names and number not in names:
                    raise ValueError(f"class {number} is not among the {len(names)} class names")
            except ValueError as error:
                raise InputError(f"{label_file}: line {line_number}: {error}") from None
            builder.add_shape(image, shape, names.get(number, str(number)))
    builder.note_unlabelled(besides=pairs)
    labelled = builder.build()
    is_nameless = not names and labelled.class_names == ("0",)
    return select_classes(labelled, f"{DEFAULT_CLASS}=0") if is_nameless else labelled


def _listed_pairs(request: Request) -> _Pairs:
    path, finder = request.source, ImageFinder(request)
    images = (finder.locate(line.strip('"')) for _, line in read_lines(path))
    return {image: _label_file_of(image) for image in images}


def _pairs_below(request: Request, place: Path) -> _Pairs:
    """Each image with its labels. Labels without an image get a path that names the missing one."""
    pairs = {image: _label_file_of(image) for image in request.images(place)}
    labels, paired = _swapped(place, "images", "labels"), set(pairs.values())
    if labels and labels.is_dir() and request.with_shapes:
        for path in request.files(labels, {".txt"}):
            if path not in paired and path.name not in NAME_LISTS:
                pairs[(place / path.relative_to(labels)).with_suffix(".*")] = path
    return pairs


def read_image_list(request: Request) -> LabelledSet:
    """A train.txt with one image a line."""
    return _read_pairs(request, _listed_pairs(request), *_settings_near(request.source.parent))


def read_config(request: Request) -> LabelledSet:
    path, config = request.source, _config(request.source)
    tests, trains = (
        [config[name] for name in SPLIT_NAMES[split] if config.get(name) not in (None, "", "null", "~")]
        for split in ("test", "train")
    )
    *others, last = (request.split == "test" and tests) or trains[:1] or [None]
    for part in others:  # A test split is often absent or unlabelled, and then validation stands in.
        with suppress(InputError):
            pairs = _pairs_of(request, config, part)
            if any(pairs.values()) or not request.with_shapes:
                break
    else:
        pairs = _pairs_of(request, config, last)
    names = _names_in(path, config) or _settings_near(path.parent)[0]
    return _read_pairs(request, pairs, names, "kpt_shape" in config)


def _pairs_of(request: Request, config: dict[str, Any], part: Any) -> _Pairs:
    entries, root = part if isinstance(part, list) else [part], config.get("path", "")
    if not all(isinstance(entry, str) for entry in [*entries, root]):
        raise InputError(f"{request.source}: `train` must be a folder, a text file or a list of them")
    pairs: _Pairs = {}
    for entry in entries:
        place = _resolved(request.source, root, str(entry))
        pairs |= _listed_pairs(request.at(place)) if place.suffix == ".txt" else _pairs_below(request, place)
    return pairs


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


def read_label_files(request: Request, files: list[Path]) -> LabelledSet:
    """Label files in a `labels` folder, or beside their images."""
    pairs: _Pairs = {}
    source, finder = request.source, ImageFinder(request)
    for folder, own in itertools.groupby(sorted(files, key=os.path.dirname), os.path.dirname):
        images = _swapped(Path(folder), "labels", "images")
        if images and images.is_dir():  # In this layout a background needs no label file.
            pairs |= _pairs_below(request, images)
        else:
            pairs |= {finder.image_of(path): path for path in own}
    if not source.is_dir():
        pairs = {image: path for image, path in pairs.items() if path and path.samefile(source)}
    return _read_pairs(request, pairs, *_settings_near(source if source.is_dir() else source.parent))


def text_files_for(request: Request, files: list[Path]) -> list[Path]:
    """Those that may hold a folder's labels: its own, or for a folder of `images`, those in `labels`."""
    folder = request.source
    labels = _swapped(folder, "images", "labels")
    if labels and labels.is_dir() and "images" in map(str.lower, folder.absolute().parts[-2:]):
        return request.files(labels, {".txt"})
    return [path for path in files if suffix_of(path) == ".txt"]
