"""Grid every layer into the cube."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from graphlib import CycleError, TopologicalSorter
from typing import Any

import numpy as np

from gossan.config.files import Limits
from gossan.config.sources import Formula
from gossan.errors import InputError
from gossan.grid import Window
from gossan.stages.build import AREA, Build
from gossan.stages.ingest import Ingested
from gossan.stages.ingest.formulas import link_formula
from gossan.stages.ingest.layers import Gridder, Layer
from gossan.store.arrays import Arrays
from gossan.store.engine import Step
from gossan.store.fingerprints import fingerprint
from gossan.store.release import CUBE
from gossan.validations.edges import POSSIBLE, cube_gate
from gossan.validations.gates import Gate

RECORDED = ("units", "coverage", "low", "high")
COORDINATES = ("x", "y", "spatial_ref")


def build_cube(build: Build, sources: list[Ingested]) -> list[Layer]:
    _make_way(sources)
    for source in sources:
        if isinstance(build.project.sources[source.name], Formula):
            source.gridders.append(link_formula(build, source.name, sources))
    for wave in _waves([gridder for source in sources for gridder in source.gridders]):
        # What is computed from a confidential layer would give it away.
        build.confidential |= {
            each.layers[0].source for each in wave if build.confidential & {layer.source for layer in each.reads}
        }
    # Sorted, so that the order of the sources in the project file changes no result.
    layers = sorted((layer for source in sources for layer in source.layers), key=lambda layer: layer.name)
    _require_distinct_names(layers)
    grid_layers(build, [gridder for source in sources for gridder in source.gridders], build.tiles)
    for source in sources:
        build.require(gate_layers(build, source, build.area_cells))
    build.arrays.describe(CUBE, {layer.name: layer.attributes for layer in layers}, title=build.project.name)
    return layers


def grid_layers(build: Build, gridders: list[Gridder], tiles: list[Window]) -> None:
    for wave in _waves(gridders):
        build.engine.build("cube", [_step(build, gridder) for gridder in wave], tiles)


def gate_layers(build: Build, source: Ingested, cells: int) -> Gate:
    """Judge a source's layers, and note in its record how they came out."""
    limits = build.project.gridded[source.name].gate
    summaries = [_summary(build, layer, limits, cells) for layer in source.layers]
    source.record["layers"] = {row["name"]: {key: row[key] for key in RECORDED} for row in summaries}
    # A derived layer is sparse or empty where its parent is too small for it, and the parent answers for coverage.
    excused = {layer.name: {"valid": cells, "coverage": 1.0} for layer in source.layers if layer.derivation}
    return cube_gate(source.name, [row | excused.get(row["name"], {}) for row in summaries], limits)


def _make_way(sources: list[Ingested]) -> None:
    """Surveys often supply a `gravity_residual` of their own. It keeps the name, and Gossan's takes another."""
    taken = {layer.name.casefold() for source in sources for layer in source.layers if not layer.derivation}
    taken |= {source.name.casefold() for source in sources if not source.gridders}  # expressions
    for gridder in (gridder for source in sources for gridder in source.gridders):
        for n, layer in enumerate(gridder.layers):
            if layer.derivation and layer.name.casefold() in taken:
                gridder.layers[n] = replace(layer, name=f"{layer.name}_derived")


def _require_distinct_names(layers: list[Layer]) -> None:
    owners = dict.fromkeys(COORDINATES, "a coordinate")
    for layer in layers:
        if owner := owners.get(layer.name.casefold()):
            cause = f"its layer '{layer.name}' has the same name as {owner}"
            raise InputError(layer.file, cause, "Rename the source or the file.")
        owners[layer.name.casefold()] = f"one from {layer.file}"


def _waves(gridders: list[Gridder]) -> Iterator[list[Gridder]]:
    """Gridders in groups, each of which reads only what the groups before it make."""
    makers = {layer.name: n for n, gridder in enumerate(gridders) for layer in gridder.layers}
    order = TopologicalSorter(
        {n: [makers[layer.name] for layer in each.reads if layer.name in makers] for n, each in enumerate(gridders)}
    )
    try:
        order.prepare()
    except CycleError as error:
        circle = [gridders[n].layers[0] for n in reversed(error.args[1])]
        cause = f"depends on itself ({' reads '.join(layer.name for layer in circle)})"
        raise InputError(circle[0].file, cause, "Break the circle.") from error
    while ready := order.get_ready():
        yield [gridders[n] for n in ready]
        order.done(*ready)


def _step(build: Build, gridder: Gridder) -> Step:
    arrays = [layer.array for layer in gridder.layers]

    def inputs(tile: Window) -> dict[str, str]:
        shared = fingerprint(gridder.inputs(tile), build.engine.digests(AREA, tile))
        return {array: f"{shared}{n}" for n, array in enumerate(arrays)}

    return Step(inputs, partial(_within_area, build.arrays, arrays, gridder.compute), gridder.prepare)


def _within_area(
    store: Arrays, arrays: list[str], compute: Callable[[Window], Iterable[np.ndarray]], tile: Window, _: list[str]
) -> Iterator[tuple[str, np.ndarray]]:
    area = store.read(AREA, tile)
    for array, values in zip(arrays, compute(tile), strict=True):
        yield array, values * area


def _summary(build: Build, layer: Layer, limits: Limits, cells: int) -> dict[str, Any]:
    summary = build.engine.summary(layer.array)
    # Assays are held to their range one by one, and derived layers have none.
    ranged = layer.role in ("field", "derived") and not layer.derivation
    bounds = limits.range_of(layer.name) or POSSIBLE.get(layer.quantity or "") if ranged else None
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
