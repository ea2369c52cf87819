"""ASEG-GDF2: fixed-width records in a .dat file, described by Fortran formats in the .dfn beside it."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import polars as pl

from gossan.config.files import Rows
from gossan.datasets.tables.table import HEAD_ROWS, OVERFLOW, ROW, Table, key
from gossan.errors import InputError, as_input_error

BATCH_BYTES = 1 << 25
HEAD_BYTES = 1 << 16
MOST_COLUMNS = 20_000
CHECKED_COLUMNS = 20  # enough to show that the widths cut through numbers
RECORD = re.compile(r"\s*DEFN[^;]*?RT\s*=\s*(\w*)\s*;(.*)", re.IGNORECASE)
FIELD = re.compile(r"\s*([^:]+?)\s*:\s*(\d*)([ADEFGILX])(\d*)(?:\.\d*)?\s*(?:[:,](.*))?", re.IGNORECASE)
NOT_DATA = ("COMM", "PROJ", "TRNS")
NO_RECORD = re.compile(rf"^({'|'.join(NOT_DATA)}|[\s\x1a]*$)")
REMEDY = "Check the ASEG-GDF2 package's .dat and .dfn files."


class Column(NamedTuple):
    name: str
    start: int
    width: int
    numeric: bool
    null: float | None
    unit: str


def definition(file: Path) -> Path | None:
    """The .dfn that describes a .dat file, if it has one."""
    beside = (file.with_suffix(suffix) for suffix in (".dfn", ".DFN") if file.suffix.lower() == ".dat")
    return next(filter(Path.is_file, beside), None)


def open_table(file: Path, settings: Rows) -> Table:
    dfn = definition(file)
    assert dfn
    with as_input_error(file, REMEDY, OSError), file.open(encoding="latin-1") as stream:
        lines = (line.removeprefix("\xef\xbb\xbf").rstrip() for line in stream)
        first = next((line for line in lines if not NO_RECORD.match(line)), "")
    with as_input_error(dfn, REMEDY, OSError):
        columns = _as_written(_columns(dfn, dfn.read_text("utf-8-sig", "replace")), first)
    layout = _Layout(file, {key(n): column for n, column in enumerate(columns)}, _ending(columns, first))
    headers = {key: column.name for key, column in layout.columns.items()}
    head = next(layout.batches(list(headers), HEAD_BYTES), None)
    if head is None:
        raise InputError(file, "is empty", "Download it again.")
    units = {key: column.unit for key, column in layout.columns.items() if column.unit}
    return Table(file, settings, headers, head.head(HEAD_ROWS), layout.batches, units)


def _columns(dfn: Path, text: str) -> list[Column]:
    """The columns of the data record. An array of n values becomes `name_1` to `name_n`."""
    if stray := [line for line in text.splitlines() if ":" in line and not RECORD.match(line)]:
        raise InputError(dfn, f"has a line that cannot be understood, {stray[0].strip()[:60]!r}", REMEDY)
    records = [match for line in text.splitlines() if (match := RECORD.match(line))]
    records = [match for match in records if match[1].upper() not in NOT_DATA]
    fields = [(match[1], part) for match in records for part in match[2].split(";") if ":" in part]
    if len({kind.upper() or "DATA" for kind, _ in fields}) != 1:
        raise InputError(dfn, "does not define exactly one kind of data record", "Export the table as CSV.")
    columns: list[Column] = []
    start = 0
    for _, field in fields:
        if not (match := FIELD.fullmatch(field)) or len(columns) + int(match[2] or 1) > MOST_COLUMNS:
            raise InputError(dfn, f"has a field that cannot be understood, '{field.strip():.60}'", REMEDY)
        name, count, kind, width = match[1], int(match[2] or 1), match[3].upper(), int(match[4] or 1)
        null, unit = _null(match[5] or ""), _attribute("UNITS?", match[5] or "")
        for n in range(count if kind != "X" else 0):
            part = f"{name}_{n + 1}" if count > 1 else name
            columns.append(Column(part, start + n * width, width, kind not in "AL", null, unit))
        start += count * width
    return columns


def _as_written(columns: list[Column], record: str) -> list[Column]:
    """Many packages declare a first field for the record's type, and then leave it blank, or leave it out."""
    if len(columns) < 2 or (kind := columns[0]).name.upper() != "RT" or re.match(r"(?i)DATA|[A-Z]{4}(?![A-Z])", record):
        return columns
    is_blank = not record[: kind.width].strip() and len(record) > columns[-1].start + columns[-1].width - kind.width
    return [column._replace(start=column.start - (0 if is_blank else kind.width)) for column in columns[1:]]


