"""What held-out predictions say of a grade model, and the paper's studies, each with whole prospects held out."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import permutations
from typing import NamedTuple

import numpy as np
from scipy.stats import spearmanr, ttest_1samp

from gossan.models.figures import (
    CutoffStep,
    DomainComparison,
    GradeEstimates,
    GradeMetrics,
    GradeSummary,
    GradeValidation,
    PairedTest,
    SampleStep,
    TopClassReliability,
)
from gossan.models.grades.classifier import GradeClassifier, HeldOutGrades, assign_folds
from gossan.models.grades.model import Classes, class_of, class_shares, cutoffs_of
from gossan.models.metrics import (
    TAILS,
    Interval,
    class_metrics,
    class_rates,
    reliability,
    resampled_totals,
)
from gossan.models.splitters import FEWEST_GROUPS

BANDS = [0.02, 0.05, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9]
PERCENTILES = range(95, 45, -5)
SHARES = (1 / 64, 1 / 16, 1 / 4, 1 / 2)


class Assayed(NamedTuple):
    X: np.ndarray
    y: np.ndarray
    groups: np.ndarray

    def take(self, rows: np.ndarray) -> "Assayed":
        return Assayed(*(each[rows] for each in self))


def validate(
    held_out: HeldOutGrades, random: HeldOutGrades, names: Sequence[str], groups: np.ndarray
) -> GradeValidation:
    commonest = np.eye(len(names))[held_out.majority]
    return GradeValidation(
        held_out=_in_full(held_out, names, groups) if (held_out.truth >= 0).any() else GradeSummary(count=0),
        random_split=headline(random),
        majority=headline(held_out._replace(support=commonest)),
    )


def headline(held_out: HeldOutGrades) -> GradeSummary:
    tested = held_out.take(held_out.truth >= 0)
    if not len(tested.truth):
        return GradeSummary(count=0)
    calls = tested.support.argmax(axis=1)
    rates = class_rates(tested.truth, calls, tested.support.shape[1])
    return GradeSummary(
        count=len(calls),
        accuracy=np.mean(calls == tested.truth),
        balanced_accuracy=rates.balanced_accuracy,
        precision=rates.precision[-1],
        recall=rates.recall[-1],
    )


def estimates(held_out: HeldOutGrades, grades: np.ndarray) -> GradeEstimates | None:
    if not (tested := held_out.truth >= 0).any():
        return None
    assays = grades[tested]
    estimate, low, high = held_out.estimate[tested].T
    is_varied = min(np.ptp(assays), np.ptp(estimate)) > 0
    return GradeEstimates(
        mean_assay_ppm=assays.mean(),
        mean_estimate_ppm=estimate.mean(),
        rank_correlation=spearmanr(assays, estimate).statistic if is_varied else None,
        within_range=np.mean((low <= assays) & (assays <= high)),
    )


def comparison(first: np.ndarray, second: np.ndarray, groups: np.ndarray) -> PairedTest:
    difference = first - second
    member = np.unique(groups, return_inverse=True)[1]
    t, p = _t_test(difference)
    return PairedTest(
        correlation=np.corrcoef(first, second)[0, 1] if min(np.ptp(first), np.ptp(second)) > 1e-9 else None,
        mean_difference=difference.mean(),
        spread=difference.std(),
        t=t,
        p=p,
        p_by_prospect=_t_test(np.bincount(member, difference) / np.bincount(member))[1],
    )


def by_cutoff(fitted: GradeClassifier, metres: Assayed) -> list[list[CutoffStep]]:
    """For each element: two classes, as the cut-off falls from the 95th percentile to the median."""
    X, y, groups = metres
    results: list[list[CutoffStep]] = [[] for _ in fitted.classes]
    for percentile in PERCENTILES:
        classes = [Classes((percentile,), percentiles=True)] * y.shape[1]
        tested = replace(fitted, classes=classes).cross_validate(X, y, assign_folds(groups, y, classes))
        for own, each, (cutoff,) in zip(results, tested, cutoffs_of(classes, y), strict=True):
            if cutoff < np.inf:
                own.append(CutoffStep(percentile=percentile, cutoff_ppm=cutoff, **dict(headline(each))))
    return results


def by_samples(fitted: GradeClassifier, metres: Assayed) -> list[list[SampleStep]]:
    """For each element: the job's own classes and folds, learnt from a growing share of the assayed metres."""
    X, y, groups = metres
    fold = assign_folds(groups, y, fitted.classes)
    draw = _spread(groups)
    results: list[list[SampleStep]] = [[] for _ in fitted.classes]
    for share in (*SHARES, 1):
        known = draw < share
        tested = fitted.cross_validate(X, y, fold, known) if share < 1 else fitted.held_out_
        for own, each, grades in zip(results, tested, y.T, strict=True):
            own.append(SampleStep(metres=np.isfinite(grades[known]).sum(), **dict(headline(each))))
    return results


