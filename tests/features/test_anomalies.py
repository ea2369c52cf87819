import numpy as np
import pytest

from gossan.features.anomalies import THRESHOLD, fit_background


def lognormal(count=4000):
    return np.random.default_rng(0).normal(3, 0.5, count)


@pytest.mark.parametrize("censored", [0, 0.3, 0.7])
def test_a_background_is_found_through_censoring_and_ore(censored):
    values = lognormal()
    limit = np.quantile(values, censored) if censored else -np.inf
    values[:120] += 5
    below = values < limit
    fit = fit_background(np.maximum(values, limit), below, {})
    assert fit.level == pytest.approx(3, abs=0.06)
    assert fit.spread == pytest.approx(0.5, rel=0.2)


def test_a_result_below_a_high_limit_is_no_anomaly():
    values = lognormal()
    below = np.arange(len(values)) < 200
    values[below] = 8
    fit = fit_background(values, below, {})
    assert fit.level == pytest.approx(3, abs=0.05)
    assert fit.departures(values, below, fit.expected({}, None, len(values)))[below].max() < THRESHOLD
