import numpy as np
import pytest
import rasterio
import shapely
from rasterio.features import rasterize, shapes
from scipy.ndimage import gaussian_filter

from gossan.datasets.geometry import Shapes
from gossan.features.geology import (
    DIVERSITY_REACH,
    contacts,
    diversity,
    intersections,
    paint,
    signed_distance,
    strike,
    striking,
)
from gossan.features.proximity import density, distance, stepped
from gossan.grid import Window

WINDOW, PART = Window(-7, 5, 70, 93), Window(10, 31, 27, 45)
TRANSFORM = rasterio.Affine.translation(WINDOW.left, WINDOW.top)
ROWS, COLUMNS = np.indices(WINDOW.shape)
CENTRES = shapely.points(COLUMNS + WINDOW.left + 0.5, ROWS + WINDOW.top + 0.5)


def of(*parts):
    return Shapes.of(np.array(parts), np.arange(len(parts)))


def faults(count, length=15):
    random = np.random.default_rng(count)
    starts = random.uniform(-20, 120, (count, 2))
    return np.hstack([starts, starts + random.normal(0, length, (count, 2))])


def rock_units():
    seeds = shapely.multipoints(np.random.default_rng(0).uniform(0, 90, (25, 2)))
    land = shapely.Point(50, 30).buffer(44) - shapely.Point(40, 30).buffer(4.3)
    return shapely.get_parts(shapely.intersection(shapely.get_parts(shapely.voronoi_polygons(seeds)), land))


def painted(window=WINDOW):
    units = of(*(unit for unit in rock_units() if not unit.is_empty))
    return paint(units.segments, units.starts, units.labels, window)


@pytest.mark.parametrize(("count", "length", "reach"), [(1, 15, 500), (30, 15, 6.5), (40, 0, 20), (9000, 3, 200)])
def test_distance_matches_shapely(count, length, reach):
    segments = faults(count, length)
    tree = shapely.STRtree(
        shapely.linestrings(segments.reshape(-1, 2, 2)) if length else shapely.points(segments[:, :2])
    )
    expected = tree.query_nearest(CENTRES.ravel(), return_distance=True, all_matches=False)[1]
    ours = distance(segments, WINDOW, reach)
    np.testing.assert_allclose(ours.ravel(), np.minimum(expected, reach), rtol=1e-6)
    np.testing.assert_array_equal(distance(segments, PART, reach), ours[PART.within(WINDOW)])


def test_distance_to_nothing_is_the_reach():
    assert (distance(np.empty((0, 4)), WINDOW, 12) == 12).all()


def test_signed_distance_is_negative_inside_and_positive_in_a_hole():
    body = shapely.Point(50, 30).buffer(25) - shapely.box(40.2, 20.2, 55.2, 33.2)
    expected = np.minimum(shapely.distance(body.boundary, CENTRES), 9) * np.where(body.contains(CENTRES), -1, 1)
    np.testing.assert_allclose(signed_distance(*of(body)[:2], WINDOW, 9), expected, rtol=1e-6)


def test_steps_are_rings_on_either_side():
    rings = stepped(np.array([0, 1, 500, 501, -1, -501, np.nan], "f4"), 500)
    np.testing.assert_array_equal(rings, [0, 500, 500, 1000, -500, -1000, np.nan])


def test_density_is_the_smoothed_length_in_each_cell():
    segments, (rows, columns) = faults(60), np.indices(WINDOW.padded(15).shape)
    x, y = columns + WINDOW.left - 15, rows + WINDOW.top - 15
    cells, lines = shapely.box(x, y, x + 1, y + 1).ravel(), shapely.linestrings(segments.reshape(-1, 2, 2))
    line, cell = shapely.STRtree(cells).query(lines, "intersects")
    lengths = np.bincount(cell, shapely.length(shapely.intersection(lines[line], cells[cell])), len(cells))
    ours = density(segments, WINDOW)
    np.testing.assert_allclose(
        ours, gaussian_filter(lengths.reshape(x.shape), 5, truncate=3)[15:-15, 15:-15], atol=3e-3
    )
    np.testing.assert_array_equal(density(segments, PART), ours[PART.within(WINDOW)])
    assert density(np.array([[40.0, 30, 40, 30]] * 3), WINDOW).sum() == pytest.approx(3, rel=1e-5)


def test_paint_matches_gdal():
    coded = [(unit, code) for code, unit in enumerate(unit for unit in rock_units() if not unit.is_empty)]
    np.testing.assert_array_equal(painted(), rasterize(coded, WINDOW.shape, np.nan, transform=TRANSFORM, dtype="f4"))
    np.testing.assert_array_equal(painted(PART), painted()[PART.within(WINDOW)])


