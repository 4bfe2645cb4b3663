import itertools
import json

import bright_boxes
import numpy as np
import pytest
import tifffile
from bright_boxes import BrightBoxes, row_of
from PIL import Image

from covcascade.applications.batch import Batch
from covcascade.applications.batch.journal import journal_path
from covcascade.applications.search import Search
from covcascade.errors import InputError
from covcascade.io.video import read_video, video_writer

SEARCH = Search(BrightBoxes())


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "images").mkdir()
    for count in range(6):
        Image.fromarray(row_of(count)).save(tmp_path / "images" / f"{count}.png")
    return tmp_path / "images"


@pytest.fixture
def clip(tmp_path):
    with video_writer(tmp_path / "clip.mp4", 10) as write:
        for count in range(6):
            write(np.dstack([row_of(count)] * 3))
    return tmp_path / "clip.mp4"


def counts(batch, output=None):
    bright_boxes.searched.clear()
    with batch.running(output) as results:
        return [len(result.detections) for result in results]


def stop_after(count, batch, output):
    with pytest.raises(KeyboardInterrupt), batch.running(output) as results:
        list(itertools.islice(results, count))
        raise KeyboardInterrupt


@pytest.mark.parametrize("jobs", [1, 3])
def test_images_stacks_and_videos_come_in_order(folder, clip, tmp_path, jobs):
    tifffile.imwrite(tmp_path / "stack.tif", np.stack([row_of(2), row_of(1)]), photometric="minisblack")
    with Batch(SEARCH, [folder, tmp_path / "stack.tif", clip], jobs=jobs).running() as results:
        seen = [(result.frame, len(result.detections)) for result in results]
    assert seen == [*((None, n) for n in range(6)), (0, 2), (1, 1), *((n, n) for n in range(6))]


def test_frames_are_searched_only_as_results_are_taken(clip):
    bright_boxes.searched.clear()
    with Batch(SEARCH, [clip], jobs=1).running() as results:
        next(results)
        assert len(bright_boxes.searched) == 1


def test_bad_inputs_are_named_and_the_rest_finish(folder):
    (folder / "2.png").write_bytes((folder / "2.png").read_bytes()[:60])
    (folder / "9.tif").write_bytes(b"")
    (folder / "9.mp4").write_bytes(b"not a video")
    batch = Batch(SEARCH, [folder])
    assert counts(batch) == [0, 1, 3, 4, 5]
    assert [failure.split(": ")[0] for failure in batch.failures] == [
        str(folder / name) for name in ("2.png", "9.mp4", "9.tif")
    ]


def test_a_batch_with_no_good_input_fails_and_leaves_no_journal(tmp_path):
    with pytest.raises(InputError, match="none of the 2 inputs"):
        counts(Batch(SEARCH, [tmp_path / "a.png", tmp_path / "b.png"]), tmp_path / "out.csv")
    assert not list(tmp_path.iterdir())


def test_a_stopped_batch_goes_on_and_then_removes_its_journal(folder, tmp_path):
    output = tmp_path / "out.csv"
    stop_after(4, Batch(SEARCH, [folder]), output)
    assert counts(Batch(SEARCH, [folder]), output) == list(range(6))
    assert len(bright_boxes.searched) == 2
    assert not journal_path(output).exists()


def test_an_image_that_changed_since_is_searched_again(folder, tmp_path):
    stop_after(4, Batch(SEARCH, [folder]), tmp_path / "out.csv")
    Image.fromarray(row_of(5)).save(folder / "1.png")
    assert counts(Batch(SEARCH, [folder]), tmp_path / "out.csv") == [0, 5, 2, 3, 4, 5]
    assert len(bright_boxes.searched) == 3


@pytest.mark.parametrize("other", [Search(BrightBoxes(1, 2)), Search(BrightBoxes(), min_size=20)])
def test_the_journal_of_another_model_or_option_is_not_used(folder, tmp_path, other):
    stop_after(4, Batch(SEARCH, [folder]), tmp_path / "out.csv")
    assert counts(Batch(other, [folder]), tmp_path / "out.csv") == [0] * 6


def test_a_damaged_journal_is_begun_again(folder, tmp_path):
    journal_path(tmp_path / "out.csv").write_bytes(b"damaged" * 100)
    assert counts(Batch(SEARCH, [folder]), tmp_path / "out.csv") == list(range(6))


def test_a_stopped_video_goes_on_to_a_whole_annotated_copy(clip, tmp_path):
    drawn, output = tmp_path / "drawn", tmp_path / "out.csv"
    stop_after(4, Batch(SEARCH, [clip], drawn), output)
    assert not list(drawn.iterdir())
    assert counts(Batch(SEARCH, [clip], drawn), output) == list(range(6))
    assert len(bright_boxes.searched) == 2
    colourful = [np.ptp(frame, axis=2).max() > 60 for frame in read_video(drawn / "clip.mp4")]
    assert colourful == [False] + [True] * 5


def test_overlays_never_replace_the_images(folder):
    with pytest.raises(InputError, match="will not overwrite"):
        Batch(SEARCH, [folder], overlays=folder)


def test_overlays_inside_the_input_folder_are_not_searched_by_the_next_run(folder):
    for _ in range(2):
        assert counts(Batch(SEARCH, [folder], overlays=folder / "drawn")) == list(range(6))
    assert sorted(path.name for path in (folder / "drawn").glob("*.png")) == [f"{n}.png" for n in range(6)]


def test_overlays_stay_in_their_folder_whatever_the_labels_call_an_image(folder, tmp_path):
    labels = tmp_path / "labels" / "set.json"
    labels.parent.mkdir()
    images = [{"id": 7, "file_name": "../images/1.png"}]
    labels.write_text(json.dumps({"images": images, "annotations": [], "categories": []}))
    assert counts(Batch(SEARCH, [labels], overlays=tmp_path / "drawn")) == [1]
    assert [path.name for path in (tmp_path / "drawn").rglob("*.png")] == ["1.png"]
