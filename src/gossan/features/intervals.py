"""Intervals down drillholes: overlaps, composites, joins, logs of rock, and where they lie by minimum curvature.

Every hole is given its own stretch of one line, measured in whole micrometres. One sort or search then serves all
holes at once, and depths that are written alike are equal.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

PER_METRE = 10**6
STRETCH = 2**36  # 68 km for each hole

WIDEST_GAP = 5.0  # metres that may be unlogged above a contact

DOWN = np.array([0.0, 0.0, -1.0])
SHARPEST = np.pi - 1e-3  # no one arc joins opposite directions


def along(holes: ArrayLike, depths: ArrayLike) -> np.ndarray:
    """Positions on the line, from holes' numbers and depths in metres."""
    return np.asarray(holes, np.int64) * STRETCH + np.rint(np.asarray(depths, float) * PER_METRE).astype(np.int64)


class Intervals(NamedTuple):
    start: np.ndarray
    end: np.ndarray

    @classmethod
    def of(cls, holes: ArrayLike, depth_from: ArrayLike, depth_to: ArrayLike) -> Intervals:
        """`holes` are whole numbers from 0, which two sets of intervals must share if they are to be compared."""
        return cls(along(holes, depth_from), along(holes, depth_to))

    @property
    def holes(self) -> np.ndarray:
        return self.start // STRETCH

    @property
    def depth_from(self) -> np.ndarray:
        return self.start % STRETCH / PER_METRE

    @property
    def depth_to(self) -> np.ndarray:
        return self.end % STRETCH / PER_METRE

    @property
    def lengths(self) -> np.ndarray:
        return (self.end - self.start) / PER_METRE

    def take(self, rows: np.ndarray) -> Intervals:
        return Intervals(self.start[rows], self.end[rows])


def shared(intervals: Intervals, bins: Intervals) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each interval and bin that meet: their rows, and the metres in common. `intervals` must not overlap."""
    order = np.argsort(intervals.start, kind="stable")
    first = np.searchsorted(intervals.end[order], bins.start, "right")
    bin_rows, places = _ranges(first, np.searchsorted(intervals.start[order], bins.end))
    rows = order[places]
    common = np.minimum(intervals.end[rows], bins.end[bin_rows]) - np.maximum(
        intervals.start[rows], bins.start[bin_rows]
    )
    return rows, bin_rows, common / PER_METRE


def covering(intervals: Intervals, bins: Intervals, least: float = 0.0) -> np.ndarray:
    """The row that covers most of each bin, or -1 if none covers `least` of it. The upper row wins a tie.

    >>> covering(Intervals.of([0, 0], [0, 1.4], [1.4, 2]), Intervals.of([0, 0, 0], [0, 1, 2], [1, 2, 3]))
    array([ 0,  1, -1])
    """
    rows, bin_rows, metres = shared(intervals, bins)
    most = np.zeros(len(bins.start))
    np.maximum.at(most, bin_rows, metres)
    best = np.flatnonzero((metres == most[bin_rows]) & (metres >= least * bins.lengths[bin_rows]))
    best = best[np.diff(bin_rows[best], prepend=-1) > 0]
    found = np.full(len(bins.start), -1)
    found[bin_rows[best]] = rows[best]
    return found


def average(intervals: Intervals, values: np.ndarray, bins: Intervals, least: float = 0.0) -> np.ndarray:
    """Each bin's length-weighted mean of `values`, which has a row for each interval, and any number of columns.

    A gap is not a zero: the mean is over the length that has values, and NaN if that is under `least` of the bin.
    """
    rows, bin_rows, metres = shared(intervals, bins)
    count = len(bins.start)
    needed = np.maximum(least * bins.lengths - 1e-9, 0)

    def mean(column: np.ndarray) -> np.ndarray:
        known = ~np.isnan(column[rows])
        length = np.bincount(bin_rows, metres * known, count)
        total = np.bincount(bin_rows, metres * np.where(known, column[rows], 0), count)
        return np.divide(total, length, out=np.full(count, np.nan), where=length > needed)

    values = np.asarray(values, float)
    if values.ndim == 1:
        return mean(values)
    return np.array([mean(column) for column in values.T]).reshape(values.shape[1], count).T


def regular_bins(intervals: Intervals, length: float) -> Intervals:
    """The bins of this length, counted from each collar, that some interval reaches into."""
    step = round(length * PER_METRE)
    tops = intervals.holes * STRETCH
    rows, numbers = _ranges((intervals.start - tops) // step, -((tops - intervals.end) // step))
    starts = _distinct(tops[rows] + numbers * step)
    return Intervals(starts, starts + step)


def best_intercepts(intervals: Intervals, values: np.ndarray, length: float, holes: int) -> np.ndarray:
    """Each hole's highest mean over `length` metres, at least half of which has values. Otherwise NaN."""
    known = intervals.take(~np.isnan(values))
    step = round(length * PER_METRE)
    best = np.full(holes, np.nan)
    # A moving mean is greatest where an end of its window meets an end of an interval.
    starts = np.concatenate([known.start, np.maximum(known.end - step, known.holes * STRETCH)])
    top = np.full(holes, np.iinfo(np.int64).max)
    base = np.zeros(holes, np.int64)
    np.minimum.at(top, known.holes, known.start)
    np.maximum.at(base, known.holes, known.end)
    own = starts // STRETCH
    starts = np.maximum(np.minimum(starts, base[own] - step), top[own])  # or it would be a shorter intercept
    np.fmax.at(best, own, average(known, values[~np.isnan(values)], Intervals(starts, starts + step), 0.5))
    return best


