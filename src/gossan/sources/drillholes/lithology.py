"""Read the logged rock."""

from collections.abc import Iterator

import polars as pl

from gossan.config.drillholes import Lithology
from gossan.datasets.drillholes.columns import Columns, text
from gossan.datasets.drillholes.holes import one_spelling
from gossan.datasets.notation import clean_name, name_key, number
from gossan.datasets.tables import ROW
from gossan.errors import InputError, listing
from gossan.sources.drillholes.intake import FILE, Intake, Ledger
from gossan.sources.drillholes.joining import DEPTHS, SPAN, Collared, report_overlaps, untangled
from gossan.sources.drillholes.storage import save_column, save_intervals
from gossan.validations.rows import ONE_ROCK


def read_lithology(intake: Intake, collared: Collared) -> None:
    if not (settings := intake.settings.lithology):
        return
    ledger = intake.ledger("lithology")
    batches = [rows for columns in intake.opened(ledger) for rows in _rows(intake, ledger, settings, columns, collared)]
    if not sum(map(len, batches)):
        return
    logged = pl.concat(batches)
    rocks = logged["rock"] if settings.match_case else one_spelling(logged["rock"])
    if merged := sorted(set(logged["rock"].unique()) - set(rocks.unique())):
        intake.notes.append(("same rock", f"{listing(merged, 20)}, which differ from a commoner code only in case"))
    logged = _once_each(ledger, logged.with_columns(rock=rocks))
    if (run_on := [code for code in settings.ignore if "," in code]) and not logged["ignored"].any():
        raise InputError(settings.path, f"has no code '{run_on[0]}'", "List 'ignore' in brackets, like [NR, Void].")
    # A code that is not rock, such as a void, still cuts into a longer interval around it.
    cut, owners, losers = untangled(logged)
    report_overlaps(ledger, losers.with_columns(column=pl.lit("depths")))
    is_rock = ~logged["ignored"].to_numpy()[owners]
    rocks, cut = logged["rock"].gather(owners[is_rock]), cut.take(is_rock)
    save_intervals(intake.folder, "lithology", collared.table["hole"], cut)
    save_column(intake.folder, "lithology", rocks)
    metres = pl.DataFrame({"rock": rocks, "m": cut.lengths}).group_by("rock").sum().sort(-pl.col("m"), "rock")
    intake.notes.append(("rocks", listing((f"{rock} ({length:,.0f} m)" for rock, length in metres.rows()), 20)))


def _rows(
    intake: Intake, ledger: Ledger, settings: Lithology, columns: Columns, collared: Collared
) -> Iterator[pl.DataFrame]:
    columns.require(*DEPTHS)
    columns.require("rock", how="as 'column'")
    intake.describe(ledger, columns, [collared.naming(columns), *DEPTHS, "rock"])
    ledger.audit.hints["filter"] = f"Check that '{columns.header('rock')}' holds the rock, or name its 'column'."
    not_rock = set(map(_meaning, settings.ignore))
    for rows in ledger.batches(columns, [*DEPTHS, "rock"]):
        rows = rows.with_columns(rock=columns.cells("rock"))
        codes = {code: clean_name(code) for code in rows["rock"].drop_nulls().unique()}
        rows = ledger.leave_out(rows.with_columns(rock=text(pl.col("rock").replace(codes))), pl.col("rock").is_null())
        rows = collared.intervals(ledger, columns, rows)
        ignored = pl.col("rock").is_in([code for code in codes.values() if _meaning(code) in not_rock])
        yield rows.select(FILE, ROW, *SPAN, "rock").with_columns(ignored=ignored)


def _meaning(code: str) -> str | float:
    """A spreadsheet may write the code 07 as 7 or 7.0."""
    value = number(code, ".")
    return name_key(code) if value is None else value


def _once_each(ledger: Ledger, logged: pl.DataFrame) -> pl.DataFrame:
    """Logs often give an interval's second rock on a second row. That is listed, but is no fault of the table."""
    first = logged.select(pl.struct(SPAN).is_first_distinct()).to_series()
    if first.all():
        return logged
    others = logged.filter(pl.col("rock") != pl.col("rock").first().over(SPAN))
    ledger.report(ONE_ROCK, others.with_columns(column=pl.lit("rock"), value="rock"))
    ledger.audit.counts["left_out"] += int((~first).sum())
    return logged.filter(first)
