"""Read the collars: one row for each hole, in a projected CRS."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl
from pyproj import CRS
from scipy.spatial import KDTree

from gossan.config.drillholes import LOCAL
from gossan.datasets.drillholes.columns import GAP_CODES, NAMING, Columns
from gossan.datasets.tables import ROW
from gossan.datasets.units import DEEPEST
from gossan.sources.drillholes.intake import FILE, Intake, Ledger, Test
from gossan.sources.drillholes.joining import Collared
from gossan.sources.drillholes.placing import axes_of, called, moved, own_crs, with_places, working_crs
from gossan.validations.drillholes import NAMED, ONE_PLACE, PLACED, READABLE

SAME_PLACE = 5.0  # metres between two rows for one hole
# A mine's datum may add thousands of metres, and a dip may be from the vertical.
MEASURES = {"z": (-11_000, 20_000), "length": (0.01, DEEPEST), "azimuth": (-360, 360), "dip": (-90, 180)}
KEPT = [*NAMING, "x", "y", "north", *MEASURES]


def read_collars(intake: Intake) -> Collared | None:
    """None if no collar is sound, which the gate will then say."""
    ledger, found, unwanted = intake.ledger("collars"), [], []
    for columns in intake.opened(ledger):
        crs = own_crs(intake, ledger, columns)
        if batches := [rows for rows in _rows(intake, ledger, columns, crs) if len(rows)]:
            found.append((crs, pl.concat(batches)))
        unwanted += _all_names(columns) if ledger.settings.where else []
    if not found:
        return None
    working = working_crs(intake, found)
    collars = pl.concat([moved(rows, crs, working, intake.settings.north) for crs, rows in found])
    collars = ledger.sift(collars, PLACED, (pl.col("grid") + pl.col("geographic")).is_finite(), "hole", pl.col("hole"))
    collars = _with_elevations(intake, _one_for_each_hole(ledger, collars))
    intake.notes.append(("holes", f"{len(collars):,}, in {called(working) if working else 'a local grid'}"))
    return Collared(collars.sort("hole"), working.to_string() if working else None, unwanted, ledger)


def _rows(intake: Intake, ledger: Ledger, columns: Columns, crs: CRS | None) -> Iterator[pl.DataFrame]:
    axes, unnamed = axes_of(crs), pl.col("hole").is_null()
    intake.describe(ledger, columns, [*NAMING, *axes, *MEASURES], crs=crs.name if crs else LOCAL)
    for rows in ledger.batches(columns, [*axes, *MEASURES, "z_unit", "depth_from"]):
        rows = rows.with_columns(
            **{part: columns.cells(part) for part in NAMING},
            z=columns.metres(rows, "z", intake.settings.collars.elevations or ledger.lengths),
            length=columns.metres(rows, "length", ledger.lengths),
            azimuth=columns.numbers(rows, "azimuth"),
            north=columns.norths(rows),
            dip=columns.numbers(rows, "dip"),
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
    shared = (pl.col("number").drop_nulls().n_unique().over("hole") > 1) & pl.col("number").is_not_null()
    collars = collars.with_columns(
        hole=pl.when(shared).then(pl.format("{} ({})", "hole", "number")).otherwise("hole"),
        alias=pl.when(shared).then("hole").otherwise("alias"),
    )
    near = [(pl.col(axis) - pl.col(axis).first().over("hole")).abs() <= SAME_PLACE for axis in "xy"]
    collars = ledger.sift(collars, ONE_PLACE, pl.all_horizontal(near), "hole", pl.col("hole"))
    return collars.group_by("hole").agg(pl.exclude("length").drop_nulls().first(), pl.col("length").max())


def _with_elevations(intake: Intake, collars: pl.DataFrame) -> pl.DataFrame:
    """A collar with no elevation takes that of the nearest one that has."""
    collars = collars.sort("hole")
    xy, z = collars["x", "y"].to_numpy(), collars["z"].to_numpy(writable=True)
    if (missing := np.isnan(z)).all():
        intake.notes.append(("elevations", "none is given, so every collar is at 0 m"))
        z[:] = 0
    elif missing.any():
        intake.notes.append(("elevations", f"{missing.sum():,} collars have none, and take that of the nearest"))
        z[missing] = z[~missing][KDTree(xy[~missing]).query(xy[missing])[1]]
    return collars.with_columns(z=z)
