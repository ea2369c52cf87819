"""Grid every layer into the cube."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

import numpy as np

from gossan.errors import InputError
from gossan.grid import Window
from gossan.stages.build import AREA, Build
from gossan.stages.ingest import Ingested
from gossan.stages.ingest.layers import Gridder, Layer
from gossan.store.arrays import Arrays
from gossan.store.engine import Step
from gossan.store.fingerprints import fingerprint
from gossan.store.releases import CUBE
from gossan.validations.edges import cube_gate

COORDINATES = ("x", "y", "spatial_ref")


def build_cube(build: Build, sources: list[Ingested]) -> list[Layer]:
    # Sorted, so that the order of the sources in the project file changes no result.
    layers = sorted((layer for source in sources for layer in source.layers), key=lambda layer: layer.name)
    _require_distinct_names(layers)
    build.engine.build(
        "cube", [_step(build, gridder) for source in sources for gridder in source.gridders], build.tiles
    )
    for source in sources:
        summaries = [_summary(build, layer) for layer in source.layers]
        source.record["coverage"] = {row["name"]: round(row["coverage"], 4) for row in summaries}
        for layer in source.layers:
            if layer.classes and (absent := _units_in_no_cell(build, layer)):
                source.record["units_in_no_cell"] = absent
        build.require(cube_gate(source.name, summaries, build.project.sources[source.name].gate.min_coverage))
    build.arrays.describe(CUBE, {layer.name: layer.attributes for layer in layers}, title=build.project.name)
    return layers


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


def _summary(build: Build, layer: Layer) -> dict[str, Any]:
    summary = build.engine.summary(layer.array)
    return {
        "name": layer.name,
        "file": layer.file,
        "valid": summary.valid,
        "coverage": summary.valid / build.area_cells,
        "extreme": summary.extreme,
        "largest_code": abs(summary.extreme) if layer.role == "classes" else 0,
    }


def _units_in_no_cell(build: Build, layer: Layer) -> list[str]:
    """Mapped units that lie outside the area, or are too thin to cover a cell's centre."""
    present = {code for tile in build.tiles for code in np.unique(build.arrays.read(layer.array, tile))}
    return [name for code, name in enumerate(layer.classes or []) if code and code not in present]
