"""Reading and writing video a frame at a time, with PyAV."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np

from covcascade.errors import InputError, import_extra
from covcascade.io.files import import_decoder, reading, suffix_of
from covcascade.io.overwrite import writing
from covcascade.io.pictures import check_pixel_limit, decoding, mislabelled, turned_upright

_CODECS = {".webm": "libvpx-vp9", ".wmv": "wmv2"} | dict.fromkeys((".avi", ".mpg", ".mpeg", ".mts"), "mpeg4")
_CLOCKED_SUFFIXES = (".mp4", ".m4v", ".mov", ".mkv", ".webm")
"""Containers that give each frame a time of its own."""
_TICKS_A_SECOND = 60_000
_MAX_PIXEL_ASPECT = 8


@contextmanager
def video_stream(path: str | Path) -> Iterator[Any]:
    """A file's main video as a PyAV stream."""
    av = import_decoder(path, "av", "video")
    with (
        reading(path, "a video"),
        # Given a file object, FFmpeg cannot take a name with a colon for a network address.
        open(path, "rb") as file,
        decoding(),
        av.open(file, "r") as container,
    ):
        is_cover = av.stream.Disposition.attached_pic
        stream = next((each for each in container.streams.video if not each.disposition & is_cover), None)
        if stream is None:
            raise InputError(f"{path}: there is no video in this file")
        if (codec := stream.codec_context) is None:
            raise InputError(f"{path}: FFmpeg has no decoder for its video")
        check_pixel_limit(path, codec.width or 1, codec.height or 1)
        with decoding(codec.width, codec.height):
            yield stream


def decoded_frames(stream: Any) -> Iterator[Any]:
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


def _orientation(frame: Any) -> int:
    """The EXIF code for what a frame's display matrix does, to the nearest quarter turn."""
    matrix = frame.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return 1
    # It takes x, y to ax + cy, bx + dy.
    a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
    is_transposed = abs(b) > abs(a)
    flips = (c < 0, b < 0) if is_transposed else (a < 0, d < 0)
    return 4 * is_transposed + {(False, False): 1, (True, False): 2, (True, True): 3, (False, True): 4}[flips]


def _pixel_format(stored: Any) -> str:
    if max(component.bits for component in stored.components) <= 8:
        return "rgb24"
    if stored.name.startswith("gray"):
        return stored.name
    return "gray16le" if stored.name.startswith("ya") else "rgb48le"


def displayed(frame: Any, stream: Any, labelled_size: tuple[int, int] | None = None) -> np.ndarray:
    """A decoded frame as a player shows it, or with the stored shape if it was labelled at that size."""
    path, orientation, aspect = stream.container.name, _orientation(frame), stream.sample_aspect_ratio or 1
    step = -1 if orientation > 4 else 1
    width = frame.width
    if 1 / _MAX_PIXEL_ASPECT <= aspect <= _MAX_PIXEL_ASPECT:
        width = max(round(width * aspect), 1)
    if labelled_size not in (None, (width, frame.height)[::step]):
        if labelled_size not in ((frame.width, frame.height), (frame.width, frame.height)[::step]):
            raise mislabelled(path, (width, frame.height)[::step], labelled_size)
        width = frame.width
        orientation = orientation if labelled_size == (width, frame.height)[::step] else 1
    check_pixel_limit(path, width, frame.height)
    pixels = frame.to_ndarray(width=width, format=_pixel_format(frame.format))
    return np.ascontiguousarray(turned_upright(pixels, orientation), pixels.dtype.newbyteorder("="))


def read_video(path: str | Path) -> Iterator[np.ndarray]:
    """Each frame as a player shows it: turned, mirrored, and with square pixels.

    Frames are (h, w, 3) RGB uint8. Deeper video gives uint16, and deep grey video (h, w).

    >>> path = getfixture("tmp_path") / "clip.mp4"
    >>> with video_writer(path, rate=25) as write:
    ...     write(np.zeros((48, 64, 3), np.uint8))
    >>> [frame.shape for frame in read_video(path)]
    [(48, 64, 3)]
    """
    with video_stream(path) as stream:
        for frame in decoded_frames(stream):
            yield displayed(frame, stream)


