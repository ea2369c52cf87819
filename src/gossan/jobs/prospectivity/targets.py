"""Ranked targets: the connected patches of a job's best ground, each with its reasons.

Patches are found a tile at a time and joined across the tiles' edges. Cells that touch at a corner are connected.
Sums are of whole numbers, so they do not depend on the tiles.
"""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
import shapely
from scipy import ndimage, sparse

from gossan.grid import Grid, Window
from gossan.jobs.outputs import VectorLayer, write_csv, write_package
from gossan.jobs.prospectivity.features import FeatureCube
from gossan.jobs.prospectivity.labels import exclusions, noted_labels
from gossan.jobs.prospectivity.maps import MAPS, SCORE
from gossan.jobs.prospectivity.model import MapModel
from gossan.jobs.prospectivity.reasons import TargetExplainer, TargetExplanation
from gossan.jobs.prospectivity.tiles import TileResults, by_tile
from gossan.jobs.protocol import Job
from gossan.store.arrays import Arrays
from gossan.store.fingerprints import digest

TARGETS = "targets.gpkg"
MEASURED = [spec for spec in MAPS if spec.measured]
MEANS = [*(spec.name for spec in MEASURED), "cover_m"]
COLUMNS = {
    "rank": pl.Int64,
    **dict.fromkeys(["x", "y", "area_km2", "peak_score", *MEANS[:-1], "percentile", "cover_m"], pl.Float64),
    "ground": pl.String,
    **dict.fromkeys(["deposits", "barren_sites"], pl.Int64),
    "nearest_deposit_km": pl.Float64,
    **dict.fromkeys(["nearest_deposit", "evidence", "against", "similar_deposits"], pl.String),
}
SIMILAR_DEPOSITS = 3
EDGE_TOLERANCE = 1e-6  # of a cell: a polygon that only meets its edge does not touch it
STEPS = 1 << 20  # to one unit of a summed value


class Patch(NamedTuple):
    cells: int
    peak: float
    peak_cell: int  # the first, in reading order, of those that share the peak
    means: list[float]  # of each measure, where it is known
    outline: shapely.MultiPolygon  # in cells


class PatchRule(NamedTuple):
    threshold: float
    least: int  # cells
    most: int  # patches


class NearbySites(NamedTuple):
    ground: str
    deposits: int
    barren_sites: int
    nearest_deposit: str | None = None
    nearest_deposit_km: float | None = None


class RankedTarget(NamedTuple):
    rank: int
    patch: Patch
    measures: dict[str, float | None]  # by column
    sites: NearbySites
    explanation: TargetExplanation
    similar_deposits: list[str]

    @property
    def row(self) -> dict[str, float | str | None]:
        """Of COLUMNS."""
        return {
            "rank": self.rank,
            **self.measures,
            **self.sites._asdict(),
            "evidence": "; ".join(each.words for each in self.explanation.leading()),
            "against": "; ".join(each.words for each in self.explanation.leading(-1)),
            "similar_deposits": "; ".join(self.similar_deposits),
        }


def find_targets(job: Job, model: MapModel, explainer: TargetExplainer, names: dict[int, str]) -> list[RankedTarget]:
    patches = _patches(job, model)
    explanations = explainer.at(np.array([patch.peak_cell for patch in patches], np.int64))
    sites = _KnownSites(job, names)
    return [
        RankedTarget(
            rank=rank,
            patch=patch,
            measures=_measures(job.grid, model, patch),
            sites=sites.around(patch.outline),
            explanation=explanation,
            similar_deposits=sites.beyond(patch.outline, explanation.alike),
        )
        for rank, (patch, explanation) in enumerate(zip(patches, explanations, strict=True), 1)
    ]


