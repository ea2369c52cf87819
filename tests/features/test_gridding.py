import json

import numpy as np
import pytest
from pykrige import OrdinaryKriging
from scipy.spatial.distance import cdist

from gossan.features.inverse_distance import idw
from gossan.features.kriging import Variogram, fit_variogram, krige
from gossan.grid import Window

WINDOW = Window(-5, 11, 77, 90)
PARTS = [Window(-5, 11, 1, 1), Window(2, 30, 13, 71), Window(39, 14, 33, 9)]
MODEL = Variogram(0.1, 0.9, 25.0)


def centres(window):
    rows, columns = np.indices(window.shape)
    return np.column_stack([columns.ravel() + window.left + 0.5, rows.ravel() + window.top + 0.5])


def brute_idw(positions, values, radius):
    has = ~np.isnan(values)
    gaps = np.minimum(cdist(centres(WINDOW), positions[has]), radius).clip(1e-6)
    edge = np.sort(gaps, axis=1)[:, 12:13] if has.sum() > 12 else radius
    weights = np.maximum(1 / gaps - 1 / edge, 0) ** 2
    with np.errstate(invalid="ignore"):
        return (weights @ values[has] / weights.sum(axis=1)).reshape(WINDOW.shape)


@pytest.fixture(params=["scattered", "lattice"])
def samples(request):
    """Elements that lack nothing, a few values, a district, half, nearly all, and all."""
    random = np.random.default_rng(0)
    positions = random.uniform(0, 80, (729, 2)) if request.param == "scattered" else centres(Window(0, 0, 27, 27)) * 3
    values = (random.standard_normal((729, 8)) + positions[:, :1] / 20).astype("f4")
    values[random.random(values.shape) < [0, 0.01, 0.03, 0.1, 0, 0.5, 0.99, 1]] = np.nan
    values[np.hypot(*(positions - [70, 62]).T) < 15, 4] = np.nan
    return positions, values


@pytest.mark.parametrize("radius", [3.2, 9.0, 60.0])
def test_idw_matches_brute_force_for_each_elements_own_samples(samples, radius):
    positions, values = samples
    for gridded, own in zip(idw(positions, values, WINDOW, radius), values.T, strict=True):
        np.testing.assert_allclose(gridded, brute_idw(positions, own, radius), atol=2e-4)


@pytest.mark.parametrize("radius", [7, 30])
def test_a_cell_depends_on_neither_its_window_nor_other_elements(samples, radius):
    positions, values = samples
    whole, kriged = idw(positions, values, WINDOW, radius), krige(positions, values[:, 2], MODEL, WINDOW, radius)
    for n in range(values.shape[1]):
        np.testing.assert_array_equal(idw(positions, values[:, [n]], WINDOW, radius)[0], whole[n])
    for part in PARTS:
        near, place = part.padded(radius).holds(*positions.T), (slice(None), *part.within(WINDOW))
        np.testing.assert_array_equal(idw(positions[near], values[near], part, radius), whole[place])
        own = krige(positions[near], values[near, 2], MODEL, part, radius)
        np.testing.assert_array_equal(own, np.array(kriged)[place])


def test_idw_copes_with_thousands_of_samples_in_a_few_cells():
    random = np.random.default_rng(1)
    positions, values = random.uniform(40, 44, (1500, 2)), random.random((1500, 1))
    expected = brute_idw(positions, values[:, 0], 80.0)
    np.testing.assert_allclose(idw(positions, values, WINDOW, 80.0)[0], expected, atol=2e-3)


@pytest.mark.parametrize(("count", "window"), [(300, 16), (7, None)])
def test_kriging_matches_pykrige(count, window):
    random = np.random.default_rng(2)
    positions, values = random.uniform(0, 90, (count, 2)), random.standard_normal(count)
    peer = OrdinaryKriging(*positions.T, values, "spherical", {"nugget": 0.2, "psill": 3.0, "range": 30.0})
    expected = peer.execute("points", *centres(WINDOW).T, backend="C", n_closest_points=window)
    ours = krige(positions, values, Variogram(0.2, 3.0, 30.0), WINDOW, 200)
    np.testing.assert_allclose(np.reshape(ours, (2, -1)), expected, atol=1e-5)


def test_kriging_gives_values_only_within_the_radius_of_a_sample_that_has_one():
    positions, values = np.array([[30.0, 20], [30, 20], [70, 50]]), np.array([1.0, 3.0, np.nan])
    estimate, variance = krige(positions, values, Variogram(0, 1, 20), WINDOW, 10)
    near = (cdist(centres(WINDOW), positions[:1]) < 10).reshape(WINDOW.shape)
    np.testing.assert_allclose(estimate, np.where(near, 2, np.nan), rtol=1e-3)
    np.testing.assert_array_equal(np.isfinite(variance), near)


def test_the_variogram_of_a_simulated_field_is_recovered_and_its_variance_is_honest():
    random = np.random.default_rng(3)
    positions = random.permutation(centres(Window(0, 0, 150, 150)))[:2500]
    lag = np.minimum(cdist(positions, positions) / 12, 1)
    covariance = 0.8 * (1 - 1.5 * lag + 0.5 * lag**3) + 0.2 * np.eye(len(lag))
    values = 50 + np.linalg.cholesky(covariance) @ random.standard_normal(len(lag))
    fit = Variogram(*json.loads(json.dumps(fit_variogram(positions[500:], values[500:], 12))))
    assert fit.nugget == pytest.approx(0.2, abs=0.08)
    assert fit[1:] == pytest.approx((0.8, 12), rel=0.25)
    estimate, variance = krige(positions[500:], values[500:], fit, Window(0, 0, 150, 150), 12)
    held_out = tuple(positions[:500, ::-1].astype(int).T)
    assert np.mean((estimate[held_out] - values[:500]) ** 2 / variance[held_out]) == pytest.approx(1, abs=0.15)


def test_a_generous_radius_does_not_hide_the_noise_in_a_smooth_field():
    random = np.random.default_rng(5)
    positions = random.uniform(0, 512, (2000, 2))
    values = np.sin(positions / 40).sum(axis=1) + random.normal(0, 0.3, len(positions))
    assert 0.5 < fit_variogram(positions, values, 150).nugget / 0.3**2 < 1.2


@pytest.mark.parametrize("count", [0, 1, 2, 200])
def test_few_or_constant_samples_krige_to_their_value(count):
    positions, values = np.random.default_rng(4).uniform(20, 60, (count, 2)), np.full(count, 7.0)
    estimate, _ = krige(positions, values, fit_variogram(positions, values, 200), WINDOW, 200)
    np.testing.assert_allclose(estimate, 7 if count else np.nan)
