"""Bayes' rule, with priors and costs."""

from collections.abc import Mapping

import numpy as np

Priors = str | Mapping[str, float]
Costs = Mapping[str, float | Mapping[str, float]] | None


def prior_shares(priors: Priors, classes: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """`equal`, as in `training`, or weights by type, where a type that is not named weighs 1."""
    if isinstance(priors, Mapping):
        weights = np.array([priors.get(name, 1.0) for name in classes], float)
    else:
        weights = {"equal": np.ones(len(classes)), "training": counts}[priors]
    return weights / weights.sum()


def cost_table(costs: Costs, classes: np.ndarray) -> np.ndarray | None:
    """(true type, called type), from the cost of missing each type or of each wrong name for it. The rest are 1."""
    if not costs:
        return None
    table = 1 - np.eye(len(classes))
    for row, name in enumerate(classes):
        cost = costs.get(name, 1.0)
        table[row] *= [cost.get(called, 1.0) for called in classes] if isinstance(cost, Mapping) else cost
    return table


def cheapest(probability: np.ndarray, costs: np.ndarray | None, allowed: np.ndarray | bool = True) -> np.ndarray:
    """The calls of least expected cost."""
    return np.where(allowed, -probability if costs is None else probability @ costs, np.inf).argmin(axis=1)
