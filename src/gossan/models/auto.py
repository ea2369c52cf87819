"""The default prospectivity model."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gossan.models.base import Estimator, any_seed, number, whole
from gossan.models.gaps import with_neutral_gaps
from gossan.models.rows import Rows
from gossan.models.scorers import Scorer
from gossan.models.scorers.tabular import Trees
from gossan.models.trees import CompiledTrees


@dataclass(eq=False)
class Auto(Estimator):
    """Shallow boosted trees with random splits, regularised for a few dozen clustered deposits."""

    trees: int = whole(400, 1, 100_000)
    depth: int = whole(3, 1, 8)
    learning_rate: float = number(0.02, 0, 1, "right")
    seed: int = any_seed()

    def _learn(self, rows: Rows) -> Scorer:
        import lightgbm

        filled = rows.filled(self.seed)
        data = lightgbm.Dataset(filled.X, rows.deposit, weight=rows.balanced * rows.deposit.sum())
        trees = CompiledTrees.from_model(lightgbm.train(self._settings(), data, self.trees))
        return Trees(with_neutral_gaps(trees, filled.X[~rows.deposit], gappy=np.isnan(rows.X).any(axis=0)))

    def _settings(self) -> dict[str, Any]:
        return {
            "objective": "binary",
            "learning_rate": self.learning_rate,
            "max_depth": self.depth,
            "num_leaves": 2**self.depth,
            "extra_trees": True,
            "feature_fraction": 0.2,
            "bagging_fraction": 0.6,
            "bagging_freq": 1,
            "lambda_l2": 10,
            "min_data_in_leaf": 5,
            "max_bin": 31,
            "seed": self.seed,
            "num_threads": 1,
            "deterministic": True,
            "force_col_wise": True,
            "verbosity": -1,
        }
