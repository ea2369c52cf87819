"""Connected patches of high cells, found a tile at a time and joined across the tiles' edges.

Cells that touch at a corner are connected. Sums are of whole numbers, so they do not depend on the tiles.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import shapely
from scipy import ndimage, sparse

from gossan.grid import Grid, Window

STEPS = 1 << 20  # to one unit of a summed value
Pieces = dict[str, np.ndarray]


class Patch(NamedTuple):
    cells: int
    peak: float
    peak_cell: int  # the first, in reading order, of those that share the peak
    means: list[float]  # of each measure, where it is known
    outline: shapely.MultiPolygon  # in cells


def find_pieces(
    grid: Grid, tile: Window, high: np.ndarray, measures: Sequence[np.ndarray], least: int, count: int
) -> Pieces:
    """The parts of patches in a tile that could be among the best `count`. Low cells are NaN in `high`."""
    labels, found = ndimage.label(~np.isnan(high), np.ones((3, 3)))
    rows, columns = np.nonzero(labels)
    piece, cells = labels[rows, columns] - 1, (rows + tile.top) * grid.width + columns + tile.left
    on_edge = (rows == 0) | (columns == 0) | (rows == tile.height - 1) | (columns == tile.width - 1)
    order = np.lexsort((cells, -high[rows, columns], piece))
    first = order[np.unique(piece[order], return_index=True)[1]]
    sizes, peaks = np.bincount(piece, minlength=found), high[rows, columns][first]
    kept = np.isin(np.arange(found), piece[on_edge])
    ranked = _best_first(peaks, sizes, cells[first])
    kept[ranked[~kept[ranked] & (sizes[ranked] >= least)][:count]] = True
    starts = kept[piece] & ((np.diff(cells, prepend=-2) != 1) | (columns == 0))
    ends = kept[piece] & ((np.diff(cells, append=-2) != 1) | (columns == tile.width - 1))
    values = np.array([measure[rows, columns] for measure in measures], float)
    sums = [np.bincount(piece, each, found) for each in (*np.rint(np.nan_to_num(values) * STEPS), *~np.isnan(values))]
    return {
        "sizes": sizes[kept],
        "peaks": peaks[kept],
        "peak_cells": cells[first][kept],
        "sums": np.array(sums, np.int64).T[kept],
        "edge_cells": cells[on_edge],
        "edge_peaks": cells[first][piece[on_edge]],  # a piece is known by its peak cell
        "runs": np.column_stack([cells[starts], cells[ends], cells[first][piece[starts]]]),  # along rows
    }


def best_patches(grid: Grid, tiles: Mapping[Window, Pieces], least: int, count: int) -> list[Patch]:
    """Whole patches of at least `least` cells, from the highest peak down."""
    names = ("sizes", "peaks", "peak_cells", "sums", "edge_cells", "edge_peaks")
    sizes, peaks, cells, sums, *edges = (np.concatenate([each[name] for each in tiles.values()]) for name in names)
    if not len(cells):
        return []
    patch = _joined(grid, cells, *edges)
    order = np.lexsort((cells, -peaks, patch))
    first, totals = order[np.unique(patch[order], return_index=True)[1]], np.bincount(patch, sizes).astype(int)
    ranked, best = _best_first(peaks[first], totals, cells[first]), []
    for n in ranked[totals[ranked] >= least][:count]:
        total, known = np.split(sums[patch == n].sum(axis=0), 2)
        means = np.where(known, total / np.maximum(known, 1) / STEPS, np.nan).tolist()
        outline = _outline(grid, tiles, cells[patch == n])
        best.append(Patch(int(totals[n]), float(peaks[first[n]]), int(cells[first[n]]), means, outline))
    return best


def _best_first(peaks: np.ndarray, sizes: np.ndarray, cells: np.ndarray) -> np.ndarray:
    return np.lexsort((cells, -sizes, -peaks))


def _joined(grid: Grid, peak_cells: np.ndarray, edge_cells: np.ndarray, edge_peaks: np.ndarray) -> np.ndarray:
    """The patch that each piece belongs to."""
    by_peak = np.argsort(peak_cells)
    piece = by_peak[np.searchsorted(peak_cells, edge_peaks, sorter=by_peak)]
    places, pairs = edge_cells + edge_cells // grid.width, []  # a spare column keeps rows' ends apart
    for step in (1, grid.width, grid.width + 1, grid.width + 2):
        _, one, other = np.intersect1d(places + step, places, assume_unique=True, return_indices=True)
        pairs.append([piece[one], piece[other]])
    links = np.concatenate(pairs, axis=1)
    graph = sparse.coo_array((np.ones(links.shape[1]), tuple(links)), (len(peak_cells),) * 2)
    return sparse.csgraph.connected_components(graph, directed=False)[1]


def _outline(grid: Grid, tiles: Mapping[Window, Pieces], peak_cells: np.ndarray) -> shapely.MultiPolygon:
    runs = np.concatenate([tiles[tile]["runs"] for tile in grid.by_tile(peak_cells)])
    first, last, _ = runs[np.isin(runs[:, 2], peak_cells)].T
    rows, columns = np.divmod(first, grid.width)
    boxes = shapely.box(columns, rows, columns + last - first + 1, rows + 1)
    whole = shapely.union_all(boxes).normalize().simplify(0)  # drops the tiles' own corners
    return shapely.multipolygons(shapely.get_parts(whole)).normalize()
