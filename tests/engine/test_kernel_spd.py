import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyriemann.geometry.distance import distance_riemann
from pyriemann.geometry.mean import mean_riemann
from pyriemann.geometry.tangentspace import tangent_space

from covcascade import InputError, spd


def matrices(seed, count, side=8, decades=3):
    rng = np.random.default_rng(seed)
    axes = np.linalg.qr(rng.normal(size=(count, side, side)))[0]
    return (axes * 10 ** rng.uniform(-decades, 0, (count, 1, side))) @ axes.transpose(0, 2, 1)


@given(st.integers(0, 999), st.integers(1, 50), st.floats(0, 8), st.integers(-30, 30))
def test_log_map_matches_pyriemann_at_any_count_condition_and_scale(seed, count, decades, power):
    stack, reference = matrices(seed, count, decades=decades) * 10.0**power, matrices(seed + 1, 1)[0]
    np.testing.assert_allclose(spd.log_map(stack, reference), tangent_space(stack, reference), atol=2e-3)


@pytest.mark.parametrize("side", [1, 3, 13])
def test_log_map_of_other_sizes(side):
    stack = matrices(0, 21, side)
    np.testing.assert_allclose(spd.log_map(stack, stack[0]), tangent_space(stack, stack[0]), atol=2e-3)


def test_an_ill_conditioned_reference_costs_no_accuracy():
    root = np.linalg.cholesky(matrices(1, 1, decades=8)[0])
    stack = root @ matrices(2, 40, decades=1) @ root.T
    np.testing.assert_allclose(
        spd.log_map(stack, root @ root.T), tangent_space(stack, root @ root.T), atol=2e-3
    )


def test_no_matrices_give_no_vectors():
    assert spd.log_map(np.zeros((0, 8, 8)), np.eye(8)).shape == (0, 36)


@pytest.mark.parametrize("last", [0.0, -1e-3, -1.0, -100.0, np.nan, np.inf])
def test_a_matrix_that_is_not_positive_definite_is_refused(last):
    with pytest.raises(InputError, match="matrix"):
        spd.log_map(np.diag([1.0] * 7 + [last])[None], np.eye(8))


def test_distance_and_weighted_mean_match_pyriemann():
    stack, weights = matrices(3, 30), np.random.default_rng(0).random(30)
    assert (
        distance_riemann(spd.karcher_mean(stack, weights), mean_riemann(stack, sample_weight=weights)) < 2e-3
    )
    expected = [distance_riemann(matrix, stack[0]) for matrix in stack]
    np.testing.assert_allclose(spd.distance(stack, stack[0]), expected, atol=2e-3)


def test_exp_map_undoes_log_map():
    matrix, reference = matrices(4, 2)
    assert distance_riemann(spd.exp_map(spd.log_map(matrix[None], reference)[0], reference), matrix) < 2e-3