def _ending(columns: list[Column], record: str) -> str:
    """A star may follow the last field of every record."""
    beyond = len(record.split()) > len(columns) or len(record) > max((c.start + c.width for c in columns), default=0)
    return "*" if record.endswith("*") and not record.endswith("**") and beyond else ""


def _attribute(name: str, attributes: str) -> str:
    match = re.search(rf"\b{name}\s*[=:]([^,:]*)", attributes, re.IGNORECASE)
    return match[1].strip() if match else ""


def _null(attributes: str) -> float | None:
    with suppress(ValueError):
        return float(_attribute("NULL", attributes).upper().replace("D", "E"))
    return None


@dataclass(frozen=True)
class _Layout:
    file: Path
    columns: dict[str, Column]
    ending: str

    @property
    def width(self) -> int:
        return max(column.start + column.width for column in self.columns.values())

    def batches(self, keys: list[str], size: int = BATCH_BYTES) -> Iterator[pl.DataFrame]:
        first = 1
        # Widths count bytes, so each byte must be one character.
        with as_input_error(self.file, REMEDY, OSError), self.file.open(encoding="latin-1") as stream:
            while lines := stream.readlines(size):
                if not lines[-1].endswith("\n") and len(lines) > 1:
                    lines[-1] = self._unless_cut(*lines[-2:])
                line = pl.col("line").str.strip_prefix("\xef\xbb\xbf").str.strip_chars_end(" \t\n\x1a")
                line = line.str.strip_suffix(self.ending).str.strip_chars_end() if self.ending else line
                records = pl.DataFrame({"line": lines}).select(line).with_row_index(ROW, first)
                records = records.filter(~pl.col("line").str.contains(NO_RECORD.pattern))
                first += len(lines)
                if len(records):
                    yield self._cells(records.cast({ROW: pl.Int64}), keys)

    def _unless_cut(self, before: str, last: str) -> str:
        """A file that was cut short may end in part of a number. Only records of a fixed width can show that."""
        if (
            len(before.rstrip().removesuffix(self.ending).rstrip()) != self.width
            or len(last) >= self.width
            or NO_RECORD.match(last)
        ):
            return last
        return "?"  # which has no number in any field, and so is quarantined

    def _cells(self, records: pl.DataFrame, keys: list[str]) -> pl.DataFrame:
        """Records are cut by width if they end where a field can. Many packages ignore their own widths, so
        the other records are split at spaces. One that then has too few or too many cells has none."""
        line, columns = pl.col("line"), list(self.columns.values())
        length = line.str.len_chars()
        spaced = ~line.str.contains("\t", literal=True)
        whole = records.select(spaced & (length == self.width)).to_series()
        whole &= 2 * whole.sum() > len(whole)  # or it is by chance that these have the length
        ends = [c.start + n for c in columns for n in ([c.width] if c.numeric else range(1, c.width + 1))]
        others = records.filter(~whole).with_columns(words=line.str.extract_all(r"\S+"))
        words = pl.col("words")
        extra = words.list.len().cast(pl.Int64) - len(columns)
        trimmed = spaced & ((length.is_in(ends) & (extra < 0)) | ((length == self.width) & (extra > 0)))
        for column in [column for column in columns if column.numeric][:CHECKED_COLUMNS]:
            trimmed &= ~line.str.slice(column.start, column.width).str.contains(r"\S\s+\S")
        cut = pl.concat([records.filter(whole), others.filter(trimmed).drop("words")]).select(
            ROW,
            pl.lit(0, pl.Int64).alias(OVERFLOW),
            **{k: line.str.slice(self.columns[k].start, self.columns[k].width).str.strip_chars() for k in keys},
        )
        split = others.filter(~trimmed).select(
            ROW,
            extra.clip(0).alias(OVERFLOW),
            **{k: pl.when(extra == 0).then(words.list.get(int(k[1:]), null_on_oob=True)) for k in keys},
        )
        return pl.concat([cut, split]).sort(ROW).with_columns(**{k: _value(pl.col(k), self.columns[k]) for k in keys})


def _value(cell: pl.Expr, column: Column) -> pl.Expr:
    if column.numeric:
        cell = cell.str.replace(r"^([-+\d.]+)[dD]([-+]?\d+)$", "${1}E${2}")  # Fortran's double precision
    filled = cell != ""
    if column.null is not None:
        filled &= cell.cast(pl.Float64, strict=False).ne_missing(column.null)
    return pl.when(filled).then(cell)
