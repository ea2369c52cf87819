"""The interface that every model shares."""

from collections.abc import Sequence
from dataclasses import field, fields
from numbers import Integral, Real
from typing import Any, Literal, Self

import numpy as np
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.validation import check_is_fitted

from gossan.models.rows import Column, Rows
from gossan.models.scorers import Scorer
from gossan.models.validation import Fold
from gossan.models.windows import reach_of

Reads = Literal["features", "layers", "patches"]


def setting(default: Any, *allowed: Any) -> Any:
    """A dataclass field, with scikit-learn's constraints on its value."""
    return field(default=default, metadata={"allowed": list(allowed)})


def whole(default: int, least: int, most: int) -> int:
    return setting(default, Interval(Integral, least, most, closed="both"))


def number(default: float, least: float, most: float, closed: str = "both") -> float:
    return setting(default, Interval(Real, least, most, closed=closed))


def one_of(default: str, *others: str) -> str:
    return setting(default, StrOptions({default, *others}))


def any_seed() -> int:
    return whole(0, 0, 2**31 - 1)


class Estimator(ClassifierMixin, BaseEstimator):
    """A model to be fitted. Subclasses are dataclasses whose fields are their settings.

    `reads` says what X holds: the feature table, the layers' own values and class codes, or the layers
    scaled to ranks. `reach` says how many cells around each row `fit` needs. Fitting leaves `scorer_`,
    and `report_`, which is what the model has to say of itself, as plain JSON values.
    """

    scorer_: Scorer
    report_: dict[str, Any]

    @property
    def reads(self) -> Reads:
        return "features"

    @property
    def needs_labels(self) -> bool:
        return True

    @property
    def stops_early(self) -> bool:
        return False

    @property
    def reach(self) -> int:
        return 0

    @property
    def _parameter_constraints(self) -> dict[str, Any]:
        return {each.name: each.metadata.get("allowed", "no_validation") for each in fields(self)}

    def fit(
        self,
        X: np.ndarray,
        y: np.ndarray | None = None,
        sample_weight: np.ndarray | None = None,
        *,
        groups: np.ndarray | None = None,
        columns: Sequence[Column] | None = None,
        unlabelled: np.ndarray | None = None,
        folds: Sequence[Fold] = (),
    ) -> Self:
        """Learn from rows whose gaps are NaN. The greater of y's two values marks deposits.

        `groups` are the rows' blocks of ground, for early stopping, and `folds` are masks over the rows,
        for tuning. `unlabelled` holds further cells for whatever learns without labels.
        """
        self._validate_params()
        X = _cells(X)
        self.classes_, deposit = np.array([False, True]), np.zeros(len(X), bool)
        if self.needs_labels:
            self.classes_, deposit = _two_classes(y)
        rows = Rows(
            X,
            deposit,
            np.ones(len(X)) if sample_weight is None else np.asarray(sample_weight, float),
            np.arange(len(X)) if groups is None else np.unique(groups, return_inverse=True)[1],
            np.zeros(len(X), bool),
            columns or [Column(str(n)) for n in range(X.shape[1])],
            X[:0] if unlabelled is None else _cells(unlabelled),
            folds,
        )
        _require_agreement(rows)
        return self.fit_rows(rows)

    def fit_rows(self, rows: Rows) -> Self:
        self.report_ = {}
        self.scorer_ = self._learn(rows.within(self.reach))
        return self

    def decision_function(self, X: np.ndarray) -> np.ndarray:
        check_is_fitted(self)
        return self.scorer_.score(X)

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        return expit(np.outer(self.decision_function(X), [-1, 1]))

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.classes_[(self.decision_function(X) > 0).astype(int)]

    def _learn(self, rows: Rows) -> Scorer:
        raise NotImplementedError


def _cells(given: np.ndarray) -> np.ndarray:
    X = np.asarray(given, np.float32)
    reach_of(X)
    if np.isinf(X).any():
        raise ValueError("X holds infinity: mark a gap with NaN")
    return X


def _two_classes(y: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    classes, label = np.unique([] if y is None else y, return_inverse=True)
    if len(classes) != 2:
        raise ValueError(f"y must hold two classes, deposits and background, not {len(classes)}")
    return classes, label == 1


def _require_agreement(rows: Rows) -> None:
    if any(each.shape != (len(rows),) for each in (rows.deposit, rows.weight, rows.groups)):
        raise ValueError(f"y, sample_weight and groups must each have one value for each of X's {len(rows)} rows")
    if len(rows.columns) != rows.X.shape[1] or rows.unlabelled.shape[1:] != rows.X.shape[1:]:
        raise ValueError(f"columns and unlabelled must match X, whose rows have shape {rows.X.shape[1:]}")
    if not (np.isfinite(rows.weight) & (rows.weight > 0)).all():
        raise ValueError("Every sample_weight must be above zero")
