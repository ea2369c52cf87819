from math import exp, pi

import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.special import softmax
from scipy.stats import norm

from gossan.models.deposits.ensemble import cheapest, cost_table, prior_shares
from gossan.models.deposits.pnn import Parzen, fit_widths

# Two veins and a skarn, described by galena and garnet. The site has both minerals.
TYPES = np.array(["skarn", "vein"])
NETWORK = Parzen(
    patterns=np.array([[0, 1], [1, 0], [0, 0]]), sizes=np.array([1, 2]), widths=np.array([[1, 0.5], [0.5, 2]])
)
SITE = np.array([[1, 1]])
SKARN = exp(-1 / 2) / (2 * pi * 1 * 0.5)  # one width away in galena
VEIN = (exp(-1 / 8) + exp(-2 - 1 / 8)) / 2 / (2 * pi * 0.5 * 2)  # half a width in garnet; one is two more in galena


def test_densities_match_an_example_worked_by_hand():
    assert np.exp(NETWORK.log_density(SITE)[0]) == pytest.approx([SKARN, VEIN])


def test_priors_and_costs_move_the_call_where_bayes_rule_says():
    def call(priors="equal", costs=None):
        probability = softmax(NETWORK.log_density(SITE) + np.log(prior_shares(priors, TYPES, NETWORK.sizes)), axis=1)
        return TYPES[cheapest(probability, cost_table(costs, TYPES))[0]]

    assert pytest.approx(2.42, abs=0.01) == SKARN / VEIN
    assert (call(priors={"vein": 2.4}), call(priors={"vein": 2.5}), call(priors="training")) == (
        "skarn",
        "vein",
        "skarn",
    )
    assert (call(costs={"vein": 2.4}), call(costs={"vein": {"skarn": 2.5}})) == ("skarn", "vein")
    assert call(priors="training", costs={"vein": 1.3}) == "vein"


def test_leave_one_out_and_its_slope_match_the_definition():
    rng = np.random.default_rng(0)
    patterns = rng.random((12, 3))
    sizes = np.array([5, 4, 3])
    logs = rng.normal(-1, 0.3, 9)
    labels = np.repeat(np.arange(3), sizes)

    def by_definition(logs):
        widths = np.exp(logs).reshape(3, 3)
        total = 0
        for n, row in enumerate(patterns):
            others = [patterns[(labels == each) & (np.arange(12) != n)] for each in range(3)]
            density = [norm.pdf(row, own, width).prod(axis=1).mean() for own, width in zip(others, widths, strict=True)]
            total -= np.log((sizes * density)[labels[n]] / (sizes @ density))
        return total

    loss, slope = Parzen(patterns, sizes, np.exp(logs).reshape(3, 3)).leave_one_out()
    assert loss == pytest.approx(by_definition(logs), rel=1e-4)
    assert slope.ravel() == pytest.approx(approx_fprime(logs, by_definition), abs=1e-3)


def test_fitted_widths_are_wide_where_a_variable_says_nothing():
    values = np.random.default_rng(0).random((300, 3))
    labels = np.abs(values[:, 0] - 0.5) < 0.25
    patterns = values[np.argsort(labels[:150], kind="stable")]
    sizes = np.bincount(labels[:150])
    widths = fit_widths(patterns, sizes)
    assert (widths[:, 1:] > 1.2 * widths[:, :1]).all()
    assert np.mean(Parzen(patterns, sizes, widths).log_density(values[150:]).argmax(axis=1) == labels[150:]) > 0.9
