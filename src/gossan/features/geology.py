"""Geological units on the grid, their contacts and variety, and the strikes and intersections of faults.

Segments are rows of (x0, y0, x1, y1) in cells.
"""

import math

import numpy as np
import shapely

from gossan.features.kernel import kernel
from gossan.features.neighbourhood import gaussian, gaussian_reach
from gossan.features.proximity import distance
from gossan.grid import Window

DIVERSITY_SIGMA = 5.0
DIVERSITY_REACH = gaussian_reach(DIVERSITY_SIGMA)

SNAP = 0.1  # cells
LEAST_ANGLE = 2.0  # degrees between two arms, below which they are one line drawn twice


def paint(segments: np.ndarray, starts: np.ndarray, codes: np.ndarray, window: Window) -> np.ndarray:
    """The code of the polygon over each cell's centre, or NaN. Later polygons cover earlier ones.

    Polygon `n` is bounded, holes and all, by `segments[starts[n]:starts[n + 1]]`.
    """
    out = np.full(window.shape, np.nan, np.float32)
    flips = np.zeros((window.height, window.width + 1), bool)  # where a row passes into or out of the polygon
    _paint(segments, starts, codes.astype(np.float32), window.top, window.left, flips, out)
    return out


@kernel
def _paint(
    segments: np.ndarray, starts: np.ndarray, codes: np.ndarray, top: int, left: int, flips: np.ndarray, out: np.ndarray
) -> None:
    height, width = out.shape
    for polygon in range(len(codes)):
        first_row = height
        last_row = -1
        first_column = width
        last_column = -1
        for n in range(starts[polygon], starts[polygon + 1]):
            x0 = segments[n, 0]
            y0 = segments[n, 1]
            x1 = segments[n, 2]
            y1 = segments[n, 3]
            if y1 < y0:  # neighbours run along a shared edge in opposite senses, and must agree on it
                x0, y0, x1, y1 = x1, y1, x0, y0
            for row in range(max(math.ceil(y0 - 0.5) - top, 0), min(math.ceil(y1 - 0.5) - top, height)):
                crossing = x0 + (row + top + 0.5 - y0) * (x1 - x0) / (y1 - y0)
                column = min(max(math.ceil(crossing - 0.5) - left, 0), width)
                flips[row, column] = not flips[row, column]
                first_row = min(first_row, row)
                last_row = max(last_row, row)
                first_column = min(first_column, column)
                last_column = max(last_column, column)
        for row in range(first_row, last_row + 1):
            inside = False
            for column in range(first_column, last_column + 1):
                inside ^= flips[row, column]
                flips[row, column] = False
                if inside:
                    out[row, column] = codes[polygon]


def contacts(units: np.ndarray, window: Window) -> np.ndarray:
    """The cell edges between unlike units, as segments. The edge of the mapping is no contact."""
    row, column = np.nonzero(np.abs(np.diff(units, axis=1)) > 0)
    upright = np.column_stack([column + 1, row, column + 1, row + 1])
    row, column = np.nonzero(np.abs(np.diff(units, axis=0)) > 0)
    level = np.column_stack([column, row + 1, column + 1, row + 1])
    return np.concatenate([upright, level]) + np.array([window.left, window.top] * 2, float)


def signed_distance(segments: np.ndarray, starts: np.ndarray, window: Window, reach: float) -> np.ndarray:
    """Exact distance in cells to the edge of polygons, negative inside them and capped at `reach`.

    Polygons are given as for `paint`. Every edge counts, so dissolve those that touch first.
    """
    to_edge = distance(segments, window, reach)
    return np.where(np.isnan(paint(segments, starts, np.ones(len(starts) - 1), window)), to_edge, -to_edge)


def diversity(units: np.ndarray) -> np.ndarray:
    """The effective number of units around each cell. The result is smaller by `DIVERSITY_REACH` on every side.

    This is the inverse Simpson index `1 / Σp²`, where `p` is a unit's Gaussian-weighted share of the
    mapped ground: 1 within a unit, and 2 on a straight contact. Unmapped cells stay gaps.
    """
    from scipy.ndimage import find_objects

    whole = Window(0, 0, *units.shape)
    inner = whole.padded(-DIVERSITY_REACH)
    mapped = ~np.isnan(units)
    numbers = np.searchsorted(np.unique(units[mapped]), units) + 1
    total, squares = np.zeros((2, *inner.shape), np.float32)
    for number, (rows, columns) in enumerate(find_objects(numbers * mapped), 1):
        extent = Window(rows.start, columns.start, rows.stop - rows.start, columns.stop - columns.start)
        reached = extent.padded(DIVERSITY_REACH).overlap(inner)
        share = gaussian(numbers[reached.padded(DIVERSITY_REACH).within(whole)] == number, DIVERSITY_SIGMA)
        total[reached.within(inner)] += share
        squares[reached.within(inner)] += share * share
    return total * total / np.where(mapped[inner.within(whole)], squares, np.float32(np.nan))


