"""What every kind of model says of its held-out results. Neighbours are not independent, so groups resample whole."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

RESAMPLES = 1000
TAILS = (0.025, 0.975)

ALARM_RATES = np.r_[0, np.geomspace(0.001, 0.1, 15), np.linspace(0.15, 1, 18)]

Interval = tuple[float, float]


class Metrics(BaseModel):
    """A part of metrics.json. `model_dump` gives its keys, and `model_validate` reads them back."""

    model_config = ConfigDict(frozen=True, extra="forbid", serialize_by_alias=True, validate_by_name=True)


def omitted_if_none() -> Any:
    """A field whose key is left out of the file when it has no value."""
    return Field(default=None, exclude_if=lambda value: value is None)


class Skill(Metrics):
    """One figure of a model's worth, for the gate across releases. More is better."""

    name: str
    value: float
    margin: float  # half of its interval
    chance: float
    control: float


class Reliability(Metrics):
    """In each band that has rows: the mean probability, how often the thing happened, and the rows' weight or count."""

    probability: list[float]
    observed: list[float]
    weight: list[float]


class OneClassMetrics(Metrics):
    count: int
    precision: float
    recall: float
    f1: float
    auc: float | None
    roc: list[float]  # the recall at each of `alarm_rates`


class MulticlassMetrics(Metrics):
    """Means are over the classes that occur."""

    count: int
    accuracy: float
    balanced_accuracy: float
    macro_f1: float
    micro_auc: float | None
    classes: list[str]
    confusion: list[list[int]]  # a row for each true class
    alarm_rates: list[float]
    by_class: dict[str, OneClassMetrics]


class ClassRates(NamedTuple):
    """One value for each class."""

    precision: np.ndarray
    recall: np.ndarray
    f1: np.ndarray
    rows: np.ndarray  # that truly belong to it

    @property
    def balanced_accuracy(self) -> float:
        return float(self.recall[self.rows > 0].mean())

    @property
    def macro_f1(self) -> float:
        return float(self.f1[self.rows > 0].mean())


def block_interval(values: np.ndarray, blocks: np.ndarray, tails: tuple[float, float] = TAILS) -> Interval:
    """An interval for a mean, which by default holds 95%."""
    member = np.unique(blocks, return_inverse=True)[1]
    totals = np.bincount(member, values)
    counts = np.bincount(member)
    drawn = np.random.default_rng(0).integers(0, len(counts), (RESAMPLES, len(counts)))
    low, high = np.quantile(totals[drawn].sum(axis=1) / counts[drawn].sum(axis=1), tails)
    return float(low), float(high)


def resampled_totals(blocks: np.ndarray, columns: list[np.ndarray], classes: np.ndarray) -> np.ndarray:
    """Each column's sum in each resample, as (columns, resamples), for figures that are ratios of such sums.

    A resample that lacks one of the rows' `classes` is left out: a mean over the others would be another figure.
    """
    member = np.unique(blocks, return_inverse=True)[1]
    totals = np.column_stack([np.bincount(member, column) for column in columns])
    drawn = np.random.default_rng(0).multinomial(len(totals), np.full(len(totals), 1 / len(totals)), RESAMPLES)
    holding = [np.unique(member[classes == each]) for each in np.unique(classes)]
    whole = np.all([drawn[:, own].any(axis=1) for own in holding], axis=0)
    return np.einsum("rb,bk->kr", drawn[whole].astype(float), totals)


def tenths(probability: np.ndarray) -> np.ndarray:
    return np.minimum(probability * 10, 9).astype(int)


def reliability(
    probability: np.ndarray, happened: np.ndarray, bands: np.ndarray, weight: np.ndarray | None = None
) -> Reliability:
    band = np.unique(bands, return_inverse=True)[1]
    weight = np.ones(len(bands)) if weight is None else weight
    total, stated, observed = (np.bincount(band, weight * each) for each in (1, probability, happened))
    return Reliability(
        probability=(stated / total).round(4).tolist(),
        observed=(observed / total).round(4).tolist(),
        weight=total.round(4).tolist(),
    )


def class_rates(truth: np.ndarray, calls: np.ndarray, classes: int) -> ClassRates:
    from sklearn.metrics import precision_recall_fscore_support

    return ClassRates(*precision_recall_fscore_support(truth, calls, labels=np.arange(classes), zero_division=0))


def class_metrics(
    truth: np.ndarray, probability: np.ndarray, classes: Sequence[str], calls: np.ndarray | None = None
) -> MulticlassMetrics:
    """`truth` numbers the classes, and each row is called its likeliest, unless `calls` says otherwise."""
    from sklearn.metrics import confusion_matrix

    labels = np.arange(len(classes))
    calls = probability.argmax(axis=1) if calls is None else calls
    rates = class_rates(truth, calls, len(classes))
    member = truth[:, None] == labels

    def one_class(n: int) -> OneClassMetrics:
        auc, roc = _roc(probability[:, n], member[:, n])
        precision, recall, f1, rows = (each[n] for each in rates)
        return OneClassMetrics(count=rows, precision=precision, recall=recall, f1=f1, auc=auc, roc=roc)

    return MulticlassMetrics(
        count=len(truth),
        accuracy=np.mean(calls == truth),
        balanced_accuracy=rates.balanced_accuracy,
        macro_f1=rates.macro_f1,
        micro_auc=_roc(probability.ravel(), member.ravel())[0],
        classes=list(classes),
        confusion=confusion_matrix(truth, calls, labels=labels).tolist(),
        alarm_rates=ALARM_RATES.round(4).tolist(),
        by_class={name: one_class(n) for n, name in enumerate(classes)},
    )


def _roc(scores: np.ndarray, member: np.ndarray) -> tuple[float | None, list[float]]:
    """The area under the ROC curve, and the curve's recall at each of ALARM_RATES.

    scikit-learn's `roc_curve` takes eight times as long: 0.47 s against 0.06 s for 100,000 rows of 12 classes.
    """
    if member.all() or not member.any():
        return None, []
    members = np.sort(scores[member])
    others = np.sort(scores[~member])
    cuts = np.unique(members)[::-1]  # the curve rises only at these, and slopes across any tie
    recall = _share_passing(members, cuts)
    alarm = _share_passing(others, cuts)
    return float(np.trapezoid(recall, alarm)), np.interp(ALARM_RATES, alarm, recall).round(4).tolist()


def _share_passing(ordered: np.ndarray, cuts: np.ndarray) -> np.ndarray:
    below = np.column_stack([np.searchsorted(ordered, cuts, "right"), np.searchsorted(ordered, cuts)])
    return np.r_[0, 1 - below.ravel() / len(ordered), 1]
