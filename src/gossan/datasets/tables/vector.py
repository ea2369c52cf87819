"""Vector files, which have a shape for each row, and Parquet, which is streamed unless it is GeoParquet."""

from __future__ import annotations

import warnings
from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote
from zipfile import BadZipFile, ZipFile

import numpy as np
import polars as pl
import pyarrow as pa

from gossan.config.files import Rows
from gossan.datasets.tables.table import BETWEEN, HEAD_ROWS, ROW, Table, frame_table, key
from gossan.errors import InputError, as_input_error, listing, suggestion

if TYPE_CHECKING:
    from geopandas import GeoDataFrame
    from pandas import Series

VECTOR_SUFFIXES = (".shp", ".gpkg", ".geojson", ".json", ".fgb", ".gdb", ".gml", ".kml", ".kmz", ".mif", ".tab")

PARQUET_SUFFIXES = (".parquet", ".pq")
BATCH_CELLS = 5_000_000
PARQUET_REMEDY = "Check that it is a whole Parquet file."


def open_vector(file: Path, settings: Rows) -> Table:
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


def open_parquet(file: Path, settings: Rows) -> Table:
    from pyarrow.parquet import ParquetFile

    with as_input_error(file, PARQUET_REMEDY, OSError, pa.ArrowException):
        parquet = ParquetFile(file)
        if b"geo" in (parquet.schema_arrow.metadata or {}):
            import geopandas

            return geometry_table(file, settings, geopandas.read_parquet(file))
    flat = [field.name for field in parquet.schema_arrow if not pa.types.is_nested(_item_type(field.type))]
    headers = {key(n): name for n, name in enumerate(flat)}
    batches = partial(_parquet_batches, file, headers, ())
    head = next(batches(list(headers), HEAD_ROWS), pl.DataFrame(schema=dict.fromkeys(headers, pl.String)))
    return Table(file, settings, headers, head, batches)


def with_native_floats(table: Table, keys: set[str | None]) -> Table:
    """An archive has hundreds of millions of numbers, which need not pass through text."""
    return replace(
        table,
        read=partial(_parquet_batches, table.file, table.headers, keys - {*map(table.column, table.settings.where)}),
    )


def _item_type(kind: pa.DataType) -> pa.DataType:
    return kind.value_type if pa.types.is_list(kind) or pa.types.is_large_list(kind) else kind


def _parquet_batches(
    file: Path, headers: dict[str, str], native: Collection[str | None], keys: list[str], rows: int | None = None
) -> Iterator[pl.DataFrame]:
    from pyarrow.parquet import ParquetFile

    first = 1
    with as_input_error(file, PARQUET_REMEDY, OSError, pa.ArrowException, pl.exceptions.PolarsError):
        for cells in ParquetFile(file).iter_batches(
            rows or BATCH_CELLS // len(keys), columns=[headers[k] for k in keys]
        ):
            batch = pl.DataFrame({key: pl.Series(cells[headers[key]]) for key in keys})
            lists = [key for key, kind in batch.schema.items() if kind.is_nested()]
            batch = batch.with_columns(pl.col(lists).cast(pl.List(pl.String), strict=False).list.join(BETWEEN))
            text = [key for key, kind in batch.schema.items() if not (key in native and kind.is_float())]
            yield batch.with_columns(pl.col(text).cast(pl.String, strict=False)).with_row_index(ROW, first)
            first += len(cells)
