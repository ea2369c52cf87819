"""Level campaigns and methods to each other, so that the boundary of a survey is not an anomaly.

Only neighbouring samples are compared, never whole campaigns. A campaign that was laid over an anomaly
agrees with its neighbours where they meet, and so keeps it.
"""

from typing import NamedTuple

import numpy as np
import polars as pl

NEIGHBOURS = 8
NEAR = 3  # times the denser campaign's spacing
FEWEST_PAIRS = 10
FEWEST_UNITS = 3
LEAST_ERROR = 0.005
SIGNIFICANCE = 0.01


class Links(NamedTuple):
    """Measured differences in level, `first` less `second`, with their standard errors."""

    first: np.ndarray
    second: np.ndarray
    difference: np.ndarray
    error: np.ndarray


def neighbouring_pairs(xy: np.ndarray, series: np.ndarray) -> np.ndarray:
    """Rows of two samples from different series that overlap or share a border."""
    from scipy.spatial import KDTree

    gaps, nearest = KDTree(xy, balanced_tree=False).query(xy, min(NEIGHBOURS + 1, len(xy)), workers=-1)
    alike = series[nearest] == series[:, None]
    to_own = np.where(alike & (gaps > 0), gaps, gaps[:, -1:]).min(axis=1)
    spacing = (
        pl.DataFrame({"series": series, "gap": to_own}).select(pl.col("gap").median().over("series"))["gap"].to_numpy()
    )
    sample, rank = np.nonzero(~alike & (gaps <= NEAR * np.minimum(spacing[:, None], spacing[nearest])))
    other = nearest[sample, rank]
    # Each sample is paired with only its nearest in each other series.
    firsts = np.unique(sample.astype(np.int64) * (series.max() + 1) + series[other], return_index=True)[1]
    return np.unique(np.sort(np.column_stack([sample[firsts], other[firsts]]), axis=1), axis=0)


def border_links(pairs: np.ndarray, series: np.ndarray, values: np.ndarray) -> Links:
    pairs = np.take_along_axis(pairs, np.argsort(series[pairs], axis=1), axis=1)
    first, second = pairs.T
    compared = pl.DataFrame(
        {
            "first": series[first],
            "second": series[second],
            "a": first,
            "b": second,
            "by": values[first] - values[second],
        }
    )
    independent = pl.min_horizontal(pl.col("a").n_unique(), pl.col("b").n_unique())
    return _links(compared, independent, FEWEST_PAIRS)


def geology_links(units: np.ndarray, series: np.ndarray, values: np.ndarray) -> Links:
    """Compare each series with the best-sampled one on each unit. Several units must tell the same story."""
    samples = pl.DataFrame({"unit": units, "first": series, "value": values}).fill_nan(None).drop_nulls()
    medians = (
        samples.group_by("unit", "first").agg(pl.col("value").median(), n=pl.len()).filter(pl.col("n") >= FEWEST_PAIRS)
    )
    medians = medians.sort(pl.col("n").sum().over("first"), "first", "unit", descending=True)
    compared = medians.with_columns(
        second=pl.col("first").first().over("unit"), by=pl.col("value") - pl.col("value").first().over("unit")
    )
    return _links(compared.filter(pl.col("first") != pl.col("second")), pl.len(), FEWEST_UNITS)


def _links(compared: pl.DataFrame, independent: pl.Expr, fewest: int) -> Links:
    by = pl.col("by")
    tamed = by.clip(by.quantile(0.05, "nearest"), by.quantile(0.95, "nearest")).sort()  # an ore sample is no offset
    links = compared.group_by("first", "second").agg(difference=tamed.mean(), spread=tamed.std(), n=independent)
    links = links.filter(pl.col("n") >= fewest).with_columns(
        error=(pl.col("spread") / pl.col("n").sqrt()).clip(LEAST_ERROR)
    )
    return Links(*(links.sort("first", "second")[name].to_numpy() for name in Links._fields))


def level(sizes: np.ndarray, known: np.ndarray, borders: Links, geology: Links | None = None) -> np.ndarray:
    """What to add to each series. Those in `known` (the others are NaN) keep their shifts.

    A connected group with none known is levelled to its largest member. Like geology only joins groups
    that share no border. If the differences are no more than chance, nothing new is shifted.
    """
    from scipy import sparse
    from scipy.sparse.linalg import spsolve
    from scipy.special import chdtrc

    links = borders
    if geology:
        group = _groups(borders, len(sizes))
        apart = group[geology.first] != group[geology.second]
        links = Links(*(np.r_[near, far[apart]] for near, far in zip(borders, geology, strict=True)))
    group, fixed = _groups(links, len(sizes)), ~np.isnan(known)
    by_size = np.argsort(-sizes, kind="stable")
    largest = by_size[np.unique(group[by_size], return_index=True)[1]]
    fixed[largest[~np.isin(group[largest], group[fixed])]] = True
    shifts = np.nan_to_num(known)
    if fixed.all():
        return shifts
    each = np.arange(len(links.error))
    steps = sparse.csc_array(
        (np.r_[1 / links.error, -1 / links.error], (np.r_[each, each], np.r_[links.first, links.second])),
        (len(each), len(sizes)),
    )
    misfit, free = links.difference / links.error + steps @ shifts, steps[:, ~fixed]
    solved = np.atleast_1d(spsolve((free.T @ free).tocsc(), -(free.T @ misfit)))
    if chdtrc(len(solved), ((free @ solved) ** 2).sum()) < SIGNIFICANCE:
        shifts[~fixed] = solved
    return shifts


def _groups(links: Links, count: int) -> np.ndarray:
    from scipy import sparse
    from scipy.sparse.csgraph import connected_components

    return connected_components(
        sparse.coo_array((links.error, (links.first, links.second)), (count, count)), directed=False
    )[1]
