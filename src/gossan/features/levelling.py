"""Levelling: one factor for each series of assays, where the evidence says that a step is the laboratory's.

A series is one campaign's results by one method, and all values are natural logarithms. A step between two series
is measured on shared standards, where they overlap, along their border, or on like rocks. Geology makes steps too,
so a border counts only where the rock is the same on both sides. No step between neighbours is ever made larger.
"""

from collections.abc import Callable
from enum import StrEnum
from typing import NamedTuple

import numpy as np
import polars as pl

NEIGHBOURS = 8
NEAR = 3  # times the denser series' spacing
WIDE = 32  # neighbours, among which a border is checked a second time, with fewer chance differences
MOST_PROBES = 20_000
STRETCH = 12  # such spacings. Pairs in one stretch of a border share its geology, and count as one observation
ONE_WAY = 0.2  # the mean cosine between a stretch's pairs is about 0.5 across a border, and 0 in an overlap
FEWEST_PAIRS = 10
MOST_PAIRS = 4000
FEWEST_UNITS = 3
FEWEST_STANDARDS = 3
FEWEST_ROCK_FORMERS = 3
TAIL = 0.2  # of the pairs, left out at each end
ROCK_CHANGE = 0.2  # in the typical ratio between rock-forming elements
LEAST_ERROR = 0.005
CLEAR = 3  # standard errors
ROUNDS = 100

LINK = ["first", "second"]
BY = pl.col("by")
INDEPENDENT = pl.min_horizontal(pl.col("a").n_unique(), pl.col("b").n_unique())


class Evidence(StrEnum):
    STANDARDS = "shared standards"
    OVERLAP = "overlap"
    BORDER = "border"
    LIKE_ROCKS = "like rocks"
    # The rest are reasons to leave a step alone.
    ROCK_CHANGES = "the rock changes"
    CENSORED = "below detection"
    LOCAL = "only near the border"
    CONFLICT = "other evidence disagrees"


USABLE = pl.col("evidence").is_in([Evidence.STANDARDS, Evidence.OVERLAP, Evidence.BORDER, Evidence.LIKE_ROCKS])


class Levels(NamedTuple):
    shifts: np.ndarray  # to add to each series
    references: np.ndarray  # for each series, the one that it is relative to
    steps: pl.DataFrame  # `first` less `second`: its `difference`, `error`, `pairs` and `evidence`


