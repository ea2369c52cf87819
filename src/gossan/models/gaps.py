"""Keep a model from learning that being surveyed predicts a deposit.

Surveys are flown and sampled where deposits are already known, so whether a layer has a value says
much about the past and nothing about the rock.
"""

import numpy as np

from gossan.models.trees import CompiledTrees

DECILES = np.array([5, 4, 6, 3, 7, 2, 8, 1, 9]) / 10  # a tie goes to the most central
PROBES = 256


def fill_from_background(X: np.ndarray, background: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Fill each gap from a random background row, which leaves a model no way to tell that it was one.

    A row's gaps come from one donor where they can, so that related features stay consistent.
    """
    filled = X.copy()
    donors = rng.permutation(np.flatnonzero(background))
    draw = rng.random(len(X))
    for feature in np.flatnonzero(np.isnan(X).any(axis=0)):
        offered = X[donors, feature]
        offered, missing = offered[~np.isnan(offered)], np.isnan(X[:, feature])
        if len(offered):
            filled[missing, feature] = offered[(draw[missing] * len(offered)).astype(int)]
        else:
            filled[:, feature] = 0
    return filled


def with_neutral_gaps(trees: CompiledTrees, background: np.ndarray, gappy: np.ndarray) -> CompiledTrees:
    """The same model, where a gap speaks neither for a cell nor against it.

    A gap is scored as the median, or for a feature known to have gaps, as the decile that disturbs the
    background's scores least. The median alone would count against unsurveyed ground wherever only a
    feature's extremes are favourable.
    """
    values = np.median(background, axis=0)
    rows = background[:PROBES].T
    probes, scores = np.tile(rows, len(DECILES)), trees.predict(rows)
    for feature in np.intersect1d(np.flatnonzero(gappy), trees.features_used):
        candidates, own = np.quantile(background[:, feature], DECILES), probes[feature].copy()
        probes[feature] = candidates.repeat(len(scores))
        change = trees.predict(probes).reshape(len(DECILES), -1) - scores
        values[feature], probes[feature] = candidates[(change**2).sum(axis=1).argmin()], own
    return trees.with_gaps_as(values)
