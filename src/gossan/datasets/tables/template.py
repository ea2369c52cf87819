"""The Australian reporting templates: tab-separated, with numbered header records above `D` records."""

import re
from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from gossan.datasets.tables.table import Table, key
from gossan.errors import InputError

# A datum's EPSG code, and the code that its map grid's zone is added to.
DATUMS = {
    "GDA2020": (7844, 7800),
    "GDA94": (4283, 28300),
    "AGD84": (4203, 20300),
    "AGD66": (4202, 20200),
    "WGS84": (4326, 32700),
}
EASTING = re.compile(r"(?i)(?<![a-z])east(ing)?(?![a-z])|^(mga|amg|utm)[ _]?e$")


def header_records(records: list[list[str]]) -> dict[str, list[str]]:
    """A template's header records by number. Any other table has none."""
    found = {cells[0].strip().upper(): cells for cells in records if cells and re.fullmatch(r"[Hh]\d{4}\s*", cells[0])}
    return found if "H1000" in found else {}


def as_template(table: Table, records: dict[str, list[str]]) -> Table:
    def by_column(number: str) -> dict[str, str]:
        return {key(n): cell.strip() for n, cell in enumerate(records.get(number, [])) if n and cell.strip()}

    def stated(*numbers: str) -> str:
        return next((cells[2].strip() for number in numbers if len(cells := records.get(number, [])) > 2), "")

    def batches(keys: list[str]) -> Iterator[pl.DataFrame]:
        count, ended = 0, False
        for batch in table.batches([key(0), *keys]):
            ended |= (batch[key(0)].str.strip_chars() == "EOF").any()
            count += len(data := _data(batch))
            yield data
        if not ended and stated("H0203").isdigit() and count < int(stated("H0203")):
            cause = f"ends after {count} of its {stated('H0203')} records, with no EOF"
            raise InputError(table.file, cause, "Fetch it again.")

    return replace(
        table,
        head=_data(table.head),
        read=batches,
        notes=by_column("H1001"),
        methods=by_column("H1002"),
        limits=by_column("H1003"),
        crs=_crs(stated("H0501"), stated("H0531", "H0505"), any(map(EASTING.search, table.headers.values()))),
    )


def _data(batch: pl.DataFrame) -> pl.DataFrame:
    return batch.filter(~pl.col(key(0)).str.contains(r"(?i)^\s*(H\d{4}|EOF)\s*$").fill_null(False))


def _crs(datum: str, zone: str, projected: bool) -> str | None:
    codes = DATUMS.get(re.sub(r"[\W_]", "", datum).upper())
    if codes and projected:
        return f"EPSG:{codes[1] + int(zone)}" if zone.isdigit() and 48 <= int(zone) <= 58 else None
    return f"EPSG:{codes[0]}" if codes else None