def write_targets(folder: Path, grid: Grid, targets: list[RankedTarget]) -> None:
    table = pl.DataFrame([target.row for target in targets], COLUMNS)
    outlines = [shapely.transform(each.patch.outline, grid.coordinates, interleaved=False) for each in targets]
    write_csv(folder / "targets.csv", table)
    write_package(
        folder / TARGETS, grid.crs, {"targets": VectorLayer(table, np.array(outlines, object), "MultiPolygon")}
    )


def _measures(grid: Grid, model: MapModel, patch: Patch) -> dict[str, float | None]:
    x, y = grid.coordinates(*grid.centres(np.array(patch.peak_cell)))
    means = {"cover_m": np.nan} | dict(zip(MEANS, patch.means, strict=False))
    measures = means | {
        "x": float(x),
        "y": float(y),
        "area_km2": patch.cells * grid.cell**2 / 1e6,
        "peak_score": patch.peak,
        "percentile": float(model.percentile(np.array(means[SCORE.name]))),
    }
    return {name: None if np.isnan(value) else round(value, 4) for name, value in measures.items()}


class _KnownSites:
    def __init__(self, job: Job, names: dict[int, str]) -> None:
        labels = noted_labels(job)
        self._grid = job.grid
        self._cells = labels.deposits
        self._names = names
        self._beside = job.project.targets.beside or max(2000, 2 * job.grid.cell)
        self._deposits = shapely.STRtree(shapely.points(*job.grid.centres(labels.deposits)))
        self._barren = shapely.STRtree(shapely.points(*job.grid.centres(labels.barren)))

    def beyond(self, outline: shapely.MultiPolygon, cells: list[int]) -> list[str]:
        """The names of the first few of these deposits that lie outside a target."""
        inside = set(self._cells[self._deposits.query(outline, "intersects")].tolist())
        return [self._name(cell) for cell in [cell for cell in cells if cell not in inside][:SIMILAR_DEPOSITS]]

    def around(self, outline: shapely.MultiPolygon) -> NearbySites:
        deposits = len(self._deposits.query(outline, "intersects"))
        barren = len(self._barren.query(outline, "intersects"))
        ground = "new ground"
        if not len(self._cells):
            return NearbySites(ground, deposits, barren)
        nearest, distances = self._deposits.query_nearest(outline, return_distance=True)
        if (metres := float(distances[0]) * self._grid.cell) <= self._beside:
            ground = "known deposit" if deposits else "beside a known deposit"
        name = self._name(int(self._cells[nearest.min()]))
        return NearbySites(ground, deposits, barren, name, round(metres / 1000, 3))

    def _name(self, cell: int) -> str:
        x, y = self._grid.coordinates(*self._grid.centres(np.array(cell)))
        return self._names.get(cell) or f"the deposit at {x:.0f} E {y:.0f} N"


def _patches(job: Job, model: MapModel) -> list[Patch]:
    if len(model.percentiles) < 2:  # it scores all ground alike
        return []
    settings = job.project.targets
    rule = PatchRule(model.threshold(settings.top), settings.min_cells, settings.count)
    arrays = [spec.array(job) for spec in MEASURED]
    if (cover := FeatureCube.of(job).cover) and cover.source not in job.confidential:
        arrays.append(cover.array)
    summaries = {tile: job.ledger.summary(SCORE.array(job), tile) for tile in job.area.tiles}
    tiles = [tile for tile, scores in summaries.items() if scores.valid and scores.high >= rule.threshold]
    excluded = exclusions(job)
    tree = shapely.STRtree(excluded)
    near = {tile: np.sort(tree.query(shapely.box(tile.left, tile.top, tile.right, tile.bottom))) for tile in tiles}
    shapes = np.array([digest(each) for each in shapely.to_wkb(excluded)], str)
    inputs = {
        tile: [rule, [job.ledger.digests(array, tile) for array in arrays], shapes[near[tile]].tolist()]
        for tile in tiles
    }
    pieces = by_tile(job, "targets", inputs, partial(_read_pieces, job.arrays, arrays, excluded, near, rule))
    return best_patches(job.grid, pieces, rule.least, rule.most) if pieces else []


