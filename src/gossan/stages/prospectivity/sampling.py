"""Sample the cube once, at a seeded pool of cells and at every job's sites, into tables that folds read."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from gossan.config.sources import Formula, Shapes
from gossan.features.neighbourhood import fit_ranks
from gossan.grid import Window
from gossan.stages.build import AREA, Build
from gossan.stages.ingest.layers import Layer
from gossan.stages.parallel import in_parallel
from gossan.stages.prospectivity.features import STATISTICS, Cube, Feature, Signal, unit_name
from gossan.validations.edges import features_gate

POOL, PATCH_POOL = 20_000, 3_000  # windows are hundreds of times the size of rows
MOST_UNITS = {"features": 64, "patches": 8}
COVER = "cover_thickness"


class View(NamedTuple):
    """How a model reads the cube."""

    reads: str
    reach: int


class Surveyed(NamedTuple):
    """Sampled cells where there are data. A distance to a fault has a value everywhere, and so proves none."""

    measured: np.ndarray  # by a source that knows where it ends
    at_shapes: np.ndarray  # of the other sources: lines, points and bodies


@dataclass(frozen=True)
class Sample:
    """One view of the pool and the sites, where these have any evidence."""

    features: list[Feature]
    cells: np.ndarray  # in order
    table: np.ndarray  # (cells, features), or windows
    pool: np.ndarray  # in random order; a smaller one is the start of a larger
    surveyed: Surveyed

    def at(self, cells: np.ndarray) -> np.ndarray:
        return self.table[np.searchsorted(self.cells, cells)]


class Sampler:
    def __init__(self, build: Build, cube: Cube, sites: np.ndarray) -> None:
        self._build, self._cube = build, cube
        self._samples: dict[View, Sample] = {}
        pool = _pool(build)
        cells = np.union1d(pool, sites)
        values = dict(zip(cube.layers, _gather(build, "layers", partial(_layers_at, cube), cells).T, strict=True))
        # Deposits are found where rock is exposed, so cover says where people looked and not what is there.
        covers = [name for name, layer in cube.layers.items() if layer.quantity == COVER]
        self._cover = (cells, values[covers[0]]) if covers else None
        self._at_pool = {name: each[np.isin(cells, pool)] for name, each in values.items() if name not in covers}
        self._evidenced = cells[np.any([~np.isnan(values[name]) for name in self._at_pool] or [cells < 0], axis=0)]
        self._sites, self.pool = self.having_evidence(sites), self.having_evidence(pool)
        self._surveyed = _surveyed(build, cube, cells, {name: values[name] for name in self._at_pool})

    def having_evidence(self, cells: np.ndarray) -> np.ndarray:
        return cells[np.isin(cells, self._evidenced)]

    def cover_at(self, cells: np.ndarray) -> np.ndarray | None:
        return self._cover[1][np.searchsorted(self._cover[0], cells)] if self._cover else None

    def sample(self, view: View) -> Sample:
        if view not in self._samples:
            layers = self._cube.layers
            features = [
                each for name, values in self._at_pool.items() for each in _features(layers[name], values, view)
            ]
            pool = self.pool[: PATCH_POOL if view.reach else None]
            cells = np.union1d(pool, self._sites)
            table = _gather(self._build, "features", partial(self._cube.at, features, reach=view.reach), cells)
            extreme = max(np.fmax.reduce(table, axis=None, initial=0), -np.fmin.reduce(table, axis=None, initial=0))
            self._build.require(features_gate([{"count": len(features), "extreme": extreme}]))
            self._samples[view] = Sample(features, cells, table, pool, self._surveyed)
        return self._samples[view]


def _pool(build: Build) -> np.ndarray:
    """About `POOL` cells of the area, in a random order that is the same in every run."""
    grid = build.grid
    everywhere = grid.height * grid.width
    drawn = min(everywhere, POOL * everywhere // build.area_cells, 1000 * POOL)
    cells = np.random.default_rng(0).choice(everywhere, drawn, replace=False)
    return cells[build.arrays.sample(AREA, cells) == 1]


def _surveyed(build: Build, cube: Cube, cells: np.ndarray, values: dict[str, np.ndarray]) -> Surveyed:
    spacing = build.grid.cell * max(math.sqrt(build.area_cells / len(cells)), 1)
    measured = np.zeros(len(cells), bool)
    at_shapes = measured.copy()
    for name, own in values.items():
        layer = cube.layers[name]
        source = build.project.sources.get(layer.source)
        if not isinstance(source, Shapes | Formula):
            measured |= ~np.isnan(own)
        elif layer.role == "classes" and not layer.derivation:
            if (own == 0).any():  # the code of ground that is in no polygon
                at_shapes |= own > 0
            else:
                measured |= own > 0
        elif name == f"{layer.source}_distance":
            at_shapes |= own <= spacing
    return Surveyed(cells[measured], cells[at_shapes])


def _features(layer: Layer, sample: np.ndarray, view: View) -> list[Feature]:
    units = _commonest_units(layer, sample) if layer.role == "classes" else []
    if view.reads == "layers":
        return [Feature(Signal(layer.name, units=tuple(units)), "value")]
    if layer.role == "classes":
        # With one unit or two, the commonest says nothing that the other does not.
        signals = [Signal(layer.name, unit=unit) for unit in units[len(units) <= 2 : MOST_UNITS[view.reads]]]
    else:
        signals = [Signal(layer.name, ranks)] if len(ranks := fit_ranks(sample)) > 1 else []
    statistics = STATISTICS[layer.role] if view.reads == "features" else ["value"]
    return [Feature(signal, statistic) for signal in signals for statistic in statistics]


def _commonest_units(layer: Layer, sample: np.ndarray) -> list[str]:
    codes, counts = np.unique(sample[~np.isnan(sample)], return_counts=True)
    names = [unit_name(layer, code) for code in codes]
    return [name for _, name in sorted(zip(-counts, names, strict=True))]


def _gather(
    build: Build, label: str, read: Callable[[Window, np.ndarray], np.ndarray], cells: np.ndarray
) -> np.ndarray:
    if not (groups := build.grid.by_tile(cells)):
        return np.empty((0, 0), np.float32)
    parts = in_parallel(build.engine.workers, label, "tiles", read, groups, (cells[each] for each in groups.values()))
    table = np.empty((len(cells), *parts[0].shape[1:]), np.float32)
    for which, part in zip(groups.values(), parts, strict=True):
        table[which] = part
    return table


def _layers_at(cube: Cube, tile: Window, cells: np.ndarray) -> np.ndarray:
    at = cube.arrays.grid.local(cells, tile)
    return np.column_stack([cube.arrays.read(layer.array, tile)[at] for layer in cube.layers.values()])
