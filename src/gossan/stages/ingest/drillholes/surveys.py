"""Read the survey stations, work out which way the dips point, and add the directions that collars give."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from gossan.config.drillholes import Angled
from gossan.datasets.drillholes.columns import Columns
from gossan.datasets.tables import ROW
from gossan.errors import InputError
from gossan.features.desurvey import directions
from gossan.stages.ingest.drillholes.intake import FILE, Intake, Ledger, Test
from gossan.stages.ingest.drillholes.joining import DEEPEST, Collared
from gossan.validations.drillholes import BEARS, DIPS, MEASURED, ONE_WAY, ONWARD

PARTS = ["depth", "azimuth", "dip"]
STATION = {"collar": pl.Int64, **dict.fromkeys(PARTS, pl.Float64)}
PLUMB = 1.0  # degrees from the vertical, within which no azimuth is needed
MOST_UPWARD = 0.4  # with more of the drilling than this on the other side, the sign is anyone's guess
SHALLOW = 15.0  # degrees; dips that are mostly less may be measured from the vertical
SHARPEST_TURN, SAME_WAY = 100.0, 5.0  # degrees
SAY = "Say which way is down, beside its path: dips: negative_down, positive_down, always_down or from_vertical."


def read_stations(intake: Intake, collared: Collared) -> pl.DataFrame:
    """STATION, with dips negative downwards and azimuths from the working CRS's north."""
    surveyed = _surveyed(intake, collared) if intake.settings.surveys else pl.DataFrame(schema=STATION)
    stations = pl.concat([surveyed, _at_collars(intake, collared, surveyed)]).sort("collar", "depth")
    if vertical := len(collared.table) - stations["collar"].n_unique():
        intake.notes.append(("directions", f"{vertical:,} holes have none, and are taken as vertical"))
    if upward := stations.filter(pl.col("dip") > 0)["collar"].n_unique():
        intake.notes.append(("upward", f"{upward:,} holes"))
    return stations.with_columns(pl.col("azimuth") + collared.table["turn"].gather(stations["collar"]))


def _surveyed(intake: Intake, collared: Collared) -> pl.DataFrame:
    ledger = intake.ledger("surveys")
    batches = [rows for columns in intake.opened(ledger) for rows in _rows(intake, ledger, columns, collared)]
    if not sum(map(len, batches)):
        return pl.DataFrame(schema=STATION)
    stations = _downwards(intake, "surveys", pl.concat(batches)).sort("collar", "depth", maintain_order=True)
    depth = pl.col("depth").round(3)
    stations = ledger.sift(stations, ONE_WAY, _turn(stations, "collar", "depth") <= SAME_WAY, "depth", depth)
    stations = ledger.sift(stations, ONWARD, _turn(stations, "collar") <= SHARPEST_TURN, "depth", depth)
    collared.reach(stations["collar"], stations["depth"])
    return stations.unique(["collar", "depth"], keep="first", maintain_order=True).select(*STATION)


def _rows(intake: Intake, ledger: Ledger, columns: Columns, collared: Collared) -> Iterator[pl.DataFrame]:
    for part in PARTS:
        columns.require(part)
    intake.describe(ledger, columns, [collared.naming(columns), *PARTS])
    dips, bears = _possible(intake.settings.surveys)
    for rows in ledger.batches(columns, PARTS):
        angles = {part: columns.numbers(rows, part) for part in ("azimuth", "dip")}
        rows = rows.with_columns(depth=columns.metres(rows, "depth", ledger.lengths), **angles)
        rows = ledger.leave_out(rows, pl.all_horizontal(columns.cells(part).is_null() for part in PARTS))
        rows, (has_collar, within) = collared.joined(ledger, columns, rows, "depth")
        measured = Test(MEASURED, pl.col("depth").is_between(0, DEEPEST), "depth")
        rows = ledger.screen(
            columns, rows, has_collar, measured, within, Test(DIPS, dips, "dip"), Test(BEARS, bears, "azimuth")
        )
        yield rows.select(FILE, ROW, *STATION)


