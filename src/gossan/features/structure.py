"""The strike of faults, and where they meet. Segments are rows of (x0, y0, x1, y1) in cells."""

import numpy as np
import shapely

SNAP = 0.1  # cells
LEAST_ANGLE = 2.0  # degrees between two arms, below which they are one line drawn twice


def strike(segments: np.ndarray) -> np.ndarray:
    """Degrees clockwise from the grid's north, from 0 up to 180. A point has none."""
    east, north = segments[:, 2] - segments[:, 0], segments[:, 1] - segments[:, 3]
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
    (first, last), lengths = node.reshape(2, -1), shapely.length(edges)
    own = np.flatnonzero((first != last) | (lengths > 2 * snap))  # not an overshoot
    tip, near = shapely.STRtree(edges).query(tips, "dwithin", snap)
    passing = (node[tip] != first[near]) & (node[tip] != last[near])
    tip, near = tip[passing], near[passing]
    beside = shapely.line_locate_point(edges[near], tips[tip])
    edge, start = edges[np.r_[own, near, own, near]], np.r_[np.zeros(len(own)), beside, lengths[own], beside]
    ahead = np.maximum(start + np.repeat([snap, -snap], len(edge) // 2), 0)
    base, end = (shapely.get_coordinates(shapely.line_interpolate_point(edge, along)) for along in (start, ahead))
    return np.r_[first[own], node[tip], last[own], node[tip]], np.degrees(np.arctan2(*(end - base).T))


def _count_distinct(node: np.ndarray, bearing: np.ndarray, count: int) -> np.ndarray:
    """How many directions leave each node, as the number of open angles around it."""
    order = np.lexsort((bearing, node))
    node, bearing = node[order], bearing[order]
    following = np.where(
        np.diff(node, append=-1) == 0, np.roll(bearing, -1), bearing[np.searchsorted(node, node)] + 360
    )
    return np.bincount(node, following - bearing > LEAST_ANGLE, count)
