import numpy as np
import pytest
from drawn_sets import disc, painted

import covcascade
from covcascade.detection.size_prior import SizePrior
from covcascade.detections import Detections


def squares(*sizes):
    return np.outer(sizes, [0.0, 0, 1, 1])


PRIOR = SizePrior.of(squares(*np.geomspace(26, 40, 20)), (10, 120), 1.0)


def weighed(size, score=0.8, **options):
    return PRIOR.weigh(Detections(squares(size), np.array([score]), np.zeros(1, np.intp)), **options).scores[
        0
    ]


def test_usual_sizes_keep_their_scores_and_rare_ones_lose():
    assert weighed(34) == pytest.approx(0.8)
    assert weighed(11) < weighed(20) < 0.75
    assert weighed(110) < 0.75
    assert weighed(11, 0) == 0
    assert weighed(11, 1) == pytest.approx(1)


def test_it_moves_with_the_scale():
    assert weighed(68, scale=2) == pytest.approx(0.8)
    assert weighed(22, scale=2) == pytest.approx(weighed(11))


def test_a_widened_end_loses_nothing():
    assert weighed(8, widened=(True, False)) == pytest.approx(0.8)
    assert weighed(200, widened=(False, True)) == pytest.approx(0.8)
    assert weighed(11, widened=(False, True)) == pytest.approx(weighed(11))


def test_a_model_from_few_labels_finds_other_sizes_when_asked(brief_training, tmp_path):
    covcascade.train(painted(3, 0, disc, size=(20, 20))).save(tmp_path / "model")
    detector, large = covcascade.load(tmp_path / "model"), painted(1, 1, disc, size=(44, 44)).scenes[0]
    assert detector.size_prior is not None
    for options in ({"scale": 2.2}, {"sizes": (None, 60)}):
        assert len(detector.detect(large.load(), **options)) == len(large.boxes)
