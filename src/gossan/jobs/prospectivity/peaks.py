"""Peaks of a map, the cells round each, and the districts of best ground in which they stand.

A peak is the highest cell within the spacing, so a tile and its rim decide it. A district may cross any number of
tiles: its pieces are found a tile at a time, and joined at the edges. Cells that touch at a corner are connected.
"""

import heapq
import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
import shapely
from scipy import ndimage, sparse

from gossan.grid import Grid, Window
from gossan.jobs.prospectivity.tiles import TileResults

HALF_THE_ODDS = math.log(2)
EDGE_TOLERANCE = 1e-6  # of a cell: a polygon that only meets its edge does not touch it
NO_DISTRICT = -1


class PeakRule(NamedTuple):
    """Lengths and sizes are in cells."""

    best: float  # the least score of the best ground
    floor: float  # and of any target's cell
    spacing: float
    least: int
    most: int
    beside: float
    listed: int  # targets
    on_new_ground: int

    @property
    def radius(self) -> float:
        """Within which a target lies. Two never meet."""
        return min(self.spacing / 2, math.sqrt(self.most) + 1)

    @property
    def clearance(self) -> float:
        """From a peak, beyond which nothing is beside its target."""
        return self.beside + self.radius + 1

    def window(self, grid: Grid, tile: Window) -> Window:
        return tile.padded(math.ceil(self.spacing)).overlap(grid.whole)


class KnownGround(NamedTuple):
    """In and around a tile, in cells."""

    deposits: np.ndarray  # rows of x and y
    excluded: np.ndarray  # polygons


class Peak(NamedTuple):
    cell: int
    score: float
    cells: np.ndarray  # of its target
    means: list[float]  # of each measure, where it is known
    district: int  # one of its cells, or NO_DISTRICT below the best ground


def find_peaks(
    grid: Grid, tile: Window, rule: PeakRule, known: KnownGround, measures: Sequence[np.ndarray]
) -> TileResults:
    """The peaks in a tile that could be listed. `measures` cover the rule's window, and the first is the score."""
    window = rule.window(grid, tile)
    scores = measures[0]
    pieces = _pieces(grid, tile, scores[tile.within(window)] >= rule.best)
    deposit_cells = grid.cells(*known.deposits[tile.holds(*known.deposits.T)].T)
    deposit_pieces = pieces[grid.local(deposit_cells, tile)]
    on_edge = pieces != NO_DISTRICT
    on_edge[1:-1, 1:-1] = False
    with_deposits = set(deposit_pieces.tolist()) - {NO_DISTRICT}
    unfinished = set(pieces[on_edge].tolist())
    excluded = shapely.STRtree(known.excluded)
    landmarks = shapely.STRtree([*shapely.points(known.deposits), *known.excluded])

    peaks: list[Peak] = []
    surely_new = 0
    for row, column in _summits(grid, tile, window, scores, rule):
        cell = (row + window.top) * grid.width + column + window.left
        piece = int(pieces[row + window.top - tile.top, column + window.left - tile.left])
        if len(peaks) >= rule.listed or piece == NO_DISTRICT:
            if surely_new >= rule.on_new_ground:
                break
            if piece in with_deposits:
                continue
        rows, columns = _grown(window, scores, row, column, rule, excluded)
        if len(rows) >= rule.least:
            means = [_mean(each[rows, columns]) for each in measures]
            cells = (rows + window.top) * grid.width + columns + window.left
            peaks.append(Peak(cell, float(scores[row, column]), cells, means, piece))
            near = landmarks.query(shapely.Point(grid.centres(np.array(cell))), "dwithin", rule.clearance)
            surely_new += not (len(near) or piece in with_deposits or piece in unfinished)
    rows, columns = np.nonzero(on_edge)
    return {
        "peaks": np.array([(each.cell, each.district, len(each.cells)) for each in peaks], np.int64).reshape(-1, 3),
        "figures": np.reshape([[each.score, *each.means] for each in peaks], (-1, len(measures) + 1)),
        "cells": np.concatenate([np.empty(0, np.int64), *(each.cells for each in peaks)]),
        "edges": np.column_stack([(rows + tile.top) * grid.width + columns + tile.left, pieces[on_edge]]),
        "deposits": np.column_stack([deposit_cells, deposit_pieces]),
    }


def ranked_peaks(grid: Grid, tiles: Mapping[Window, TileResults]) -> tuple[list[Peak], dict[int, int]]:
    """From the highest down. Also gives, by cell, the district of each deposit that lies in one."""
    names = ("peaks", "figures", "cells", "edges", "deposits")
    peaks, figures, cells, edges, deposits = (np.concatenate([own[name] for own in tiles.values()]) for name in names)
    whole = _joined(grid, *edges.T)
    around = np.split(cells, np.cumsum(peaks[:, 2]))
    found = [
        Peak(cell, score, own, means, whole.get(piece, piece))
        for (cell, piece, _), (score, *means), own in zip(peaks.tolist(), figures.tolist(), around, strict=False)
    ]
    order = np.lexsort((peaks[:, 0], -_tie_break(peaks[:, 0]), -figures[:, 0]))
    districts = {cell: whole.get(piece, piece) for cell, piece in deposits.tolist() if piece != NO_DISTRICT}
    return [found[n] for n in order], districts


