"""How much each training row counts."""

import numpy as np

COVER_RANGES = 8
LIGHTEST = 0.25


def by_size(sizes: np.ndarray) -> np.ndarray:
    """A median deposit weighs 1, and one a thousand times its size about 10. An unknown size is a small one."""
    known = sizes[sizes > 0]
    if not len(known):
        return np.ones(len(sizes))
    return np.maximum(np.log2(1 + np.nan_to_num(sizes) / np.median(known)), LIGHTEST)


def matched_to_cover(cover: np.ndarray, deposit: np.ndarray) -> np.ndarray:
    """Weigh the other rows so that they lie under as much cover as the deposits do.

    Otherwise anything that merely shows where rock is exposed would seem to predict ore.
    """
    known = cover[deposit & ~np.isnan(cover)]
    if not len(known):
        return np.ones(len(cover))
    count = min(COVER_RANGES, max(len(known) // 8, 1))
    edges = np.unique(np.quantile(known, np.arange(1, count + 1) / count, method="higher"))
    ranges = np.where(np.isnan(cover), len(edges) + 1, np.searchsorted(edges, cover))
    deposits, others = (np.bincount(ranges[kind], minlength=len(edges) + 2) for kind in (deposit, ~deposit))
    ratio = (deposits + 0.1) / np.maximum(others, 1)
    weights = np.where(deposit, 1, ratio[ranges])
    return np.where(deposit, 1, weights / weights[~deposit].mean())


def with_barren(deposit: np.ndarray, barren: np.ndarray) -> np.ndarray:
    """A barren site weighs as much as a deposit, until together they are half of the negative class."""
    unlabelled, share = np.count_nonzero(~deposit & ~barren), min(barren.sum() / max(deposit.sum(), 1), 0.5)
    each = share / (1 - share) * unlabelled / barren.sum() if barren.any() and unlabelled else 1
    return np.where(barren, max(each, 1), 1.0)