def pieces(intervals: Intervals) -> Intervals:
    """The ground that the intervals cover, cut at every one of their ends, in order."""
    starts = np.sort(intervals.start)
    ends = np.sort(intervals.end)
    cuts = _distinct(np.concatenate([starts, ends]))
    inside = np.flatnonzero(np.searchsorted(starts, cuts, "right") > np.searchsorted(ends, cuts, "right"))
    return Intervals(cuts[inside], cuts[inside + 1])


def without_overlaps(intervals: Intervals) -> tuple[Intervals, np.ndarray]:
    """Pieces that do not overlap, in order, and the row of each. The shorter interval wins, then the earlier row."""
    ranked = np.argsort(intervals.end - intervals.start, kind="stable")
    cut = pieces(intervals)
    first = np.searchsorted(cut.start, intervals.start)
    last = np.searchsorted(cut.end, intervals.end, "right")
    return cut, ranked[_first_over(first[ranked], last[ranked], len(cut.start))]


def _first_over(first: np.ndarray, last: np.ndarray, count: int) -> np.ndarray:
    """For each of `count` places, the first of the ranges that hold it.

    A range is the union of two whose length is a power of two. Those are halved level by level, so that even
    ranges that all overlap take no more than n log n steps.
    """
    levels = np.frexp(last - first)[1] - 1
    best = np.full(count, len(first))
    for level in range(levels.max(initial=0), -1, -1):
        rows = np.flatnonzero(levels == level)
        np.minimum.at(best, first[rows], rows)
        np.minimum.at(best, last[rows] - 2**level, rows)
        if half := 2**level // 2:
            best[half:] = np.minimum(best[half:], best[:-half])
    return best


