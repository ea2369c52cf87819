"""Boosted trees with down-hole context: for each cut-off, one ensemble that tells whether a metre reaches it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from gossan.models.grades.classes import balancing, class_of, soft_exceedance
from gossan.models.trees import CompiledTrees

ROUNDS, FEATURES = 80, 36  # each tree sees about so many, however many minerals there are
FEW, MANY = 4000, 16_000  # rows drawn from each side of a cut-off: twice the rarer side's, within these bounds
SETTINGS = {
    "objective": "cross_entropy",
    "learning_rate": 0.1,
    "num_leaves": 31,
    "min_data_in_leaf": 5,
    "lambda_l2": 3,
    "extra_trees": True,  # thresholds drawn at random are slower to learn one hole by heart
    "max_bin": 31,
    "min_data_in_bin": 10,
    "bin_construct_sample_cnt": 30_000,
    "is_enable_sparse": False,  # means down the hole are seldom zero
    "enable_bundle": False,
    "num_threads": 1,
    "deterministic": True,
    "force_col_wise": True,
    "verbosity": -1,
}


@dataclass(frozen=True)
class Trees:
    ensembles: Sequence[CompiledTrees]  # one for each cut-off of each element

    @classmethod
    def fit(cls, X: np.ndarray, grades: np.ndarray, cutoffs: Sequence[np.ndarray], seed: int) -> Trees:
        import lightgbm

        settings = SETTINGS | {"seed": seed, "feature_fraction": min(FEATURES / (3 * X.shape[2]), 1)}
        binned, ensembles = lightgbm.Dataset(_table(X), params=settings).construct(), []  # once, for all elements
        for column, levels in zip(grades.T, cutoffs, strict=True):
            assayed = np.flatnonzero(~np.isnan(column))
            for n, label in enumerate(soft_exceedance(column[assayed], levels).T):
                reaches = (class_of(column[assayed], levels) > n).astype(int)
                drawn = _drawn(reaches, np.random.default_rng(seed))
                ensembles.append(_boosted(binned, assayed[drawn], label[drawn], balancing(reaches[drawn])))
        return cls(ensembles)

    def scores(self, X: np.ndarray, wanted: np.ndarray) -> np.ndarray:
        """Log-odds at balanced classes, as (metres, cut-offs). Those not `wanted` are zero."""
        table, scores = np.ascontiguousarray(_table(X).T), np.zeros((len(X), len(wanted)), np.float32)
        for n in np.flatnonzero(wanted).tolist():
            scores[:, n] = self.ensembles[n].predict(table)
        return scores

    def save(self, folder: Path) -> None:
        for n, ensemble in enumerate(self.ensembles):
            ensemble.save(folder / f"trees-{n}.npz")

    @classmethod
    def load(cls, folder: Path, cutoffs: Sequence[np.ndarray]) -> Trees:
        return cls([CompiledTrees.load(folder / f"trees-{n}.npz") for n in range(sum(map(len, cutoffs)))])


def _table(X: np.ndarray) -> np.ndarray:
    """A metre's minerals, and their means near and far. Up and down count alike: holes cross ore either way."""
    return np.hstack([X[:, 2], (X[:, 1] + X[:, 3]) / 2, (X[:, 0] + X[:, 4]) / 2])


def _drawn(reaches: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    sides = [np.flatnonzero(reaches == side) for side in (0, 1)]
    most = np.clip(2 * min(map(len, sides)), FEW, MANY)
    return np.sort(np.concatenate([rng.permutation(side)[:most] for side in sides]))


def _boosted(binned: Any, rows: np.ndarray, label: np.ndarray, weight: np.ndarray) -> CompiledTrees:
    import lightgbm

    if not len(rows):  # a fold may hold all of an element's assays, which leaves even odds
        rows, label, weight = np.zeros(1, int), np.array([0.5]), np.ones(1)
    table = binned.subset(rows).construct().set_label(label).set_weight(weight)
    return CompiledTrees.from_model(lightgbm.train(binned.params, table, ROUNDS))
