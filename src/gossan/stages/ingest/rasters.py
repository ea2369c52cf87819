"""Rasters. Each band of each file is a layer."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import TypeAdapter
from pyproj import CRS

from gossan.config.sources import Raster
from gossan.datasets.rasters import Band, open_bands
from gossan.grid import Grid, Window
from gossan.stages.build import Build
from gossan.stages.ingest.layers import Gridder, Layer, Role, layer_name, with_contacts
from gossan.stages.ingest.reading import Reading
from gossan.stages.ingest.warp import touches, warp
from gossan.validations.edges import raster_gate

BANDS = TypeAdapter(list[Band])


def read(build: Build, name: str, settings: Raster, folder: Path) -> Reading:
    bands, files = [], []
    for n, (file, shown) in enumerate(build.inputs.files(settings).items()):
        (scratch := folder / str(n)).mkdir()
        own = open_bands(file, scratch, settings.crs, settings.nodata, settings.categorical)
        overlaps = any(touches(own[0], build.grid, tile) for tile in build.tiles)
        files.append({"file": shown, "crs": CRS(own[0].crs).name, "bands": len(own), "overlaps": overlaps})
        bands += own
    (folder / "bands.json").write_bytes(BANDS.dump_json(bands))
    return Reading(gate=raster_gate(name, files), facts={"files": files})


def gridders(build: Build, name: str, settings: Raster, folder: Path, fit: dict[str, Any]) -> list[Gridder]:
    bands = BANDS.validate_json((folder / "bands.json").read_bytes())
    several_files = len({band.file for band in bands}) > 1
    return [_gridder(build, name, settings, band, band.file.stem if several_files else "") for band in bands]


def _gridder(build: Build, source: str, settings: Raster, band: Band, stem: str) -> Gridder:
    grid, name = build.grid, layer_name(source, stem, band.name)
    role: Role = "classes" if settings.categorical else "field"
    description = " ".join(filter(None, [band.file.name, band.name]))
    layer = Layer(name, source, build.inputs.name(band.file), description, role, band.unit, settings.quantity)
    reads = band.model_dump(exclude={"file", "dataset", "zero_fill"}), band.zero_fill is None
    inputs = build.inputs.content(band.file), reads, settings.categorical
    gridder = Gridder([layer], lambda window: inputs, partial(_warped, band, grid, settings.categorical))
    return with_contacts(gridder, name, grid) if settings.categorical else gridder


def _warped(band: Band, grid: Grid, classes: bool, window: Window) -> list[np.ndarray]:
    return [warp(band, grid, window, classes)]
