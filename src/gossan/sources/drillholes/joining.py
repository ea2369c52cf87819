"""Join a table's rows to their collars, and hold their depths against the holes'."""

from functools import cached_property

import numpy as np
import polars as pl

from gossan.datasets.drillholes.columns import NAMING, Columns
from gossan.datasets.drillholes.holes import Register, as_written, by_parts
from gossan.datasets.notation import DEEPEST
from gossan.datasets.tables import ROW
from gossan.features.intervals import Intervals, along, without_overlaps
from gossan.sources.drillholes.intake import FILE, Ledger, Test
from gossan.validations.rows import APART, COLLARED, MEASURED, ORDERED, WITHIN

PAST_END = 0.5  # metres, since a hole's length is often rounded
SLIVER = 0.011  # metres of overlap that come of rounding
DEPTHS = ["depth_from", "depth_to"]
SPAN = ["start", "end"]


class Collared:
    def __init__(self, table: pl.DataFrame, crs: str | None, every_name: list[pl.DataFrame], ledger: Ledger) -> None:
        """`every_name` includes the holes that a filter left out of `table`."""
        self.table, self.crs, self.ledger = table, crs, ledger
        self._every_name = pl.concat(every_name) if every_name else table.select(NAMING).clear()
        self._deepest = np.zeros(len(table))

    def naming(self, columns: Columns) -> str:
        """The part by which a table is joined. An archive's number is safer than a name."""
        if columns.has("number") and not columns.stated.get("hole") and self.table["number"].count():
            return "number"
        return next(part for part in NAMING if columns.has(part))

    def joined(
        self, ledger: Ledger, columns: Columns, rows: pl.DataFrame, deepest: str
    ) -> tuple[pl.DataFrame, list[Test]]:
        """Rows with their `collar`'s number, and the tests that they have one and that `deepest` lies within it."""
        part = self.naming(columns)
        rows = rows.with_columns(name=columns.cells(part))
        names = rows["name"].unique()
        register = self._by_number if part == "number" and self.table["number"].count() else self._by_name
        found = pl.Series(register.rows(names, [as_written, by_parts]), dtype=pl.Int64)
        rows = rows.with_columns(collar=pl.col("name").replace_strict(names, found, default=None).cast(pl.Int64))
        if unwanted := [name for name in names.filter(found.is_null()) if name and by_parts(name) in self._left_out]:
            rows = ledger.leave_out(rows, pl.col("name").is_in(unwanted))
        end = pl.lit(self.table["length"].fill_null(DEEPEST)).gather(pl.col("collar")) + PAST_END
        return rows, [
            Test(COLLARED, pl.col("collar").is_not_null(), part),
            Test(WITHIN, (pl.col(deepest) <= end).fill_null(True), deepest),
        ]

    def intervals(self, ledger: Ledger, columns: Columns, rows: pl.DataFrame) -> pl.DataFrame:
        """A batch's sound intervals, with `start` and `end` as `features.intervals` has them."""
        top, base = pl.col("depth_from"), pl.col("depth_to")
        rows = rows.with_columns(**{part: columns.depths(rows, part, ledger.lengths) for part in DEPTHS})
        # Such as standards, blanks and samples from the surface.
        rows = ledger.leave_out(rows, pl.all_horizontal(columns.cells(part).is_null() for part in DEPTHS))
        if columns.layout and columns.layout.spots:
            rows = ledger.leave_out(rows, base.is_null() | (top == base))
        rows, (collared, within) = self.joined(ledger, columns, rows, "depth_to")
        measured = Test(MEASURED, top.is_between(0, DEEPEST) & base.is_between(0, DEEPEST), "depth_from")
        rows = ledger.screen(columns, rows, collared, measured, Test(ORDERED, base - top > 1e-5, "depth_to"), within)
        self.reach(rows["collar"], rows["depth_to"])
        return rows.with_columns(
            start=along(rows["collar"], rows["depth_from"]), end=along(rows["collar"], rows["depth_to"])
        )

    def reach(self, collars: pl.Series, depths: pl.Series) -> None:
        np.maximum.at(self._deepest, collars.to_numpy(), depths.to_numpy())

    def finished(self) -> pl.DataFrame:
        """The collars. A hole is as long as they say, or as the deepest thing that is known of it."""
        return self.table.with_columns(length=pl.max_horizontal("length", pl.Series(self._deepest)))

    @cached_property
    def _by_name(self) -> Register:
        return Register(*(self.table[part].to_list() for part in NAMING))

    @cached_property
    def _by_number(self) -> Register:
        return Register(self.table["number"].to_list())

    @cached_property
    def _left_out(self) -> set[str]:
        return {by_parts(name) for column in self._every_name for name in column.drop_nulls()}


def untangled(rows: pl.DataFrame) -> tuple[Intervals, np.ndarray, pl.DataFrame]:
    """Pieces that do not overlap, the row of each, and the rows that lost some length, with their depths as `value`."""
    whole = Intervals(rows["start"].to_numpy(), rows["end"].to_numpy())
    cut, owners = without_overlaps(whole)
    lost = whole.lengths - np.bincount(owners, cut.lengths, len(rows)) > SLIVER
    losers = whole.take(lost)
    depths = pl.format("{} to {} m", pl.Series(losers.depth_from), pl.Series(losers.depth_to))
    return cut, owners, rows.filter(lost).select(FILE, ROW).with_columns(value=depths)


def report_overlaps(ledger: Ledger, losers: pl.DataFrame) -> None:
    ledger.report(APART, losers)
    ledger.audit.counts["quarantined"] += losers[FILE, ROW].n_unique()
