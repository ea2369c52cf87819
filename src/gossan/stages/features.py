"""Features: made on the fly from the cube, for a sample of cells or for whole tiles. None depends on labels."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from gossan.features.neighbourhood import Neighbourhood, Ranks, fit_ranks, ranked, surroundings
from gossan.grid import Window
from gossan.stages.build import AREA, Build
from gossan.stages.ingest.layers import Layer
from gossan.store.arrays import Arrays
from gossan.validations.edges import features_gate

STATISTICS = {
    "field": ("value", "near", "wide", "band", "residual", "deviation"),
    "classes": ("near", "wide"),
    # These are smooth already, and their texture reflects the sampling rather than the rock.
    "gridded": ("value",),
    "proximity": ("value",),
    "derived": ("value",),
}
POOL = 20_000
MOST_UNITS = 64
STRIP_BYTES = 64 << 20


class Signal(NamedTuple):
    """A layer on a scale from 0 to 1: its rank, or whether it is one unit."""

    layer: str
    ranks: Ranks = ()
    unit: str | None = None


class Feature(NamedTuple):
    signal: Signal
    statistic: str

    @property
    def name(self) -> str:
        return " ".join(filter(None, [self.signal.layer, self.signal.unit, self.statistic]))


@dataclass(frozen=True)
class Cube:
    """The staged cube, as the source of features."""

    arrays: Arrays
    layers: dict[str, Layer]

    def strips(self, features: Sequence[Feature], tile: Window) -> Iterator[tuple[Window, np.ndarray]]:
        """A tile's features as (features, rows, columns), a few rows at a time. Each strip overwrites the last."""
        wide = {signal.layer for signal, statistic in features if statistic != "value"}
        read = {name: surroundings(tile) if name in wide else tile for name in layers_of(features)}
        layers = {name: self.arrays.read(self.layers[name].array, window) for name, window in read.items()}
        rows = min(max(STRIP_BYTES // (4 * tile.width * max(len(features), 1)) // 128, 1) * 128, tile.height)
        reused = np.empty(len(features) * rows * tile.width, np.float32)
        for top in range(tile.top, tile.bottom, rows):
            strip = Window(top, tile.left, rows, tile.width).overlap(tile)
            out = reused[: len(features) * strip.height * strip.width].reshape(len(features), *strip.shape)
            for signal, wanted in _by_signal(features).items():
                part = surroundings(strip) if signal.layer in wide else strip
                values = self._scaled(
                    np.ascontiguousarray(layers[signal.layer][part.within(read[signal.layer])]), signal
                )
                statistics = Neighbourhood(values, strip) if signal.layer in wide else SimpleNamespace(value=values)
                for n, statistic in wanted:
                    out[n] = getattr(statistics, statistic)
            yield strip, out

    def at(self, features: Sequence[Feature], tile: Window, cells: np.ndarray) -> np.ndarray:
        """Features at some of a tile's cells, as (cells, features)."""
        rows, columns = self.arrays.grid.local(cells, tile)
        around = Window(tile.top + rows.min(), tile.left + columns.min(), np.ptp(rows) + 1, np.ptp(columns) + 1)
        table = np.empty((len(cells), len(features)), np.float32)
        for strip, values in self.strips(features, Window(*map(int, around))):
            rows, columns = self.arrays.grid.local(cells, strip)
            here = (rows >= 0) & (rows < strip.height)
            table[here] = values[:, rows[here], columns[here]].T
        return table

    def code(self, signal: Signal) -> float:
        """A unit's code in this cube. Models know units by name, since codes change with the map."""
        names, unit = self.layers[signal.layer].classes, signal.unit or ""
        return float(unit) if names is None else names.index(unit) if unit in names else -1

    def _scaled(self, values: np.ndarray, signal: Signal) -> np.ndarray:
        if signal.unit:
            return (values == np.float32(self.code(signal))) + values * 0  # a gap stays a gap
        return ranked(values, signal.ranks)


@dataclass(frozen=True)
class Sample:
    """Every feature at the background pool and at every job's sites, where these have any evidence."""

    features: list[Feature]
    cells: np.ndarray  # in order
    table: np.ndarray  # (cells, features)
    pool: np.ndarray

    def having_evidence(self, cells: np.ndarray) -> np.ndarray:
        return cells[np.isin(cells, self.cells)]

    def at(self, cells: np.ndarray) -> np.ndarray:
        return self.table[np.searchsorted(self.cells, cells)]


def layers_of(features: Iterable[Feature]) -> list[str]:
    return sorted({feature.signal.layer for feature in features})


def evidence_at(build: Build, cube: Cube, cells: np.ndarray) -> np.ndarray:
    """The cube's values as (cells, layers)."""
    return _gather(build, "layers", partial(_layers_at, cube), cells, len(cube.layers))


def sample_features(build: Build, cube: Cube, sites: np.ndarray) -> Sample:
    pool = _pool(build)
    cells = np.union1d(pool, sites)
    evidence = evidence_at(build, cube, cells)
    features = [
        Feature(signal, statistic)
        for layer, values in zip(cube.layers.values(), evidence[np.isin(cells, pool)].T, strict=True)
        for signal in _signals(layer, values)
        for statistic in STATISTICS[layer.role]
    ]
    cells = cells[~np.isnan(evidence).all(axis=1)]
    table = _gather(build, "features", partial(cube.at, features), cells, len(features))
    extreme = np.fmax.reduce(np.abs(table), axis=None, initial=0)
    build.require(features_gate([{"count": len(features), "extreme": extreme}]))
    return Sample(features, cells, table, pool[np.isin(pool, cells)])


def _pool(build: Build) -> np.ndarray:
    """About `POOL` cells of the area, in a random order that is the same in every run."""
    grid = build.grid
    everywhere = grid.height * grid.width
    drawn = min(everywhere, POOL * everywhere // build.area_cells, 1000 * POOL)
    cells = np.random.default_rng(0).choice(everywhere, drawn, replace=False)
    return cells[build.arrays.sample(AREA, cells) == 1]


def _signals(layer: Layer, sample: np.ndarray) -> list[Signal]:
    if layer.role != "classes":
        return [Signal(layer.name, ranks)] if len(ranks := fit_ranks(sample)) > 1 else []
    codes, counts = np.unique(sample[~np.isnan(sample)], return_counts=True)
    names = [layer.classes[int(code)] if layer.classes else str(code).removesuffix(".0") for code in codes]
    commonest = [name for _, name in sorted(zip(-counts, names, strict=True))]
    # With one unit or two, the commonest says nothing that the other does not.
    return [Signal(layer.name, unit=name) for name in commonest[len(names) <= 2 : MOST_UNITS]]


def _by_signal(features: Sequence[Feature]) -> dict[Signal, list[tuple[int, str]]]:
    groups: dict[Signal, list[tuple[int, str]]] = {}
    for n, feature in enumerate(features):
        groups.setdefault(feature.signal, []).append((n, feature.statistic))
    return groups


def _gather(build: Build, label: str, read: Any, cells: np.ndarray, width: int) -> np.ndarray:
    table = np.empty((len(cells), width), np.float32)
    step = partial(_placed, read)
    calls = [(step, tile, cells[which], which) for tile, which in build.grid.by_tile(cells).items()]
    build.engine.workers.run(label, calls, lambda part: table.__setitem__(*part))
    return table


def _placed(read: Any, tile: Window, cells: np.ndarray, which: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return which, read(tile, cells)


def _layers_at(cube: Cube, tile: Window, cells: np.ndarray) -> np.ndarray:
    at = cube.arrays.grid.local(cells, tile)
    return np.column_stack([cube.arrays.read(layer.array, tile)[at] for layer in cube.layers.values()])
