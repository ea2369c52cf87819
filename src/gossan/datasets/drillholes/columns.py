"""Which of a drillhole table's columns plays which part, and in what unit.

WAMEX keeps most columns in a second table of attributes, with one cell to a row. They are put back beside their rows.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from typing import NamedTuple

import polars as pl

from gossan.datasets import packaged
from gossan.datasets.notation import ANGLES, LENGTHS, METRES_IN, NOTHING, tidy
from gossan.datasets.tables import Table
from gossan.datasets.tables.table import key as column_key
from gossan.errors import InputError, listing

VOCABULARY = packaged("drillholes/vocabulary.yaml")
NAMING = ("hole", "number", "alias")  # the parts that say which hole a row is from
UNITS = {*LENGTHS, *ANGLES}
GAP_CODES = [-999.0, -9999.0, -99999.0, -999.25, -32768.0]
ROUNDING = 0.011  # degrees or metres by which a stored number may miss a right angle, or the top of its hole

PARTS = VOCABULARY["attributes"]


class KnownLayout(NamedTuple):
    """An archive's own form of table."""

    signature: list[str]  # the headers by which it is recognised
    columns: dict[str, list[str]]  # by part; they come before the usual ones
    crs: str | None = None
    spots: bool = False  # a sample may have one depth rather than two


LAYOUTS = [KnownLayout(**each) for each in VOCABULARY["layouts"].values()]


