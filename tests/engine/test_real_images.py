"""Accuracy on real images, where those are at hand."""

from dataclasses import replace

import pytest

import covcascade


def some_scenes(folder, split, count):
    labelled = covcascade.read_labels(folder / f"{split}.json")
    return replace(labelled, scenes=labelled.scenes[:count])


@pytest.mark.parametrize(
    ("model", "name", "least"),
    [("head", "workers", 0.88), ("pedestrian", "pedestrians", 0.88), ("round", "particles", 0.92)],
)
def test_a_shipped_model_finds_its_objects(benchmark_data, model, name, least):
    assert (
        covcascade.evaluate(
            covcascade.load(model), some_scenes(benchmark_data / name, "test", 30)
        ).overall.ap50
        > least
    )


def test_auto_learns_a_set_that_no_shipped_model_has_seen(benchmark_data):
    detector = covcascade.train(some_scenes(benchmark_data / "foam", "train", 2), steps=400)
    result = covcascade.evaluate(detector, some_scenes(benchmark_data / "foam", "test", 4))
    assert result.overall.ap50 > 0.75 and result.outlines.ap > 0.5


def test_a_speck_costs_a_dim_frame_none_of_its_objects(benchmark_data):
    frame = covcascade.read_labels(benchmark_data / "bubbles" / "train.json").scenes[0].load()[:500, :500]
    dim = (frame / frame.max() * 300 + 100).astype("u2")
    spoilt, model = dim.copy(), covcascade.load("round")
    spoilt[:5, :5] = 65535
    assert len(model.detect(spoilt)) == pytest.approx(len(model.detect(dim)), abs=1) != 0
