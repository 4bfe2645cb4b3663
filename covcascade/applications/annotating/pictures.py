"""The pictures to step through: each image of a folder, and each frame of its stacks and videos."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from covcascade.errors import InputError
from covcascade.io.files import LABEL_SUFFIXES, suffix_of
from covcascade.io.frames import FrameReader
from covcascade.io.images import frame_count, read_image
from covcascade.io.inputs import Source, collect_inputs
from covcascade.io.video import estimated_frame_count
from covcascade.records import require


class Picture(NamedTuple):
    name: str
    """Its path within the folder, with `#` and the number of a frame."""
    path: Path
    frame: int | None
    load: Callable[[], np.ndarray]


def list_pictures(images: Path) -> list[Picture]:
    """Only headers are read. A damaged file is listed too, and fails when it is loaded."""
    require(images.exists(), f"{images}: no such file or folder")
    is_labels = images.is_file() and suffix_of(images) in LABEL_SUFFIXES
    require(not is_labels, f"{images}: give a folder of images, an image, a stack or a video")
    home = images if images.is_dir() else images.parent
    return [each for source in collect_inputs([images]).sources for each in _pictures_of(source, home)]


def _pictures_of(source: Source, home: Path) -> Iterator[Picture]:
    path, name = source.path, source.path.relative_to(home).as_posix()
    try:
        count = (
            (estimated_frame_count if source.is_video else frame_count)(path) if source.may_have_frames else 1
        )
    except InputError:
        count = 1
    if count == 1 and not source.is_video:
        yield Picture(name, path, None, partial(read_image, path))
        return
    reader = FrameReader(path)
    for frame in range(count or 1):
        yield Picture(f"{name}#{frame}", path, frame, partial(reader.read, frame))
