"""Each invariance, and each lack of one, in section 4 of the moments paper."""

import numpy as np
import pytest

from covcascade import central_moments, moment_invariants, radial_moments, region_covariance

DESCRIBE = {
    "rc": region_covariance,
    "cm": central_moments,
    "cmi": lambda image, **options: moment_invariants(image, compressed=True, **options),
    "rm": radial_moments,
}


def blobs(side=96, degrees=0.0, shift=0.0):
    """A lopsided coloured object on black, drawn exactly at any size, angle and place."""
    y, x = (np.indices((side, side)) + 0.5) / side - 0.5
    points = (x - shift + 1j * y) * np.exp(-1j * np.radians(degrees))
    spots = (
        (-0.1, 0.06, (0.7, 0.2, 0.1)),
        (0.09 + 0.02j, 0.045, (0.1, 0.6, 0.3)),
        (0.1j, 0.035, (0.3, 0.3, 0.8)),
    )
    return sum(np.exp(-(abs(points - at) ** 2) / width**2 / 2)[:, :, None] * rgb for at, width, rgb in spots)


def change(name, before, after, features, keep=...):
    a, b = (DESCRIBE[name](image, features=features)[0][keep] for image in (before, after))
    return np.abs(a - b).max() / np.abs(a).max()


@pytest.mark.parametrize("features", ["color", "anisotropic"])
def test_only_rm_and_the_coordinates_of_rc_feel_a_translation(features):
    before, after = blobs(), blobs(shift=12 / 96)
    assert change("cm", before, after, features) < 1e-3
    assert change("cmi", before, after, features) < 1e-3
    assert change("rc", before, after, features, np.s_[2:, 2:]) < 1e-3
    assert change("rm", before, after, features) > 0.3
    assert change("rc", before, after, features, np.s_[0, 2:]) > 0.1  # The paper overlooks these.


@pytest.mark.parametrize("name", DESCRIBE)
def test_scale_matters_only_through_the_derivatives(name):
    assert change(name, blobs(), blobs(240), "color") < 2e-3
    assert change(name, blobs(), blobs(240), "gradients", np.s_[2:]) > 0.3


@pytest.mark.parametrize("name", ["cmi", "rm", "rc"])
def test_isotropic_features_give_rotation_invariance(name):
    textured = blobs() + np.random.default_rng(0).random((96, 96, 3)) / 10
    assert change(name, textured, np.rot90(textured), "isotropic") < 1e-4
    assert change(name, blobs(), blobs(degrees=37), "color") < 1e-3


@pytest.mark.parametrize("name", ["cmi", "rm", "rc"])
def test_anisotropic_features_do_not(name):
    assert change(name, blobs(), blobs(degrees=90), "gradients", np.s_[2:]) > 0.05


@pytest.mark.parametrize("features", ["color", "anisotropic"])
def test_cm_is_never_invariant_to_rotation(features):
    assert change("cm", blobs(), blobs(degrees=90), features) > 0.3


@pytest.mark.parametrize("features", ["isotropic", "anisotropic"])
def test_only_rc_ignores_added_light(features):
    dim = blobs() / 2 + np.random.default_rng(0).random((96, 96, 3)) / 10
    assert change("rc", dim, dim + 0.3, features) < 1e-4
    assert all(change(name, dim, dim + 0.3, features) > 0.1 for name in ("cm", "cmi", "rm"))
