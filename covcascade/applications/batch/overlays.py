"""The folder of annotated pictures and videos that a batch leaves."""

import os
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path, PureWindowsPath

import numpy as np

from covcascade.errors import InputError
from covcascade.io.files import suffix_of
from covcascade.io.inputs import Inputs, Source
from covcascade.io.overwrite import check_replaceable, check_writable
from covcascade.io.video import frame_rate, video_writer


def overlay_path(folder: Path, source: Source, frame: int | None = None) -> Path:
    """The source's own name below `folder`, with a suffix added where the format changes."""
    stated = PureWindowsPath(source.name)  # It splits at both kinds of slash.
    name = "/".join(part for part in stated.parts if part not in ("..", stated.anchor))
    if source.is_video:
        return folder / (name if suffix_of(name) == ".mp4" else f"{name}.mp4")
    if frame is not None and source.frame is None:
        return folder / f"{name}-{frame:04d}.png"
    return folder / (name if suffix_of(name) in (".png", ".jpg", ".jpeg") else f"{name}.png")


def prepare_overlays(folder: Path, inputs: Inputs) -> Inputs:
    """Refuse to draw over users' files, and leave earlier overlays out of the inputs."""
    check_writable(folder, folder=True)
    home = Path(os.path.realpath(folder))
    sources = [source for source in inputs.sources if not _is_overlay(source.path, home)] or inputs.sources
    searched = {os.path.realpath(source.path) for source in sources}
    for source in sources:
        target = overlay_path(folder, source)
        if target.exists():
            check_writable(target, searched & {os.path.realpath(target)})
    return replace(inputs, sources=sources)


def _is_overlay(path: Path, home: Path) -> bool:
    if not Path(os.path.realpath(path)).is_relative_to(home):
        return False
    try:
        check_replaceable(path)
    except InputError:
        return False
    return path.is_file() and path.stat().st_size > 0


class VideoOverlays(ExitStack):
    """Takes annotated frames in order, and finishes each video when the next begins or the block ends."""

    def __init__(self) -> None:
        super().__init__()
        self._writers: dict[Path, Callable[[np.ndarray], None]] = {}

    def append(self, target: Path, source: Source, picture: np.ndarray) -> None:
        if target not in self._writers:
            self.close()
            self._writers = {target: self.enter_context(video_writer(target, frame_rate(source.path)))}
        self._writers[target](picture)
