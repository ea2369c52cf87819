"""Minimum-curvature gridding of flight lines and stations, made local.

Readings are averaged over blocks, so that detail finer than the grid cannot alias. A thin-plate spline
is fitted around each node of a lattice, and each cell blends the splines of its four nodes. The lattice
belongs to the grid, so a cell depends only on the blocks within reach of it, whatever the window.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from gossan.features.kernel import kernel
from gossan.grid import Window

STRIDE = 4  # blocks between nodes
SECTORS = 8  # choosing by direction makes a spline reach across to the next lines
PER_SECTOR = 6
SMOOTHING = 0.01  # keeps close readings that disagree, as where lines cross, from bending it wildly
FLATNESS = 1e-4  # settles a slope that the points leave free
THIN = 0.4  # blocks; points that stray less from a line are a lone line
PROBES = 16
PROBE_POINTS = 2000

CROSSING = 30  # degrees off the survey's heading
OUTNUMBERED = 1.3  # times as many traverse readings nearby
FEWEST_LINES = 4


class Scales(NamedTuple):
    """In cells."""

    block: int  # the side of the squares that readings are averaged over
    radius: float  # how far from a block's readings a cell is given a value

    @property
    def search(self) -> float:
        return 2 * (self.radius + STRIDE * self.block)

    @property
    def reach(self) -> int:
        return math.ceil(self.search) + (STRIDE + 1) * self.block


def block_sums(x: np.ndarray, y: np.ndarray, sums: np.ndarray, block: int = 1, groups: Any = 0) -> np.ndarray:
    """Add up rows of `sums` by the block that holds their position, in reading order, keeping `groups` apart."""
    blocks = (y // block).astype(np.int64) * (1 << 32) + (x // block).astype(np.int64)
    owners = np.unique(blocks, return_inverse=True)[1]
    if np.any(groups):
        owners = np.unique(owners * (1 << 32) + groups, return_inverse=True)[1]
    return np.column_stack([np.bincount(owners, column) for column in sums.T])


def block_means(points: np.ndarray, block: int = 1) -> np.ndarray:
    """The mean of rows of (x, y, value) in each block."""
    sums = block_sums(points[:, 0], points[:, 1], np.column_stack([points, np.ones(len(points))]), block)
    return sums[:, :3] / sums[:, 3:]


def natural_scales(positions: np.ndarray) -> Scales:
    """Scales that suit the gaps between readings, which for flight lines are the gaps between the lines."""
    patches = [positions]
    if len(positions) > PROBES * PROBE_POINTS:
        centres = positions[np.linspace(0, len(positions) - 1, PROBES + 2, dtype=int)[1:-1]]
        distances = (np.abs(positions - centre).max(axis=1) for centre in centres)
        patches = [positions[np.argpartition(distance, PROBE_POINTS)[:PROBE_POINTS]] for distance in distances]
    gaps = np.concatenate([_gaps(patch) for patch in patches])
    narrow, wide = np.quantile(gaps, [0.25, 0.9]) if len(gaps) else (0, 0)
    return Scales(max(int(narrow / 6), 1), max(float(wide), 1.0))


def _gaps(positions: np.ndarray) -> np.ndarray:
    """The diameters of the largest empty circles whose centres lie among the points."""
    from scipy.spatial import ConvexHull, KDTree, QhullError, Voronoi

    if len(positions) < 3:
        return np.empty(0)
    positions = positions - positions[0]
    try:
        centres = Voronoi(positions).vertices
        sides = ConvexHull(positions).equations
    except QhullError:  # all in line
        return np.empty(0)
    among = (centres @ sides[:, :2].T + sides[:, 2] < 1e-6).all(axis=1)
    tree = KDTree(positions)
    track = np.median(tree.query(positions, [2])[0]) * len(positions)
    return np.minimum(2 * tree.query(centres[among])[0], track / 4)  # two far scraps of line are not a wide survey


def minimum_curvature(points: np.ndarray, window: Window, scales: Scales) -> np.ndarray:
    """Grid rows of (x, y, value), one for each block, in reading order. Values stay in the range of those nearby."""
    stride = STRIDE * scales.block
    rings = math.ceil(scales.search / stride)
    top = window.top // stride - rings
    left = window.left // stride - rings
    height = (window.bottom - 1) // stride + rings + 1 - top
    width = (window.right - 1) // stride + rings + 1 - left
    rows = (points[:, 1] // stride).astype(int) - top
    columns = (points[:, 0] // stride).astype(int) - left
    near = (rows >= 0) & (rows < height) & (columns >= 0) & (columns < width)
    if not near.any():
        return np.full(window.shape, np.nan, np.float32)
    buckets = (rows * width + columns)[near]
    order = np.argsort(buckets, kind="stable")
    starts = np.searchsorted(buckets[order], np.arange(height * width + 1))
    values = np.zeros(window.shape)
    nearest = np.full(window.shape, np.inf)
    lattice = top, left, height, width
    _blend(points[near][order], starts, lattice, rings, stride, scales.search, window.top, window.left, values, nearest)
    return np.where(nearest <= scales.radius**2, values, np.nan).astype(np.float32)


@kernel
def _blend(
    points: np.ndarray,
    starts: np.ndarray,
    lattice: tuple[int, int, int, int],
    rings: int,
    stride: int,
    search: float,
    top: int,
    left: int,
    values: np.ndarray,
    nearest: np.ndarray,
) -> None:
    """Add each node's share to `values`, and keep in `nearest` each cell's squared distance to a point."""
    block = stride / STRIDE
    for i in range(rings, lattice[2] - rings + 1):
        for j in range(rings, lattice[3] - rings + 1):
            y = (lattice[0] + i) * stride
            x = (lattice[1] + j) * stride
            near = points[_neighbours(points, starts, lattice[3], i, j, x, y, rings, stride, search)]
            if not len(near):
                continue
            u = (near[:, 0] - x) / block
            v = (near[:, 1] - y) / block
            z = near[:, 2].copy()
            axes = _axes(u, v)
            p = axes[0] * u + axes[1] * v
            q = axes[2] * u + axes[3] * v
            weights = _fit(p, q, z)
            low = z.min()
            high = z.max()
            for row in range(max(y - stride, top), min(y + stride, top + values.shape[0])):
                for column in range(max(x - stride, left), min(x + stride, left + values.shape[1])):
                    across = (column + 0.5 - x) / block
                    down = (row + 0.5 - y) / block
                    value = _evaluate(
                        p, q, weights, axes[0] * across + axes[1] * down, axes[2] * across + axes[3] * down
                    )
                    cell = row - top, column - left
                    values[cell] += _share(across / STRIDE) * _share(down / STRIDE) * min(max(value, low), high)
                    nearest[cell] = min(nearest[cell], _closest(u, v, across, down) * block * block)


@kernel
def _neighbours(
    points: np.ndarray,
    starts: np.ndarray,
    width: int,
    i: int,
    j: int,
    x: int,
    y: int,
    rings: int,
    stride: int,
    search: float,
) -> np.ndarray:
    """The nearest points in each sector around a node, from rings of buckets that spread out from it."""
    found = np.full((SECTORS, PER_SECTOR), -1)
    distances = np.full((SECTORS, PER_SECTOR), search * search)
    for ring in range(1, rings + 1):
        for row in range(i - ring, i + ring):
            for column in range(j - ring, j + ring, 1 if row in (i - ring, i + ring - 1) else 2 * ring - 1):
                for n in range(starts[row * width + column], starts[row * width + column + 1]):
                    across = points[n, 0] - x
                    down = points[n, 1] - y
                    sector = 4 * (down < 0) + 2 * (across < 0) + (abs(across) < abs(down))
                    distance = across * across + down * down
                    rank = PER_SECTOR
                    while rank and distance < distances[sector, rank - 1]:
                        rank -= 1
                        if rank + 1 < PER_SECTOR:
                            found[sector, rank + 1] = found[sector, rank]
                            distances[sector, rank + 1] = distances[sector, rank]
                        found[sector, rank] = n
                        distances[sector, rank] = distance
        if distances.max() <= (ring * stride) ** 2:
            break
    return found.ravel()[found.ravel() >= 0]


@kernel
def _axes(u: np.ndarray, v: np.ndarray) -> tuple[float, float, float, float]:
    """The coordinates to fit in. A lone line is fitted along itself: its wobble says nothing of a slope across."""
    across = u.var()
    down = v.var()
    skew = ((u - u.mean()) * (v - v.mean())).mean()
    if (across + down) / 2 - np.hypot((across - down) / 2, skew) > THIN**2:
        return 1.0, 0.0, 0.0, 1.0
    heading = np.arctan2(2 * skew, across - down) / 2
    return np.cos(heading), np.sin(heading), 0.0, 0.0


@kernel
def _fit(u: np.ndarray, v: np.ndarray, z: np.ndarray) -> np.ndarray:
    """A weight for each point, then the three terms of a plane."""
    n = len(z)
    system = np.zeros((n + 3, n + 3))
    wanted = np.zeros(n + 3)
    for a in range(n):
        for b in range(a):
            system[a, b] = system[b, a] = _bend((u[a] - u[b]) ** 2 + (v[a] - v[b]) ** 2)
        system[a, a] = SMOOTHING
        wanted[a] = z[a]
        for term, value in enumerate((1.0, u[a], v[a])):
            system[a, n + term] = system[n + term, a] = value
    system[n + 1, n + 1] = system[n + 2, n + 2] = -FLATNESS
    return np.linalg.solve(system, wanted)


@kernel
def _evaluate(u: np.ndarray, v: np.ndarray, weights: np.ndarray, x: float, y: float) -> float:
    value = weights[-3] + weights[-2] * x + weights[-1] * y
    for n in range(len(u)):
        value += weights[n] * _bend((u[n] - x) ** 2 + (v[n] - y) ** 2)
    return value


@kernel
def _closest(u: np.ndarray, v: np.ndarray, x: float, y: float) -> float:
    squared = np.inf
    for n in range(len(u)):
        squared = min(squared, (u[n] - x) ** 2 + (v[n] - y) ** 2)
    return squared


@kernel
def _bend(squared: float) -> float:
    """The thin plate's response at a squared distance."""
    return 0.5 * squared * np.log(squared + 1e-300)


