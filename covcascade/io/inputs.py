"""The pictures that `detect` is asked to search."""

import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from covcascade.errors import InputError
from covcascade.io.files import (
    IMAGE_SUFFIXES,
    LABEL_SUFFIXES,
    PLAIN_IMAGE_SUFFIXES,
    VIDEO_SUFFIXES,
    distinct_names,
    list_files,
    suffix_of,
)
from covcascade.io.images import numbered_frames
from covcascade.io.ledger import list_user_files
from covcascade.io.video import read_video

_SINGLE_PICTURE_SUFFIXES = PLAIN_IMAGE_SUFFIXES - {".tif", ".tiff"}


@dataclass(frozen=True)
class Source:
    """One image, stack or video. It can be pickled, and reads nothing until asked."""

    name: str
    path: Path
    image_id: int | str
    load: Callable[[], np.ndarray] | None = None
    """For a scene of a labelled set: its picture, the way up that it was labelled."""
    frame: int | None = None
    """For a scene of a labelled set: which frame of `path` it is."""

    @property
    def is_video(self) -> bool:
        return self.load is None and suffix_of(self.path) in VIDEO_SUFFIXES

    @property
    def may_have_frames(self) -> bool:
        """Whether its name allows it to be a video or a stack."""
        return self.load is None and suffix_of(self.path) not in _SINGLE_PICTURE_SUFFIXES

    def frames(self) -> Iterator[tuple[int | None, np.ndarray]]:
        """Each picture with its index from 0, or with None if the file is a single picture."""
        if self.load is not None:
            yield self.frame, self.load()
        elif self.is_video:
            yield from enumerate(read_video(self.path))
        else:
            yield from numbered_frames(self.path)


@dataclass(frozen=True)
class Inputs:
    sources: list[Source]
    category_ids: dict[str, int] = field(default_factory=dict)
    """The id of each class name, where an input was a COCO file."""
    protected: frozenset[Path] = frozenset()
    """The user's files, which no output may replace."""


def collect_inputs(paths: Iterable[str | Path]) -> Inputs:
    """List the sources in images, stacks, videos, folders and label files, each file once.

    An image that is missing or damaged fails only when its frames are read, so that a batch can go on.

    >>> [(source.name, source.image_id) for source in collect_inputs(["1/a.png", "2/a.png"]).sources]
    [('1/a.png', 1), ('2/a.png', 2)]
    """
    given = [Path(path) for path in paths]
    sources: list[Source] = []
    category_ids: dict[str, int] = {}
    for path in given:
        if not path.is_dir() and suffix_of(path) in LABEL_SUFFIXES:
            scenes, ids = _labelled_sources(path)
            sources += scenes
            category_ids = ids | category_ids
        else:
            files = _pictures_in(path) if path.is_dir() else [path]
            if not files:
                raise InputError(f"{path}: there are no images or videos in this folder")
            sources += [Source("", file, "") for file in files]
    sources = _with_unique_ids(_with_distinct_names(_without_repeats(sources)))
    protected = frozenset(
        Path(os.path.realpath(path)) for path in given + [source.path for source in sources]
    )
    return Inputs(sources, category_ids, protected)


def _pictures_in(folder: Path) -> list[Path]:
    """Without earlier runs' overlays and exported copies, unless the folder holds nothing else."""
    suffixes = IMAGE_SUFFIXES | VIDEO_SUFFIXES
    return list_user_files(folder, suffixes) or list_files(folder, suffixes)


def _labelled_sources(path: Path) -> tuple[list[Source], dict[str, int]]:
    from covcascade.io.labels.builder import frame_of
    from covcascade.io.labels.formats import read_image_names

    labelled = read_image_names(path)
    sources = [
        Source(scene.name, scene.path or path, scene.image_id, scene.load, frame_of(scene))
        for scene in labelled.scenes
    ]
    return sources, dict(zip(labelled.class_names, labelled.category_ids, strict=False))


def _without_repeats(sources: list[Source]) -> list[Source]:
    unique: dict[object, Source] = {}
    for source in sources:
        unique.setdefault((os.path.abspath(source.path), source.image_id), source)
    return list(unique.values())


def _with_distinct_names(sources: list[Source]) -> list[Source]:
    stated = {source.name for source in sources} - {""}
    if len(stated) == len(sources):
        return sources
    names = distinct_names([source.path for source in sources])
    return [replace(source, name=name) for source, name in zip(sources, names, strict=True)]


def _with_unique_ids(sources: list[Source]) -> list[Source]:
    """The first holder of a stated id keeps it; the others are numbered after the highest."""
    highest = max((source.image_id for source in sources if isinstance(source.image_id, int)), default=0)
    taken: set[int | str] = {""}
    numbered = []
    for source in sources:
        if source.image_id in taken:
            highest += 1
            source = replace(source, image_id=highest)
        taken.add(source.image_id)
        numbered.append(source)
    return numbered
