"""Reading and writing video a frame at a time, with PyAV."""

import itertools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np

from covcascade.errors import InputError, import_extra
from covcascade.io.files import reading, suffix_of
from covcascade.io.overwrite import writing
from covcascade.io.pictures import check_pixel_limit

_CODECS = {".webm": "libvpx-vp9", ".wmv": "wmv2"} | dict.fromkeys((".avi", ".mpg", ".mpeg", ".mts"), "mpeg4")


@contextmanager
def _video_stream(path: str | Path) -> Iterator[Any]:
    av = import_extra("av", "video")
    # Given a file object, FFmpeg cannot take a name with a colon for a network address.
    with reading(path, "a video"), open(path, "rb") as file, av.open(file, "r") as container:
        if not container.streams.video:
            raise InputError(f"{path}: there is no video in this file")
        stream = container.streams.video[0]
        check_pixel_limit(path, stream.width or 1, stream.height or 1)
        yield stream


def _decoded_frames(stream: Any) -> Iterator[Any]:
    """FFmpeg ends a cut-off file without an error, so the time reached is held against the header's."""
    container, reached, has_frames = stream.container, 0.0, False
    for packet in container.demux():
        if (time := packet.dts if packet.pts is None else packet.pts) is not None:
            reached = max(reached, float((time + (packet.duration or 0)) * packet.time_base))
        if packet.stream.index != stream.index:
            continue
        if packet.is_corrupt:
            raise EOFError("the file is damaged or cut off")
        for frame in packet.decode():
            has_frames = True
            yield frame
    if not has_frames:
        raise EOFError("it has no frames")
    states_length = container.format.name.startswith(("matroska", "mov"))
    if states_length and reached < (container.duration or 0) / 1e6 - 1:
        raise EOFError("the file is cut off")


def _upright_rgb(frame: Any) -> np.ndarray:
    return np.ascontiguousarray(np.rot90(frame.to_ndarray(format="rgb24"), round(frame.rotation / 90)))


def read_video(path: str | Path) -> Iterator[np.ndarray]:
    """Each frame as (h, w, 3) RGB, the way up that a player shows it."""
    with _video_stream(path) as stream:
        for frame in _decoded_frames(stream):
            yield _upright_rgb(frame)


def read_video_frame(path: str | Path, index: int) -> np.ndarray:
    """One frame. It decodes from the start, as seeking by time is not exact at a variable frame rate."""
    with _video_stream(path) as stream:
        for frame in itertools.islice(_decoded_frames(stream), index, None):
            return _upright_rgb(frame)
    raise InputError(f"{path}: it has no frame {index}")


def frame_rate(path: str | Path) -> float:
    """Frames a second."""
    with _video_stream(path) as stream:
        return float(stream.guessed_rate or stream.average_rate or 25)


@contextmanager
def video_writer(path: str | Path, rate: float) -> Iterator[Callable[[np.ndarray], None]]:
    """Yield a function that appends an RGB uint8 frame. The file appears when the block finishes.

    Players need even sizes, so an odd frame repeats its last row or column.
    """
    av = import_extra("av", "video")
    with writing(path) as draft:
        try:
            with av.open(str(draft), "w") as container:
                codec = _CODECS.get(suffix_of(path), container.default_video_codec)
                stream = container.add_stream(codec, rate=Fraction(rate).limit_denominator(1001))
                stream.pix_fmt = "yuv420p"
                stream.options = {"preset": "veryfast"}
                numbers = itertools.count()

                def write(frame: np.ndarray) -> None:
                    even = np.pad(frame, [(0, frame.shape[0] % 2), (0, frame.shape[1] % 2), (0, 0)], "edge")
                    if next(numbers) == 0:
                        stream.height, stream.width = even.shape[:2]
                        if (
                            stream.codec_context.name != "libx264"
                        ):  # The others default to a very low fixed rate.
                            stream.bit_rate = max(int(even.size * rate / 12), 200_000)
                    container.mux(stream.encode(av.VideoFrame.from_ndarray(even, format="rgb24")))

                yield write
                if next(numbers) == 0:
                    raise InputError(f"{path}: there are no frames to write")
                container.mux(stream.encode())
        except av.FFmpegError as error:
            raise InputError(f"{path}: cannot write it: {error.strerror}") from error
