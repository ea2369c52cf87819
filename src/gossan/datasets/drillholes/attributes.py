"""WAMEX keeps most columns in a second table, with one cell to a row. This puts them back beside their rows."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import polars as pl

from gossan.datasets.drillholes.columns import VOCABULARY, text
from gossan.datasets.tables import Table
from gossan.datasets.tables.table import key
from gossan.errors import InputError

PARTS = VOCABULARY["attributes"]


def holds_attributes(table: Table) -> bool:
    return all(table.find(*PARTS[part]) for part in ("owner", "name", "value"))


def with_attributes(table: Table, attributes: list[Table], wanted: Callable[[str], bool]) -> Table:
    """The table, with a column for each wanted attribute. Where a row repeats an attribute, the first stands."""
    own = table.column("id")
    cells = pl.concat([batch for each in attributes for batch in _cells(each, wanted)])
    by_name = cells.unique(["owner", "name"], keep="first", maintain_order=True).partition_by("name")
    by_name.sort(key=lambda column: (-len(column), column["name"][0]))
    added = {key(len(table.headers) + n): column for n, column in enumerate(by_name)}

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
