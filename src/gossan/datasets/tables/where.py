"""Which cells a `where` keeps: those that equal a value, list it, or pass a comparison."""

import operator
import re
from collections.abc import Iterator
from typing import NamedTuple

import polars as pl

from gossan.datasets.geochem.elements import ELEMENTS, OXIDES
from gossan.datasets.numbers import number, tidy
from gossan.datasets.packaged import packaged
from gossan.datasets.tables.table import Table, is_nothing

SIGNS = {
    "<=": operator.le, "≤": operator.le, "<": operator.lt, ">=": operator.ge, "≥": operator.ge, ">": operator.gt,
}  # fmt: skip
YEAR = r"(?:^|\D)([12]\d{3})(?:\D|$)"
# From the loosest to the tightest, since an item may itself hold a tighter one, as "sand and gravel" does.
SEPARATORS = (r"[;|\n\r\t]", r"""[,\u3001\[\]{}"]|\B'|'\B""", r"[()+&±\\]|(?<!\d)/|/(?!\d)|\s(?:-|(?i:and))\s")
# Spaces and hyphens part commodities, as in "Cu-Au", but not the words of a name, as in "Past Producer".
COMMODITIES = {
    name.casefold() for name in (*ELEMENTS, *OXIDES, *packaged("geochem/vocabulary.yaml")["names"], "REE", "PGE", "PGM")
}


class Comparison(NamedTuple):
    sign: str
    bound: float

    @property
    def is_ceiling(self) -> bool:
        return self.sign[0] in "<≤"


def kept(table: Table, cells: pl.Series, wanted: list[str]) -> pl.Series:
    comparisons = [found for value in wanted if (found := _comparison(value))]
    if not comparisons:
        return table.matches(cells, wanted, items)
    values = table.numbers(cells)
    if all(1000 <= bound < 3000 for _, bound in comparisons):  # a date is compared by its year
        years = cells.str.extract(YEAR).cast(pl.Float64)
        values = values.fill_null(years.set(~cells.str.contains(r"^[^<>≤≥]").fill_null(False), None))
    passes = pl.DataFrame({str(n): SIGNS[sign](values, bound) for n, (sign, bound) in enumerate(comparisons)})
    join = pl.all_horizontal if _is_range(comparisons) else pl.any_horizontal
    compared = passes.select(join(pl.all())).to_series().fill_null(False)
    if len(comparisons) == len(wanted):  # only words can equal one, as "<75" in a column of size fractions does
        cells = cells.set(values.is_not_null(), None)
    return compared | table.matches(cells, wanted, items)


def items(text: str) -> Iterator[str]:
    """Whatever a cell may be listing."""
    parts = [text]
    if is_nothing(text) or re.fullmatch(r"\s*[+-]?\d+,\d+\s*", text):
        return
    for separator in SEPARATORS:
        parts = [item for part in parts for item in re.split(separator, part) if item.strip()]
        yield from parts
    for part in parts:
        words = re.findall(r"[^\W_]+", part)
        if sum(word.casefold() in COMMODITIES for word in words) > 1:
            yield from words


def _comparison(value: str) -> Comparison | None:
    parts = re.fullmatch(rf"({'|'.join(SIGNS)})\s*(.+)", tidy(value))
    return Comparison(parts[1], bound) if parts and (bound := number(parts[2], ".")) is not None else None


def _is_range(comparisons: list[Comparison]) -> bool:
    """A floor beneath a ceiling means what lies between, since either of the two would keep every number."""
    ordered = sorted(comparisons, key=lambda each: (each.bound, each.is_ceiling))
    return [each.is_ceiling for each in ordered] == [False, True]