def _read_pieces(
    store: Arrays,
    arrays: list[str],
    excluded: np.ndarray,
    near: dict[Window, np.ndarray],
    rule: PatchRule,
    tile: Window,
) -> TileResults:
    """The first of the arrays is the score."""
    measures = [store.read(array, tile) for array in arrays]
    high = np.where(measures[0] >= rule.threshold, measures[0], np.float32(np.nan))
    if len(near[tile]):
        rows, columns = np.nonzero(~np.isnan(high))
        x = columns + tile.left
        y = rows + tile.top
        inset = EDGE_TOLERANCE
        cells = shapely.STRtree(shapely.box(x + inset, y + inset, x + 1 - inset, y + 1 - inset))
        # Copied, since a query prepares its geometries, and threads may not share prepared ones.
        touched = cells.query(shapely.from_wkb(shapely.to_wkb(excluded[near[tile]])), "intersects")[1]
        high[rows[touched], columns[touched]] = np.nan
    return find_pieces(store.grid, tile, high, measures, rule.least, rule.most)


def find_pieces(
    grid: Grid, tile: Window, high: np.ndarray, measures: Sequence[np.ndarray], least: int, count: int
) -> TileResults:
    """The parts of patches in a tile that could be among the best `count`. Low cells are NaN in `high`."""
    labels, found = ndimage.label(~np.isnan(high), np.ones((3, 3)))
    rows, columns = np.nonzero(labels)
    piece = labels[rows, columns] - 1
    cells = (rows + tile.top) * grid.width + columns + tile.left
    on_edge = (rows == 0) | (columns == 0) | (rows == tile.height - 1) | (columns == tile.width - 1)
    order = np.lexsort((cells, -high[rows, columns], piece))
    first = order[np.unique(piece[order], return_index=True)[1]]
    sizes = np.bincount(piece, minlength=found)
    peaks = high[rows, columns][first]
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


def best_patches(grid: Grid, tiles: Mapping[Window, TileResults], least: int, count: int) -> list[Patch]:
    """Whole patches of at least `least` cells, from the highest peak down."""
    names = ("sizes", "peaks", "peak_cells", "sums", "edge_cells", "edge_peaks")
    sizes, peaks, cells, sums, *edges = (np.concatenate([each[name] for each in tiles.values()]) for name in names)
    if not len(cells):
        return []
    patch = _joined(grid, cells, *edges)
    order = np.lexsort((cells, -peaks, patch))
    first = order[np.unique(patch[order], return_index=True)[1]]
    totals = np.bincount(patch, sizes).astype(int)
    ranked = _best_first(peaks[first], totals, cells[first])
    best = []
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
    places = edge_cells + edge_cells // grid.width  # a spare column keeps rows' ends apart
    pairs = []
    for step in (1, grid.width, grid.width + 1, grid.width + 2):
        _, one, other = np.intersect1d(places + step, places, assume_unique=True, return_indices=True)
        pairs.append([piece[one], piece[other]])
    links = np.concatenate(pairs, axis=1)
    graph = sparse.coo_array((np.ones(links.shape[1]), tuple(links)), (len(peak_cells),) * 2)
    return sparse.csgraph.connected_components(graph, directed=False)[1]


def _outline(grid: Grid, tiles: Mapping[Window, TileResults], peak_cells: np.ndarray) -> shapely.MultiPolygon:
    runs = np.concatenate([tiles[tile]["runs"] for tile in grid.by_tile(peak_cells)])
    first, last, _ = runs[np.isin(runs[:, 2], peak_cells)].T
    rows, columns = np.divmod(first, grid.width)
    boxes = shapely.box(columns, rows, columns + last - first + 1, rows + 1)
    whole = shapely.union_all(boxes).normalize().simplify(0)  # drops the tiles' own corners
    return shapely.multipolygons(shapely.get_parts(whole)).normalize()