def _words(header: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", tidy(header)).casefold())


@cache
def spelt(header: str) -> tuple[str, str | None]:
    """A header's letters and digits without its unit, and that unit if it is a length: `From (ft)` is from, ft."""
    words = _words(header)
    if len(words) == 1 and (
        joined := re.fullmatch("(.*(?:depth|from|top?|base|bottom|start|end))(ft|feet|cm)", words[0])
    ):
        words = list(joined.groups())
    if len(words) > 1 and words[-1] in UNITS:
        return "".join(words[:-1]), LENGTHS.get(words[-1])
    return "".join(words), None


def usual(*parts: str) -> set[str]:
    return {spelt(name)[0] for part in parts for name in VOCABULARY["columns"][part]}


def suggests_elevation(header: str) -> bool:
    return not rules_out_elevation(header) and not set(_words(header)).isdisjoint(VOCABULARY["elevation_words"])


def rules_out_elevation(header: str) -> bool:
    return not set(_words(header)).isdisjoint(VOCABULARY["other_words"])


def suggests_direction(header: str) -> bool:
    words = set(_words(header))
    return bool(words & {*VOCABULARY["direction_words"]}) and not words & {*VOCABULARY["other_words"]} - {
        "dip",
        "azimuth",
    }


def from_collar(depth: pl.Expr) -> pl.Expr:
    """A depth that is negative only by rounding is zero."""
    return pl.when(depth.is_between(-ROUNDING, 1e-4)).then(0.0).otherwise(depth)


def text(cells: pl.Expr) -> pl.Expr:
    """Cells without their padding, and null where they say nothing."""
    stripped = cells.str.strip_chars()
    return pl.when(~stripped.str.to_lowercase().is_in(list(NOTHING))).then(stripped)


@dataclass(frozen=True)
class Columns:
    table: Table
    stated: dict[str, list[str]] = field(default_factory=dict)  # headers from the project file, by part
    merged: bool = False  # the table joins many companies' columns, so a part may be in several
    passed_over: tuple[str, ...] = ()  # attributes that were not joined to the table

    @cached_property
    def layout(self) -> KnownLayout | None:
        return next((each for each in LAYOUTS if all(map(self._called, each.signature))), None)

    def keys(self, part: str) -> list[str]:
        """The columns that play a part. A row's value is in the first that is filled."""
        if stated := self.stated.get(part):
            return [self.table.column(name) for name in stated]
        names = [*(self.layout.columns.get(part, []) if self.layout else []), *VOCABULARY["columns"][part]]
        found = [keys for name in names if (keys := self._called(name))]
        if self.merged:
            return [key for keys in found for key in keys]
        if found and len({self.table.headers[key] for key in found[0]}) < len(found[0]):
            self.table.find(self.table.headers[found[0][0]])  # which refuses two columns of one name
        return sorted(found[0], key=lambda key: self.unit(key) != "m")[:1] if found else []

    def has(self, *parts: str) -> bool:
        return all(map(self.keys, parts))

    def require(self, *parts: str, how: str = "") -> None:
        """Refuse a table that lacks a column for one of these parts."""
        if part := next((part for part in parts if not self.keys(part)), None):
            how = how or f"as in columns: {{{part}: NAME}}"
            remedy = f"Name it, {how}, or name the table of its 'attributes'. It has {listing(self.headers, 20)}."
            raise InputError(self.table.file, f"has no obvious column for '{part}'", remedy)

    @property
    def headers(self) -> list[str]:
        return [header for header in self.table.headers.values() if header]

    def header(self, part: str) -> str:
        return " or ".join(dict.fromkeys(self.table.headers[key] for key in self.keys(part)))

    def unread(self, parts: list[str]) -> dict[str, str]:
        """The headers, by key, of the columns that play none of these parts and that no filter reads."""
        read = {key for part in [*parts, "length_unit", "z_unit"] for key in self.keys(part)}
        read.update(map(self.table.column, self.table.settings.where))
        return {key: name for key, name in self.table.headers.items() if key not in read and name not in ("", "H1000")}

    def cells(self, part: str) -> pl.Expr:
        return pl.coalesce(*(text(pl.col(key)) for key in self.keys(part)), pl.lit(None, pl.String))

    def numbers(self, rows: pl.DataFrame, part: str) -> pl.Series:
        found = [self._numbers(rows[key]) for key in self.keys(part)]
        return rows.with_columns(found=pl.coalesce(*found, pl.lit(None, pl.Float64)))["found"]

    def degrees(self, rows: pl.DataFrame, part: str) -> pl.Expr:
        """Angles, where 90.000002 is 90."""
        angle = pl.lit(self.numbers(rows, part))
        square = (angle / 90).round() * 90
        return pl.when((angle - square).abs() < ROUNDING).then(square).otherwise(angle)

    def depths(self, rows: pl.DataFrame, part: str, default: str | None) -> pl.Expr:
        return from_collar(pl.lit(self.metres(rows, part, default)))

    def norths(self, rows: pl.DataFrame) -> pl.Expr:
        """Which north each row's azimuth is from, where its header says."""
        north = pl.lit(None, pl.String)
        for key in reversed(self.keys("azimuth")):
            words = _words(re.sub("(?i)azimuth", " ", self.table.headers[key]))
            stated = next(filter(None, map(VOCABULARY["norths"].get, words)), None)
            north = pl.when(self._numbers(rows[key]).is_not_null()).then(pl.lit(stated, pl.String)).otherwise(north)
        return north

    def metres(self, rows: pl.DataFrame, part: str, default: str | None) -> pl.Series:
        """Lengths, in the unit that their row states, or their column, or else `default`."""
        words = self.cells("z_unit" if part == "z" else "length_unit").str.to_lowercase()
        factors = {word: METRES_IN[unit] for word, unit in LENGTHS.items()}
        own = words.replace_strict(factors, default=None, return_dtype=pl.Float64)
        found = [
            pl.lit(self._numbers(rows[key])) * own.fill_null(METRES_IN[self.unit(key) or default or "m"])
            for key in self.keys(part)
        ]
        return rows.with_columns(found=pl.coalesce(*found, pl.lit(None, pl.Float64)))["found"]

    def unit(self, key: str) -> str | None:
        """The unit of length in a column's header, or beneath it."""
        beneath = (self.table.notes or {}).get(key, "").strip("()[] ").casefold()
        return spelt(self.table.headers[key])[1] or LENGTHS.get(beneath)

    def _numbers(self, cells: pl.Series) -> pl.Series:
        values = self.table.numbers(cells)
        return values.set(values.is_in(GAP_CODES).fill_null(False), None)

    def _called(self, name: str) -> list[str]:
        return self._by_spelling.get(spelt(name)[0], [])

    @cached_property
    def _by_spelling(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for key, header in self.table.headers.items():
            found.setdefault(spelt(header)[0], []).append(key)
        return found


def holds_attributes(table: Table) -> bool:
    return all(table.find(*PARTS[part]) for part in ("owner", "name", "value"))


def with_attributes(table: Table, attributes: list[Table], wanted: Callable[[str], bool]) -> Table:
    """The table, with a column for each wanted attribute. Where a row repeats an attribute, the first stands."""
    own = table.column("id")
    cells = pl.concat([batch for each in attributes for batch in _cells(each, wanted)])
    by_name = cells.unique(["owner", "name"], keep="first", maintain_order=True).partition_by("name")
    by_name.sort(key=lambda column: (-len(column), column["name"][0]))
    added = {column_key(len(table.headers) + n): column for n, column in enumerate(by_name)}

    def widened(rows: pl.DataFrame, keys: list[str]) -> pl.DataFrame:
        rows = rows.with_columns(owner=text(pl.col(own)))
        for each in keys:
            rows = rows.join(
                added[each].select("owner", pl.col("value").alias(each)), "owner", "left", maintain_order="left"
            )
        return rows.drop("owner")

    def batches(keys: list[str]) -> Iterator[pl.DataFrame]:
        for rows in table.batches([own, *(each for each in keys if each not in added)]):
            yield widened(rows, [each for each in keys if each in added])

    headers = table.headers | {each: column["name"][0] for each, column in added.items()}
    return replace(table, headers=headers, head=widened(table.head, list(added)), read=batches)


def _cells(table: Table, wanted: Callable[[str], bool]) -> Iterator[pl.DataFrame]:
    if not holds_attributes(table):
        remedy = "It needs the id of a row, such as collarid, then attributecolumn and attributevalue."
        raise InputError(table.file, "is not a table of attributes", remedy)
    keys = {part: found for part, names in PARTS.items() if (found := table.find(*names))}
    yield pl.DataFrame(schema=dict.fromkeys(["owner", "name", "value"], pl.String))
    for batch in table.batches(keys.values()):
        cells = batch.select(text(pl.col(key)).alias(part) for part, key in keys.items())
        cells = cells.with_columns(name=batch[keys["name"]].str.strip_chars())  # here Na is sodium, and not a blank
        name = pl.concat_str([part for part in ("name", "unit") if part in keys], separator=" ", ignore_nulls=True)
        cells = cells.select("owner", name.alias("name"), "value").drop_nulls()
        yield cells.filter(pl.col("name").is_in([each for each in cells["name"].unique() if wanted(each)]))
