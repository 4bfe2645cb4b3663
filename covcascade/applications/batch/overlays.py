"""The folder of annotated pictures and videos that a batch leaves."""

import hashlib
import itertools
import os
import re
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import cache
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

import numpy as np

from covcascade.drawing import save_picture
from covcascade.io import ledger
from covcascade.io.files import suffix_of
from covcascade.io.inputs import Inputs, Source
from covcascade.io.overwrite import check_writable, writing
from covcascade.io.results.names import folded
from covcascade.io.video import frame_rate, frame_times, video_writer

_FRAME_NUMBER = re.compile(r"-\d{4,}(?=\.png$)")


class OverlayFile(NamedTuple):
    path: Path
    origin: str
    """Stands for the source in the folder's ledger, so that a later run knows whose overlay this is."""

    def of_frame(self, frame: int) -> "OverlayFile":
        return self._replace(path=self.path.with_name(f"{self.path.stem}-{frame:04d}.png"))

    def save(self, picture: np.ndarray) -> None:
        with writing(self.path, self.origin) as draft:
            save_picture(draft, picture)


def without_overlays(inputs: Inputs, folder: Path) -> Inputs:
    """Leave out the inputs that an earlier run drew into `folder`."""
    home = Path(os.path.realpath(folder))

    def is_overlay(path: Path) -> bool:
        return path.is_relative_to(home) and path.is_file() and ledger.is_unedited(path)

    sources = [source for source in inputs.sources if not is_overlay(Path(os.path.realpath(source.path)))]
    return replace(inputs, sources=sources or inputs.sources)


def plan_overlays(sources: Sequence[Source], folder: Path) -> list[OverlayFile]:
    """Each source's overlay. None is another source's, of this run or an earlier one, or a user's file."""
    check_writable(folder, folder=True)
    home, written = os.path.realpath(folder), cache(ledger.entries)
    searched = [os.path.realpath(source.path) for source in sources]
    inputs, taken, stacks, plan = set(searched), set[str](), set[str](), {}

    def is_free(overlay: OverlayFile) -> bool:
        key, entry = folded(str(overlay.path)), written(overlay.path.parent).get(overlay.path.name)
        is_own = not entry or (
            entry.depth == ledger.ALONE and entry.origin in (overlay.origin, ledger.NO_ORIGIN)
        )
        is_anothers = not is_own and overlay.path.exists()
        return not (is_anothers or key in taken or _FRAME_NUMBER.sub("", key) in stacks)

    # Stacks choose first, as each takes a whole series of names.
    for number, source in sorted(enumerate(sources), key=lambda each: not each[1].may_have_frames):
        path, origin = folder / _own_name(source), _origin(searched[number], source.frame, home)
        others = (path.with_stem(f"{path.stem}_{count}") for count in itertools.count(2))
        for overlay in (OverlayFile(each, origin) for each in itertools.chain([path], others)):
            files = [overlay, overlay.of_frame(0)] if source.may_have_frames else [overlay]
            if all(map(is_free, files)):
                break
        for file, _ in files:
            if file.exists():
                check_writable(file, inputs & {os.path.realpath(file)})
        (stacks if source.may_have_frames else taken).add(folded(str(overlay.path)))
        plan[number] = overlay
    return [plan[number] for number in range(len(sources))]


def _own_name(source: Source) -> str:
    """The source's name within the folder, with a suffix added where the format changes."""
    stated = PureWindowsPath(source.name)  # It splits at both kinds of slash.
    name = "/".join(part for part in stated.parts if part not in ("..", stated.anchor))
    if source.is_video:
        return name if suffix_of(name) == ".mp4" else f"{name}.mp4"
    return name if suffix_of(name) in (".png", ".jpg", ".jpeg") else f"{name}.png"


def _origin(path: str, frame: int | None, home: str) -> str:
    """By the path from the overlays, which stays the same when a whole project is moved."""
    is_near = os.path.splitdrive(path)[0] == os.path.splitdrive(home)[0]
    place = os.path.relpath(path, home) if is_near else path
    return hashlib.sha256(ascii((place, frame)).encode()).hexdigest()[:16]


class VideoOverlays(ExitStack):
    """Takes annotated frames in order, and finishes each video when the next begins or the block ends."""

    def __init__(self) -> None:
        super().__init__()
        self._writers: dict[OverlayFile, Callable[[np.ndarray], None]] = {}

    def append(self, overlay: OverlayFile, source: Source, picture: np.ndarray) -> None:
        if overlay not in self._writers:
            self.close()
            self.push(lambda failure, *_: None if failure else _note_origin(overlay))
            writer = video_writer(overlay.path, frame_rate(source.path), frame_times(source.path))
            self._writers = {overlay: self.enter_context(writer)}
        self._writers[overlay](picture)


def _note_origin(overlay: OverlayFile) -> None:
    ledger.record(overlay.path, overlay.path, origin=overlay.origin)
