"""Finding the labels in a folder, and choosing their reader."""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from covcascade.errors import InputError
from covcascade.io.documents import read_xml
from covcascade.io.files import LABEL_SUFFIXES, reading, suffix_of
from covcascade.io.labels import (
    cell_counter,
    crops,
    dota,
    geojson,
    imagej,
    labelme,
    masks,
    opencv,
    sniffing,
    voc,
    yolo,
)
from covcascade.io.labels.label_file import read_file
from covcascade.io.labels.locate import ImageFinder
from covcascade.io.labels.request import Request
from covcascade.io.labels.splits import of_split, split_folders
from covcascade.io.labels.table_kinds import read_tables
from covcascade.io.labels.yolo_rows import is_yolo_row
from covcascade.scenes import LabelledSet

_Choice = tuple[list[Path], Callable[[Request, list[Path]], LabelledSet]]
"""The files of one format, and their reader."""


class _Listing:
    """A folder's label files, by format."""

    def __init__(self, request: Request) -> None:
        folder = request.source
        self.files = request.files(folder, LABEL_SUFFIXES)
        self.near = [path for path in self.files if path.parent in (folder, folder / "annotations")]
        self.texts = yolo.text_files_for(request, self.files)
        self._json_kind, self._xml_kind = cache(sniffing.json_kind), cache(lambda path: read_xml(path).tag)

    def json(self, kind: str, near: bool = False) -> list[Path]:
        suffixes = (".json", ".geojson") if kind == "geojson" else (".json",)
        return self.passing(suffixes, lambda path: self._json_kind(path) == kind, near)

    def xml(self, root: str, near: bool = False) -> list[Path]:
        return self.passing((".xml",), lambda path: self._xml_kind(path) == root, near)

    def passing(
        self, suffixes: tuple[str, ...], test: Callable[[Path], bool], near: bool = False
    ) -> list[Path]:
        """The files with these suffixes that pass a test. Among very many, a few decide for all."""
        found = [path for path in (self.near if near else self.files) if suffix_of(path) in suffixes]
        if len(found) > 20:
            return found if any(map(test, found[:: len(found) // 10])) else []
        return list(filter(test, found))


def read_folder(request: Request) -> LabelledSet | None:
    """A file that describes the whole set comes first, then a split's folder, then files by image."""
    folder, listing = request.source, _Listing(request)
    if whole := (
        listing.passing((".yaml", ".yml"), yolo.is_config, near=True)
        or listing.json("coco", near=True)
        or listing.xml("dataset", near=True)
        or list(filter(opencv.is_info_file, listing.near))
    ):
        return _read_one(request, whole)
    lists = [
        path for path in listing.files if path.parent == folder / "ImageSets/Main" and path.stem.isalpha()
    ]
    if image_set := of_split(lists, request.split):
        return read_file(request.at(image_set))
    for part in (parts := split_folders(request)):
        if labelled := read_folder(request.at(part)):
            return labelled
    if parts:  # The labels of another split must not stand in.
        listing.files = listing.near
        return _read_first(request, _whole_sets(listing))
    choices: list[_Choice] = [
        (listing.json("labelme"), labelme.read_labelme),
        (listing.xml("annotation"), voc.read_voc),
        (sniffing.texts_of_rows(listing.texts, is_yolo_row), _read_yolo),
        (listing.passing((".zip", ".roi"), imagej.holds_rois), imagej.read_imagej),
    ]
    found, reader = max(choices, key=lambda choice: len(choice[0]))
    if found:
        labelled, others = (
            reader(request, found),
            [files for files, _ in choices if files and files is not found],
        )
        notes = tuple(f"left out labels in another format, such as {files[0]}" for files in others)
        return replace(labelled, problems=labelled.problems + notes)
    positives, negatives = crops.crop_folders(folder)
    if positives:
        return crops.read_crops(request, positives, negatives)
    mask_files = masks.mask_files_in(request)
    if mask_files and not _are_labelled_pictures(request, listing, mask_files):
        return masks.read_mask_files(request, mask_files)
    return _read_first(request, _last_resorts(request, listing))


def _read_first(request: Request, choices: Iterator[_Choice]) -> LabelledSet | None:
    return next((reader(request, found) for found, reader in choices if found), None)


def _are_labelled_pictures(request: Request, listing: _Listing, mask_files: list[Path]) -> bool:
    """A photo named `mask_1.jpg` is no mask if other labels treat it as they do the other pictures."""
    # Whatever lies beside sound masks must not stop them from being read.
    with suppress(InputError), reading(request.source, "labels"):
        others = _read_first(request, _last_resorts(request, listing)) if listing.files else None
        named = {os.path.abspath(scene.path or "") for scene in others.scenes} if others else set()
        marked = set(map(os.path.abspath, mask_files))
        plain = set(map(os.path.abspath, request.pictures(request.source))) - marked
        return bool(named & marked) and bool(named & plain or not plain)
    return False


def _whole_sets(listing: _Listing) -> Iterator[_Choice]:
    yield listing.xml("annotations", near=True), _read_one
    yield listing.json("via project") or listing.json("via"), _read_one
    yield [path for path in listing.files if suffix_of(path) in (".csv", ".tsv")], _read_tables


def _last_resorts(request: Request, listing: _Listing) -> Iterator[_Choice]:
    """Such files often lie beside another format's labels, so they count only where there are none."""
    layers = listing.json("geojson")
    if layers and any(map(partial(geojson.has_own_image, ImageFinder(request)), layers)):
        yield layers, geojson.read_geojson
    yield listing.xml(cell_counter.ROOT_TAG), cell_counter.read_cell_counter
    yield sniffing.texts_of_rows(listing.files, dota.is_dota_row), dota.read_dota
    yield from _whole_sets(listing)
    yield masks.dot_files_in(request), masks.read_dot_files
    yield layers, geojson.read_geojson
    yield listing.json("list", near=True) if request.with_outputs else [], _read_one
    # Text files that are all empty are backgrounds. Reading any others says what is wrong with them.
    expected = sorted(path for _, paths in sniffing.texts_by_image(listing.texts) for path in paths)
    is_dota = any(path.parent.name.lower().startswith("labeltxt") for path in expected)
    yield expected, dota.read_dota if is_dota else yolo.read_label_files


def _read_one(request: Request, candidates: list[Path]) -> LabelledSet:
    """Among files that each describe a whole set."""
    chosen = candidates[0] if len(candidates) == 1 else of_split(candidates, request.split)
    if chosen is None:
        names = ", ".join(path.name for path in candidates[:8])
        raise InputError(f"{request.source}: name one of its label files: {names}")
    return read_file(request.at(chosen))


def _read_tables(request: Request, files: list[Path]) -> LabelledSet:
    chosen = of_split(files, request.split) if len(files) <= 3 else None
    return read_tables(request, [chosen] if chosen else files)


def _read_yolo(request: Request, files: list[Path]) -> LabelledSet:
    """Darknet and CVAT list the images of each split, in train.txt and valid.txt."""
    lists = [path for path in request.source.glob("*.txt") if of_split([path], "test")]
    lists = [path for path in lists if sniffing.is_image_list(sniffing.first_lines(path))]
    if of_split(lists, "train") != of_split(lists, "test") and (chosen := of_split(lists, request.split)):
        return yolo.read_image_list(request.at(chosen))
    return yolo.read_label_files(request, files)
