"""Ranked targets: the connected patches of a job's best ground, each with its reasons."""

from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl
import shapely

from gossan.config.jobs import Targets
from gossan.features.patches import Patch, Pieces, best_patches, find_pieces
from gossan.grid import Grid, Window
from gossan.jobs.outputs import Features, read_package, write_csv, write_package
from gossan.jobs.prospectivity.labels import noted_labels
from gossan.jobs.prospectivity.piecemeal import by_tile
from gossan.jobs.prospectivity.reasons import Explainer, Explanation
from gossan.jobs.prospectivity.sampling import COVER
from gossan.jobs.prospectivity.scoring import map_array
from gossan.jobs.protocol import Job
from gossan.store.arrays import Arrays
from gossan.store.fingerprints import digest

TARGETS = "targets.gpkg"
MEASURES = ("score", "uncertainty", "novelty", "coverage")
SIMILAR = 3
HAIR = 1e-6  # of a cell: a polygon that only meets its edge does not touch it
COLUMNS = {
    "rank": pl.Int64,
    **dict.fromkeys(["x", "y", "area_km2", "peak_score", *MEASURES, "percentile", "cover_m"], pl.Float64),
    "ground": pl.String,
    **dict.fromkeys(["deposits", "barren_sites"], pl.Int64),
    "nearest_deposit_km": pl.Float64,
    **dict.fromkeys(["nearest_deposit", "evidence", "against", "similar_deposits"], pl.String),
}


class Target(NamedTuple):
    facts: dict[str, Any]  # its row of the table
    patch: Patch
    explanation: Explanation


def find_targets(job: Job, explainer: Explainer, excluded: np.ndarray, names: dict[int, str]) -> list[Target]:
    grid, model = job.grid, explainer.model
    patches = _patches(job, explainer, excluded)
    explanations = explainer.at(np.array([patch.peak_cell for patch in patches], np.int64))
    sites = _Sites(grid, job, names, job.project.targets)
    targets = []
    for rank, (patch, explanation) in enumerate(zip(patches, explanations, strict=True), 1):
        x, y = grid.coordinates(*grid.centres(np.array(patch.peak_cell)))
        measured: dict[str, Any] = {"x": x, "y": y, "area_km2": patch.cells * grid.cell**2 / 1e6}
        measured |= {"peak_score": patch.peak, "cover_m": np.nan}
        measured |= zip([*MEASURES, "cover_m"], patch.means, strict=False)
        measured["percentile"] = model.percentile(np.array(measured["score"]))
        facts: dict[str, Any] = {key: None if np.isnan(v) else round(float(v), 4) for key, v in measured.items()}
        facts |= sites.around(patch.outline) | {
            "rank": rank,
            "evidence": "; ".join(each.words for each in explanation.leading()),
            "against": "; ".join(each.words for each in explanation.leading(-1)),
            "similar_deposits": "; ".join(sites.beyond(patch.outline, [cell for cell, _ in explanation.alike])),
        }
        targets.append(Target(facts, patch, explanation))
    return targets


def write_targets(folder: Path, grid: Grid, targets: list[Target]) -> None:
    table = pl.DataFrame([target.facts for target in targets], COLUMNS)
    outlines = [shapely.transform(each.patch.outline, grid.coordinates, interleaved=False) for each in targets]
    write_csv(folder / "targets.csv", table)
    write_package(folder / TARGETS, grid.crs, {"targets": Features(table, np.array(outlines, object), "MultiPolygon")})


def turnover(before: Path, after: Path) -> dict[str, list[dict[str, Any]]]:
    """The targets that came and went between two files, and those that stayed, by their greatest overlap."""
    was, now = read_package(before), read_package(after)
    new, old = shapely.STRtree(was.geometry).query(now.geometry, "intersects")
    shared = shapely.area(shapely.intersection(now.geometry.to_numpy()[new], was.geometry.to_numpy()[old]))
    overlaps = [n for n in np.argsort(shared, kind="stable") if shared[n] > 0]
    matches, shown = {int(new[n]): int(old[n]) for n in overlaps}, ["rank", "x", "y", "area_km2"]
    return {
        "came": now.drop(index=list(matches))[shown].to_dict("records"),
        "went": was.drop(index=old[overlaps])[shown].to_dict("records"),
        "stayed": [{"rank": n + 1, "was": matches[n] + 1} for n in sorted(matches)],
    }