def strike(segments: np.ndarray) -> np.ndarray:
    """Degrees clockwise from the grid's north, from 0 up to 180. A point has none."""
    east = segments[:, 2] - segments[:, 0]
    north = segments[:, 1] - segments[:, 3]
    # Rounded, so that a line strikes the same whichever way it was drawn.
    degrees = np.round(np.degrees(np.arctan2(east, north)) % 180, 9) % 180
    return np.where((east == 0) & (north == 0), np.nan, degrees)


def striking(segments: np.ndarray, bearing: float, within: float = 22.5) -> np.ndarray:
    """Which segments strike within so many degrees of a bearing. Classes that abut share no segment."""
    return (strike(segments) - (bearing - within)) % 180 < 2 * within


def intersections(segments: np.ndarray, snap: float = SNAP) -> np.ndarray:
    """Where three or more arms of line meet, as segments of no length, in order of place.

    Crossings and T-junctions count. Bends, repeated lines and the joins of a fault drawn in pieces do not.
    An end may miss or overshoot by `snap` cells. Give a whole source at once: a cut line has false ends.
    """
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components
    from scipy.spatial import KDTree

    edges = _edges(segments)
    if not len(edges):
        return np.empty((0, 4))
    tips = np.concatenate([shapely.get_point(edges, 0), shapely.get_point(edges, -1)])
    places = shapely.get_coordinates(tips)
    close = KDTree(places).query_pairs(snap, output_type="ndarray")
    count, node = connected_components(coo_array((np.ones(len(close)), close.T), (len(tips),) * 2), directed=False)
    arms = _count_distinct(*_arms(edges, tips, node, snap), count)
    order = np.lexsort((*places.T, node))
    centres = np.column_stack([np.bincount(node[order], axis) for axis in places[order].T]) / np.bincount(node)[:, None]
    return np.tile(np.unique(centres[arms >= 3], axis=0), 2)


def _edges(segments: np.ndarray) -> np.ndarray:
    """Lines that run from one end or exact meeting to the next, with no stretch given twice."""
    segments = segments[(segments[:, :2] != segments[:, 2:]).any(axis=1)]
    if not len(segments):
        return np.empty(0, object)
    # Chained first, since noding costs more for each line than for each vertex.
    breaks = np.r_[True, (segments[1:, :2] != segments[:-1, 2:]).any(axis=1)]
    wanted = np.column_stack([breaks, np.ones_like(breaks)]).ravel()
    lines = shapely.linestrings(segments.reshape(-1, 2)[wanted], indices=np.repeat(breaks.cumsum() - 1, 2)[wanted])
    return shapely.get_parts(shapely.line_merge(shapely.node(shapely.multilinestrings(lines))))


def _arms(edges: np.ndarray, tips: np.ndarray, node: np.ndarray, snap: float) -> tuple[np.ndarray, np.ndarray]:
    """The node that each arm leaves, and its bearing. An edge that passes by a node gives it two."""
    first, last = node.reshape(2, -1)
    lengths = shapely.length(edges)
    own = np.flatnonzero((first != last) | (lengths > 2 * snap))  # not an overshoot
    tip, near = shapely.STRtree(edges).query(tips, "dwithin", snap)
    passing = (node[tip] != first[near]) & (node[tip] != last[near])
    tip = tip[passing]
    near = near[passing]
    beside = shapely.line_locate_point(edges[near], tips[tip])
    edge = edges[np.r_[own, near, own, near]]
    start = np.r_[np.zeros(len(own)), beside, lengths[own], beside]
    ahead = np.maximum(start + np.repeat([snap, -snap], len(edge) // 2), 0)
    base, end = (shapely.get_coordinates(shapely.line_interpolate_point(edge, along)) for along in (start, ahead))
    return np.r_[first[own], node[tip], last[own], node[tip]], np.degrees(np.arctan2(*(end - base).T))


def _count_distinct(node: np.ndarray, bearing: np.ndarray, count: int) -> np.ndarray:
    """How many directions leave each node, as the number of open angles around it."""
    order = np.lexsort((bearing, node))
    node = node[order]
    bearing = bearing[order]
    following = np.where(
        np.diff(node, append=-1) == 0, np.roll(bearing, -1), bearing[np.searchsorted(node, node)] + 360
    )
    return np.bincount(node, following - bearing > LEAST_ANGLE, count)