def outline_of(grid: Grid, cells: np.ndarray) -> shapely.MultiPolygon:
    """In cells."""
    rows, columns = np.divmod(cells, grid.width)
    whole = shapely.union_all(shapely.box(columns, rows, columns + 1, rows + 1)).normalize().simplify(0)
    return shapely.multipolygons(shapely.get_parts(whole)).normalize()


def _tie_break(cells: np.ndarray) -> np.ndarray:
    """Scattered numbers below 2**24. By reading order, a plateau would have one peak, in its corner."""
    mixed = cells % (1 << 24) * 0x9E3779 % (1 << 24)
    return (mixed ^ mixed >> 11) * 0x85EBCB % (1 << 24)


def _summits(grid: Grid, tile: Window, window: Window, scores: np.ndarray, rule: PeakRule) -> Iterator[tuple[int, int]]:
    """The tile's peaks from the highest down, as rows and columns of the window."""
    rows, columns = np.nonzero(scores >= rule.floor)
    high = scores[rows, columns]
    ties = _tie_break((rows + window.top) * grid.width + columns + window.left) / (1 << 26)
    heights = np.full(scores.shape, -np.inf)
    heights[rows, columns] = high + ties * np.abs(np.spacing(high))
    inscribed = 2 * math.ceil(rule.spacing / math.sqrt(2)) - 1
    in_square = heights[rows, columns] == ndimage.maximum_filter(heights, inscribed, mode="nearest")[rows, columns]
    likely = np.flatnonzero(in_square & tile.holds(columns + window.left, rows + window.top))
    for n in likely[np.argsort(-heights[rows[likely], columns[likely]], kind="stable")]:
        row = int(rows[n])
        column = int(columns[n])
        part, within = _disc(scores.shape, row, column, rule.spacing)
        if heights[part][within].max() == heights[row, column]:
            yield row, column


def _disc(shape: tuple[int, ...], row: int, column: int, radius: float) -> tuple[tuple[slice, slice], np.ndarray]:
    """A square of an array, and which of its cells are less than `radius` from one."""
    whole = Window(0, 0, *shape)
    part = Window(row, column, 1, 1).padded(math.ceil(radius)).overlap(whole).within(whole)
    rows, columns = np.ogrid[part]
    return part, (rows - row) ** 2 + (columns - column) ** 2 < radius**2


def _grown(
    window: Window, scores: np.ndarray, row: int, column: int, rule: PeakRule, excluded: shapely.STRtree
) -> np.ndarray:
    """The rows and columns of a target. It spreads from its peak, always to the highest cell that it touches."""
    part, within = _disc(scores.shape, row, column, rule.radius)
    least = max(float(scores[row, column]) - HALF_THE_ODDS, rule.floor)
    places = np.argwhere(within & (scores[part] >= least)) + [each.start for each in part]
    if len(excluded):
        y = places[:, 0] + window.top
        x = places[:, 1] + window.left
        boxes = shapely.box(x + EDGE_TOLERANCE, y + EDGE_TOLERANCE, x + 1 - EDGE_TOLERANCE, y + 1 - EDGE_TOLERANCE)
        near = excluded.geometries[np.unique(excluded.query(boxes)[1])]
        places = places[~shapely.intersects(near[:, None], boxes).any(axis=0)]
    order = zip(-scores[*places.T], ((places - [row, column]) ** 2).sum(axis=1), strict=True)
    free = dict(zip(map(tuple, places.tolist()), order, strict=True))
    front = [(free.pop((row, column)), (row, column))] if (row, column) in free else []
    taken: list[tuple[int, int]] = []
    while front and len(taken) < rule.most:
        taken.append(last := heapq.heappop(front)[1])
        for beside in product(range(last[0] - 1, last[0] + 2), range(last[1] - 1, last[1] + 2)):
            if beside in free:
                heapq.heappush(front, (free.pop(beside), beside))
    return np.array(taken, np.int64).reshape(-1, 2).T


def _mean(values: np.ndarray) -> float:
    known = values[~np.isnan(values)]
    return float(known.mean(dtype=float)) if len(known) else math.nan


def _pieces(grid: Grid, tile: Window, best: np.ndarray) -> np.ndarray:
    """For each cell, the first cell of the piece of a district that holds it."""
    labels, _ = ndimage.label(best, np.ones((3, 3)))
    rows, columns = np.nonzero(labels)
    first = np.unique(labels[rows, columns], return_index=True)[1]
    return np.r_[NO_DISTRICT, (rows[first] + tile.top) * grid.width + columns[first] + tile.left][labels]


def _joined(grid: Grid, edge_cells: np.ndarray, edge_pieces: np.ndarray) -> dict[int, int]:
    """For each piece at a tile's edge, the first cell of its whole district."""
    pieces, piece = np.unique(edge_pieces, return_inverse=True)
    places = edge_cells + edge_cells // grid.width  # a spare column keeps rows' ends apart
    pairs = []
    for step in (1, grid.width, grid.width + 1, grid.width + 2):
        _, one, other = np.intersect1d(places + step, places, assume_unique=True, return_indices=True)
        pairs.append([piece[one], piece[other]])
    links = np.concatenate(pairs, axis=1)
    graph = sparse.coo_array((np.ones(links.shape[1]), tuple(links)), (len(pieces),) * 2)
    district = sparse.csgraph.connected_components(graph, directed=False)[1]
    first = pieces[np.unique(district, return_index=True)[1]]
    return dict(zip(pieces.tolist(), first[district].tolist(), strict=True))