def _rate(stream: Any) -> float:
    return float(stream.guessed_rate or stream.average_rate or 25)


def frame_rate(path: str | Path) -> float:
    """The nominal number of frames a second. `frame_times` is right at a variable rate too."""
    with video_stream(path) as stream:
        return _rate(stream)


def frame_times(path: str | Path) -> Iterator[float]:
    """The seconds from the first frame to each frame of `read_video`, by their time stamps."""
    with video_stream(path) as stream:
        # Only decoding tells which packets become frames, but it need not get their pixels right.
        stream.codec_context.options = {"skip_loop_filter": "all", "skip_idct": "all"}
        is_avi, interval = stream.container.format.name == "avi", 1 / _rate(stream)
        origin, seconds = None, -interval
        for frame in decoded_frames(stream):
            stamp = frame.dts if is_avi else frame.pts  # AVI stores no presentation times.
            stated = None if stamp is None else float(stamp * stream.time_base)
            if stated is None:
                seconds += interval
            elif origin is not None and stated - origin > seconds:
                seconds = stated - origin
            else:  # The first frame, or a clock that starts again where two recordings were joined.
                seconds += interval
                origin = stated - seconds
            yield seconds


def estimated_frame_count(path: str | Path) -> int | None:
    """From the header, for showing progress."""
    with video_stream(path) as stream:
        seconds = (stream.container.duration or 0) / 1e6
        return stream.frames or round(seconds * (stream.average_rate or _rate(stream))) or None


@contextmanager
def video_writer(
    path: str | Path, rate: float, times: Iterable[float] | None = None
) -> Iterator[Callable[[np.ndarray], None]]:
    """Yield a function that appends an (h, w, 3) RGB uint8 frame. The file appears when the block finishes.

    `rate` is in frames a second. `times` gives each frame's seconds, as `frame_times` does, to the
    containers that can hold them. Players need even sizes, so an odd frame repeats its last row or column.
    """
    av = import_extra("av", "video")
    clock = iter(times) if times is not None and suffix_of(path) in _CLOCKED_SUFFIXES else None
    with writing(path) as draft:
        try:
            with av.open(str(draft), "w") as container:
                codec = _CODECS.get(suffix_of(path), container.default_video_codec)
                stream = container.add_stream(codec, rate=Fraction(rate).limit_denominator(1001))
                encoder = stream.codec_context
                encoder.pix_fmt = "yuv420p"
                encoder.options = {"preset": "veryfast"} if codec == "libx264" else {}
                if clock:
                    encoder.time_base = Fraction(1, _TICKS_A_SECOND)
                last_tick = -1

                def write(frame: np.ndarray) -> None:
                    nonlocal last_tick
                    even = np.pad(frame, [(0, frame.shape[0] % 2), (0, frame.shape[1] % 2), (0, 0)], "edge")
                    if last_tick < 0:
                        encoder.height, encoder.width = even.shape[:2]
                        if codec != "libx264":  # The others default to a very low fixed rate.
                            encoder.bit_rate = max(int(even.size * rate / 12), 200_000)
                    picture = av.VideoFrame.from_ndarray(even, format="rgb24")
                    last_tick = max(last_tick + 1, round(next(clock, 0) * _TICKS_A_SECOND) if clock else 0)
                    picture.pts = last_tick
                    container.mux(stream.encode(picture))

                yield write
                if last_tick < 0:
                    raise InputError(f"{path}: there are no frames to write")
                container.mux(stream.encode())
        except av.FFmpegError as error:
            raise InputError(f"{path}: cannot write it: {error.strerror}") from error
