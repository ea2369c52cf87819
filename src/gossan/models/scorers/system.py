"""A mineral system in fuzzy logic."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit, logit

from gossan.models.scorers.base import Scorer
from gossan.models.scorers.weights import bin_of

CERTAIN = 1e-12


@dataclass(frozen=True, eq=False)
class System(Scorer):
    """A tree of operators over memberships. The score is the logit of the root's membership."""

    tree: dict[str, Any]
    layers: int

    @property
    def inputs(self) -> int:
        return self.layers

    def _score(self, X: np.ndarray) -> np.ndarray:
        return logit(_evaluate(self.tree, X).clip(CERTAIN, 1 - CERTAIN))


def membership(leaf: dict[str, Any], values: np.ndarray) -> np.ndarray:
    if "codes" in leaf:
        return np.r_[leaf["memberships"], leaf["otherwise"]][bin_of(values, leaf)]
    (first, second), values = leaf["numbers"], values.astype(float)
    if leaf["shape"] == "linear":
        return ((values - first) / (second - first)).clip(0, 1)
    if leaf["shape"] == "near":
        return np.exp(-0.5 * ((values - first) / second) ** 2)
    return expit((values - first) / second * (1 if leaf["shape"] == "large" else -1))


def _evaluate(node: dict[str, Any], X: np.ndarray) -> np.ndarray:
    if "input" in node:
        values = X[:, node["input"]]
        return np.where(np.isnan(values), node["gap"], membership(node, values))
    parts = np.array([_evaluate(child, X) for child in node["of"]])
    if node["operator"] == "gamma":
        return (1 - (1 - parts).prod(axis=0)) ** node["gamma"] * parts.prod(axis=0) ** (1 - node["gamma"])
    return parts.min(axis=0) if node["operator"] == "and" else parts.max(axis=0)
