"""Gather what a job's report shows. Nothing of a confidential source passes here but its name and its weight."""

from functools import partial
from typing import Any

import numpy as np
import shapely
from scipy.special import logit

from gossan.grid import Grid, Window
from gossan.jobs.prospectivity.features import Signal
from gossan.jobs.prospectivity.labels import noted_labels
from gossan.jobs.prospectivity.overview import Thinning
from gossan.jobs.prospectivity.piecemeal import Results, by_tile
from gossan.jobs.prospectivity.reasons import Explainer, title
from gossan.jobs.prospectivity.scoring import map_array
from gossan.jobs.prospectivity.targets import Target
from gossan.jobs.protocol import Job
from gossan.reports import pictures
from gossan.reports.pictures import Legend, picture
from gossan.store.arrays import Arrays

MAP_PIXELS, LAYERS_MAPPED, CLASSES_MAPPED = 800, 5, 8
CLOSE_UPS, LAYERS_CLOSE_UP, CLOSE_UP_CELLS, STEPS = 50, 3, (40, 96), 8
MOST_SITES, MOST_VERTICES = 10_000, 1000
PROBABILITIES = (0.5, 0.6, 0.7, 0.8, 0.9)
MAPS = ("percentile", "uncertainty", "novelty", "coverage")


class Presenter:
    def __init__(self, job: Job, explainer: Explainer) -> None:
        self._job, self._cube, self._account = job, explainer.cube, explainer.understanding
        self._public = {
            each["name"]: each | {"title": title(layer), "units": layer.units}
            for each in self._account["layers"]
            if (layer := self._cube.layers.get(each["name"])) and layer.source not in job.confidential
        }
        firsts = {self._cube.layers[name].source: name for name in reversed(self._public)}.values()
        self._mapped = sorted(self._public, key=lambda name: name not in firsts)[:LAYERS_MAPPED]
        self._thinning = Thinning.to(MAP_PIXELS, job.grid.whole)
        arrays = [map_array(job.name, name) for name in ("score", *MAPS)]
        arrays += [self._cube.layers[name].array for name in self._mapped]
        inputs: dict[Window, object] = {
            tile: [job.ledger.digests(array, tile) for array in arrays] for tile in job.area.tiles
        }
        self._tiles = by_tile(job, "overview", inputs, partial(_summarise, job.arrays, arrays, self._thinning))

    def area_above(self) -> list[dict[str, float]]:
        counts, cell = np.sum([own["above"] for own in self._tiles.values()], axis=0).tolist(), self._job.grid.cell
        return [
            {"probability": p, "cells": n, "area_km2": n * cell**2 / 1e6, "share": n / self._job.area.cells}
            for p, n in zip(PROBABILITIES, counts, strict=True)
        ]

    def overviews(self) -> list[dict[str, Any]]:
        grid, small = self._job.grid, self._thinning.blank(len(MAPS) + len(self._mapped))
        for tile, own in self._tiles.items():
            self._thinning.place(tile, own["thinned"], small)
        spread = small[1][~np.isnan(small[1])]
        legends = [
            pictures.of_percentiles(),
            pictures.linear(
                "Uncertainty, in log-odds", float(np.quantile(spread, 0.995)) if len(spread) else 1, "doubt"
            ),
            pictures.linear("Novelty", 2, "doubt"),
            pictures.linear("Share of the evidence present", 1, "evidence"),
            *map(self._legend, self._mapped),
        ]
        return [picture(grid, grid.whole, self._thinning.stride, *each) for each in zip(small, legends, strict=True)]

    def sites(self, names: dict[int, str]) -> dict[str, Any]:
        grid, shown = self._job.grid, {}
        for kind, cells in (("deposits", noted_labels(self._job).deposits), ("barren", noted_labels(self._job).barren)):
            some = cells[:: -(-len(cells) // MOST_SITES) or 1]
            shown[kind] = _kilometres(grid, *grid.centres(some)) | {"names": [names.get(n, "")[:80] for n in some]}
        return shown

    def card(self, target: Target) -> dict[str, Any]:
        grid, reasons = self._job.grid, target.explanation.reasons
        by_size = sorted(reasons, key=lambda each: -abs(each.part))
        steps = [(each.title, each.part) for each in by_size[:STEPS]]
        steps += [("all other evidence", sum(each.part for each in by_size[STEPS:]))] * (len(by_size) > STEPS)
        shown = {map_array(self._job.name, "percentile"): pictures.of_percentiles()}
        leading = [each.layer for each in target.explanation.leading() if each.layer][:LAYERS_CLOSE_UP]
        shown |= {self._cube.layers[name].array: self._legend(name) for name in leading}
        window, peak = self._surroundings(target), _kilometres(grid, *grid.centres(np.array(target.patch.peak_cell)))
        close_ups = shown.items() if target.facts["rank"] <= CLOSE_UPS else []
        return peak | {
            "rank": target.facts["rank"],
            "outline": _outline(grid, target.patch.outline, MOST_VERTICES if close_ups else MOST_VERTICES // 10),
            "steps": [(name, round(part, 4)) for name, part in steps],
            "pictures": [
                picture(grid, window, 1, self._cube.arrays.read(each, window), own) for each, own in close_ups
            ],
        }

    def understanding(self) -> dict[str, Any]:
        account, public = self._account, self._public
        pair = next((each for each in account["pairs"] if {*each["layers"]} <= public.keys()), None)
        names, matrix = account["correlations"]["layers"], account["correlations"]["matrix"]
        kept = [n for n, name in enumerate(names) if name in public][:12]
        return {
            "sources": account["sources"],
            "kinds": account["kinds"],
            "layers": [layer for layer in public.values() if "dependence" in layer],
            "pair": pair and pair | {"titles": [public[name]["title"] for name in pair["layers"]]},
            "correlations": {
                "titles": [public[names[n]]["title"] for n in kept],
                "matrix": [[matrix[row][column] for column in kept] for row in kept],
            },
        }

    def _legend(self, name: str) -> Legend:
        layer = self._public[name]
        if "quantiles" in layer:
            return pictures.stretched(
                layer["title"] + f" ({layer['units']})" * bool(layer["units"]), layer["quantiles"]
            )
        units = tuple(each["name"] for each in layer["classes"][:CLASSES_MAPPED])
        codes = dict(zip(units, self._cube.codes(Signal(name, units=units)), strict=True))
        return pictures.of_classes(layer["title"], codes, others=layer["class_count"] > len(units))

    def _surroundings(self, target: Target) -> Window:
        """A square around the target or, if it is too large to show cell for cell, around its peak."""
        left, top, right, bottom = map(int, target.patch.outline.bounds)
        span = max(right - left, bottom - top)
        side = int(np.clip(2 * span, *CLOSE_UP_CELLS))
        row, column = divmod(target.patch.peak_cell, self._job.grid.width)
        if span <= side:
            row, column = (top + bottom) // 2, (left + right) // 2
        return Window(row - side // 2, column - side // 2, side, side)


def _summarise(store: Arrays, arrays: list[str], thinning: Thinning, tile: Window) -> Results:
    scores = store.read(arrays[0], tile)
    return {
        "above": np.array([np.count_nonzero(scores > cut) for cut in logit(PROBABILITIES)]),
        "thinned": np.array([thinning.of(tile, store.read(array, tile)) for array in arrays[1:]]),
    }


def _kilometres(grid: Grid, x: np.ndarray, y: np.ndarray) -> dict[str, Any]:
    places = zip("xy", grid.coordinates(x, y), strict=True)
    return {axis: np.ma.masked_invalid(np.round(each / 1000, 4)).tolist() for axis, each in places}


def _outline(grid: Grid, outline: shapely.MultiPolygon, most: int) -> dict[str, Any]:
    """As one line, with a gap after each ring. Too intricate an outline loses its finest detail."""
    rings, tolerance = shapely.get_rings(shapely.get_parts(outline)), 1.0
    while shapely.get_num_coordinates(rings).sum() > most:
        lengths = shapely.length(rings)
        rings = shapely.simplify(rings[lengths >= min(8 * tolerance, lengths.max())], tolerance)
        tolerance *= 2
    points = np.vstack([part for ring in rings for part in (ring.coords, [[np.nan, np.nan]])])
    return _kilometres(grid, *points.T)