def _patches(job: Job, explainer: Explainer, excluded: np.ndarray) -> list[Patch]:
    if len(explainer.model.percentiles) < 2:  # it scores all ground alike
        return []
    settings, tree = job.project.targets, shapely.STRtree(excluded)
    threshold = explainer.model.threshold(settings.top)
    covers = [each for each in explainer.cube.layers.values() if each.quantity == COVER]
    arrays = [map_array(job.name, name) for name in MEASURES]
    arrays += [layer.array for layer in covers[:1] if layer.source not in job.confidential]
    tiles = [
        tile for tile in job.area.tiles if (own := job.ledger.summary(arrays[0], tile)).valid and own.high >= threshold
    ]
    near = {tile: np.sort(tree.query(shapely.box(tile.left, tile.top, tile.right, tile.bottom))) for tile in tiles}
    shapes = np.array([digest(each) for each in shapely.to_wkb(excluded)], str)
    rule = threshold, settings.min_cells, settings.count
    inputs: dict[Window, object] = {
        tile: [rule, [job.ledger.digests(array, tile) for array in arrays], shapes[near[tile]].tolist()]
        for tile in tiles
    }
    pieces = by_tile(job, "targets", inputs, partial(_pieces, job.arrays, arrays, excluded, near, *rule))
    return best_patches(job.grid, pieces, settings.min_cells, settings.count) if pieces else []


def _pieces(
    store: Arrays,
    arrays: list[str],
    excluded: np.ndarray,
    near: dict[Window, np.ndarray],
    threshold: float,
    least: int,
    count: int,
    tile: Window,
) -> Pieces:
    measures = [store.read(array, tile) for array in arrays]
    high = np.where(measures[0] >= threshold, measures[0], np.float32(np.nan))
    if len(near[tile]):
        rows, columns = np.nonzero(~np.isnan(high))
        x, y = columns + tile.left, rows + tile.top
        cells = shapely.STRtree(shapely.box(x + HAIR, y + HAIR, x + 1 - HAIR, y + 1 - HAIR))
        # Copied, since a query prepares its geometries, and threads may not share prepared ones.
        touched = cells.query(shapely.from_wkb(shapely.to_wkb(excluded[near[tile]])), "intersects")[1]
        high[rows[touched], columns[touched]] = np.nan
    return find_pieces(store.grid, tile, high, measures, least, count)


class _Sites:
    def __init__(self, grid: Grid, job: Job, names: dict[int, str], settings: Targets) -> None:
        self._grid, self._cells, self._names = grid, noted_labels(job).deposits, names
        self._beside = settings.beside or max(2000, 2 * grid.cell)
        self._deposits, self._barren = (
            shapely.STRtree(shapely.points(*grid.centres(cells)))
            for cells in (noted_labels(job).deposits, noted_labels(job).barren)
        )

    def name(self, cell: int) -> str:
        x, y = self._grid.coordinates(*self._grid.centres(np.array(cell)))
        return self._names.get(cell) or f"the deposit at {x:.0f} E {y:.0f} N"

    def beyond(self, outline: shapely.MultiPolygon, cells: list[int]) -> list[str]:
        """The names of the first few of these deposits that lie outside a target."""
        inside = set(self._cells[self._deposits.query(outline, "intersects")].tolist())
        return [self.name(cell) for cell in [cell for cell in cells if cell not in inside][:SIMILAR]]

    def around(self, outline: shapely.MultiPolygon) -> dict[str, Any]:
        deposits, barren = (len(tree.query(outline, "intersects")) for tree in (self._deposits, self._barren))
        facts = {"deposits": deposits, "barren_sites": barren, "ground": "new ground"}
        if not len(self._cells):
            return facts | {"nearest_deposit": None, "nearest_deposit_km": None}
        nearest, distances = self._deposits.query_nearest(outline, return_distance=True)
        if (metres := float(distances[0]) * self._grid.cell) <= self._beside:
            facts["ground"] = "known deposit" if deposits else "beside a known deposit"
        name = self.name(int(self._cells[nearest.min()]))
        return facts | {"nearest_deposit": name, "nearest_deposit_km": round(metres / 1000, 3)}
