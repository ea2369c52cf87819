"""What every kind of model says of its held-out results. Neighbours are not independent, so groups resample whole."""

import numpy as np

RESAMPLES = 1000
TAILS = (0.025, 0.975)


def block_interval(values: np.ndarray, blocks: np.ndarray, tails: tuple[float, float] = TAILS) -> tuple[float, float]:
    """An interval for a mean, which by default holds 95%."""
    member = np.unique(blocks, return_inverse=True)[1]
    totals, counts = np.bincount(member, values), np.bincount(member)
    drawn = np.random.default_rng(0).integers(0, len(counts), (RESAMPLES, len(counts)))
    low, high = np.quantile(totals[drawn].sum(axis=1) / counts[drawn].sum(axis=1), tails)
    return float(low), float(high)


def resampled_totals(blocks: np.ndarray, columns: list[np.ndarray]) -> np.ndarray:
    """Each column's sum in each resample, as (columns, resamples), for figures that are ratios of such sums."""
    member = np.unique(blocks, return_inverse=True)[1]
    totals = np.column_stack([np.bincount(member, column) for column in columns])
    drawn = np.random.default_rng(0).multinomial(len(totals), np.full(len(totals), 1 / len(totals)), RESAMPLES)
    return np.einsum("rb,bk->kr", drawn.astype(float), totals)


def tenths(probability: np.ndarray) -> np.ndarray:
    return np.minimum(probability * 10, 9).astype(int)


def reliability(
    probability: np.ndarray, happened: np.ndarray, bands: np.ndarray, weight: np.ndarray | None = None
) -> dict[str, list[float]]:
    """In each band that has rows: the mean probability, how often the thing happened, and the rows' weight or count."""
    band, weight = np.unique(bands, return_inverse=True)[1], np.ones(len(bands)) if weight is None else weight
    total, stated, observed = (np.bincount(band, weight * each) for each in (1, probability, happened))
    curve = {"probability": stated / total, "observed": observed / total, "weight": total}
    return {name: values.round(4).tolist() for name, values in curve.items()}
