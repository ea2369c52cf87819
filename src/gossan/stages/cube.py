"""Grid every layer into the cube."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

import numpy as np

from gossan.config.files import Limits
from gossan.errors import InputError
from gossan.grid import Window
from gossan.stages.build import AREA, Build
from gossan.stages.ingest import Ingested
from gossan.stages.ingest.layers import Gridder, Layer
from gossan.store.arrays import Arrays
from gossan.store.engine import Step
from gossan.store.fingerprints import fingerprint
from gossan.store.releases import CUBE
from gossan.validations.edges import POSSIBLE, cube_gate
from gossan.validations.gates import Gate

RECORDED = ("units", "coverage", "low", "high")
COORDINATES = ("x", "y", "spatial_ref")


def build_cube(build: Build, sources: list[Ingested]) -> list[Layer]:
    # Sorted, so that the order of the sources in the project file changes no result.
    layers = sorted((layer for source in sources for layer in source.layers), key=lambda layer: layer.name)
    _require_distinct_names(layers)
    grid_sources(build, sources, build.tiles)
    for source in sources:
        build.require(gate_layers(build, source, build.area_cells))
    build.arrays.describe(CUBE, {layer.name: layer.attributes for layer in layers}, title=build.project.name)
    return layers


def grid_sources(build: Build, sources: list[Ingested], tiles: list[Window]) -> None:
    build.engine.build("cube", [_step(build, gridder) for source in sources for gridder in source.gridders], tiles)


def gate_layers(build: Build, source: Ingested, cells: int) -> Gate:
    """Judge a source's layers, and note in its record how they came out."""
    limits = build.project.sources[source.name].gate
    summaries = [_summary(build, layer, limits, cells) for layer in source.layers]
    source.record["layers"] = {row["name"]: {key: row[key] for key in RECORDED} for row in summaries}
    return cube_gate(source.name, summaries, limits)


def _require_distinct_names(layers: list[Layer]) -> None:
    owners = dict.fromkeys(COORDINATES, "a coordinate")
    for layer in layers:
        if owner := owners.get(layer.name.casefold()):
            cause = f"its layer '{layer.name}' has the same name as {owner}"
            raise InputError(layer.file, cause, "Rename the source or the file.")
        owners[layer.name.casefold()] = f"one from {layer.file}"


def _step(build: Build, gridder: Gridder) -> Step:
    arrays = [layer.array for layer in gridder.layers]

    def inputs(tile: Window) -> dict[str, str]:
        shared = fingerprint(gridder.inputs(tile), build.engine.digests(AREA, tile))
        return {array: f"{shared}{n}" for n, array in enumerate(arrays)}

    return Step(inputs, partial(_within_area, build.arrays, arrays, gridder.compute))


def _within_area(
    store: Arrays, arrays: list[str], compute: Callable[[Window], Iterable[np.ndarray]], tile: Window, _: list[str]
) -> Iterator[tuple[str, np.ndarray]]:
    area = store.read(AREA, tile)
    for array, values in zip(arrays, compute(tile), strict=True):
        yield array, values * area


def _summary(build: Build, layer: Layer, limits: Limits, cells: int) -> dict[str, Any]:
    summary = build.engine.summary(layer.array)
    # Assays are held to their range one by one, and derived layers have none.
    bounds = limits.range_of(layer.name) or POSSIBLE.get(layer.quantity or "") if layer.role == "field" else None
    return {
        **summary._asdict(),
        "name": layer.name,
        "file": layer.file,
        "units": layer.units,
        "coverage": summary.valid / cells,
        "extreme": summary.extreme,
        "range": list(bounds or []),
        "excess": max(bounds[0] - summary.low, summary.high - bounds[1]) if bounds and summary.valid else 0,
        "largest_code": abs(summary.extreme) if layer.role == "classes" else 0,
    }
