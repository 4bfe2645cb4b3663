from fractions import Fraction

import av
import numpy as np
import pytest

from covcascade.errors import InputError
from covcascade.io.frames import FrameReader
from covcascade.io.video import estimated_frame_count, frame_rate, frame_times, read_video, video_writer

COLOURS = [(200, 30, 30), (30, 200, 30), (30, 30, 200)]


def save_clip(path, shape=(33, 47, 3)):
    with video_writer(path, 30000 / 1001) as write:
        for colour in COLOURS:
            write(np.full(shape, colour, np.uint8))
    return path


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".avi", ".webm"])
def test_frames_of_odd_size_come_back_in_order(tmp_path, suffix):
    path = save_clip(tmp_path / f"ø 1{suffix}")
    frames = np.array(list(read_video(path)))
    assert frames.shape == (3, 34, 48, 3)
    np.testing.assert_allclose(frames.mean(axis=(1, 2)), COLOURS, atol=8)
    assert estimated_frame_count(path) == 3
    assert frame_rate(path) == pytest.approx(29.97, abs=0.05)


def save_stored(path, pixels, stored="yuv420p", codec="libx264", aspect=1, **metadata):
    layout = {2: "gray16le", 3: "rgb24" if pixels.dtype == np.uint8 else "rgb48le"}[pixels.ndim]
    with av.open(path, "w") as container:
        container.metadata.update(metadata)
        stream = container.add_stream(codec, 25, width=pixels.shape[1], height=len(pixels), pix_fmt=stored)
        stream.codec_context.sample_aspect_ratio = Fraction(aspect)
        container.mux([*stream.encode(av.VideoFrame.from_ndarray(pixels, layout)), *stream.encode()])
    return path


def set_track_matrix(path, a, b, c, d):
    content = path.read_bytes()
    start = content.index(b"tkhd") + 44
    matrix = np.array([a << 16, b << 16, 0, c << 16, d << 16, 0, 0, 0, 1 << 30], ">i4").tobytes()
    path.write_bytes(content[:start] + matrix + content[start + 36 :])


@pytest.mark.parametrize("aspect", [1, 2, Fraction(1, 2)])
@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize("signs", [(1, 1), (-1, 1), (1, -1), (-1, -1)])
def test_frames_are_stretched_turned_and_mirrored_as_the_file_says(tmp_path, signs, transposed, aspect):
    stored = np.zeros((32, 64, 3), np.uint8)
    stored[4:12, 8:24] = 255
    matrix = np.diag(signs)[:: -1 if transposed else 1]
    path = save_stored(tmp_path / "a.mp4", stored, aspect=aspect)
    set_track_matrix(path, *matrix.ravel())
    (frame,) = read_video(path)
    # ISO 14496-12 multiplies a row of x, y by the matrix.
    size = np.abs(np.array([64 * float(aspect), 32]) @ matrix)
    centre = np.array([-16 * float(aspect), -8]) @ matrix + size / 2
    assert frame.shape[1::-1] == tuple(size)
    np.testing.assert_allclose(np.argwhere(frame[..., 0] > 128).mean(axis=0)[::-1] + 0.5, centre, atol=0.5)


def test_labels_made_on_stored_pixels_get_those(tmp_path):
    reader = FrameReader(
        save_stored(tmp_path / "a.mp4", np.zeros((32, 48, 3), np.uint8), aspect=Fraction(4, 3))
    )
    assert [reader.read(0, size).shape[1] for size in (None, (64, 32), (48, 32))] == [64, 64, 48]
    with pytest.raises(InputError, match=r"a\.mp4: it is 64×32 pixels, but was labelled at 50×50"):
        reader.read(0, (50, 50))


@pytest.mark.parametrize(("stored", "shape"), [("gray16le", (16, 32)), ("gbrp16le", (16, 32, 3))])
def test_deep_video_keeps_its_values(tmp_path, stored, shape):
    pixels = np.random.default_rng(0).integers(0, 4096, shape, np.uint16)
    (frame,) = read_video(save_stored(tmp_path / "a.mkv", pixels, stored, "ffv1"))
    np.testing.assert_array_equal(frame, pixels, strict=True)


def test_ten_bit_colour_keeps_steps_that_eight_bits_lose(tmp_path):
    ramp = np.tile(np.arange(20_000, 24_096, 64, dtype=np.uint16)[:, None], (16, 1, 3))
    (frame,) = read_video(save_stored(tmp_path / "a.mkv", ramp, "yuv420p10le", "ffv1"))
    assert len(np.unique(frame[..., 1])) > 48
    np.testing.assert_allclose(frame, ramp, atol=200)


def test_tags_in_another_encoding_do_not_cost_the_video(tmp_path):
    path = save_stored(tmp_path / "a.avi", np.zeros((16, 16, 3), np.uint8), codec="mpeg4", title="Blase_")
    path.write_bytes(path.read_bytes().replace(b"Blase_", b"Bl\xe4se_"))
    assert len(list(read_video(path))) == 1


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".webm"])
def test_a_variable_frame_rate_is_written_and_read(tmp_path, suffix):
    times = [0, 0.02, 0.04, 0.5, 0.6, 2.25, 2.3]
    with video_writer(tmp_path / f"a{suffix}", 30, times) as write:
        for _ in times:
            write(np.zeros((16, 16, 3), np.uint8))
    assert list(frame_times(tmp_path / f"a{suffix}")) == pytest.approx(times, abs=0.001)


@pytest.mark.parametrize("suffix", [".mp4", ".avi", ".mkv"])
@pytest.mark.parametrize("kept", [0, 0.6])
def test_an_empty_or_cut_off_video_is_named(tmp_path, suffix, kept):
    path = tmp_path / f"clip{suffix}"
    with video_writer(path, 10) as write:
        for frame in np.random.default_rng(0).integers(0, 256, (40, 64, 64, 3), np.uint8):
            write(frame)
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(InputError, match="clip"):
        list(read_video(path))


def test_an_interrupt_leaves_the_earlier_video_whole(tmp_path):
    path = save_clip(tmp_path / "a.mp4")
    with pytest.raises(KeyboardInterrupt), video_writer(path, 10) as write:
        write(np.zeros((8, 8, 3), np.uint8))
        raise KeyboardInterrupt
    with av.open(path) as container:
        assert container.streams.video[0].frames == len(COLOURS)
    assert list(tmp_path.glob("*.mp4")) == [path]
