"""Prospects, which are clusters of holes, and the folds that keep each of them whole."""

from collections.abc import Sequence

import numpy as np

from gossan.models.grades.classes import Classes, class_of

FOLDS, FEWEST = 4, 3
LARGEST_SHARE = 0.5


def prospects(collars: np.ndarray, metres: np.ndarray, has_top: np.ndarray, apart: float) -> tuple[np.ndarray, float]:
    """Number the holes so that any two within `apart` share a prospect. Also gives the distance that served.

    It is halved until there is something to validate: the prospects fill the folds, none has most of the assayed
    `metres`, and some element's top class, by `has_top` (holes, elements), is in three. At zero, holes stand alone.
    """
    from sklearn.cluster import AgglomerativeClustering

    while apart >= 1:
        prospect = AgglomerativeClustering(None, linkage="single", distance_threshold=apart).fit_predict(collars)
        sizes, spread = np.bincount(prospect, metres), max(len(set(prospect[each])) for each in has_top.T)
        if len(sizes) >= FOLDS and spread >= FEWEST and sizes.max() <= max(LARGEST_SHARE * sizes.sum(), metres.max()):
            return prospect, apart
        apart /= 2
    return np.arange(len(collars)), 0.0


def deal(groups: np.ndarray, grades: np.ndarray, classes: Sequence[Classes]) -> np.ndarray:
    """Each metre's fold. Groups are dealt, largest first, so as to spread every class of every element."""
    member = np.unique(groups, return_inverse=True)[1]
    if (count := member.max() + 1) < FEWEST:
        raise ValueError(f"Validation needs at least {FEWEST} groups, not {count}")
    tallies = []
    for each, column in zip(classes, grades.T, strict=True):
        label = class_of(column, each.cutoffs(column))
        tallies += [np.bincount(member, label == n) / max(np.sum(label == n), 1) for n in range(len(each.bounds) + 1)]
    shares = np.column_stack(tallies)
    fold, dealt = np.empty(count, int), np.zeros((min(FOLDS, count), shares.shape[1]))
    for turn, group in enumerate(np.argsort(-shares.sum(axis=1), kind="stable")):
        fold[group] = turn if turn < len(dealt) else (dealt @ shares[group]).argmin()
        dealt[fold[group]] += shares[group]
    return fold[member]
