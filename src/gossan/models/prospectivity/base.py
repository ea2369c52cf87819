"""The interface that every prospectivity model shares, and the bases of those that cannot learn from gaps."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields, replace
from numbers import Integral, Real
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.linear_model import LogisticRegression
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from gossan.models.devices import Hardware, network_hardware
from gossan.models.prospectivity.rows import InputColumn, TrainingRows
from gossan.models.prospectivity.scorers import Neutral, Scale, Scorer, Standardised, missing_shares
from gossan.models.splitters import Fold
from gossan.models.windows import cropped, over_window, reach_of

Reads = Literal["features", "wide_features", "layers", "patches"]

CELLS: dict[str, Any] = {"dtype": np.float32, "allow_nd": True, "ensure_all_finite": False}


class Allowed(NamedTuple):
    """Some of the values that a setting may take."""

    description: str
    accepts: Callable[[Any], bool]

    @classmethod
    def of(cls, kind: "Allowed | type | None") -> "Allowed":
        if isinstance(kind, Allowed):
            return kind
        return cls(f"a {kind.__name__}" if kind else "left out", lambda value: isinstance(value, kind or type(None)))


def setting(default: Any, *allowed: Allowed | type | None) -> Any:
    """A dataclass field, with the values that it may take."""
    return field(default=default, metadata={"allowed": list(allowed)})


def whole(default: int, least: int, most: int) -> int:
    description = f"a whole number from {least} to {most}"
    return setting(
        default, Allowed(description, lambda value: isinstance(value, Integral) and least <= int(value) <= most)
    )


def number(default: float, least: float, most: float, closed: str = "both") -> float:
    """`closed` names the ends that are allowed: both, left, right or neither."""
    barred = {"both": [], "left": [most], "right": [least], "neither": [least, most]}[closed]

    def accepts(value: Any) -> bool:
        return isinstance(value, Real) and least <= float(value) <= most and value not in barred

    description = f"a number from {least:g} to {most:g}" + "".join(f", but not {end:g}" for end in barred)
    return setting(default, Allowed(description, accepts))


def one_of(default: str, *others: str) -> str:
    choices = list(dict.fromkeys([default, *others]))
    return setting(default, Allowed(f"one of {', '.join(choices)}", lambda value: value in choices))


def any_seed() -> int:
    return whole(0, 0, 2**31 - 1)


class Estimator(ClassifierMixin, BaseEstimator):
    """A model to be fitted. Subclasses are dataclasses whose fields are their settings.

    `reads` says what X holds: the feature table, with or without wide means; the layers' own values and class codes;
    or the layers scaled to ranks. `reach` says how many cells around each row `fit` needs. Fitting leaves `scorer_`,
    the `hardware_` that trained it, and `report_`, which is what the model has to say of itself, as plain JSON values.
    """

    scorer_: Scorer
    report_: dict[str, Any]
    hardware_: Hardware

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
    def uses_gpu(self) -> bool:
        """Whether fitting trains a network, which is done on a GPU where there is one."""
        return False

    @property
    def reach(self) -> int:
        return 0

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.target_tags.required = self.needs_labels
        tags.classifier_tags.multi_class = False
        return tags

    def _validate_params(self) -> None:
        for each in fields(self):
            value = getattr(self, each.name)
            allowed = [Allowed.of(kind) for kind in each.metadata.get("allowed", [])]
            if allowed and not any(kind.accepts(value) for kind in allowed):
                wanted = " or ".join(kind.description for kind in allowed)
                raise ValueError(
                    f"The '{each.name}' parameter of {type(self).__name__} must be {wanted}, not {value!r}."
                )

    def fit(
        self,
        X: np.ndarray,
        y: np.ndarray | None = None,
        sample_weight: np.ndarray | None = None,
        *,
        groups: np.ndarray | None = None,
        columns: Sequence[InputColumn] | None = None,
        unlabelled: np.ndarray | None = None,
        folds: Sequence[Fold] = (),
    ) -> Self:
        """Learn from rows whose gaps are NaN. The greater of y's two values marks deposits.

        `groups` are the rows' blocks of ground, for early stopping, and `folds` are masks over the rows,
        for tuning. `unlabelled` holds further cells for whatever learns without labels.
        """
        self._validate_params()
        X = _cells(validate_data(self, X, **CELLS))
        self.classes_ = np.array([False, True])
        deposit = np.zeros(len(X), bool)
        if self.needs_labels:
            self.classes_, deposit = _two_classes(y)
        rows = TrainingRows(
            X,
            deposit,
            np.ones(len(X)) if sample_weight is None else np.asarray(sample_weight, float),
            np.arange(len(X)) if groups is None else np.unique(groups, return_inverse=True)[1],
            np.zeros(len(X), bool),
            columns or [InputColumn(str(name)) for name in getattr(self, "feature_names_in_", range(X.shape[1]))],
            X[:0] if unlabelled is None else _cells(unlabelled),
            folds,
        )
        _require_agreement(rows)
        return self.fit_rows(rows)

    def fit_rows(self, rows: TrainingRows) -> Self:
        self.report_ = {}
        self.scorer_ = self._learn(rows.within(self.reach))
        self.hardware_ = network_hardware() if self.uses_gpu else Hardware()
        return self

    def decision_function(self, X: np.ndarray) -> np.ndarray:
        check_is_fitted(self)
        return self.scorer_.score(validate_data(self, X, reset=False, ensure_min_samples=0, **CELLS))

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        return expit(np.outer(self.decision_function(X), [-1, 1]))

    def predict(self, X: np.ndarray) -> np.ndarray:
        favourable = self.decision_function(X) > 0
        return self.classes_[favourable.astype(int)]

    def _learn(self, rows: TrainingRows) -> Scorer:
        raise NotImplementedError


def _cells(given: np.ndarray) -> np.ndarray:
    X = np.asarray(given, np.float32)
    reach_of(X)
    if np.isinf(X).any():
        raise ValueError("X holds infinity: mark a gap with NaN")
    return X


def _two_classes(y: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    if y is None:
        raise ValueError("This model requires y to be passed, but the target y is None: give it two classes")
    y = column_or_1d(y, warn=True)
    check_classification_targets(y)
    classes, label = np.unique(y, return_inverse=True)
    if len(classes) != 2:
        wanted = f"y must hold two classes, deposits and background, but has {len(classes)} classes"
        raise ValueError(f"Only binary classification is supported. {wanted}")
    return classes, label == 1


def _require_agreement(rows: TrainingRows) -> None:
    if any(each.shape != (len(rows),) for each in (rows.deposit, rows.weight, rows.groups)):
        raise ValueError(f"y, sample_weight and groups must each have one value for each of X's {len(rows)} rows")
    if len(rows.columns) != rows.X.shape[1] or rows.unlabelled.shape[1:] != rows.X.shape[1:]:
        raise ValueError(f"columns and unlabelled must match X, whose rows have shape {rows.X.shape[1:]}")
    if not (np.isfinite(rows.weight) & (rows.weight > 0)).all():
        raise ValueError("Every sample_weight must be above zero: leave out rows of zero weight")


# The bases of models that cannot learn from gaps.

PROBES = 2048
FEWEST_TO_SPARE = 500
SHRINKAGE = 5.0  # a gap seen in about this many probes gets half of its correction


@dataclass(eq=False, kw_only=True)
class OnFilledRows(Estimator):
    seed: int = any_seed()

    @property
    def notices_filling(self) -> bool:
        """Whether it is flexible enough to tell a filled value by its clash with the values beside it."""
        return True

    def _learn(self, rows: TrainingRows) -> Scorer:
        return _with_gaps_handled(self._learn_filled, rows, self.seed, match=self.notices_filling)

    def _learn_filled(self, rows: TrainingRows, filled: TrainingRows) -> Scorer:
        raise NotImplementedError


class OnStandardScores(OnFilledRows):
    def _learn_filled(self, rows: TrainingRows, filled: TrainingRows) -> Scorer:
        scale = Scale.of(filled)
        standard = replace(filled, X=scale.apply(filled.X), unlabelled=scale.apply(filled.unlabelled))
        return Standardised(self._learn_standard(standard), *scale)

    def _learn_standard(self, rows: TrainingRows) -> Scorer:
        raise NotImplementedError


def _with_gaps_handled(
    learn: Callable[[TrainingRows, TrainingRows], Scorer], rows: TrainingRows, seed: int, *, match: bool
) -> Scorer:
    """Fit by `learn(rows, filled)`, then give background rows the gaps of others, and offset the change in score.

    Where the background can spare them, those rows are kept from the model, which might know them by heart.
    """
    gappy = np.flatnonzero(np.isnan(rows.X).any(axis=(1, *over_window(rows.X))))
    if not len(gappy):
        return learn(rows, rows.filled(seed))
    rng = np.random.default_rng(seed)
    training, spare = _spared(rows, rng)
    training = _matched(training) if match else training
    scorer = learn(training, training.filled(seed))
    whole = cropped(spare, scorer.reach)
    each = np.arange(PROBES) % len(spare)
    probes = np.where(np.isnan(cropped(rows.X, scorer.reach)[rng.choice(gappy, PROBES)]), np.nan, whole[each])
    used = scorer.pruned()[0]
    offsets = np.zeros(scorer.inputs)
    missing = (missing_shares(probes) - missing_shares(whole)[each])[:, used]
    lost = scorer.score(whole)[each] - scorer.score(probes)
    offsets[used] = np.linalg.solve(missing.T @ missing + SHRINKAGE * np.eye(len(used)), missing.T @ lost)
    return Neutral(scorer, offsets)


def _spared(rows: TrainingRows, rng: np.random.Generator) -> tuple[TrainingRows, np.ndarray]:
    """The rows to learn from, whose classes weigh what they did, and background rows to probe with."""
    background = rng.permutation(np.flatnonzero(~rows.deposit))
    plenty = len(background) >= max(3 * rows.deposit.sum(), FEWEST_TO_SPARE)
    chosen = np.isin(np.arange(len(rows)), background[: min(len(background) // 5 if plenty else PROBES, PROBES)])
    if not plenty:
        return rows, rows.X[chosen]
    training = rows.take(~chosen)
    growth = rows.weight[~rows.deposit].sum() / training.weight[~training.deposit].sum()
    return replace(training, weight=training.weight * np.where(training.deposit, 1, growth)), rows.X[chosen]


def _matched(rows: TrainingRows) -> TrainingRows:
    """Weigh the background so that it has gaps as often as the deposits do.

    A filled value can clash with the values beside it, and a model would learn that clashes mark barren ground.
    This has a price. Gaps mark districts, so the background comes to resemble the deposits in its geology too.
    """
    if not rows.deposit.any():
        return rows
    missing = missing_shares(rows.X)
    background = ~rows.deposit
    model = LogisticRegression(max_iter=1000).fit(missing, rows.deposit, rows.balanced * rows.deposit.sum())
    odds = np.exp(model.decision_function(missing).clip(-10, 10))
    odds /= np.average(odds[background], weights=rows.weight[background])
    return replace(rows, weight=rows.weight * np.where(background, odds, 1))
