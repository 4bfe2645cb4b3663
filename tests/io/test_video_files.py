import av
import numpy as np
import pytest

from covcascade.errors import InputError
from covcascade.io.video import frame_rate, read_video, read_video_frame, video_writer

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
    np.testing.assert_array_equal(read_video_frame(path, 2), frames[2])
    assert frame_rate(path) == pytest.approx(29.97, abs=0.05)


def test_a_phones_rotation_is_honoured(tmp_path):
    path = tmp_path / "a.mp4"
    stored = np.zeros((32, 64, 3), np.uint8)
    stored[:, :16] = 255
    with video_writer(path, 10) as write:
        write(stored)
    # A portrait clip's track matrix turns it a quarter clockwise, which takes the left edge to the top.
    content = path.read_bytes()
    matrix = content.index(b"tkhd") + 44
    turned = np.array([0, 1 << 16, 0, -1 << 16, 0, 0, 0, 0, 1 << 30], ">i4").tobytes()
    path.write_bytes(content[:matrix] + turned + content[matrix + 36 :])
    (frame,) = read_video(path)
    assert frame.shape == (64, 32, 3)
    assert frame[:12].min() > 200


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
