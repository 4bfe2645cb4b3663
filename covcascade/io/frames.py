"""Chosen frames of a video or a stack, without reading the file anew for each."""

import bisect
import itertools
import os
import sys
import threading
import weakref
from collections import OrderedDict
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from covcascade.errors import InputError
from covcascade.io import video
from covcascade.io.files import VIDEO_SUFFIXES, reading, suffix_of
from covcascade.io.images import open_picture, upright_frame
from covcascade.io.pictures import decoding

MAX_OPEN_FILES = 4
_MAX_KEPT_BYTES = 48 << 20
"""For each open video."""
_MAX_KEPT_FRAMES = 32
_SEEK_COST = 4
"""In frames."""
_NO_SEEKING = (sys.maxsize, 0)
"""A key frame that no other precedes or follows."""

Size = tuple[int, int] | None


class FrameReader:
    """Reads a file's frames from any thread. In nearly rising order they cost one pass over it in all.

    It opens the file when first asked, and only the few readers that were used last keep theirs open.

    >>> import tifffile
    >>> path = getfixture("tmp_path") / "stack.tif"
    >>> tifffile.imwrite(path, np.arange(5, dtype="u1").repeat(64).reshape(5, 8, 8))
    >>> load = FrameReader(path).loader(3)
    >>> int(load().max())
    3
    """

    _recent: "OrderedDict[weakref.ref[FrameReader], None]" = OrderedDict()  # noqa: RUF012
    _recent_lock = threading.Lock()

    def __init__(self, path: str | Path) -> None:
        self.path = path
        self._wanted: set[int] = set()
        self._keyframes: list[tuple[int, int]] = []
        self._start_closed()

    def _start_closed(self) -> None:
        self._process, self._lock, self._resources = os.getpid(), threading.Lock(), ExitStack()
        self._read: Callable[[int, Size], np.ndarray] | None = None

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return FrameReader, (self.path,)

    def __del__(self) -> None:
        self._resources.close()

    def loader(self, frame: int, labelled_size: Size = None) -> Callable[[], np.ndarray]:
        """A picklable function that reads this frame. It is kept for a while if another thread passes it."""
        self._wanted.add(frame)
        return partial(self.read, frame, labelled_size)

    def read(self, frame: int, labelled_size: Size = None) -> np.ndarray:
        """A frame as `read_image` or `read_video` gives it, counting from 0."""
        if self._process != os.getpid():  # A forked child shares its parent's place in the file.
            self._start_closed()
        is_video = suffix_of(self.path) in VIDEO_SUFFIXES
        try:
            with self._lock, reading(self.path, "a video" if is_video else "an image"):
                # A decoder that fails is not used again.
                read, self._read = self._read or self._open(is_video), None
                with decoding():
                    pixels = read(frame, labelled_size)
                self._read = read
                return pixels
        finally:
            self._close_least_recent()

    def close(self) -> None:
        """Release the file, until the next frame is asked for."""
        with self._lock:
            self._read = None
            self._resources.close()

    def _open(self, is_video: bool) -> Callable[[int, Size], np.ndarray]:
        self._resources.close()
        if is_video:
            return _VideoCursor(self.path, self._resources, self._wanted, self._keyframes).read
        return partial(upright_frame, self.path, self._resources.enter_context(open_picture(self.path)))

    def _close_least_recent(self) -> None:
        with self._recent_lock:
            self._recent[weakref.ref(self)] = None
            self._recent.move_to_end(weakref.ref(self))
            oldest = self._recent.popitem(last=False)[0]() if len(self._recent) > MAX_OPEN_FILES else None
        if oldest is not None and oldest._process == os.getpid():
            oldest.close()


class _VideoCursor:
    """Counts frames as it decodes them, and so seeks only to key frames that it has seen before.

    A time alone does not tell a frame's number at a variable frame rate.
    """

    def __init__(
        self, path: str | Path, resources: ExitStack, wanted: set[int], keyframes: list[tuple[int, int]]
    ) -> None:
        self._path, self._resources, self._wanted = path, resources, wanted
        self._keyframes = keyframes
        """Frame numbers with their time stamps."""
        self._kept: dict[int, Any] = {}
        self._rewind()

    def _rewind(self) -> None:
        self._resources.close()
        self._stream = self._resources.enter_context(video.video_stream(self._path))
        self._stream.codec_context.thread_count = 1  # Threads would outlive the call.
        self._frames: Iterator[tuple[int, Any]] = enumerate(video.decoded_frames(self._stream))
        self._next = 0

    def read(self, index: int, labelled_size: Size) -> np.ndarray:
        frame = self._kept.pop(index, None) or self._decode(index)
        return video.displayed(frame, self._stream, labelled_size)

    def _decode(self, index: int) -> Any:
        before = bisect.bisect_right(self._keyframes, index, key=lambda keyframe: keyframe[0])
        start, stamp = self._keyframes[before - 1] if before else (0, 0)
        # Other containers have no index, and their clocks may start again.
        can_seek = start > 0 and self._stream.container.format.name.startswith(("mov", "matroska", "avi"))
        if can_seek and not start - _SEEK_COST <= self._next <= index:
            if not self._seek(start, stamp):
                self._keyframes[:] = [_NO_SEEKING]
                self._rewind()
        elif index < self._next:
            self._rewind()
        for number, frame in self._frames:
            self._next = number + 1
            if frame.key_frame and frame.pts is not None:
                self._note_keyframe(number, frame.pts)
            if number == index:
                return frame
            if number in self._wanted:
                self._keep(number, frame)
        raise InputError(f"{self._path}: it has no frame {index}")

    def _note_keyframe(self, number: int, stamp: int) -> None:
        if not self._keyframes or (number > self._keyframes[-1][0] and stamp > self._keyframes[-1][1]):
            self._keyframes.append((number, stamp))

    def _seek(self, number: int, stamp: int) -> bool:
        """Whether the next frame is now that key frame."""
        self._stream.container.seek(stamp, stream=self._stream)
        frames = video.decoded_frames(self._stream)
        first = next((frame for frame in frames if frame.key_frame and (frame.pts or 0) >= stamp), None)
        self._frames, self._next = enumerate(itertools.chain([first], frames), number), number
        return first is not None and first.pts == stamp

    def _keep(self, number: int, frame: Any) -> None:
        self._kept[number] = frame
        room = _MAX_KEPT_BYTES // sum(plane.buffer_size for plane in frame.planes)
        if len(self._kept) > min(room, _MAX_KEPT_FRAMES):
            del self._kept[next(iter(self._kept))]