def by_domain(
    fitted: GradeClassifier, metres: Assayed, domains: Mapping[str, np.ndarray]
) -> tuple[list[list[DomainComparison]], list[list[DomainComparison]]]:
    """For each element: each domain's model beside the national one, and in every other domain beside that one's own.

    `domains` are masks of metres. All share the national cut-offs. Those with too few prospects are left out.
    """
    fixed = replace(fitted, classes=[Classes(tuple(each)) for each in fitted.model_.cutoffs])
    parts = {
        name: metres.take(rows) for name, rows in domains.items() if len(set(metres.groups[rows])) >= FEWEST_GROUPS
    }
    local = {name: replace(fixed).fit(*part) for name, part in parts.items()}
    within: list[list[DomainComparison]] = [[] for _ in fitted.classes]
    across: list[list[DomainComparison]] = [[] for _ in fitted.classes]
    for name, own in local.items():
        national = [each.take(domains[name]) for each in fitted.held_out_]
        for n, found in _contrasts(own.held_out_, national, parts[name].groups, name):
            within[n].append(found)
    for source, target in permutations(local, 2):
        moved = _transferred(local[source], parts[source], parts[target])
        for n, found in _contrasts(moved, local[target].held_out_, parts[target].groups, target, source):
            across[n].append(found)
    return within, across


def _in_full(held_out: HeldOutGrades, names: Sequence[str], groups: np.ndarray) -> GradeMetrics:
    rows = held_out.truth >= 0
    tested = held_out.take(rows)
    metrics = class_metrics(tested.truth, tested.support, names)
    top = metrics.by_class[names[-1]]
    return GradeMetrics(
        **dict(metrics),
        precision=top.precision,
        recall=top.recall,
        interval=_balanced_accuracy_interval(tested, groups[rows]),
        calibration=_top_class_reliability(tested),
    )


def _balanced_accuracy_interval(tested: HeldOutGrades, groups: np.ndarray) -> Interval:
    """A 95% interval, from resampling whole groups."""
    classes = [tested.truth == n for n in np.unique(tested.truth)]
    is_right = tested.support.argmax(axis=1) == tested.truth
    totals = resampled_totals(groups, [*classes, *(each & is_right for each in classes)], tested.truth)
    present, right = np.split(totals, 2)
    low, high = np.quantile(np.mean(right / present, axis=0), TAILS)
    return low, high


def _top_class_reliability(tested: HeldOutGrades) -> TopClassReliability:
    top = tested.truth == tested.probability.shape[1] - 1
    chance = tested.probability[:, -1]
    curve = reliability(chance, top, np.digitize(chance, BANDS))
    return TopClassReliability(**dict(curve), brier=np.mean((chance - top) ** 2), constant_brier=top.var())


def _t_test(differences: np.ndarray) -> tuple[float | None, float | None]:
    if np.ptp(differences) < 1e-12:
        return None, None
    result = ttest_1samp(differences, 0)
    return result.statistic, result.pvalue


def _spread(groups: np.ndarray) -> np.ndarray:
    """A random number below 1 for each metre. Every group has a zero, so no fold is ever empty."""
    draw = np.random.default_rng(0).random(len(groups))
    draw[np.unique(groups, return_index=True)[1]] = 0
    return draw


def _transferred(fitted: GradeClassifier, source: Assayed, target: Assayed) -> Iterator[HeldOutGrades]:
    seen = np.isin(target.groups, source.groups)  # a prospect may straddle both domains
    model = fitted.model_
    for each, scores, grades, trained_on in zip(
        model.calibrations, model.scores(target.X), target.y.T, source.y.T, strict=True
    ):
        exceedance = each.exceedance(scores)
        truth = np.where(seen | np.isnan(trained_on).all(), -1, class_of(grades, each.cutoffs))
        commonest = np.full(len(truth), each.rates.argmax())
        support = each.support(exceedance, fitted.balanced)
        yield HeldOutGrades(truth, class_shares(exceedance), support, commonest, each.estimate(scores))


def _contrasts(
    models: Iterable[HeldOutGrades],
    references: Sequence[HeldOutGrades],
    groups: np.ndarray,
    domain: str,
    trained_in: str | None = None,
) -> Iterator[tuple[int, DomainComparison]]:
    """Two predictions of the same metres, judged on the first's classes, for each element that has any."""
    for n, (model, reference) in enumerate(zip(models, references, strict=True)):
        if (rows := (model.truth >= 0) & (reference.truth >= 0)).any():
            first = model.take(rows)
            second = reference.take(rows)._replace(truth=first.truth)
            found = DomainComparison(
                **dict(comparison(first.probability[:, -1], second.probability[:, -1], groups[rows])),
                trained_in=trained_in,
                domain=domain,
                model=headline(first),
                reference=headline(second),
                agreement=np.mean(first.support.argmax(axis=1) == second.support.argmax(axis=1)),
            )
            yield n, found
