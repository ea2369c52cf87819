"""The paper's studies, each with whole prospects held out. Every result has one entry for each element."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import permutations
from typing import Any, NamedTuple

import numpy as np

from gossan.models.grades.classes import Classes, class_of, class_shares, cutoffs_of
from gossan.models.grades.classifier import GradeClassifier, Tested
from gossan.models.grades.evaluation import comparison, headline
from gossan.models.grades.folds import FEWEST, deal

PERCENTILES = range(95, 45, -5)
SHARES = (1 / 64, 1 / 16, 1 / 4, 1 / 2)
Results = list[list[dict[str, Any]]]


class Assayed(NamedTuple):
    X: np.ndarray
    y: np.ndarray
    groups: np.ndarray

    def take(self, rows: np.ndarray) -> "Assayed":
        return Assayed(*(each[rows] for each in self))


def by_cutoff(fitted: GradeClassifier, metres: Assayed) -> Results:
    """Two classes, as the cut-off falls from the 95th percentile to the median."""
    X, y, groups = metres
    steps = []
    for percentile in PERCENTILES:
        classes = [Classes((percentile,), percentiles=True)] * y.shape[1]
        tested = replace(fitted, classes=classes).cross_validate(X, y, deal(groups, y, classes))
        steps.append(
            [
                {"percentile": percentile, "cutoff_ppm": float(cutoff), **headline(each)} if cutoff < np.inf else {}
                for each, (cutoff,) in zip(tested, cutoffs_of(classes, y), strict=True)
            ]
        )
    return [list(filter(None, own)) for own in zip(*steps, strict=True)]


def by_samples(fitted: GradeClassifier, metres: Assayed) -> Results:
    """The job's own classes and folds, learnt from a growing share of the assayed metres."""
    X, y, groups = metres
    fold, draw = deal(groups, y, fitted.classes), _spread(groups)
    results: Results = [[] for _ in fitted.classes]
    for share in (*SHARES, 1):
        known = draw < share
        tested = fitted.cross_validate(X, y, fold, known) if share < 1 else fitted.held_out_
        for own, each, grades in zip(results, tested, y.T, strict=True):
            own.append({"metres": int(np.isfinite(grades[known]).sum()), **headline(each)})
    return results


def by_domain(fitted: GradeClassifier, metres: Assayed, domains: Mapping[str, np.ndarray]) -> tuple[Results, Results]:
    """Each domain's own model beside the national one, and then in every other domain beside that domain's own.

    `domains` are masks of metres. All share the national cut-offs. Those with too few prospects are left out.
    """
    fixed = replace(fitted, classes=[Classes(tuple(each)) for each in fitted.model_.cutoffs])
    parts = {name: metres.take(rows) for name, rows in domains.items() if len(set(metres.groups[rows])) >= FEWEST}
    local = {name: replace(fixed).fit(*part) for name, part in parts.items()}
    within, across = (list[Any]([] for _ in fitted.classes) for _ in range(2))
    for name, own in local.items():
        national = [each.take(domains[name]) for each in fitted.held_out_]
        for n, found in _contrasts(own.held_out_, national, parts[name].groups):
            within[n].append({"domain": name, **found})
    for source, target in permutations(local, 2):
        moved = _transferred(local[source], parts[source], parts[target])
        for n, found in _contrasts(moved, local[target].held_out_, parts[target].groups):
            across[n].append({"trained_in": source, "domain": target, **found})
    return within, across


def _spread(groups: np.ndarray) -> np.ndarray:
    """A random number below 1 for each metre. Every group has a zero, so no fold is ever empty."""
    draw = np.random.default_rng(0).random(len(groups))
    draw[np.unique(groups, return_index=True)[1]] = 0
    return draw


def _transferred(fitted: GradeClassifier, source: Assayed, target: Assayed) -> Iterator[Tested]:
    seen = np.isin(target.groups, source.groups)  # a prospect may straddle both domains
    model = fitted.model_
    for each, exceedance, grades, taught in zip(
        model.calibrations, model.exceedance(target.X), target.y.T, source.y.T, strict=True
    ):
        truth = np.where(seen | np.isnan(taught).all(), -1, class_of(grades, each.cutoffs))
        commonest = np.full(len(truth), each.rates.argmax())
        yield Tested(truth, class_shares(exceedance), each.support(exceedance, fitted.balanced), commonest)


def _contrasts(
    models: Iterator[Tested] | Sequence[Tested], references: Sequence[Tested], groups: np.ndarray
) -> Iterator[tuple[int, dict[str, Any]]]:
    """Two predictions of the same metres, judged on the first's classes, for each element that has any."""
    for n, (model, reference) in enumerate(zip(models, references, strict=True)):
        if (rows := (model.truth >= 0) & (reference.truth >= 0)).any():
            model, reference = model.take(rows), reference.take(rows)._replace(truth=model.truth[rows])
            agreement = float(np.mean(model.support.argmax(axis=1) == reference.support.argmax(axis=1)))
            statistics = comparison(model.probability[:, -1], reference.probability[:, -1], groups[rows])
            yield n, {"model": headline(model), "reference": headline(reference), "agreement": agreement, **statistics}
