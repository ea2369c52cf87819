"""Excel and OpenDocument workbooks."""

import io
import re
import warnings
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree
from zipfile import ZipFile, is_zipfile

import polars as pl

from gossan.config.files import Rows
from gossan.datasets.tables.table import HEAD_ROWS, ROW, Table, find_header, frame_table, key
from gossan.errors import InputError, as_input_error, listing, suggestion

SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
TABLE, OFFICE = (f"{{urn:oasis:names:tc:opendocument:xmlns:{space}:1.0}}" for space in ("table", "office"))
Cell = tuple[int, int, float]  # a row and a column, from 0, and the number stored there


def open_table(file: Path, settings: Rows) -> Table:
    import fastexcel

    with as_input_error(file, "Save the workbook again.", fastexcel.FastExcelError):
        book = fastexcel.read_excel(file)
        if settings.layer and settings.layer not in book.sheet_names:
            raise InputError(file, f"has no sheet '{settings.layer}'", suggestion(settings.layer, book.sheet_names))
        loaded = {
            name: book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
            for name in ([settings.layer] if settings.layer else book.sheet_names)
        }
        sheets = {name: sheet.to_polars() for name, sheet in loaded.items()}
    headers = {
        name: find_header(cells.head(HEAD_ROWS).rows(), settings) for name, cells in sheets.items() if len(cells)
    }
    choices = [name for name, header in headers.items() if header.certain] or list(headers)
    if not choices:
        raise InputError(file, "is empty", "Export it again.")
    if len(choices) > 1:
        raise InputError(file, f"has several sheets that could be meant ({listing(choices)})", "Name one with 'layer'.")
    header = headers[choices[0]]
    cells = sheets[choices[0]]
    cells.columns = [key(n) for n in range(cells.width)]
    with as_input_error(file, "Save the workbook again.", Exception):  # these libraries raise errors of every kind
        cells = _with_percentages(cells, loaded[choices[0]].selected_columns[0].absolute_index, file, choices[0])
    cells = cells.with_columns(pl.all().replace("", None)).with_row_index(ROW, 1).slice(header.rows)
    cells = cells.filter(pl.any_horizontal(pl.exclude(ROW).is_not_null()))
    return frame_table(file, settings, header.names, cells, notes=header.notes)


def _with_percentages(cells: pl.DataFrame, first_column: int, file: Path, sheet: str) -> pl.DataFrame:
    """A cell that shows 0.5% stores 0.005, and the quick reader does not see formats."""
    reader = _ods_percentages if file.suffix.lower() == ".ods" else _xlsx_percentages
    shown: dict[int, dict[int, str]] = defaultdict(dict)
    for row, column, value in (reader if is_zipfile(file) else _xls_percentages)(file, sheet):
        shown[column - first_column][row] = f"{100 * value:.12g}%"
    return cells.with_columns(cells[key(n)].scatter(list(own), list(own.values())) for n, own in shown.items())


def _is_percentage(number_format: str) -> bool:
    """A sign that is quoted or escaped is only a label, and scales nothing."""
    return "%" in re.sub(r'"[^"]*"|[\\_*].', "", number_format)


def _xlsx_percentages(file: Path, sheet: str) -> Iterator[Cell]:
    with ZipFile(file) as package:
        styles = b"".join(package.read(name) for name in package.namelist() if name.endswith("styles.xml"))
    if not re.search(rb"""numFmtId=["'](9|10)["']|%""", styles):  # reading the sheet again is slow
        return
    import openpyxl

    with file.open("rb") as stream, warnings.catch_warnings(action="ignore"):
        page = openpyxl.load_workbook(stream, read_only=True, data_only=True)[sheet]
        page.reset_dimensions()  # which some programs state wrongly
        for row in page.iter_rows():
            for cell in row:
                if type(cell.value) in (int, float) and _is_percentage(cell.number_format):
                    yield cell.row - 1, cell.column - 1, cell.value


def _xls_percentages(file: Path, sheet: str) -> Iterator[Cell]:
    import xlrd

    book = xlrd.open_workbook(file, logfile=io.StringIO(), formatting_info=True)
    formats = {n for n, each in book.format_map.items() if _is_percentage(each.format_str or "")}
    for row, cells in enumerate(book.sheet_by_name(sheet).get_rows()):
        for column, cell in enumerate(cells):
            if cell.ctype == xlrd.XL_CELL_NUMBER and book.xf_list[cell.xf_index].format_key in formats:
                yield row, column, cell.value


def _ods_percentages(file: Path, sheet: str) -> Iterator[Cell]:
    with ZipFile(file) as package:
        content = package.read("content.xml")
    if b"percentage" not in content:
        return
    page = next(
        each for each in ElementTree.fromstring(content).iter(f"{TABLE}table") if each.get(f"{TABLE}name") == sheet
    )
    for rows, row in _repeated(page.iter(f"{TABLE}table-row"), "rows"):
        for columns, cell in _repeated(iter(row), "columns"):
            if cell.get(f"{OFFICE}value-type") == "percentage":
                yield from ((n, m, float(cell.attrib[f"{OFFICE}value"])) for n in rows for m in columns)


def _repeated(elements: Iterator[ElementTree.Element], kind: str) -> Iterator[tuple[range, ElementTree.Element]]:
    """OpenDocument writes a run of equal rows or cells once."""
    span = range(0)
    for element in elements:
        span = range(span.stop, span.stop + int(element.get(f"{TABLE}number-{kind}-repeated", 1)))
        yield span, element
