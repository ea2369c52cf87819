"""Read the survey stations, work out which way the dips point, and add the directions that collars give."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from gossan.config.drillholes import Angled
from gossan.datasets.drillholes.columns import (
    GAP_CODES,
    VOCABULARY,
    Columns,
    rules_out_elevation,
    suggests_direction,
    suggests_elevation,
)
from gossan.datasets.notation import DEEPEST
from gossan.datasets.tables import ROW
from gossan.errors import InputError, listing
from gossan.features.desurvey import directions
from gossan.sources.drillholes.dips import convention
from gossan.sources.drillholes.intake import FILE, Intake, Ledger, Test
from gossan.sources.drillholes.joining import Collared
from gossan.sources.drillholes.norths import from_working_north
from gossan.validations.rows import BEARS, DIPS, MEASURED, ONE_WAY, ONWARD

PARTS = ["depth", "azimuth", "dip"]
STATION = {"collar": pl.Int64, **dict.fromkeys(PARTS, pl.Float64)}
PLUMB = 1.0  # degrees from the vertical, within which no azimuth is needed
USUAL_DIP = 40.0  # degrees; most holes are steeper
SHARPEST_TURN = 100.0  # degrees
SAME_WAY = 5.0  # degrees


def read_stations(intake: Intake, collared: Collared) -> pl.DataFrame:
    """STATION, with dips negative downwards and azimuths from the working CRS's north."""
    surveyed = _surveyed(intake, collared) if intake.settings.surveys else pl.DataFrame(schema=STATION)
    stations = pl.concat([surveyed, _at_collars(intake, collared, surveyed)]).sort("collar", "depth")
    if vertical := len(collared.table) - stations["collar"].n_unique():
        if not intake.settings.collars.guess_directions:
            aimless = collared.table.filter(~pl.int_range(pl.len()).is_in(stations["collar"].implode()))
            for number, columns in enumerate(collared.ledger.opened):
                _require_no_unread_direction(columns, aimless.filter(pl.col(FILE) == number).select(ROW, "dip"))
        intake.notes.append(("directions", f"{vertical:,} holes have none, and are taken as vertical"))
    if upward := stations.filter(pl.col("dip") > 0)["collar"].n_unique():
        intake.notes.append(("upward", f"{upward:,} holes"))
    return stations


def _require_no_unread_direction(columns: Columns, collars: pl.DataFrame) -> None:
    """In an archive's own layout, only a column's name can raise a doubt."""
    is_known = bool(columns.layout) or columns.has("depth_from")
    doubted = {
        key: header
        for key, header in columns.unread(list(VOCABULARY["columns"])).items()
        if suggests_direction(header) or not (is_known or rules_out_elevation(header) or suggests_elevation(header))
    }
    if collars.is_empty() or not doubted:
        return
    rows = pl.concat(batch.join(collars, ROW) for batch in columns.table.batches(doubted))
    if suspects := [header for key, header in doubted.items() if _may_be_angles(columns, rows[key], rows["dip"])]:
        cause = f"has holes with no direction, and numbers that may be their dips or azimuths in {listing(suspects)}"
        remedy = (
            "Beside its path, add columns: {dip: NAME, azimuth: NAME}, or if none holds them, guess_directions: true."
        )
        raise InputError(columns.table.file, cause, remedy)


def _may_be_angles(columns: Columns, cells: pl.Series, dips: pl.Series) -> bool:
    """Whether a column, in the rows of holes that would be taken as vertical, could point them elsewhere."""
    values = columns.table.numbers(cells.str.replace(r"(?i)\s*(°|deg)\s*$", "")).drop_nulls().to_numpy()
    values = values[~np.isin(values, [0, *GAP_CODES])]
    if len(values) == 0 or (abs(values) > 360).mean() > 0.1:
        return False
    lacks_azimuths = bool(dips.fill_null(0).ne(0).any()) and not columns.has("azimuth")
    if (abs(values) == 90).all():  # as dips, they too say vertical
        return lacks_azimuths
    if lacks_azimuths or suggests_direction(columns.table.headers[cells.name]):
        return True
    like_dips = (abs(values) <= 90).mean() >= 0.9 and np.median(abs(values)) >= USUAL_DIP
    like_azimuths = values.min() > 0 and values.max() > 180 and not columns.has("azimuth")
    return bool(like_dips or like_azimuths) and not columns.has("dip")


