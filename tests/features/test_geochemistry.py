import json

import numpy as np
import pytest
from scipy.spatial.distance import pdist
from scipy.stats import gmean
from sklearn.covariance import MinCovDet

from gossan.features.geochemistry import (
    SIDES,
    SINGULARITY_REACH,
    Components,
    clr,
    fit_components,
    ilr,
    scores,
    singularity,
)

AXES = np.array([[1, 1, 1, 1, -1, -1, -1, -1], [1, 1, -1, -1, 1, 1, -1, -1]]) / np.sqrt(8)


def soils(count=1500):
    """Two processes, noise and dilution. The first tenth is mineralised in one element."""
    random = np.random.default_rng(0)
    processes = random.standard_normal((2, count)) * [[2], [1]]
    logs = AXES.T @ processes + random.normal(0, 0.15, (8, count)) + random.normal(0, 1, count) + np.arange(8)[:, None]
    logs[0, : count // 10] += 9
    return np.exp(logs), processes


def test_log_ratios_follow_their_definitions():
    parts = soils(30)[0]
    np.testing.assert_allclose(clr(parts), np.log(parts / gmean(parts)))
    np.testing.assert_allclose(ilr(parts)[1], np.sqrt(6 / 7) * np.log(parts[1] / gmean(parts[2:])))
    np.testing.assert_allclose(pdist(ilr(parts).T), pdist(clr(parts).T))
    np.testing.assert_allclose(ilr((parts / parts.sum(axis=0)).reshape(8, 5, 6)), ilr(parts).reshape(7, 5, 6))


@pytest.mark.parametrize("bad", [0, -5, np.nan, np.inf])
def test_a_value_with_no_logarithm_is_a_gap(bad):
    parts = np.array([[1, 1], [2, 2], [3, bad]])
    for ratios in (clr(parts), ilr(parts)):
        assert np.isnan(ratios).tolist() == [[False, True]] * len(ratios)


def test_components_match_scikit_learns_robust_ones_where_plain_ones_fail():
    parts, _ = soils()
    basis = np.linalg.lstsq(ilr(parts).T, clr(parts).T)[0]
    variances, axes = np.linalg.eigh(basis.T @ MinCovDet(random_state=0).fit(ilr(parts).T).covariance_ @ basis)
    fit = fit_components(parts, 2)
    assert (np.abs(np.sum(fit.loadings * axes.T[:-3:-1], axis=1)) > 0.999).all()
    np.testing.assert_allclose(fit.explained, variances[:-3:-1] / variances.sum(), atol=0.02)
    assert abs(np.linalg.eigh(np.cov(clr(parts)))[1][:, -1] @ AXES[0]) < 0.8
    np.testing.assert_allclose(scores(parts, fit), fit.loadings @ (clr(parts).T - fit.centre).T, atol=1e-5)


def test_components_tolerate_missing_elements():
    parts, processes = soils()
    parts = np.vstack([np.full(1500, np.nan), parts])
    parts[np.random.default_rng(1).random(parts.shape) < 0.15] = np.nan
    parts[:6, -1] = np.nan
    fit = Components(*json.loads(json.dumps(fit_components(parts, 2))))
    assert fit.elements == list(range(1, 9))
    found = scores(parts, fit)
    np.testing.assert_array_equal(np.isnan(found[0]), np.isfinite(parts).sum(axis=0) < 4)
    background = np.isfinite(found[0]) & (np.arange(1500) >= 150)
    for score, process in zip(found, processes, strict=True):
        assert abs(np.corrcoef(score[background], process[background])[0, 1]) > 0.96
    np.testing.assert_allclose(scores(parts * 1000, fit), found, atol=1e-4)
    np.testing.assert_array_equal(scores(parts.reshape(9, 30, 50)[:, 3:4, 7:8], fit)[:, 0, 0], found[:, 157])


def test_elements_at_their_detection_limits_do_not_break_the_fit():
    parts, _ = soils()
    fit = fit_components(np.vstack([parts, np.full((2, 1500), 0.5)]))
    assert np.isfinite(fit.precision).all()


@pytest.mark.parametrize("parts", [np.ones((8, 100)), soils(5)[0], soils()[0][:2], np.empty((8, 0))])
def test_too_little_to_fit_gives_no_components(parts):
    assert fit_components(parts) is None


@pytest.mark.parametrize("exponent", [1.2, 2, 2.6])
def test_singularity_recovers_the_exponent_of_a_power_law(exponent):
    ring = np.abs(np.indices((41, 41)) - 20).max(axis=0)
    side, inner = 2.0 * ring + 1, np.maximum(2.0 * ring - 1, 0)
    concentration = 300 * (side**exponent - inner**exponent) / (side**2 - inner**2)
    assert singularity(concentration)[20 - SINGULARITY_REACH, 20 - SINGULARITY_REACH] == pytest.approx(exponent)


def test_singularity_skips_gaps_and_ignores_the_window():
    random = np.random.default_rng(2)
    values = np.where(random.random((50, 60)) < 0.2, np.nan, random.lognormal(size=(50, 60))).astype("f4")
    values[25, 30] = 4
    whole = singularity(values)
    means = [np.nanmean(values[25 - side // 2 :, 30 - side // 2 :][:side, :side]) for side in SIDES]
    assert whole[25 - SINGULARITY_REACH, 30 - SINGULARITY_REACH] == pytest.approx(
        2 + np.polyfit(np.log(SIDES), np.log(means), 1)[0]
    )
    np.testing.assert_array_equal(
        np.isnan(whole), np.isnan(values[SINGULARITY_REACH:-SINGULARITY_REACH, SINGULARITY_REACH:-SINGULARITY_REACH])
    )
    np.testing.assert_array_equal(singularity(values[7:, 13:]), whole[7:, 13:])
