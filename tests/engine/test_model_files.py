import json
import zipfile
from ast import literal_eval
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import covcascade
from covcascade import InputError
from covcascade.detection.model_file import (
    ARRAYS,
    DOCUMENT,
    FORMAT_VERSION,
    read_record,
    serialise,
    write_record,
)
from covcascade.synthetic import micrograph, micrographs
from covcascade.training.run import Checkpoint

STORED = sorted((Path(__file__).parent / "models").glob("*.model"))
IMAGE, _ = micrograph(np.random.default_rng(3), (64, 80), 2, (20, 30))
each_model = pytest.mark.parametrize("path", STORED, ids=lambda path: path.stem)


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    return tmp_path_factory.mktemp("models") / "changed.model"


def parts(path):
    with zipfile.ZipFile(path) as archive:
        return json.loads(archive.read(DOCUMENT)), archive.read(ARRAYS)


def write_parts(path, document, arrays):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr(DOCUMENT, json.dumps(document))
        archive.writestr(ARRAYS, arrays)


def slots(node):
    for key in node if isinstance(node, dict) else range(len(node)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from slots(node[key])


def values_in(document):
    """Every number and text of a model, but for the names of its records."""
    plain = [
        (key, node[key]) for node, key in slots(document["content"]) if not isinstance(node[key], dict | list)
    ]
    return Counter(value for key, value in plain if key not in ("record", "tag"))


def refused_or_sound(path):
    try:
        detector = covcascade.load(path)
    except InputError as error:
        return str(path) in str(error) and "\n" not in str(error)
    found = detector.detect(IMAGE, 0)
    return np.isfinite(found.boxes).all() and ((found.scores >= 0) & (found.scores <= 1)).all()


@each_model
def test_a_model_of_each_format_version_still_finds_its_objects(path):
    recorded = json.loads(path.with_suffix(".json").read_text())
    found = covcascade.load(path).detect(micrographs(1, seed=9).scenes[0].load(), 0)[
        : len(recorded["scores"])
    ]
    np.testing.assert_allclose(found.boxes, recorded["boxes"], atol=1)
    np.testing.assert_allclose(found.scores, recorded["scores"], atol=0.03)


@each_model
def test_saving_writes_back_what_was_read(path, scratch):
    covcascade.load(path).save(scratch)
    (document, arrays), (earlier, earlier_arrays) = parts(scratch), parts(path)
    assert arrays == earlier_arrays and document["version"] == FORMAT_VERSION
    assert values_in(earlier) <= values_in(document)
    assert serialise(covcascade.load(scratch)) == serialise(covcascade.load(path))


def test_a_newer_format_is_refused(scratch):
    write_parts(scratch, {"version": 99, "content": "anything"}, b"")
    with pytest.raises(InputError, match="newer covcascade"):
        covcascade.load(scratch)


def test_a_missing_model_is_named(tmp_path):
    with pytest.raises(InputError, match=r"absent\.model: no such"):
        covcascade.load(tmp_path / "absent.model")


@each_model
@given(st.floats(0, 0.9999))
def test_a_cut_off_file_is_refused(path, scratch, part):
    data = path.read_bytes()
    scratch.write_bytes(data[: int(part * len(data))])
    with pytest.raises(InputError, match=r"changed\.model"):
        covcascade.load(scratch)


@each_model
@given(st.randoms(use_true_random=False))
def test_a_changed_byte_is_refused_unless_it_means_nothing(path, scratch, random):
    data = bytearray(path.read_bytes())
    data[random.randrange(len(data))] ^= random.randrange(1, 256)
    scratch.write_bytes(data)
    try:
        changed = covcascade.load(scratch)
    except InputError:
        return
    assert serialise(changed) == serialise(covcascade.load(path))


@each_model
@settings(max_examples=150)
@given(
    st.integers(0, 10**6),
    st.sampled_from([-1, 0, 1, 3, 17, 2**31, 1e300, 1e-300, None, "x", "polar", [], {}, True]),
)
def test_any_edit_of_the_document_is_refused_or_harmless(path, scratch, place, value):
    document, arrays = parts(path)
    places = list(slots(document))
    node, key = places[place % len(places)]
    node[key] = value
    write_parts(scratch, document, arrays)
    assert refused_or_sound(scratch)


@each_model
@given(st.integers(0, 10**6), st.sampled_from([-1, 2**31 - 1, -(2**31), 4000, 0x7F7FFFFF]))
def test_any_edit_of_an_array_is_refused_or_harmless(path, scratch, place, value):
    document, arrays = parts(path)
    starts = [node[key] for node, key in slots(document) if key == "start"]
    start = starts[place % len(starts)] + 4 * (place % 4)
    write_parts(scratch, document, arrays[:start] + np.int32(value).tobytes() + arrays[start + 4 :])
    assert refused_or_sound(scratch)


@pytest.mark.parametrize(
    ("recipe", "options"), [("paper", {"stages": 3, "candidates": 4, "max_learners": 3}), ("svm", {})]
)
def test_a_checkpoint_of_format_1_is_resumed(recipe, options, tmp_path):
    checkpoint, lines = tmp_path / "checkpoint", []
    earlier = read_record(Checkpoint, STORED[0].parent / f"format-1-{recipe}.checkpoint")
    stored, labelled = earlier.steps, micrographs(4, seed=1, shape=(160, 200))
    # The pixels' checksum and the sizes' last digit differ between processors.
    fingerprint = covcascade.prepare(labelled).fingerprint()
    then, now = (literal_eval(each)[1:] for each in (earlier.data, fingerprint))
    assert now == (then[0], pytest.approx(then[1]), *then[2:])
    write_record(replace(earlier, data=fingerprint), checkpoint)
    finder = covcascade.train(
        labelled, recipe=recipe, checkpoint=checkpoint, progress=lines.append, **options
    ).finder
    assert f"Resuming after stage {len(stored)}" in lines[1]
    assert recipe == "svm" or serialise(finder.stages[0]) == serialise(stored[0])
