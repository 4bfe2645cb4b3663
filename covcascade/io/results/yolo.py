"""Results as a YOLO set: images/, labels/ and data.yaml."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np

from covcascade.detections import Detections
from covcascade.errors import InputError
from covcascade.io.files import list_files
from covcascade.io.overwrite import check_replaceable
from covcascade.io.results.copies import is_plain, save_view
from covcascade.io.results.folder import FolderFormat
from covcascade.io.results.record import ImageResult, flat_lists

_DECIMALS = 8


class Yolo(FolderFormat):
    label_suffix = ".txt"
    image_folder, label_folder = "images", "labels"
    is_for_photographs = True

    def check(self, output: Path, pictures: Sequence[Path], class_names: Sequence[str]) -> None:
        check_replaceable(output / "data.yaml")
        stems = {picture.stem.lstrip(".") for picture in pictures}
        if class_names:
            _check_classes(output, class_names, lambda labels: not stems.isdisjoint(_parts(labels.stem)))

    def opens(self, picture: Path) -> bool:
        return is_plain(picture)

    def adapt(self, copy: Path, draft: Path) -> list[Path]:
        """Ultralytics gets an 8-bit view of what it can't read, and training again gets the original."""
        if is_plain(copy):
            return [copy]
        (draft / "originals").mkdir(exist_ok=True)
        original = copy.replace(draft / "originals" / copy.name)
        save_view(copy.with_suffix(".png"), original)
        return [copy.with_suffix(".png"), original]

    def write_labels(self, path: Path, result: ImageResult, picture: Path) -> None:
        found, size = result.detections, (result.width, result.height)
        rows = _boxes(found, size) if found.outlines is None else _polygons(found, size)
        with path.open("wb") as file:
            for index, values in zip(found.classes.tolist(), rows, strict=True):
                # A JSON list is the quickest way from many floats to text.
                file.write(b"%d %s\n" % (index, msgspec.json.encode(values)[1:-1].replace(b",", b" ")))

    def finish(self, draft: Path, output: Path, class_names: tuple[str, ...]) -> None:
        _check_classes(output, class_names, lambda labels: (draft / labels.relative_to(output)).exists())
        (draft / "data.yaml").write_text(_config(class_names), "utf-8")
        (draft / "labels").mkdir(exist_ok=True)
        lines = "".join(" ".join(name.splitlines()) + "\n" for name in class_names)
        (draft / "labels" / "classes.txt").write_text(lines, "utf-8", "replace")


def _boxes(found: Detections, size: tuple[int, int]) -> list[list[float]]:
    def centres_and_sizes(corners: np.ndarray) -> np.ndarray:
        return np.hstack([(corners[:, :2] + corners[:, 2:]) / 2, corners[:, 2:] - corners[:, :2]])

    shares = found.boxes.astype(float) / np.tile(size, 2)
    values = centres_and_sizes(shares)
    outside = ((values < 0) | (values > 1)).any(axis=1)  # Ultralytics would drop the whole image.
    values[outside] = centres_and_sizes(shares[outside].clip(0, 1))
    return values.round(_DECIMALS).tolist()


def _polygons(found: Detections, size: tuple[int, int]) -> Iterator[list[float]]:
    """A file may not mix polygons with boxes, so an object with no outline gets its corners."""
    polygons = found.polygons
    return flat_lists(replace(polygons, vertices=(polygons.vertices / size).clip(0, 1)), _DECIMALS)


def _config(class_names: Sequence[str]) -> str:
    import yaml

    names = yaml.dump(
        list(class_names), default_flow_style=True, default_style='"', allow_unicode=True, width=2**30
    )
    return f"train: images\nval: images\nnc: {len(class_names)}\nnames: {names}"


def _check_classes(output: Path, class_names: Sequence[str], is_replaced: Callable[[Path], bool]) -> None:
    """Labels hold class numbers, so those that stay must have been written with the same names."""
    earlier = output / "data.yaml"
    if not (earlier.is_file() and (output / "labels").is_dir()):
        return
    if earlier.read_text("utf-8", "replace") != _config(class_names):
        for path in list_files(output / "labels", {".txt"}):
            if path.name != "classes.txt" and not is_replaced(path):
                raise InputError(f"{output}: it holds labels with other classes: choose another folder")


def _parts(stem: str) -> Iterator[str]:
    """What a copy's own stem may have been, before folders and a frame number were joined to it."""
    words = stem.split("_")
    return ("_".join(words[first:end]) for first, end in itertools.combinations(range(len(words) + 1), 2))