def _at_collars(intake: Intake, collared: Collared, surveyed: pl.DataFrame) -> pl.DataFrame:
    """A collar's direction is its hole's first station, unless the survey has its own there."""
    rows = collared.table.with_columns(collar=pl.int_range(pl.len()), depth=0.0).select(FILE, *STATION)
    rows = rows.filter(*_possible(intake.settings.collars))
    needed = ~pl.col("collar").is_in(surveyed.filter(pl.col("depth") == 0)["collar"].implode())
    if rows.filter(needed).is_empty():
        return surveyed.clear()
    rows = _downwards(intake, "collars", rows).filter(needed).select(*STATION)
    # Collars often hold a planned or a default direction, which a survey that disagrees overrules.
    both = pl.concat([surveyed.unique("collar", keep="first"), rows])
    return both.filter(_turn(both, "collar") <= 30, pl.int_range(pl.len()) >= len(both) - len(rows))


def _possible(settings: Angled | None) -> tuple[pl.Expr, pl.Expr]:
    """Whether a row's dip is, and whether its azimuth is."""
    dip = pl.col("dip") - 90 if settings and settings.dips == "from_vertical" else pl.col("dip")
    return dip.abs() <= 90, pl.col("azimuth").is_between(-360, 360).fill_null(False) | (dip.abs() >= 90 - PLUMB)


def _downwards(intake: Intake, table: str, rows: pl.DataFrame) -> pl.DataFrame:
    settings, dip = getattr(intake.settings, table), pl.col("dip")
    convention = settings.dips or _agreed(settings, rows.group_by(FILE, "collar").agg(dip.median()))
    intake.notes.append(("dips", f"{convention.replace('_', ' ')} in the {table}"))
    turned = {"negative_down": dip, "positive_down": -dip, "always_down": -dip.abs(), "from_vertical": dip - 90}
    azimuth = pl.when(pl.col("azimuth").abs() <= 360).then("azimuth").otherwise(0.0)
    return rows.with_columns(dip=turned[convention], azimuth=azimuth)


def _agreed(settings: Angled, holes: pl.DataFrame) -> str:
    """A file whose holes all go the other way may be from underground, or from a company with the other habit."""
    signs = holes.group_by(FILE).agg(pl.col("dip").median().sign())["dip"]
    if {-1, 1} <= set(signs):
        raise InputError(settings.path, "has some files whose dips are positive and some whose dips are negative", SAY)
    return _convention(settings, holes["dip"].to_numpy())


def _convention(settings: Angled, dips: np.ndarray) -> str:
    """Most drilling goes down. Each hole votes with its steepness, since flat ones say little."""
    rise = np.sin(np.radians(dips))
    positive = rise[rise > 0].sum() / max(abs(rise).sum(), 1e-9)
    if dips.min() >= 0 and np.median(dips) < SHALLOW:
        cause = f"has dips near {np.median(dips):.0f} degrees, which could be from the vertical or the horizontal"
    elif MOST_UPWARD < positive < 1 - MOST_UPWARD:
        cause = f"has {(dips > 0).sum():,} holes with positive dips and {(dips < 0).sum():,} with negative ones"
    else:
        return "positive_down" if positive > 0.5 else "negative_down"
    raise InputError(settings.path, cause, SAY)


def _turn(stations: pl.DataFrame, *group: str) -> pl.Expr:
    """Degrees between each station's direction and that of the first in its group."""
    heading = directions(stations["azimuth"].to_numpy(), stations["dip"].to_numpy())
    first = stations.select(group).with_row_index().select(pl.col("index").first().over(group)).to_series().to_numpy()
    return pl.lit(pl.Series(np.degrees(np.arccos(np.clip((heading * heading[first]).sum(axis=1), -1, 1)))))
