"""Text in columns between spaces. Geosoft XYZ is such a table, with comments, dummies and a record before each line."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

import polars as pl

from gossan.config.files import Rows
from gossan.datasets.tables.header import Header, find_header, has_number
from gossan.datasets.tables.table import HEAD_ROWS, OVERFLOW, ROW, Table, key, simplified
from gossan.errors import InputError

BATCH_CHARACTERS = 1 << 25
HEAD_CHARACTERS = 1 << 18
CELL = r'"[^"]*"|\S+'
COMMENT = r"^\s*[/#]+"
LINE_RECORD = r"(?i)^\s*(line|tie|base|trend|test|special|random)\s*([\w.:-]*\d[\w.:-]*)[\s,]*$"
Opener = Callable[[], AbstractContextManager[TextIO]]


def is_spaced(file: Path, lines: list[str], delimiter: str) -> bool:
    """Whether a file's first lines are better split at spaces than at the likeliest delimiter."""
    if _has_line_records(lines) and (lines[0].startswith("/") or ".xyz" in file.name.lower()):
        return True
    records = _records(lines)
    width, count = _commonest([len(re.findall(CELL, line)) for line in records])
    between = re.compile(r"(?<!\d),|,(?!\d)|,\d+[,.]" if delimiter == "," else re.escape(delimiter))
    delimited = sum(bool(between.search(re.sub('"[^"]*"', "x", line))) for line in records)
    first = next((line for line in records if len(re.findall(CELL, line)) == width), "")
    return width > 2 and 2 * count > len(records) > 2 * delimited and delimiter not in re.sub(r"\d,\d", "", first)


def open_table(file: Path, settings: Rows, lines: list[str], opener: Opener) -> Table:
    records = _records(lines)
    commas = 2 * sum(bool(re.search(r",\s|,\S*,|\.\d*,", line)) for line in records) > len(records)
    width, _ = _commonest([len(_cells(line, commas)) for line in records])
    header = _header(file, settings, lines, width, commas)
    adds_lines = _has_line_records(lines) and "line" not in map(simplified, header.names)
    headers = {key(n): name for n, name in enumerate(header.names + ["Line"] * adds_lines)}
    layout = _Layout(opener, header.rows, width, commas)
    if (head := next(layout.batches(list(headers), HEAD_CHARACTERS), None)) is None:
        raise InputError(file, "has no rows", "Export it again.")
    return Table(file, settings, headers, head.head(HEAD_ROWS), layout.batches, header.notes)


def _has_line_records(lines: list[str]) -> bool:
    return any(re.match(LINE_RECORD, line) for line in lines)


def _records(lines: list[str]) -> list[str]:
    return [line for line in lines if line.strip() and not (re.match(COMMENT, line) or re.match(LINE_RECORD, line))]


def _commonest(widths: list[int]) -> tuple[int, int]:
    return max(Counter(widths).items(), key=lambda each: each[::-1], default=(0, 0))


def _cells(line: str, commas: bool) -> list[str]:
    return [cell.strip().strip('"') for cell in (line.split(",") if commas else re.findall(CELL, line))]


def _header(file: Path, settings: Rows, lines: list[str], width: int, commas: bool) -> Header:
    """Names may be in a comment, and may hold single spaces if wider gaps part them, or a unit in brackets."""
    rows: dict[int, list[str]] = {}  # by line number
    for n, line in enumerate(lines, 1):
        text = re.sub(COMMENT, "", line).strip()
        if not re.search(r"[^\W_]", text) or re.match(LINE_RECORD, line) or re.match(r"(?i)\s*//(flight|date)\s", line):
            continue
        forms = _cells(text, commas), re.split(r"\s{2,}|\t", text), re.split(r"\s+(?![\s(\[])", text)
        if cells := next((cells for cells in forms if len(cells) == width), None):
            rows[n] = cells
    if not rows:
        raise InputError(file, "has no rows", "Export it again.")
    if not (header := find_header(list(rows.values()), settings)).certain:
        first = next((n for n in rows if _records([lines[n - 1]]) and has_number(rows[n])), len(lines) + 1)
        above = [n for n in rows if n < first]
        if not above and _records(lines[: first - 1]):
            cause = f"has {width} cells between spaces in most rows, but no header with as many names"
            raise InputError(file, cause, "Put double quotes round any name or cell that holds a space.")
        if not above:
            return Header(["X", "Y", "Z"] if width == 3 else [f"column {n + 1}" for n in range(width)], {}, 0, False)
        start = next(iter(n for n in above if _records([lines[n - 1]])), above[-1])
        rows = {n: cells for n, cells in rows.items() if n >= start}
        header = find_header(list(rows.values()), settings)
    return header._replace(rows=list(rows)[header.rows - 1])


@dataclass(frozen=True)
class _Layout:
    opener: Opener
    skipped: int  # lines
    width: int
    commas: bool

    def batches(self, keys: list[str], size: int = BATCH_CHARACTERS) -> Iterator[pl.DataFrame]:
        first, line, text = 1, None, pl.col("text")
        # A tie may share its number with a line.
        name = text.str.replace(LINE_RECORD, "$1 $2").str.replace("(?i)^line ", "")
        with self.opener() as stream:
            while block := stream.read(size) + stream.readline():
                lines = pl.Series("text", [block.lstrip("\ufeff").removesuffix("\n")]).str.split("\n").explode()
                rows = lines.to_frame().with_row_index(ROW, first).cast({ROW: pl.Int64})
                rows = rows.with_columns(starts=text.str.contains(LINE_RECORD))
                starts = rows.filter("starts").select(ROW, line=name)
                rows = rows.join_asof(starts, on=ROW).with_columns(pl.col("line").fill_null(pl.lit(line, pl.String)))
                first += len(rows)
                line = rows["line"][-1]
                other = text.str.contains(rf"{COMMENT}|^[\s\x1a=,-]*$") | pl.col("starts")
                if len(rows := rows.filter(~other, pl.col(ROW) > self.skipped)):
                    yield self._cut(rows, keys)

    def _cut(self, rows: pl.DataFrame, keys: list[str]) -> pl.DataFrame:
        """A row with too few or too many cells has none, since nothing shows which is which."""
        text, cells = pl.col("text"), pl.col("cells")
        if self.commas:
            split = text.str.split(",")
        elif rows["text"].str.contains_any(['"', "\t", "\xa0"]).any():
            split = text.str.extract_all(CELL)
        else:  # far quicker
            split = text.str.split(" ").list.filter(pl.element() != "")
        extra = cells.list.len().cast(pl.Int64) - self.width

        def column(position: int) -> pl.Expr:
            if position == self.width:
                return pl.col("line")
            cell = cells.list.get(position, null_on_oob=True).str.strip_chars(' \t"')
            return pl.when(extra == 0, cell != "*", cell != "").then(cell)

        chosen = {each: column(int(each[1:])) for each in keys}
        return rows.lazy().with_columns(cells=split).select(ROW, extra.clip(0).alias(OVERFLOW), **chosen).collect()
