"""Grid one source's layers into the cube, and judge them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from graphlib import TopologicalSorter
from typing import Any

import numpy as np

from gossan.config.files import Limits
from gossan.errors import InputError
from gossan.grid import Window
from gossan.sources.layers import Gridder
from gossan.store.arrays import Arrays
from gossan.store.engine import Engine, Step
from gossan.store.fingerprints import fingerprint
from gossan.store.layers import Layer
from gossan.store.ledger import AREA, Area, Ledger
from gossan.store.manifest import Check, Gate, LayerRecord
from gossan.validations.custom import columns_of, listed_expectations, on_columns
from gossan.validations.gates import POSSIBLE, cube_gate

COORDINATES = ("x", "y", "spatial_ref")
CELLS_CHECKED = 1_000_000


def layers_of(gridders: Iterable[Gridder]) -> list[Layer]:
    return [layer for gridder in gridders for layer in gridder.layers]


def rename_clashing_derived(gridders: list[Gridder], others: Sequence[Layer]) -> None:
    """Surveys often supply a `gravity_residual` of their own. It keeps the name, and Gossan's takes another."""
    taken = {layer.name.casefold() for layer in (*others, *layers_of(gridders)) if not layer.derivation}
    for gridder in gridders:
        for n, layer in enumerate(gridder.layers):
            if layer.derivation and layer.name.casefold() in taken:
                gridder.layers[n] = replace(layer, name=f"{layer.name}_derived")


def require_distinct_names(layers: Iterable[Layer]) -> None:
    owners = dict.fromkeys(COORDINATES, "a coordinate")
    for layer in sorted(layers, key=lambda layer: (layer.name, layer.source)):
        if owner := owners.get(layer.name.casefold()):
            cause = f"its layer '{layer.name}' has the same name as {owner}"
            raise InputError(layer.file, cause, "Rename the source or the file.")
        owners[layer.name.casefold()] = f"one from {layer.file}"


def grid_layers(engine: Engine, label: str, gridders: list[Gridder], tiles: Sequence[Window]) -> None:
    for group in _in_dependency_order(gridders):
        engine.build(label, [_step(engine.ledger, gridder) for gridder in group], tiles)


def judge_layers(
    ledger: Ledger, source: str, layers: list[Layer], limits: Limits, cells: int
) -> tuple[dict[str, LayerRecord], Gate]:
    """How a source's layers came out over so many cells, and their gate."""
    summaries = [_summary(ledger, layer, limits, cells) for layer in layers]
    # A derived layer is sparse or empty where its parent is too small for it, and the parent answers for coverage.
    excused = {layer.name: {"valid": cells, "coverage": 1.0} for layer in layers if layer.derivation}
    gate = cube_gate(source, [row | excused.get(row["name"], {}) for row in summaries], limits)
    return {row["name"]: LayerRecord.model_validate(row) for row in summaries}, gate


def expectations_on_layers(area: Area, source: str, layers: list[Layer], limits: Limits) -> list[Check]:
    """The user's own, with a column for each layer and a row for each cell of the area, or an even sample of them."""
    if not (expectations := listed_expectations(source, limits)):
        return []
    cells = area.lattice(CELLS_CHECKED)
    named = {name for each in expectations for name in columns_of(each)}
    columns = {
        layer.name: area.ledger.arrays.sample(layer.array, cells).astype(float)
        if layer.name in named
        else np.broadcast_to(np.nan, cells.shape)
        for layer in layers
    }
    return on_columns(source, columns, expectations)


def _in_dependency_order(gridders: list[Gridder]) -> Iterator[list[Gridder]]:
    """Gridders in groups, each of which reads only what the groups before it make."""
    makers = {layer.name: n for n, gridder in enumerate(gridders) for layer in gridder.layers}
    order = TopologicalSorter(
        {n: [makers[layer.name] for layer in each.reads if layer.name in makers] for n, each in enumerate(gridders)}
    )
    order.prepare()
    while ready := order.get_ready():
        yield [gridders[n] for n in ready]
        order.done(*ready)


def _step(ledger: Ledger, gridder: Gridder) -> Step:
    arrays = [layer.array for layer in gridder.layers]

    def inputs(tile: Window) -> dict[str, str]:
        shared = fingerprint(gridder.inputs(tile), ledger.digests(AREA, tile))
        return {array: f"{shared}{n}" for n, array in enumerate(arrays)}

    return Step(inputs, partial(_within_area, ledger.arrays, arrays, gridder.compute), gridder.prepare)


def _within_area(
    store: Arrays, arrays: list[str], compute: Callable[[Window], Iterable[np.ndarray]], tile: Window, _: list[str]
) -> Iterator[tuple[str, np.ndarray]]:
    area = store.read(AREA, tile)
    for array, values in zip(arrays, compute(tile), strict=True):
        yield array, values * area


def _summary(ledger: Ledger, layer: Layer, limits: Limits, cells: int) -> dict[str, Any]:
    summary = ledger.summary(layer.array)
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
