"""What a column's header says was measured, and what its cells say was found."""

import re
from enum import IntEnum
from typing import NamedTuple

import polars as pl

from gossan.datasets.elements import ELEMENTS, OXIDES
from gossan.datasets.numbers import number, tidy
from gossan.datasets.tables import Table
from gossan.datasets.tables.table import is_nothing
from gossan.datasets.units import unit_factor

FORMULAE = {formula.casefold(): formula for formula in ELEMENTS + OXIDES}
GAP_CODES = [-999, -9999, -99999, -999999]
NOT_DETECTED = {"bd", "bdl", "bld", "lod", "<dl", "<lod", "<lor", "nd", "nil", "tr", "trace", "x"}
NOT_MEASURED = {"ins", "is", "i/s", "lnr", "nr", "ns", "n/s", "nss", "snr"}


class Censor(IntEnum):
    BELOW = -1  # the value is the detection limit, or unknown
    MEASURED = 0
    ABOVE = 1


class Analyte(NamedTuple):
    formula: str
    unit: str | None
    method: str
    limit: float | None  # of detection, in `unit`


def formula_of(word: str) -> str | None:
    """An element or an oxide in any letter case, with or without a `T` for total."""
    folded = word.casefold()
    return FORMULAE.get(folded) or (FORMULAE.get(folded[:-1]) if re.fullmatch(r"fe(o|2o3)?t", folded) else None)


def parse_header(header: str) -> Analyte | None:
    """Read headers such as `Cu`, `Au_ppb`, `Fe2O3 (%)`, `u_dn_ppm` and `Ag ICP-MS mg/kg 0.03`."""
    first, *words = re.findall(r"%|[^\s_()\[\],%]+", tidy(header)) or [""]
    if joined := re.fullmatch(r"(?i)(\w+?)[-.]?(ppm|ppb|pct)", first):
        first, words = joined[1], [joined[2], *words]
    if not (formula := formula_of(first)):
        return None
    unit, words = _take_unit(words)
    limit = number(words[-1], ".") if unit and words and not header.endswith(f"_{words[-1]}") else None
    return Analyte(formula, unit, " ".join(words[:-1] if limit else words).upper(), limit)


def _take_unit(words: list[str]) -> tuple[str | None, list[str]]:
    for length in (2, 1):  # `mg_kg` and `wt %` are two words
        for n in range(len(words) - length + 1):
            if unit_factor(unit := "".join(words[n : n + length])):
                return unit, words[:n] + words[n + length :]
    return None, words


def parse_results(table: Table, cells: pl.Series) -> pl.DataFrame:
    """Each cell's `value` and `censor`. No result has a null censor; an unreadable one has a NaN value.

    Negatives are below that limit, unless they are gap codes, and zero is below an unknown limit.
    """
    plain = table.plain_numbers(cells)
    results = pl.DataFrame({"value": plain, "censor": (plain * 0).cast(pl.Int8)})
    if len(odd := cells.filter(plain.is_null()).drop_nulls().unique()):
        values, censors = zip(*(_result(table, text, cells.name) for text in odd), strict=True)
        results = results.with_columns(
            plain.fill_null(cells.replace_strict(odd, values, default=None, return_dtype=pl.Float64)).alias("value"),
            pl.col("censor").fill_null(cells.replace_strict(odd, censors, default=None, return_dtype=pl.Int8)),
        )
    value = pl.col("value")
    return results.select(
        value=pl.when(value != 0).then(value.abs()),
        censor=pl.when(value.is_in([float(code) for code in GAP_CODES]))
        .then(None)
        .when(value <= 0)
        .then(pl.lit(Censor.BELOW.value, pl.Int8))
        .otherwise("censor"),
    )


def _result(table: Table, cell: str, key: str) -> tuple[float | None, int | None]:
    text = tidy(cell)
    word = re.sub(r"[.\s]", "", text.casefold())
    if is_nothing(text) or word in NOT_MEASURED:
        return None, None
    if word in NOT_DETECTED:
        return None, Censor.BELOW.value
    censor = Censor.BELOW if text[0] in "<≤" else Censor.ABOVE if text[0] in ">≥" else Censor.MEASURED
    value = table.number(text.lstrip("<≤>≥= "), key)
    return float("nan") if value is None else value, censor.value
