"""Excel and OpenDocument workbooks."""

from pathlib import Path

import polars as pl

from gossan.config.files import Rows
from gossan.datasets.tables.header import find_header
from gossan.datasets.tables.table import HEAD_ROWS, ROW, Table, frame_table, key
from gossan.errors import InputError, blaming, listing, suggestion

SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")


def open_table(file: Path, settings: Rows) -> Table:
    import fastexcel

    with blaming(file, "Save the workbook again.", fastexcel.FastExcelError):
        book = fastexcel.read_excel(file)
        if settings.layer and settings.layer not in book.sheet_names:
            raise InputError(file, f"has no sheet '{settings.layer}'", suggestion(settings.layer, book.sheet_names))
        sheets = {
            name: book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string").to_polars()
            for name in ([settings.layer] if settings.layer else book.sheet_names)
        }
    headers = {
        name: find_header(cells.head(HEAD_ROWS).rows(), settings) for name, cells in sheets.items() if len(cells)
    }
    choices = [name for name, header in headers.items() if header.certain] or list(headers)
    if not choices:
        raise InputError(file, "is empty", "Export it again.")
    if len(choices) > 1:
        raise InputError(file, f"has several sheets that could be meant ({listing(choices)})", "Name one with 'layer'.")
    header, cells = headers[choices[0]], sheets[choices[0]]
    cells.columns = [key(n) for n in range(cells.width)]
    cells = cells.with_columns(pl.all().replace("", None)).with_row_index(ROW, 1).slice(header.rows)
    cells = cells.filter(pl.any_horizontal(pl.exclude(ROW).is_not_null()))
    return frame_table(file, settings, header.names, cells, notes=header.notes)
