"""Tables of any size and format, read as batches of text."""

from collections.abc import Callable
from pathlib import Path

from gossan.config.files import Rows
from gossan.datasets.tables import delimited, gdf2, parquet, spreadsheet, vector
from gossan.datasets.tables.coordinates import with_shapes, with_whole_angles
from gossan.datasets.tables.table import OVERFLOW, ROW, Table

__all__ = ["OVERFLOW", "READERS", "ROW", "Table", "open_table"]

READERS: dict[str, Callable[[Path, Rows], Table]] = {
    suffix: reader.open_table for reader in (delimited, parquet, spreadsheet, vector) for suffix in reader.SUFFIXES
}


def open_table(file: Path, settings: Rows) -> Table:
    if gdf2.definition(file):
        return gdf2.open_table(file, settings)
    return with_shapes(with_whole_angles(READERS.get(file.suffix.lower(), delimited.open_table)(file, settings)))