def _ranges(first: np.ndarray, last: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Every whole number of every range, beside the row of its range."""
    counts = np.maximum(last - first, 0)
    rows = np.repeat(np.arange(len(first)), counts)
    return rows, np.arange(len(rows)) + (first - (np.cumsum(counts) - counts))[rows]


def _distinct(positions: np.ndarray) -> np.ndarray:
    """Faster than `np.unique`, since positions come in long sorted runs."""
    ordered = np.sort(positions, kind="stable")
    return ordered[np.diff(ordered, prepend=-1) > 0]


def basement_depths(logged: Intervals, is_cover: np.ndarray, holes: int) -> np.ndarray:
    """The depth down each hole to the rock beneath its deepest cover.

    It is NaN where the contact was not seen: the hole ends in cover, or its log starts or resumes in basement.
    """
    covered = np.zeros(holes)
    top = np.full(holes, np.nan)
    np.maximum.at(covered, logged.holes[is_cover], logged.depth_to[is_cover])
    beneath = logged.take(logged.depth_from >= covered[logged.holes])
    np.fmin.at(top, beneath.holes, beneath.depth_from)
    return np.where(top - covered <= WIDEST_GAP, top, np.nan)


def shares(logged: Intervals, chosen: np.ndarray, holes: int) -> np.ndarray:
    """The chosen intervals' share of each hole's logged length, or NaN where there is none."""
    part, whole = (np.bincount(logged.holes, logged.lengths * each, holes) for each in (chosen, 1))
    return np.divide(part, whole, out=np.full(holes, np.nan), where=whole > 0)


def directions(azimuth: np.ndarray, dip: np.ndarray) -> np.ndarray:
    """Unit vectors east, north and up, from degrees clockwise from north and degrees above the horizontal."""
    azimuth = np.radians(azimuth)
    dip = np.radians(dip)
    return np.column_stack([np.cos(dip) * np.sin(azimuth), np.cos(dip) * np.cos(azimuth), np.sin(dip)])


@dataclass(frozen=True)
class Traces:
    """The stations of all holes, in order. Each hole has one at its collar."""

    holes: np.ndarray
    depths: np.ndarray
    headings: np.ndarray
    points: np.ndarray

    @classmethod
    def of(cls, collars: np.ndarray, holes: np.ndarray, depths: np.ndarray, headings: np.ndarray) -> Traces:
        """From collars' x, y and z, and each station's row in them, its depth and its direction.

        A hole is straight above its first station and below its last, and vertical if it has none.
        """
        order = np.lexsort((depths, holes))
        holes = holes[order]
        depths = depths[order]
        headings = headings[order]
        every = np.arange(len(collars))
        at_collar = np.tile(DOWN, (len(collars), 1))
        surveyed, firsts = np.unique(holes, return_index=True)
        at_collar[surveyed] = headings[firsts]
        holes = np.r_[every, holes]
        depths = np.r_[np.zeros(len(every)), depths]
        kept = np.unique(along(holes, depths), return_index=True)[1]
        holes = holes[kept]
        depths = depths[kept]
        headings = np.vstack([at_collar, headings])[kept]
        steps = _chords(headings[:-1], headings[1:], np.diff(depths))
        return cls(
            holes,
            depths,
            headings,
            _walked(collars[holes], steps, np.arange(len(holes)) - np.searchsorted(holes, holes)),
        )

    def at(self, holes: np.ndarray, depths: np.ndarray) -> np.ndarray:
        """The x, y and z at these depths in these holes."""
        above = np.searchsorted(along(self.holes, self.depths), along(holes, np.clip(depths, 0, 6e4)), "right") - 1
        below = np.minimum(above + 1, len(self.holes) - 1)
        below = np.where(self.holes[below] == holes, below, above)
        length = depths - self.depths[above]
        span = self.depths[below] - self.depths[above]
        share = np.divide(length, span, out=np.zeros(len(length)), where=span > 0)
        start = self.headings[above]
        return self.points[above] + _chords(start, _turned(start, self.headings[below], share), length)


def _walked(points: np.ndarray, steps: np.ndarray, ranks: np.ndarray) -> np.ndarray:
    """Sum the steps within each hole, by doubling, so that no hole's rounding depends on any other hole."""
    offsets = np.vstack([np.zeros(3), steps]) * (ranks > 0)[:, None]
    reach = 1
    while len(rows := np.flatnonzero(ranks >= reach)):
        offsets[rows] += offsets[rows - reach]
        reach *= 2
    return points + offsets


def _dogleg(start: np.ndarray, end: np.ndarray) -> np.ndarray:
    return np.minimum(2 * np.arcsin(np.minimum(np.linalg.norm(end - start, axis=1) / 2, 1)), SHARPEST)


def _chords(start: np.ndarray, end: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    half = _dogleg(start, end) / 2
    return (start + end) * (lengths / 2 * np.sinc(half / np.pi) / np.cos(half))[:, None]


def _turned(start: np.ndarray, end: np.ndarray, share: np.ndarray) -> np.ndarray:
    """The direction that share of the way round the arc."""
    turn = _dogleg(start, end) / np.pi
    before, after = (part * np.sinc(part * turn) / np.sinc(turn) for part in (1 - share, share))
    return before[:, None] * start + after[:, None] * end