def neighbouring_pairs(xy: np.ndarray, series: np.ndarray) -> pl.DataFrame:
    """Samples `a` of series `first` and `b` of `second`, their `stretch`, and whether the two series `overlap`."""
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
    ends = np.column_stack([sample[firsts], other[firsts]])
    ends = np.take_along_axis(ends, np.argsort(series[ends], axis=1), axis=1)
    a, b = np.divmod(np.unique(ends @ [len(xy), 1]), len(xy))
    side = np.maximum(STRETCH * np.minimum(spacing[a], spacing[b]), 1e-6)
    column, row = ((xy[a] + xy[b]) / 2 // side[:, None]).astype(np.int64).T
    east, south = (xy[b] - xy[a]).T / np.maximum(np.hypot(*(xy[b] - xy[a]).T), 1e-9)
    pairs = pl.DataFrame(
        {"a": a, "b": b, "first": series[a], "second": series[b], "stretch": column * 2**32 + row}
    ).with_columns(east=east, south=south, half=(column + row) % 2)
    count = pl.len().cast(pl.Float64)
    cosines = pl.col("east").sum() ** 2 + pl.col("south").sum() ** 2 - count
    stretches = pairs.group_by(*LINK, "stretch").agg(cosines=cosines, count=count * (count - 1))
    links = stretches.group_by(LINK).agg(overlap=pl.col("cosines").sum() < ONE_WAY * pl.col("count").sum())
    thinned = pl.int_range(pl.len()) % (pl.len() // MOST_PAIRS + 1) == 0
    return pairs.filter(thinned.over(LINK)).drop("east", "south").join(links, LINK, maintain_order="left")


def wider_pairs(xy: np.ndarray, series: np.ndarray) -> pl.DataFrame:
    """Samples `a` and `b`, of series `first` and `second`, from a band some three spacings wide."""
    from scipy.spatial import KDTree

    probes = np.arange(0, len(xy), len(xy) // MOST_PROBES + 1)
    nearest = KDTree(xy, balanced_tree=False).query(xy[probes], min(WIDE + 1, len(xy)))[1]
    probe, rank = np.nonzero(series[nearest] != series[probes, None])
    ends = np.column_stack([probes[probe], nearest[probe, rank]])
    ends = ends[np.unique(ends[:, 0] * (series.max() + 1) + series[ends[:, 1]], return_index=True)[1]]
    a, b = np.take_along_axis(ends, np.argsort(series[ends], axis=1), axis=1).T
    return pl.DataFrame({"a": a, "b": b, "first": series[a], "second": series[b]})


def half(pairs: pl.DataFrame, wider: pl.DataFrame, which: int) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The pairs of alternate stretches, less any that shares a sample with the other stretches' pairs."""
    others = pairs.filter(pl.col("half") != which)
    held = pl.concat([others["a"], others["b"]]).implode()
    apart = ~pl.col("a").is_in(held) & ~pl.col("b").is_in(held)
    return pairs.filter(apart), wider.filter(apart)


def wider_steps(pairs: pl.DataFrame, values: np.ndarray) -> pl.DataFrame:
    by = values[pairs["a"].to_numpy()] - values[pairs["b"].to_numpy()]
    steps = pairs.with_columns(by=by).group_by(LINK).agg(seen=BY.median(), pairs=INDEPENDENT)
    return steps.filter(pl.col("pairs") >= FEWEST_PAIRS).drop("pairs").sort(LINK)


def with_rocks(
    pairs: pl.DataFrame, units: np.ndarray | None, rock_formers: Callable[[np.ndarray], np.ndarray]
) -> pl.DataFrame:
    """Add whether each pair is on the `same_rock`, by a map's units and by the ratios of rock-forming elements.

    `rock_formers` gives some samples' logarithms, as (samples, elements). It is asked only about borders.
    """
    a = pairs["a"].to_numpy()
    b = pairs["b"].to_numpy()
    same = np.ones(len(pairs), bool) if units is None else ~(abs(units[a] - units[b]) > 0)
    border = ~pairs["overlap"].to_numpy()
    if border.any() and (differences := rock_formers(a[border]) - rock_formers(b[border])).size:
        steps = pl.DataFrame(differences, orient="row").fill_nan(None).hstack(pairs.filter(border)[*LINK, "stretch"])
        each = pl.col("^column_.*$")
        medians = steps.select(pl.concat_list(each.median().over(*LINK, "stretch")).list.drop_nulls()).to_series()
        spread = medians.list.eval((pl.element() - pl.element().median()).abs()).list.median()
        same[border] &= ~((medians.list.len() >= FEWEST_ROCK_FORMERS) & (spread > ROCK_CHANGE)).to_numpy().astype(bool)
    return pairs.with_columns(same_rock=same)


def at_a_limit(series: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Archives often write a limit, or half of it, as a plain number, which many of a series' results then share.

    It is the least value of a fifth of them, or the median and the value of a third. Any beneath it count too.
    """
    found = np.zeros(len(values), bool)
    known = np.flatnonzero(~np.isnan(values))
    known = known[np.argsort(series[known], kind="stable")]
    for rows in np.split(known, np.flatnonzero(np.diff(series[known])) + 1):
        if len(rows) >= FEWEST_PAIRS:
            own = values[rows]
            least, low, middle, most = np.sort(own)[(np.array([0.02, TAIL, 0.5, 1]) * (len(own) - 1)).astype(int)]
            limit = middle if (own == middle).mean() >= 1 / 3 else low if low == least else most
            found[rows] = (own <= limit) & (limit < most)
    return found


def neighbour_steps(pairs: pl.DataFrame, series: np.ndarray, values: np.ndarray, censored: np.ndarray) -> pl.DataFrame:
    """A step for each two series that meet. `seen` is the step over all their pairs, whatever the rock."""
    a = pairs["a"].to_numpy()
    b = pairs["b"].to_numpy()
    pairs = pairs.with_columns(
        of_a=values[a], of_b=values[b], by=values[a] - values[b], limit=censored[a] | censored[b]
    )
    everywhere = _steps(pairs, INDEPENDENT, FEWEST_PAIRS)
    alike = everywhere if pairs["same_rock"].all() else _steps(pairs.filter("same_rock"), INDEPENDENT, FEWEST_PAIRS)
    usual = pl.DataFrame({"series": series, "value": values}).group_by("series").agg(pl.col("value").median())

    def rise(end: str, own: str) -> pl.Expr:
        """How far a series is above its usual level where it meets the other."""
        return pl.col(own).median() - pl.col(end).first().replace_strict(*usual, return_dtype=pl.Float64)

    borders = pairs.group_by(LINK).agg(
        pl.col("overlap").first(),
        pl.col("same_rock", "limit").mean(),
        a=rise("first", "of_a"),
        b=rise("second", "of_b"),
    )
    steps = everywhere.join(alike, LINK, "left", suffix="_alike").join(borders, LINK)
    half = pl.col("difference").abs() / 2
    # The series agree as wholes, and only one of them rises to the border. A regional gradient would tilt both.
    local = ((pl.col("difference") - pl.col("a") + pl.col("b")).abs() < half) & ((pl.col("a") + pl.col("b")) > half)
    evidence = (
        pl.when(pl.col("limit") > 2 * TAIL)
        .then(pl.lit(Evidence.CENSORED.value))
        .when(pl.col("difference_alike").is_null() | (pl.col("same_rock") < 1 / 3))
        .then(pl.lit(Evidence.ROCK_CHANGES.value))
        .when("overlap")
        .then(pl.lit(Evidence.OVERLAP.value))
        .when(local & (half > CLEAR * pl.col("error") / 2))
        .then(pl.lit(Evidence.LOCAL.value))
        .otherwise(pl.lit(Evidence.BORDER.value))
    )
    best = [pl.coalesce(f"{name}_alike", name).alias(name) for name in ("difference", "error")]
    return steps.select(*LINK, *best, "pairs", evidence=evidence, seen="difference").sort(LINK)


def like_rock_steps(units: np.ndarray, series: np.ndarray, values: np.ndarray) -> pl.DataFrame:
    """Several units of a map must tell the same story."""
    compared = _with_best_sampled(pl.Series(units).fill_nan(None), series, values, FEWEST_PAIRS)
    return _steps(compared, pl.len(), FEWEST_UNITS).with_columns(evidence=pl.lit(Evidence.LIKE_ROCKS.value))


def standard_steps(names: pl.Series, series: np.ndarray, values: np.ndarray) -> pl.DataFrame:
    """From the results that each series gave for the same named standards."""
    compared = _with_best_sampled(names, series, values, FEWEST_STANDARDS)
    scatter = compared.group_by(LINK).agg(scatter=(pl.col("variance").mean() / pl.len()).sqrt())
    steps = _steps(compared, pl.len(), 1).join(scatter, LINK, maintain_order="left")
    error = pl.max_horizontal("error", "scatter")
    return steps.with_columns(error=error, evidence=pl.lit(Evidence.STANDARDS.value)).drop("scatter")


def _with_best_sampled(materials: pl.Series, series: np.ndarray, values: np.ndarray, fewest: int) -> pl.DataFrame:
    """Compare each series' median for a material with that of the series with the most results."""
    value = pl.col("value")
    results = pl.DataFrame({"stretch": materials, "own": series, "value": values}).drop_nulls()
    medians = results.group_by("stretch", "own").agg(value.median(), variance=value.var() / pl.len(), n=pl.len())
    medians = medians.filter(pl.col("n") >= fewest).sort(pl.col("n").sum().over("own"), "own", "stretch")
    best = pl.col("own").last().over("stretch")
    return medians.with_columns(
        first=pl.min_horizontal("own", best),
        second=pl.max_horizontal("own", best),
        by=(value - value.last().over("stretch")) * (best - pl.col("own")).sign(),
        variance=pl.col("variance") + pl.col("variance").last().over("stretch"),
    ).filter(pl.col("first") != pl.col("second"))


def _steps(compared: pl.DataFrame, independent: pl.Expr, fewest: int) -> pl.DataFrame:
    """The mean of `by`, less its tails, since an anomaly on part of a border is no offset."""
    ends = BY.quantile(TAIL, "nearest"), BY.quantile(1 - TAIL, "nearest")
    tamed = BY.clip(*ends)
    inner = BY.is_between(*ends)
    steps = compared.group_by(LINK).agg(
        difference=BY.filter(inner).sort().mean(), alone=tamed.sort().std() / independent.sqrt(), pairs=independent
    )
    departures = compared.with_columns(by=(tamed - tamed.mean()).over(LINK))
    stretches = departures.group_by(*LINK, "stretch").agg(BY.sum(), n=pl.len())
    by_stretch = stretches.group_by(LINK).agg(together=(BY.sort().var() * pl.len()).sqrt() / pl.col("n").sum())
    error = (pl.max_horizontal("alone", "together").fill_null(0) / (1 - 2 * TAIL)).clip(LEAST_ERROR)
    steps = steps.join(by_stretch, LINK).filter(pl.col("pairs") >= fewest).sort(LINK)
    error *= (1 + FEWEST_PAIRS / pl.col("pairs").clip(FEWEST_PAIRS)).sqrt()  # few pairs also misjudge their own scatter
    return steps.select(*LINK, "difference", error=error.round(6), pairs=pl.col("pairs").cast(pl.Int64))


def combined(
    neighbours: pl.DataFrame, standards: pl.DataFrame | None, like_rocks: pl.DataFrame | None, count: int
) -> pl.DataFrame:
    """Standards overrule neighbours. Like rocks only join series that nothing else does."""
    steps = neighbours
    if standards is not None and len(standards):
        shared = pl.struct(LINK).is_in(standards.select(pl.struct(LINK)).to_series().implode())
        said = neighbours.join(standards, LINK, "left", suffix="_said", maintain_order="left")
        gap = (pl.col("difference") - pl.col("difference_said")).abs()
        disputed = shared & USABLE & (gap > CLEAR * (pl.col("error") + pl.col("error_said")))
        evidence = pl.when(disputed).then(pl.lit(Evidence.CONFLICT.value)).otherwise("evidence")
        steps = pl.concat([said.with_columns(evidence=evidence)[neighbours.columns], standards], how="diagonal")
    if like_rocks is not None:
        group = _groups(steps.filter(USABLE), count)
        apart = group[like_rocks["first"].to_numpy()] != group[like_rocks["second"].to_numpy()]
        steps = pl.concat([steps, like_rocks.filter(apart)], how="diagonal")
    return steps


def level(sizes: np.ndarray, known: np.ndarray, steps: pl.DataFrame, wider: pl.DataFrame) -> Levels:
    """Series in `known` (the others are NaN) keep their shifts. A group with none known is relative to its largest.

    Where a loop of steps does not close, the step that fits worst is left alone, and the rest are fitted again.
    """
    first, second, difference, error = (steps[name].to_numpy() for name in (*LINK, "difference", "error"))
    free = np.isnan(known[first]) | np.isnan(known[second])
    for _ in range(ROUNDS):
        used = steps.select(USABLE).to_series().to_numpy()
        references = _references(_groups(steps.filter(used), len(sizes)), sizes, known)
        fixed = np.where(np.isnan(known) & (references == np.arange(len(sizes))), 0, known)
        shifts = _solve(fixed, first[used], second[used], difference[used], error[used])
        misfit = abs(difference + shifts[first] - shifts[second]) / error * (used & free)
        if not (worst := misfit > max(CLEAR, 0.9 * misfit.max(initial=0))).any():
            break
        steps = steps.with_columns(evidence=steps["evidence"].clone().set(pl.Series(worst), Evidence.CONFLICT.value))
    # Nothing moves unless some step is clear. A step well within chance is then taken as agreement.
    any_clear = (abs(difference) > CLEAR * error)[used & free].any()
    target = np.where(any_clear & (abs(difference) > CLEAR / 2 * error), difference, 0)
    borders = pl.concat([steps[wider.columns].drop_nulls(), wider])
    shifts = _without_harm(fixed, first[used], second[used], target[used], error[used], borders)
    return Levels(np.where(np.isnan(known), shifts.round(4) + 0.0, known), references, steps)


def _without_harm(
    fixed: np.ndarray,
    first: np.ndarray,
    second: np.ndarray,
    difference: np.ndarray,
    error: np.ndarray,
    borders: pl.DataFrame,
) -> np.ndarray:
    """As `_solve`, but no step that is `seen` may grow, or be reversed by over a quarter. One that would is held."""
    this, that, seen = (borders[name].to_numpy() for name in (*LINK, "seen"))
    low, high = np.sort([seen, -seen / 4], axis=0)
    movable = np.isnan(fixed[this]) | np.isnan(fixed[that])
    for _ in range(ROUNDS):
        shifts = _solve(fixed, first, second, difference, error)
        after = seen + shifts[this] - shifts[that]
        excess = abs(after - after.clip(low, high)) * movable
        if not (worst := excess > max(0.9 * excess.max(initial=0), 1e-4)).any():
            return shifts
        movable &= ~worst
        first = np.r_[first, this[worst]]
        second = np.r_[second, that[worst]]
        difference = np.r_[difference, (seen - after.clip(low, high))[worst]]
        error = np.r_[error, np.full(worst.sum(), LEAST_ERROR / 1000)]
    return np.nan_to_num(fixed)


def _references(group: np.ndarray, sizes: np.ndarray, known: np.ndarray) -> np.ndarray:
    order = np.lexsort((-sizes, known != 0, np.isnan(known)))
    return order[np.unique(group[order], return_index=True)[1]][group]


def _solve(
    fixed: np.ndarray, first: np.ndarray, second: np.ndarray, difference: np.ndarray, error: np.ndarray
) -> np.ndarray:
    """Weighted least squares for the shifts that are NaN in `fixed`."""
    from scipy import sparse
    from scipy.sparse.linalg import spsolve

    shifts = np.nan_to_num(fixed)
    if (free := np.isnan(fixed)).any():
        each = np.arange(len(error))
        weights = np.r_[1 / error, -1 / error], (np.r_[each, each], np.r_[first, second])
        design = sparse.csc_array(weights, (len(each), len(fixed)))
        misfit = difference / error + design @ shifts
        design = design[:, free]
        shifts[free] = spsolve((design.T @ design).tocsc(), -(design.T @ misfit))
    return shifts


def _groups(steps: pl.DataFrame, count: int) -> np.ndarray:
    from scipy import sparse
    from scipy.sparse.csgraph import connected_components

    links = np.ones(len(steps)), (steps["first"].to_numpy(), steps["second"].to_numpy())
    return connected_components(sparse.coo_array(links, (count, count)), directed=False)[1]
