"""Vector files, through GeoPandas: a table with a shape for each row."""

from __future__ import annotations

import warnings
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote
from zipfile import BadZipFile, ZipFile

import numpy as np
import polars as pl

from gossan.config.files import Rows
from gossan.datasets.tables.table import BETWEEN, ROW, Table, frame_table, key
from gossan.errors import InputError, as_input_error, listing, suggestion

if TYPE_CHECKING:
    from geopandas import GeoDataFrame
    from pandas import Series

SUFFIXES = (".shp", ".gpkg", ".geojson", ".json", ".fgb", ".gdb", ".gml", ".kml", ".kmz", ".mif", ".tab")


def open_table(file: Path, settings: Rows) -> Table:
    import geopandas
    from pyogrio.errors import DataLayerError, DataSourceError

    remedy = "Check that it is whole, and that a Shapefile has its .shx and .dbf beside it."
    with (
        as_input_error(file, remedy, DataSourceError, DataLayerError, UnicodeError, BadZipFile),
        warnings.catch_warnings(),
    ):
        warnings.simplefilter("ignore")  # of shapes that cannot be read, which the gate reports by row
        layers = geopandas.list_layers(gdal_path(file))
        names = list(layers["name"])
        if settings.layer and settings.layer not in names:
            raise InputError(file, f"has no layer '{settings.layer}'", suggestion(settings.layer, names))
        choices = [settings.layer] if settings.layer else list(layers.dropna()["name"]) or names
        if len(choices) != 1:
            raise InputError(file, f"has {len(choices)} layers ({listing(choices)})", "Name one with 'layer'.")
        frame = geopandas.read_file(gdal_path(file), layer=choices[0], on_invalid="ignore", encoding=settings.encoding)
    return geometry_table(file, settings, frame)


def gdal_path(file: Path) -> str:
    """Pyogrio takes '!' and ';' for parts of a URL, except in the paths of GDAL's own file systems."""
    if file.suffix.lower() == ".kmz":  # GDAL loses the attributes of a lone document, unless it is opened by name
        with ZipFile(file) as package:
            documents = [name for name in package.namelist() if name.lower().endswith(".kml")]
        if len(documents) == 1:
            return f"/vsizip/{file}/{documents[0]}"
    if "!" not in str(file) and ";" not in file.name:
        return str(file)
    return f"/vsicached?file={quote(str(file))}" if file.suffix.lower() == ".kml" else f"/vsisubfile/0,{file}"


def geometry_table(file: Path, settings: Rows, frame: GeoDataFrame) -> Table:
    shapes = getattr(frame, "active_geometry_name", None)
    headers = [name for name in frame.columns if name != shapes]
    text = {key(n): _as_text(frame[name]) for n, name in enumerate(headers)}
    cells = pl.DataFrame({ROW: pl.int_range(1, len(frame) + 1, eager=True), **text})
    located = {"geometry": frame.geometry.to_numpy(), "crs": frame.crs} if shapes else {}
    return frame_table(file, settings, headers, cells, **located)


def _as_text(cells: Series) -> pl.Series:
    from pandas import Series

    if cells.dtype == object:
        cells = Series(map(_joined, cells), dtype=object)
    return pl.Series(cells.astype("string"), dtype=pl.String)


def _joined(cell: object) -> object:
    if isinstance(cell, list | np.ndarray):
        return BETWEEN.join(str(item) for item in cell if item is not None)
    return cell