def test_contacts_are_the_edges_that_gdals_polygons_share():
    units = painted()
    found = [shapely.geometry.shape(each) for each, _ in shapes(units, ~np.isnan(units), transform=TRANSFORM)]
    shared = shapely.union_all(shapely.boundary(found)) - shapely.union_all(found).boundary
    assert shapely.multilinestrings(contacts(units, WINDOW).reshape(-1, 2, 2)).equals(shared)


def test_diversity_is_the_inverse_simpson_index_of_mapped_ground():
    units = painted(WINDOW.padded(DIVERSITY_REACH))
    shares = np.array([gaussian_filter(1.0 * (units == code), 5, truncate=3)[15:-15, 15:-15] for code in range(25)])
    expected = shares.sum(axis=0) ** 2 / np.where(np.isnan(painted()), np.nan, (shares**2).sum(axis=0))
    np.testing.assert_allclose(diversity(units), expected, rtol=1e-5)
    np.testing.assert_array_equal(diversity(painted(PART.padded(15))), diversity(units)[PART.within(WINDOW)])
    assert np.isnan(diversity(np.full((40, 40), np.nan))).all()


def test_strike_is_a_bearing_whichever_way_a_line_was_drawn():
    segments = np.array([[0, 0, 0, -1], [0, 0, 1, -1], [0, 0, 1, 0], [0, 0, 1, 1], [2, 2, 2, 2]], float)
    for drawn in (segments, segments[:, [2, 3, 0, 1]]):
        np.testing.assert_array_equal(strike(drawn), [0, 45, 90, 135, np.nan])
    assert striking(np.array([[0, 0, -1, -9], [0, 0, 1, -9], [0, 0, 9, -9]], float), 0).tolist() == [True, True, False]
    everything = np.vstack([faults(200), segments[:4]])
    assert (striking(everything, 0, 45) ^ striking(everything, 90, 45)).all()


@pytest.mark.parametrize(
    ("other", "meets"),
    [
        pytest.param([(3, -4), (3, 4)], [(3, 0)], id="crossing"),
        pytest.param([(5, -4), (5, 0), (6, 4)], [(5, 0)], id="crossing at vertices"),
        pytest.param([(3, 4), (3, 0)], [(3, 0)], id="T"),
        pytest.param([(5, 4), (5, 0)], [(5, 0)], id="T at a vertex"),
        pytest.param([(3, 4), (3, 0.05)], [(3, 0)], id="T that falls short"),
        pytest.param([(3, 4), (3, -0.05)], [(3, 0)], id="T that overshoots"),
        pytest.param([(3, 0), (9, 0.5)], [(3, 0)], id="splay"),
        pytest.param([(3, 4), (3, 0.5)], [], id="near miss"),
        pytest.param([(10, 0), (12, 5)], [], id="join"),
        pytest.param([(12, 5), (10.05, 0.02)], [], id="join with a gap"),
        pytest.param([(9.97, -0.03), (12, 5)], [], id="join that crosses"),
        pytest.param([(7, 0), (14, 0)], [], id="pieces that overlap"),
        pytest.param([(10, 0), (5, 0), (0, 0)], [], id="drawn twice"),
        pytest.param([(0, 0.001), (5, -0.001), (10, 0.002)], [], id="drawn twice, with rounding"),
        pytest.param([(7, 0.01), (14, 0.01)], [], id="pieces that nearly overlap"),
    ],
)
def test_what_counts_as_an_intersection(other, meets):
    found = intersections(of(shapely.LineString([(0, 0), (5, 0), (10, 0)]), shapely.LineString(other)).segments)
    np.testing.assert_allclose(found, np.tile(np.reshape(meets, (-1, 2)), 2), atol=0.06)


def test_intersections_of_faults_cut_in_pieces_are_those_of_the_whole_faults():
    whole = faults(80)
    lines = shapely.linestrings(whole.reshape(-1, 2, 2))
    expected = shapely.get_coordinates(shapely.intersection(*lines[np.array(np.triu_indices(80, 1))]))
    pieces = np.random.default_rng(0).permutation(of(*shapely.segmentize(lines, 3)).segments)
    assert len(expected) > 30
    np.testing.assert_allclose(intersections(pieces, 1e-6)[:, :2], np.unique(expected, axis=0), atol=1e-6)
    assert intersections(np.empty((0, 4))).shape == (0, 4)
