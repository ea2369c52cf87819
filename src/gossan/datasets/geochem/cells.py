"""What a cell says was found."""

import math
import re
from collections.abc import Callable
from enum import IntEnum
from typing import NamedTuple

import polars as pl

from gossan.datasets.geochem.declared import VOCABULARY
from gossan.datasets.numbers import tidy
from gossan.datasets.tables import Table
from gossan.datasets.tables.table import is_nothing
from gossan.datasets.units import unit_factor

GAP_CODES = [
    *(-float("9" * whole + end) for whole in range(1, 10) for end in ("", ".9", ".99", ".999", ".9999", ".25")),
    *(-1111.0 * n for n in range(1, 9)),
    *(-888.0, -998.0, -9998.0, -32767.0, -32768.0, 99999.0, 999999.0),
]


class Censor(IntEnum):
    ZERO = -2  # below detection in some archives, and not analysed in others
    BELOW = -1  # the value is the detection limit, or unknown
    MEASURED = 0
    ABOVE = 1


FLAGS = {
    word: censor
    for meaning, censor in (("below", Censor.BELOW), ("above", Censor.ABOVE), ("missing", None))
    for word in VOCABULARY["flags"][meaning]
}


class Cell(NamedTuple):
    value: float | None = None  # NaN if the cell cannot be understood
    censor: int | None = None  # None if there is no result
    factor: float | None = None  # to ppm, if the cell states its own unit


def parse_cell(cell: str, number: Callable[[str], float | None]) -> Cell:
    """Read `12`, `<5`, `>1%`, `5L`, `0-10`, `N.D.` and the like."""
    text = tidy(cell)
    word = re.sub(r"[.\s]", "", text.casefold())
    if is_nothing(text) or word in VOCABULARY["not_measured"]:
        return Cell()
    if word in VOCABULARY["not_detected"]:
        return Cell(None, Censor.BELOW)
    parts = re.fullmatch(r"([<>≤≥]=?)?\s*(.*\d\.?)\s*(\D*)", text, re.DOTALL)
    sign, digits, suffix = parts.groups() if parts else ("", "", "")
    flag, factor = sign or suffix.casefold(), unit_factor(suffix)
    value = number(digits) if factor or not suffix or (not sign and flag in FLAGS) else None
    if value is not None:
        return Cell(value, FLAGS.get(flag, Censor.MEASURED), factor)
    low, high = (number(end) if text.count("-") == 1 else None for end in text.partition("-")[::2])
    if low is not None and high and low < high:
        return Cell(math.sqrt(low * high), Censor.MEASURED) if low else Cell(high, Censor.BELOW)
    return Cell(math.nan, Censor.MEASURED)


def parse_cells(table: Table, cells: pl.Series, flags: pl.Series | None) -> pl.DataFrame:
    """The fields of `Cell` for a column. A negative is below that limit, unless it is a gap code."""
    plain = table.plain_numbers(cells)
    odd = cells.filter(plain.is_null()).drop_nulls().unique()
    parsed = pl.DataFrame(
        [parse_cell(text, lambda digits: table.number(digits, cells.name)) for text in odd],
        schema={"value": pl.Float64, "censor": pl.Int8, "factor": pl.Float64},
        orient="row",
    )
    found = parsed.select(pl.all().gather(cells.cast(pl.Enum(odd), strict=False).to_physical()))
    value = pl.col("value")
    found = found.with_columns(value.fill_null(plain), pl.col("censor").fill_null((plain * 0).cast(pl.Int8)))
    if flags is not None:
        found = found.with_columns(censor=_flagged(flags))
    return found.with_columns(
        value=pl.when(value != 0).then(value.abs()),
        censor=pl.when(value.is_in(GAP_CODES) | (value < -1e9) | pl.col("censor").is_null())
        .then(None)
        .when(value < 0)
        .then(Censor.BELOW.value)
        .when((value == 0) & (pl.col("censor") == Censor.MEASURED.value))
        .then(Censor.ZERO.value)
        .otherwise("censor")
        .cast(pl.Int8),
    )


def _flagged(flags: pl.Series) -> pl.Expr:
    meanings = {flag: FLAGS[word] for flag in flags.drop_nulls().unique() if (word := tidy(flag).casefold()) in FLAGS}
    return pl.lit(flags).replace_strict(meanings, default=pl.col("censor"), return_dtype=pl.Int8)
