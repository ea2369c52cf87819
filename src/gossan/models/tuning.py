"""A search over settings, judged on held-out ground."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import ParameterGrid, ParameterSampler

from gossan.models.base import Estimator, any_seed, whole
from gossan.models.hybrids import Around
from gossan.models.rows import Rows
from gossan.models.scorers import Scorer

MOST_TRIALS = 1000


@dataclass(eq=False)
class Tuned(Around):
    """Tries every combination in `grid`, or `trials` of them at random, then refits the best on all the rows.

    Inside an outer fold, give `fit` only that fold's rows, and the folds cut down to them. The search is
    then nested: the outer fold's own test rows are absent, so that fold drops out.
    """

    grid: dict[str, list[Any]] | None = field(default=None, metadata={"allowed": [dict]})
    trials: int = whole(0, 0, MOST_TRIALS)
    seed: int = any_seed()

    @property
    def needs_labels(self) -> bool:
        return True

    @property
    def reach(self) -> int:
        return max(self._with(settings).reach for settings in self._candidates())

    def _validate_params(self) -> None:
        super()._validate_params()
        if not self.grid or not all(isinstance(values, list) and values for values in self.grid.values()):
            raise ValueError("tune's grid must give a list of values for each setting that it names")
        if not self.trials and len(ParameterGrid(self.grid)) > MOST_TRIALS:
            raise ValueError(f"tune's grid has over {MOST_TRIALS} combinations: give trials, to try some at random")
        for settings in self._candidates():
            self._with(settings)._validate_params()

    def _learn(self, rows: Rows) -> Scorer:
        folds = [fold for fold in rows.folds if all(len(np.unique(rows.deposit[part])) == 2 for part in fold)]
        if not folds:
            raise ValueError("Tuning needs spatial folds that train and test on both deposits and background")
        candidates = self._candidates()
        results = np.array([[_auc(self._with(each), rows, *fold) for fold in folds] for each in candidates])
        best = candidates[results.mean(axis=1).argmax()]
        tried = [{"settings": each, "auc": auc.tolist()} for each, auc in zip(candidates, results, strict=True)]
        self.report_["tuning"] = {"best": best, "tried": tried}
        return self._fitted(self._with(best), _as_taught(self.model, rows))

    def _candidates(self) -> list[dict[str, Any]]:
        every = ParameterGrid(self.grid)
        sampled = 0 < self.trials < len(every)
        return list(ParameterSampler(self.grid, self.trials, random_state=self.seed) if sampled else every)

    def _with(self, settings: dict[str, Any]) -> Estimator:
        model = innermost = clone(self.model)
        while isinstance(innermost, Around):
            innermost = innermost.model
        if unknown := sorted(settings.keys() - (known := innermost.get_params())):
            raise ValueError(f"tune names the setting '{unknown[0]}', but the settings are {', '.join(known)}")
        innermost.set_params(**settings)
        return model


def _auc(model: Estimator, rows: Rows, train: np.ndarray, test: np.ndarray) -> float:
    scorer = model.fit_rows(_as_taught(model, rows.take(train))).scorer_
    return roc_auc_score(rows.deposit[test], scorer.score(rows.X[test]), sample_weight=rows.weight[test])


def _as_taught(model: Estimator, rows: Rows) -> Rows:
    """Labels choose the settings of a model that needs none, but it never sees them."""
    return rows if model.needs_labels else replace(rows, deposit=np.zeros_like(rows.deposit))
