"""Geochemistry. Each element is a layer in ppm, gridded on a logarithmic scale."""

import math
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from gossan.config.geochem import Geochem
from gossan.datasets.assays import Analyte, Censor, parse_header, parse_results
from gossan.datasets.elements import element_in
from gossan.datasets.tables import ROW, Table, open_table
from gossan.datasets.units import WHOLE, unit_factor
from gossan.errors import InputError, listing
from gossan.features.idw import idw, sample_spacing
from gossan.grid import Grid, Window
from gossan.stages.build import Build
from gossan.stages.ingest.layers import Gridder, Layer
from gossan.stages.ingest.reading import Reading
from gossan.stages.ingest.rows import located
from gossan.validations.gates import Rule, breaches
from gossan.validations.rows import Audit

POSSIBLE = Rule("ppm", "results are possible", "not a concentration between 0 and 100%", 0, WHOLE)


def read(build: Build, name: str, settings: Geochem, folder: Path) -> Reading:
    files = build.inputs.files(settings)
    audit, found = Audit(name, folder, files), []
    for file in files:
        table = open_table(file, settings)
        analytes = _analytes(table, settings)
        for batch in located(build, table, analytes, audit, _margin(settings, build.grid)):
            results = pl.concat([_results(table, batch, key, analyte) for key, analyte in analytes.items()])
            (bad,) = breaches({"ppm": results["ppm"].fill_null(0)}, [POSSIBLE])
            audit.quarantine(file, POSSIBLE, results[bad].select(ROW, "column", value="cell"))
            audit.counts["quarantined"] += results[bad][ROW].n_unique()
            found.append(results.filter(~pl.int_range(pl.len()).is_in(bad)).drop(ROW, "column", "cell"))
    if found:
        pl.concat(found).write_parquet(folder / "results.parquet")
    return Reading(gate=audit.gate(settings.gate), facts={"rows": audit.counts})


def gridders(build: Build, name: str, settings: Geochem, folder: Path, fit: dict[str, Any]) -> list[Gridder]:
    grid, ppm = build.grid, pl.col("ppm")
    results = pl.read_parquet(folder / "results.parquet").sort("x", "y", "ppm")
    below = pl.col("censor") == Censor.BELOW
    results = results.with_columns(pl.when(below).then(ppm.fill_null(ppm.min().over("element")) / 2).otherwise(ppm))
    cell = [pl.col("y").floor().alias("row"), pl.col("x").floor().alias("column")]
    results = results.drop_nulls("ppm").with_columns(pl.col("x", "y").mean().over(cell))
    sites = results.with_columns(ppm.log()).pivot("element", index=["x", "y"], values="ppm", aggregate_function="mean")
    elements = sorted(sites.columns[2:])
    positions, values = sites["x", "y"].to_numpy(), sites[elements].to_numpy().astype(np.float32)
    spacing = min(max(sample_spacing(positions), 3), _margin(settings, grid))
    radius = fit.setdefault("radius", settings.radius or round(spacing * grid.cell)) / grid.cell
    layers = [Layer(f"{name}_{e}", name, settings.path, f"{e} in {name}", "gridded", "ppm") for e in elements]
    near = partial(_near, positions, values, radius)
    return [Gridder(layers, lambda window: [near(window), elements, radius], partial(_gridded, near, radius))]


def _margin(settings: Geochem, grid: Grid) -> int:
    return math.ceil(settings.radius / grid.cell) if settings.radius else max(grid.whole.shape) // 2


def _analytes(table: Table, settings: Geochem) -> dict[str, Analyte]:
    coordinates = {table.find(name) for name in (settings.x or "x", settings.y or "y")}
    headers = {key: f"{header} {(table.notes or {}).get(key, '')}" for key, header in table.headers.items()}
    parsed = {
        key: found for key, header in headers.items() if key not in coordinates and (found := parse_header(header))
    }
    analytes = {key: found._replace(unit=found.unit or settings.unit) for key, found in parsed.items()}
    if unstated := [table.headers[key] for key, found in analytes.items() if not unit_factor(found.unit or "")]:
        raise InputError(table.file, f"states no unit for {listing(unstated)}", "Add one, such as 'unit: ppm'.")
    if not analytes:
        raise InputError(table.file, "has no column of assays", "Name them like Cu_ppm or Fe2O3_pct.")
    return analytes


def _results(table: Table, batch: pl.DataFrame, key: str, analyte: Analyte) -> pl.DataFrame:
    element, share = element_in(analyte.formula)
    results = batch.select(ROW, "x", "y", cell=key).hstack(parse_results(table, batch[key])).drop_nulls("censor")
    value = pl.col("value").fill_null(pl.lit(analyte.limit, pl.Float64))
    ppm = value * share * unit_factor(analyte.unit or "")
    return results.select(pl.exclude("value"), ppm=ppm, element=pl.lit(element), column=pl.lit(table.headers[key]))


def _near(positions: np.ndarray, values: np.ndarray, radius: float, window: Window) -> tuple[np.ndarray, np.ndarray]:
    chosen = window.padded(math.ceil(radius)).holds(*positions.T)
    return positions[chosen], values[chosen]


def _gridded(near: Any, radius: float, window: Window) -> np.ndarray:
    positions, values = near(window)
    return np.exp(idw(positions, values, window, radius))
