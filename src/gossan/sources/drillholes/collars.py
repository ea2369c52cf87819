"""Read the collars: one row for each hole, in a projected CRS."""

from collections.abc import Iterator
from dataclasses import replace

import polars as pl
from pyproj import CRS

from gossan.config.drillholes import LOCAL
from gossan.datasets.drillholes.columns import GAP_CODES, NAMING, Columns, suggests_elevation
from gossan.datasets.drillholes.holes import one_spelling
from gossan.datasets.notation import DEEPEST
from gossan.datasets.tables import ROW
from gossan.datasets.tables.coordinates import OWN_CRS, zones_of
from gossan.errors import InputError
from gossan.sources.drillholes.elevations import POSSIBLE, with_elevations
from gossan.sources.drillholes.intake import FILE, Intake, Ledger, Test
from gossan.sources.drillholes.joining import Collared
from gossan.sources.drillholes.placing import axes_of, called, moved, own_crs, with_places, working_crs
from gossan.validations.rows import NAMED, ONE_PLACE, PLACED, READABLE

SAME_PLACE = 5.0  # metres between two rows for one hole
# A dip may be from the vertical.
MEASURES = {"z": POSSIBLE, "length": (0.01, DEEPEST), "azimuth": (-360, 360), "dip": (-90, 180)}
KEPT = [*NAMING, "x", "y", OWN_CRS, "north", "date", *MEASURES]


def read_collars(intake: Intake) -> Collared | None:
    """None if no collar is sound, which the gate will then say."""
    ledger, found, unwanted = intake.ledger("collars"), [], []
    files = list(intake.opened(ledger, also=suggests_elevation))
    for columns in files:
        crs = own_crs(intake, ledger, columns)
        if batches := [rows for rows in _rows(intake, ledger, columns, crs) if len(rows)]:
            zones = pl.concat(batches).partition_by(OWN_CRS, as_dict=True, include_key=False)
            found += [(CRS(own) if own else None, rows) for (own,), rows in zones.items()]
        unwanted += _all_names(columns) if ledger.settings.where else []
    if not found:
        return None
    working = working_crs(intake, found)
    collars = pl.concat([moved(rows, crs, working, intake.settings.north) for crs, rows in found])
    collars = ledger.sift(collars, PLACED, (pl.col("grid") + pl.col("geographic")).is_finite(), "hole", pl.col("hole"))
    collars = with_elevations(intake, files, _one_for_each_hole(ledger, collars).sort("hole"))
    intake.notes.append(("holes", f"{len(collars):,}, in {called(working) if working else 'a local grid'}"))
    return Collared(collars.sort("hole"), working.to_string() if working else None, unwanted, ledger)


def _rows(intake: Intake, ledger: Ledger, columns: Columns, crs: CRS | None) -> Iterator[pl.DataFrame]:
    axes, unnamed = axes_of(crs), pl.col("hole").is_null()
    table = columns.table
    zones = [table.headers[key] for x in columns.keys(axes[0])[:1] if crs for key in zones_of(table, crs, x)]
    unused = [header for key, header in table.headers.items() if header not in zones and key != table.geometry_column]
    system = " or as in ".join([crs.name if crs else LOCAL, *zones])
    intake.describe(ledger, columns, [*NAMING, *axes, *MEASURES, "date"], crs=system, unused=unused)
    for rows in ledger.batches(columns, [*axes, *MEASURES, "date", "z_unit", "depth_from"]):
        rows = rows.with_columns(
            **{part: columns.cells(part) for part in [*NAMING, "date"]},
            z=columns.metres(rows, "z", intake.settings.collars.elevations or ledger.lengths),
            length=columns.metres(rows, "length", ledger.lengths),
            azimuth=columns.degrees(rows, "azimuth"),
            north=columns.norths(rows),
            dip=columns.degrees(rows, "dip"),
        ).with_columns(hole=pl.coalesce(NAMING))
        # In a table of samples, one with no hole is from the surface.
        rows = ledger.leave_out(rows, unnamed & (columns.has("depth_from") | columns.cells(axes[0]).is_null()))
        tests = Test(NAMED, ~unnamed, "hole"), Test(PLACED, pl.col("x").is_not_null(), axes[0])
        rows = _without_bad_measures(
            ledger, columns, ledger.screen(columns, with_places(ledger, columns, crs, rows), *tests)
        )
        yield rows.select(FILE, ROW, *KEPT).unique(KEPT, keep="first", maintain_order=True)


def _without_bad_measures(ledger: Ledger, columns: Columns, rows: pl.DataFrame) -> pl.DataFrame:
    """A collar is still of use without its elevation, length or direction, so such a cell is quarantined alone."""
    rows = rows.with_columns(pl.when(pl.col(part).is_between(*span)).then(part) for part, span in MEASURES.items())
    for part in MEASURES:
        cell = columns.cells(part)
        unknown = cell.cast(pl.Float64, strict=False).is_in([0.0, *GAP_CODES]).fill_null(False)
        bad = rows.filter(pl.col(part).is_null(), cell.is_not_null(), ~unknown)
        figures = bad.select(cell.filter(cell.str.contains(r"\d"))).to_series()
        if part in ("z", "dip") and len(figures) > rows[part].count():
            cause = f"has mostly values that cannot be used in {columns.header(part)}, such as '{figures[0]}'"
            raise InputError(columns.table.file, cause, f"Give plain numbers, or name another column as '{part}'.")
        ledger.report(READABLE, bad.with_columns(column=pl.lit(columns.header(part)), value=cell))
    return rows


def _all_names(columns: Columns) -> list[pl.DataFrame]:
    """Of every hole, so that the intervals of those that `where` leaves out are not taken for orphans."""
    table = replace(columns.table, settings=columns.table.settings.model_copy(update={"where": {}}))
    batches = table.batches(key for part in NAMING for key in columns.keys(part))
    return [
        rows.with_columns(**{part: columns.cells(part) for part in NAMING}).select(NAMING).unique() for rows in batches
    ]


def _one_for_each_hole(ledger: Ledger, collars: pl.DataFrame) -> pl.DataFrame:
    """Rows that repeat a hole fill its gaps. Holes that share a name but not an archive's number are told apart."""
    spelling = one_spelling(collars["hole"])
    beside = [(pl.col(axis) - pl.col(axis).first().over("spelling")).abs() <= SAME_PLACE for axis in "xy"]
    same = pl.when(beside).then(pl.col("hole").first().over("spelling")).otherwise("hole")
    collars = collars.with_columns(spelling=spelling).with_columns(hole=same).drop("spelling")
    shared = (pl.col("number").drop_nulls().n_unique().over("hole") > 1) & pl.col("number").is_not_null()
    collars = collars.with_columns(
        hole=pl.when(shared).then(pl.format("{} ({})", "hole", "number")).otherwise("hole"),
        alias=pl.when(shared).then("hole").otherwise("alias"),
    )
    near = [(pl.col(axis) - pl.col(axis).first().over("hole")).abs() <= SAME_PLACE for axis in "xy"]
    collars = ledger.sift(collars, ONE_PLACE, pl.all_horizontal(near), "hole", pl.col("hole"))
    return collars.group_by("hole").agg(pl.exclude("length").drop_nulls().first(), pl.col("length").max())
