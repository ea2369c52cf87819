"""Rasters. Each band of each file is a layer, unless the files are joined in a mosaic."""

import math
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import TypeAdapter
from pyproj import CRS

from gossan.config.sources import Raster
from gossan.datasets.rasters import Band, open_bands
from gossan.errors import InputError, listing
from gossan.grid import Grid, Window
from gossan.sources.layers import Gridder, layer_name, with_contacts
from gossan.sources.mosaics import FEATHER, WIDEST_FEATHER, Mosaic, Sheet, levelled, stacked
from gossan.sources.protocol import Fit, Reading, Source
from gossan.sources.warp import footprint, pixel_metres, touches, warp
from gossan.store.fingerprints import fingerprint
from gossan.store.layers import Layer, Role
from gossan.validations.gates import raster_gate

BANDS = TypeAdapter(list[Band])


def read(source: Source[Raster], folder: Path) -> Reading:
    name = source.name
    settings = source.settings
    files = [_facts(source, file_bands(source, settings, file)) for file in source.inputs.files(settings)]
    # A state's folder of surveys may serve a district, so a mosaic needs only one of them in the area.
    overlapping = [file for file in files if file["overlaps"]] if settings.mosaic else []
    return Reading(gate=raster_gate(name, overlapping or files), facts={"files": files})


def gridders(source: Source[Raster], folder: Path, fit: Fit) -> list[Gridder]:
    settings = source.settings
    files = source.inputs.files(settings)
    bands = [band for file in files for band in file_bands(source, settings, file)]
    if settings.mosaic:
        parts = sorted({band.name for band in bands})
        made = [_mosaic(source, settings, [band for band in bands if band.name == part], fit) for part in parts]
    else:
        made = [_single(source, settings, band, band.file.stem if len(files) > 1 else "") for band in bands]
    return [with_contacts(each, each.layers[0].name, source.grid) for each in made] if settings.categorical else made


def file_bands(source: Source, settings: Raster, file: Path) -> list[Band]:
    """One file's bands. It is converted and scanned for gaps once, whatever becomes of the source's other files."""

    def scan(folder: Path) -> None:
        bands = open_bands(file, folder, settings.crs, settings.nodata, settings.categorical, None, settings.variable)
        (folder / "bands.json").write_bytes(BANDS.dump_json(bands))

    reads = settings.model_dump(include={"crs", "nodata", "categorical", "variable"})
    folder = source.cache.folder(["bands", str(file), source.inputs.content(file), reads], scan)
    stated = settings.model_dump(include={"scale", "offset"}, exclude_none=True)
    return [band.model_copy(update=stated) for band in BANDS.validate_json((folder / "bands.json").read_bytes())]


def _facts(source: Source, bands: list[Band]) -> dict[str, Any]:
    first = bands[0]
    near = source.grid.tiles(footprint(first, source.grid))
    return {
        "file": source.inputs.name(first.file),
        "format": first.format,
        "crs": CRS(first.crs).name,
        "pixel_metres": float(f"{pixel_metres(first):.4g}"),
        "rows": first.height,
        "columns": first.width,
        "bands": len(bands),
        "band_names": [band.name for band in bands if band.name],
        "units": sorted({band.unit for band in bands if band.unit}),
        "declared_codes": sorted({code for band in bands for code in band.declared_codes}),
        "found_codes": sorted({code for band in bands for code in band.found_codes}),
        "zero_fill": any(band.zero_fill for band in bands),
        "overlaps": any(source.area.cells_in(tile) and touches(first, source.grid, tile) for tile in near),
    }


def _single(source: Source, settings: Raster, band: Band, stem: str) -> Gridder:
    layer = _layer(source.name, settings, band, stem, source.inputs.name(band.file), band.file.name)
    layer, (band,) = _with_named_classes(layer, [band])
    grid, content, classes = source.grid, _content(source, band), settings.categorical
    surface = Mosaic(grid, [Sheet(layer.file, band, content, grid.whole)], 0, classes).surface()
    return Gridder([layer], lambda window: (content, classes), partial(_warped, band, grid, classes), surface)


def _mosaic(source: Source, settings: Raster, bands: list[Band], fit: dict[str, Any]) -> Gridder:
    grid, layer = source.grid, _layer(source.name, settings, bands[0], "", settings.path, f"Mosaic of {settings.path}")
    if len(units := {band.unit.casefold(): band.unit for band in bands if band.unit}) > 1:
        cause = f"its files have different units, {listing(units.values())}"
        raise InputError(settings.path, cause, "Make one mosaic for each unit.")
    layer, bands = _with_named_classes(layer, bands)
    feather = math.ceil(settings.feather / grid.cell) if settings.feather else FEATHER
    if feather > WIDEST_FEATHER:
        raise InputError(settings.path, f"its 'feather' is past the limit of {WIDEST_FEATHER} cells", "Reduce it.")
    sheets = [
        Sheet(source.inputs.name(band.file), band, _content(source, band), footprint(band, grid)) for band in bands
    ]
    sheets = stacked([sheet for sheet in sheets if all(sheet.footprint.shape)])
    if not settings.levelled:
        fit.pop("shifts", None)
    else:
        shifts = fit.get("shifts", {})
        sheets = levelled(sheets, grid, shifts.get(layer.name, {}))
        own = {sheet.name: {"shift": sheet.shift, "content": sheet.content} for sheet in sheets}
        fit["shifts"] = {**shifts, layer.name: own}
    mosaic = Mosaic(grid, sheets, 0 if settings.categorical else feather, settings.categorical)
    return Gridder([layer], mosaic.inputs, mosaic.compute, mosaic.surface() if sheets else None)


def _layer(source: str, settings: Raster, band: Band, stem: str, file: str, title: str) -> Layer:
    role: Role = "classes" if settings.categorical else "field"
    description = f"{title} {band.name}".strip()
    return Layer(layer_name(source, stem, band.name), source, file, description, role, band.unit, settings.quantity)


def _with_named_classes(layer: Layer, bands: list[Band]) -> tuple[Layer, list[Band]]:
    if not any(band.classes for band in bands):
        return layer, bands
    if unnamed := [band.file.name for band in bands if not band.classes]:
        cause = f"some of its files name their classes, but not {listing(unnamed)}"
        raise InputError(layer.file, cause, "Give every file an attribute table, or none.")
    codes = _class_codes(bands)
    coded = [band.model_copy(update={"class_codes": tuple(codes[name] for _, name in band.classes)}) for band in bands]
    names = sorted(codes, key=codes.__getitem__)
    return replace(layer, classes=names, class_codes=sorted(codes.values())), coded


def _class_codes(bands: list[Band]) -> dict[str, float]:
    """One code for each name: the first that a file gives it and no other name has, or else one that no file uses."""
    stated = [
        (name, float(np.float32(value * band.scale + band.offset))) for band in bands for value, name in band.classes
    ]
    codes: dict[str, float] = {}
    taken = set()
    for name, code in stated:
        if name not in codes and code not in taken:
            codes[name] = code
            taken.add(code)
    displaced = dict.fromkeys(name for name, _ in stated if name not in codes)
    unused = math.floor(max(code for _, code in stated)) + 1
    return codes | {name: float(code) for code, name in enumerate(displaced, unused)}


def _content(source: Source, band: Band) -> str:
    reads = band.model_dump(exclude={"file", "dataset", "zero_fill"}), band.zero_fill is None
    return fingerprint(source.inputs.content(band.file), reads)


def _warped(band: Band, grid: Grid, classes: bool, window: Window) -> list[np.ndarray]:
    return [warp(band, grid, window, classes)]
