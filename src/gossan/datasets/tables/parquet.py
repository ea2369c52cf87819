"""Parquet, streamed. GeoParquet is read as a vector file."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import polars as pl
import pyarrow as pa

from gossan.config.files import Rows
from gossan.datasets.tables.table import BETWEEN, HEAD_ROWS, ROW, Table, key
from gossan.datasets.tables.vector import geometry_table
from gossan.errors import as_input_error

SUFFIXES = (".parquet", ".pq")
BATCH_CELLS = 5_000_000
REMEDY = "Check that it is a whole Parquet file."


def open_table(file: Path, settings: Rows) -> Table:
    from pyarrow.parquet import ParquetFile

    with as_input_error(file, REMEDY, OSError, pa.ArrowException):
        parquet = ParquetFile(file)
        if b"geo" in (parquet.schema_arrow.metadata or {}):
            import geopandas

            return geometry_table(file, settings, geopandas.read_parquet(file))
    flat = [field.name for field in parquet.schema_arrow if not pa.types.is_nested(_item_type(field.type))]
    headers = {key(n): name for n, name in enumerate(flat)}
    batches = partial(_batches, file, headers, ())
    head = next(batches(list(headers), HEAD_ROWS), pl.DataFrame(schema=dict.fromkeys(headers, pl.String)))
    return Table(file, settings, headers, head, batches)


def with_native_floats(table: Table, keys: set[str | None]) -> Table:
    """An archive has hundreds of millions of numbers, which need not pass through text."""
    return replace(
        table, read=partial(_batches, table.file, table.headers, keys - {*map(table.column, table.settings.where)})
    )


def _item_type(kind: pa.DataType) -> pa.DataType:
    return kind.value_type if pa.types.is_list(kind) or pa.types.is_large_list(kind) else kind


def _batches(
    file: Path, headers: dict[str, str], native: Collection[str | None], keys: list[str], rows: int | None = None
) -> Iterator[pl.DataFrame]:
    from pyarrow.parquet import ParquetFile

    first = 1
    with as_input_error(file, REMEDY, OSError, pa.ArrowException, pl.exceptions.PolarsError):
        for cells in ParquetFile(file).iter_batches(
            rows or BATCH_CELLS // len(keys), columns=[headers[k] for k in keys]
        ):
            batch = pl.DataFrame({key: pl.Series(cells[headers[key]]) for key in keys})
            lists = [key for key, kind in batch.schema.items() if kind.is_nested()]
            batch = batch.with_columns(pl.col(lists).cast(pl.List(pl.String), strict=False).list.join(BETWEEN))
            text = [key for key, kind in batch.schema.items() if not (key in native and kind.is_float())]
            yield batch.with_columns(pl.col(text).cast(pl.String, strict=False)).with_row_index(ROW, first)
            first += len(cells)