@kernel
def _share(offset: float) -> float:
    rest = 1 - abs(offset)
    return rest * rest * (3 - 2 * rest)


def on_tie_lines(positions: np.ndarray, lines: np.ndarray) -> np.ndarray:
    """Which points, one for each line and cell, are on a line that crosses closer-spaced traverses.

    A block flown in another direction, or an infill across the traverses, is not outnumbered and so is not a tie.
    """
    from scipy.spatial import KDTree

    ties = np.zeros(len(lines), bool)
    lines = np.unique(lines, return_inverse=True)[1]
    if lines.max(initial=0) + 1 < FEWEST_LINES:
        return ties
    crossing = _crossing(positions, lines)
    if crossing.any() and not crossing.all():
        across = positions[crossing]
        along = positions[~crossing]
        reach = 2 * natural_scales(along).radius
        own, others = (KDTree(points).query_ball_point(across, reach, return_length=True) for points in (across, along))
        ties[crossing] = others > OUTNUMBERED * own
    return ties


def _crossing(positions: np.ndarray, lines: np.ndarray) -> np.ndarray:
    """Squaring a complex offset doubles its angle, so that lines flown in opposite directions agree."""

    def by_line(values: np.ndarray) -> np.ndarray:
        return (np.bincount(lines, values.real) + 1j * np.bincount(lines, values.imag))[lines]

    places = positions @ [1, 1j]
    offsets = places - by_line(places) / np.bincount(lines)[lines]
    headings = np.sign(by_line(offsets**2))
    return np.abs(np.angle(headings * headings.sum().conjugate(), deg=True)) > 2 * CROSSING
