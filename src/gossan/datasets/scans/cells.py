"""The numbers in a table of abundances. Hundreds of columns are read together, and only odd cells one by one."""

import math

import polars as pl

from gossan.datasets.geochem.cells import GAP_CODES, Censor, parse_cell
from gossan.datasets.tables import Table

UNREADABLE = -1.0  # which no rule accepts


def as_numbers(table: Table, batch: pl.DataFrame, depths: list[str], amounts: list[str]) -> pl.DataFrame:
    """Null where nothing was measured. An amount that was not detected is 0, and one below a limit is half of it."""
    cells = batch[list(dict.fromkeys(depths + amounts))]
    numbers = cells.with_columns(pl.col(pl.String).cast(pl.Float64, strict=False))
    odd = _odd(cells, numbers)
    if table.settings.decimal == "," or any(texts.str.contains(r"\d,\d").any() for texts in odd):
        numbers = numbers.with_columns(map(table.plain_numbers, cells.select(pl.col(pl.String))))
        odd = _odd(cells, numbers)
    for texts in odd:
        key = texts.name
        meanings = {text: _amount(table, text, key) if key in amounts else table.number(text, key) for text in texts}
        understood = cells[key].replace_strict(meanings, default=None, return_dtype=pl.Float64)
        numbers = numbers.with_columns(numbers[key].fill_null(understood))
    sound = numbers.select(pl.all().is_between(0, math.inf).all())
    value = pl.col([each.name for each in sound if not each[0]])
    return numbers.with_columns(pl.when(~(value.is_nan() | value.is_in(GAP_CODES) | (value < -1e9))).then(value))


def _odd(cells: pl.DataFrame, numbers: pl.DataFrame) -> list[pl.Series]:
    """The texts that are not plain numbers, in each column that has some."""
    unclear = (each for each in cells if numbers[each.name].null_count() > each.null_count())
    return [each.filter(numbers[each.name].is_null()).drop_nulls().unique() for each in unclear]


def _amount(table: Table, text: str, key: str) -> float | None:
    value, censor, factor = parse_cell(text, lambda digits: table.number(digits, key))
    if censor == Censor.BELOW:
        return (value or 0) / 2
    return UNREADABLE if value is not None and (math.isnan(value) or (factor and "%" not in text)) else value
