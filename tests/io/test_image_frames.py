"""Chosen frames are those of one pass over the file, in any order, and cost no more than that pass."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import av
import numpy as np
import pytest
import tifffile

from covcascade.errors import InputError
from covcascade.io import frames, video
from covcascade.io.frames import MAX_OPEN_FILES, FrameReader

COUNT = 60
STACK = np.array([np.roll(np.tile(np.arange(64, dtype="u1") * 4, (32, 1)), n, 1) for n in range(COUNT)])


def save_clip(path, codec="libx264", **options):
    with av.open(path, "w") as container:
        stream = container.add_stream(codec, 25, {"g": "10", "bf": "2", **options}, width=64, height=32)
        for pixels in STACK:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "gray")))
        container.mux(stream.encode())
    return path


@pytest.fixture
def decoded(monkeypatch):
    seen, original = [], video.decoded_frames
    monkeypatch.setattr(
        video, "decoded_frames", lambda stream: (seen.append(1) or f for f in original(stream))
    )
    return seen


@pytest.mark.parametrize(
    ("name", "codec", "options"),
    [
        ("a.mp4", "libx264", {}),
        ("a.mp4", "libx264", {"x264-params": "open-gop=1"}),
        ("a.mkv", "libx264", {}),
        ("a.avi", "libx264", {}),
        ("a.avi", "mpeg4", {}),
        ("a.mpg", "mpeg2video", {}),
        ("a.mts", "libx264", {}),
    ],
)
def test_any_order_gives_the_frames_of_one_pass(tmp_path, name, codec, options):
    path = save_clip(tmp_path / name, codec, **options)
    expected, reader = list(video.read_video(path)), FrameReader(path)
    for index in np.random.default_rng(0).integers(0, COUNT, 80).tolist():
        np.testing.assert_array_equal(reader.read(index), expected[index])
    np.testing.assert_allclose(list(video.frame_times(path)), np.arange(COUNT) / 25, atol=1e-6)


def test_nearly_rising_order_is_one_pass(tmp_path, decoded):
    reader = FrameReader(save_clip(tmp_path / "a.mp4", g="1000"))
    loaders = [reader.loader(frame) for frame in range(0, COUNT, 3)]
    for place in np.arange(20).reshape(5, 4)[:, ::-1].ravel():
        loaders[place]()
    assert len(decoded) <= COUNT


def test_going_back_costs_only_the_frames_since_a_key_frame(tmp_path, decoded):
    reader = FrameReader(save_clip(tmp_path / "a.mp4"))
    reader.read(COUNT - 1)
    reader.read(45)
    assert len(decoded) <= COUNT + 10


def test_a_stack_is_opened_once_for_all_threads_and_its_loaders_pickle(tmp_path, monkeypatch):
    tifffile.imwrite(tmp_path / "a.tif", STACK)
    opened, original = [], frames.open_picture
    monkeypatch.setattr(frames, "open_picture", lambda path: opened.append(path) or original(path))
    loaders = list(map(FrameReader(tmp_path / "a.tif").loader, range(COUNT)))
    with ThreadPoolExecutor(4) as pool:
        np.testing.assert_array_equal(list(pool.map(lambda load: load(), loaders)), STACK)
    assert len(opened) == 1
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(loaders[7]))(), STACK[7])


def test_few_files_stay_open_and_none_outlives_its_reader(tmp_path, monkeypatch):
    path, files = save_clip(tmp_path / "a.mp4"), []
    monkeypatch.setattr(video, "open", lambda *given: files.append(open(*given)) or files[-1], False)  # noqa: SIM115
    readers = [FrameReader(path) for _ in range(10)]
    assert len({reader.read(1).tobytes() for reader in readers * 2}) == 1
    assert sum(not file.closed for file in files) == MAX_OPEN_FILES
    readers.clear()
    assert all(file.closed for file in files)


def test_a_frame_past_the_end_is_named_and_spoils_no_other(tmp_path):
    reader = FrameReader(save_clip(tmp_path / "a.mp4"))
    with pytest.raises(InputError, match=r"a\.mp4: it has no frame 60"):
        reader.read(COUNT)
    assert reader.read(COUNT - 1).shape == (32, 64, 3)