def _surveyed(intake: Intake, collared: Collared) -> pl.DataFrame:
    ledger = intake.ledger("surveys")
    batches = [rows for columns in intake.opened(ledger) for rows in _rows(intake, ledger, columns, collared)]
    if not sum(map(len, batches)):
        return pl.DataFrame(schema=STATION)
    stations = _downwards(intake, collared, "surveys", pl.concat(batches)).sort("collar", "depth", maintain_order=True)
    depth = pl.col("depth").round(3)
    stations = ledger.sift(stations, ONE_WAY, _turn(stations, "collar", "depth") <= SAME_WAY, "depth", depth)
    stations = ledger.sift(stations, ONWARD, _turn(stations, "collar") <= SHARPEST_TURN, "depth", depth)
    collared.reach(stations["collar"], stations["depth"])
    return stations.unique(["collar", "depth"], keep="first", maintain_order=True).select(*STATION)


def _rows(intake: Intake, ledger: Ledger, columns: Columns, collared: Collared) -> Iterator[pl.DataFrame]:
    columns.require(*PARTS)
    intake.describe(ledger, columns, [collared.naming(columns), *PARTS, "date"])
    dips, bears = _possible(intake.settings.surveys)
    for rows in ledger.batches(columns, [*PARTS, "date"]):
        angles = {part: columns.degrees(rows, part) for part in ("azimuth", "dip")}
        rows = rows.with_columns(
            depth=columns.depths(rows, "depth", ledger.lengths),
            **angles,
            north=columns.norths(rows),
            date=columns.cells("date"),
        )
        rows = ledger.leave_out(rows, pl.all_horizontal(columns.cells(part).is_null() for part in PARTS))
        rows, (has_collar, within) = collared.joined(ledger, columns, rows, "depth")
        measured = Test(MEASURED, pl.col("depth").is_between(0, DEEPEST), "depth")
        rows = ledger.screen(
            columns, rows, has_collar, measured, within, Test(DIPS, dips, "dip"), Test(BEARS, bears, "azimuth")
        )
        yield rows.select(FILE, ROW, "north", "date", *STATION)


def _at_collars(intake: Intake, collared: Collared, surveyed: pl.DataFrame) -> pl.DataFrame:
    """A collar's direction is its hole's first station, unless the survey has its own there."""
    rows = collared.table.with_columns(collar=pl.int_range(pl.len()), depth=0.0)
    dips, bears = _possible(intake.settings.collars)
    # Such a hole is taken as vertical, though its collar says that it is not.
    alone = rows.filter(pl.col("dip") != 0, ~pl.col("collar").is_in(surveyed["collar"].implode()))
    alone = collared.ledger.sift(alone, DIPS, dips, "dip", pl.col("dip"))
    collared.ledger.sift(alone, BEARS, bears, "azimuth", pl.col("azimuth"))
    rows = rows.filter(dips, bears).select(FILE, "north", "date", *STATION)
    needed = ~pl.col("collar").is_in(surveyed.filter(pl.col("depth") == 0)["collar"].implode())
    if rows.filter(needed).is_empty():
        return surveyed.clear()
    rows = _downwards(intake, collared, "collars", rows).filter(needed).select(*STATION)
    # Collars often hold a planned or a default direction, which a survey that disagrees overrules.
    both = pl.concat([surveyed.unique("collar", keep="first"), rows])
    return both.filter(_turn(both, "collar") <= 30, pl.int_range(pl.len()) >= len(both) - len(rows))


def _possible(settings: Angled | None) -> tuple[pl.Expr, pl.Expr]:
    """Whether a row's dip is, and whether its azimuth is."""
    dip = pl.col("dip") - 90 if settings and settings.dips == "from_vertical" else pl.col("dip")
    return dip.abs() <= 90, pl.col("azimuth").is_between(-360, 360).fill_null(False) | (dip.abs() >= 90 - PLUMB)


def _downwards(intake: Intake, collared: Collared, table: str, rows: pl.DataFrame) -> pl.DataFrame:
    settings, dip = getattr(intake.settings, table), pl.col("dip")
    sign = settings.dips or convention(settings.path, rows, collared.table)
    intake.notes.append(("dips", f"{sign.replace('_', ' ')} in the {table}"))
    turned = {"negative_down": dip, "positive_down": -dip, "always_down": -dip.abs(), "from_vertical": dip - 90}
    azimuth = pl.when(pl.col("azimuth").abs() <= 360).then("azimuth").otherwise(0.0)
    return from_working_north(intake, collared, table, rows.with_columns(dip=turned[sign], azimuth=azimuth))


def _turn(stations: pl.DataFrame, *group: str) -> pl.Expr:
    """Degrees between each station's direction and that of the first in its group."""
    heading = directions(stations["azimuth"].to_numpy(), stations["dip"].to_numpy())
    first = stations.select(group).with_row_index().select(pl.col("index").first().over(group)).to_series().to_numpy()
    return pl.lit(pl.Series(np.degrees(np.arccos(np.clip((heading * heading[first]).sum(axis=1), -1, 1)))))
