"""The table that says which collar each scan belongs to."""

from pathlib import Path

import polars as pl

from gossan.config.drillholes import Aliases
from gossan.datasets.notation import name_key
from gossan.datasets.scans.tables import part
from gossan.datasets.tables import ROW, Table, open_table
from gossan.errors import InputError, listing
from gossan.sources.protocol import Source
from gossan.sources.rows import filtered
from gossan.validations.gates import Rule
from gossan.validations.rows import Audit

ONE_HOLE = Rule("holes", "an alias stands for one hole", "this scan is also given to another hole", high=1)


def read_aliases(source: Source, settings: Aliases | None, audit: Audit) -> dict[str, str]:
    """Collars' names, by the `name_key` of scans' names. A scan that is given to two holes is given to neither."""
    if not settings:
        return {}
    files = list(source.inputs.files(settings))
    pairs = pl.concat(_pairs(file, settings).with_columns(file=n) for n, file in enumerate(files))
    pairs = pairs.with_columns(key=pl.col("value").map_elements(name_key, pl.String))
    clear = pl.col("hole").map_elements(name_key, pl.String).n_unique().over("key") == 1
    for (n,), rows in pairs.filter(~clear).group_by("file", maintain_order=True):
        audit.quarantine(files[n], ONE_HOLE, rows[[ROW, "column", "value"]])
    return dict(pairs.filter(clear)[["key", "hole"]].iter_rows())


def _pairs(file: Path, settings: Aliases) -> pl.DataFrame:
    table = open_table(file, settings)
    scan, hole = _columns(table, settings)
    name = pl.col(scan, hole).str.strip_chars().replace("", None)
    batches = [batch.select(ROW, name).drop_nulls() for batch, _ in filtered(table, [scan, hole])]
    if not any(map(len, batches)):
        raise InputError(file, "has no row with both names", "Export it again.")
    return pl.concat(batches).select(
        pl.col(ROW).cast(pl.Int64), column=pl.lit(table.headers[scan]), value=scan, hole=hole
    )


def _columns(table: Table, settings: Aliases) -> tuple[str, str]:
    keys = [part(table, "scan", settings.scan), part(table, "collar", settings.hole)]
    if len(others := [key for key in table.headers if key not in keys]) == 1 and any(keys):
        keys = [key or others[0] for key in keys]
    if not (keys[0] and keys[1]) or keys[0] == keys[1]:
        columns = listing(table.headers.values())
        raise InputError(table.file, "has no obvious pair of names", f"Name 'scan' and 'hole' from: {columns}.")
    return keys[0], keys[1]
