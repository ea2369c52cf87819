"""Keep a model from learning that being surveyed predicts a deposit.

Surveys are flown and sampled where deposits are already known, so whether a layer has a value says
much about the past and nothing about the rock.
"""

import numpy as np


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


def typical_values(background: np.ndarray) -> np.ndarray:
    """What a gap is scored as: a value that speaks neither for a cell nor against it."""
    return np.median(background, axis=0)
