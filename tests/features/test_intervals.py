"""Desurveying and intervals, against geometry and brute force."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gossan.features import intervals
from gossan.features.intervals import Intervals, Traces, basement_depths, directions, shares

SPANS = st.lists(st.tuples(st.integers(0, 2), st.integers(0, 30), st.integers(1, 20)), max_size=25)


def spans(drawn):
    hole, top, length = np.array(drawn, int).reshape(-1, 3).T
    return Intervals.of(hole, top, top + length)


def metres(each):
    rows = zip(each.holes, each.depth_from, each.depth_to, strict=True)
    return [{(hole, depth) for depth in range(int(top), int(base))} for hole, top, base in rows]


def test_a_hole_follows_a_circle_between_stations_and_a_line_beyond():
    """It turns from straight down to due east, round a radius of 100 m."""
    quarter = 50 * np.pi
    headings = directions(np.array([90, 0]), np.array([0, -90]))
    traces = Traces.of(np.array([[5.0, 6, 7]]), np.array([0, 0]), np.array([20 + quarter, 20]), headings)
    angles = np.linspace(0, np.pi / 2, 7)
    found = traces.at(np.zeros(9, int), np.r_[10, 20 + 100 * angles, 50 + quarter]) - [5, 6, 7]
    arc = np.column_stack([100 - 100 * np.cos(angles), 0 * angles, -20 - 100 * np.sin(angles)])
    np.testing.assert_allclose(found, [[0, 0, -10], *arc, [130, 0, -120]], atol=1e-9)


def test_azimuths_wrap_and_an_unsurveyed_hole_is_vertical():
    headings = directions(np.array([350, 10]), np.array([30, 30]))
    traces = Traces.of(np.zeros((2, 3)), np.array([1, 1]), np.array([0.0, 100]), headings)
    vertical, upward = traces.at(np.array([0, 1]), np.array([40.0, 100]))
    assert vertical == pytest.approx([0, 0, -40])
    assert upward == pytest.approx([0, 85.94, 50.38], abs=0.02)


def test_a_hole_has_the_same_bits_whatever_other_holes_there_are():
    rng = np.random.default_rng(0)
    collars, holes, depths = rng.normal(0, 1e5, (5, 3)), np.arange(5).repeat(21), rng.uniform(0, 900, 105)
    headings, down = directions(rng.normal(40, 5, 105), rng.normal(-60, 5, 105)), np.arange(0.0, 1000, 7)
    together = Traces.of(collars, holes, depths, headings).at(np.full(len(down), 4), down)
    alone = Traces.of(collars[4:], holes[84:] * 0, depths[84:], headings[84:]).at(np.zeros(len(down), int), down)
    np.testing.assert_array_equal(together, alone)


@given(SPANS)
def test_each_metre_goes_to_the_shortest_interval_over_it(drawn):
    cut, rows = intervals.without_overlaps(spans(drawn))
    expected = {}
    for row, own in sorted(enumerate(metres(spans(drawn))), key=lambda each: len(each[1])):
        expected = dict.fromkeys(own, row) | expected
    assert [(metre, row) for row, own in zip(rows, metres(cut), strict=True) for metre in sorted(own)] == sorted(
        expected.items()
    )


@given(SPANS, SPANS)
def test_means_and_the_covering_row_agree_with_brute_force(drawn, bins):
    cut, bins = intervals.without_overlaps(spans(drawn))[0], spans(bins)
    values = np.where(np.arange(len(cut.start)) % 4 == 3, np.nan, np.arange(len(cut.start)) ** 2.0)
    for own, mean, row in zip(
        metres(bins), intervals.average(cut, values, bins), intervals.covering(cut, bins), strict=True
    ):
        common = np.array([len(own & each) for each in metres(cut)], int)
        known = values.repeat(common)[~np.isnan(values.repeat(common))]
        assert mean == pytest.approx(known.mean() if len(known) else np.nan, nan_ok=True)
        assert row == (common.argmax() if common.any() else -1)


def test_composites_keep_the_metal_and_skip_bins_that_are_mostly_gap():
    assayed = Intervals.of([0, 0, 0, 1], [0, 0.5, 3.5, 10.2], [0.5, 3.5, 4.5, 12])
    bins = intervals.regular_bins(assayed, 2)
    means = intervals.average(assayed, np.array([[8, 1], [2, np.nan], [4, 3], [5, 5]]), bins, least=0.5)
    assert (bins.holes.tolist(), bins.depth_from.tolist()) == ([0, 0, 0, 1], [0, 2, 4, 10])
    np.testing.assert_allclose(means, [[3.5, np.nan], [2.5, np.nan], [np.nan, np.nan], [5, 5]])


def test_the_best_intercept_is_not_tied_to_bins():
    assayed = Intervals.of([0, 0, 0, 1], [0, 7, 13, 0], [7, 13, 30, 1])
    best = intervals.best_intercepts(assayed, np.array([1, 11, 2, 99.0]), 10, holes=3)
    np.testing.assert_allclose(best, [7.4, np.nan, np.nan])


def test_basement_is_known_only_where_its_top_was_seen():
    """Holes with a sill in the cover, that end in cover, on outcrop, and with an unlogged precollar."""
    logged = Intervals.of([0, 0, 0, 0, 1, 2, 3], [0, 10, 12, 30, 0, 0, 80], [10, 12, 30, 60, 50, 9, 99])
    is_cover = np.array([1, 0, 1, 0, 1, 0, 0], bool)
    np.testing.assert_array_equal(basement_depths(logged, is_cover, 5), [30, np.nan, 0, np.nan, np.nan])
    np.testing.assert_allclose(shares(logged, is_cover, 5), [28 / 60, 1, 0, 0, np.nan])
