"""Read the collars: one row for each hole, in a projected CRS."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl
import shapely
from pyproj import CRS
from scipy.spatial import KDTree

from gossan.config.drillholes import LOCAL
from gossan.datasets.crs import resolve_crs, transformer
from gossan.datasets.drillholes import projection
from gossan.datasets.drillholes.columns import METRES_IN, NAMING, Columns
from gossan.datasets.tables import ROW
from gossan.errors import InputError
from gossan.stages.ingest.drillholes.intake import FILE, Intake, Ledger, Test
from gossan.stages.ingest.drillholes.joining import DEEPEST, Collared
from gossan.validations.drillholes import NAMED, ONE_PLACE, PLACED

SAME_PLACE = 5.0  # metres between two rows for one hole
GROUND = (-11_000, 20_000)  # a mine's datum may add thousands of metres
MEASURES = ["z", "length", "azimuth", "dip"]


def read_collars(intake: Intake) -> Collared | None:
    """None if no collar is sound, which the gate will then say."""
    ledger, found, unwanted = intake.ledger("collars"), [], []
    for columns in intake.opened(ledger):
        crs = _own_crs(intake, ledger, columns)
        if batches := [rows for rows in _rows(intake, ledger, columns, crs) if len(rows)]:
            found.append((crs, pl.concat(batches)))
        unwanted += _all_names(columns) if ledger.settings.where else []
    if not found:
        return None
    working = _working_crs(intake, found)
    collars = pl.concat([_moved(rows, crs, working, intake.settings.north) for crs, rows in found])
    collars = ledger.sift(collars, PLACED, pl.col("turn").is_finite(), "hole", pl.col("hole"))
    if collars.is_empty():
        return None
    collars = _with_elevations(intake, _one_for_each_hole(ledger, collars))
    intake.notes.append(("holes", f"{len(collars):,}, in {_called(working) if working else 'a local grid'}"))
    return Collared(collars.sort("hole"), working.to_string() if working else None, unwanted, ledger)


def _own_crs(intake: Intake, ledger: Ledger, columns: Columns) -> CRS | None:
    stated = ledger.settings.crs or (not ledger.settings.x and columns.layout.get("crs")) or intake.settings.crs
    if stated and stated.casefold() == LOCAL:
        return None
    table = columns.table
    if not (stated or table.crs):
        remedy = "Add 'crs' to the source, such as crs: EPSG:28354, or crs: local for a mine's own grid."
        raise InputError(table.file, "states no CRS", remedy)
    crs = resolve_crs(table.file, stated, table.crs)
    if crs.is_projected and not projection.is_metric(crs) and not ledger.lengths:
        remedy = "Add lengths: ft or lengths: m to the source, to say what its depths and elevations are in."
        raise InputError(table.file, f"has coordinates in {crs.axis_info[0].unit_name}", remedy)
    return crs


def _rows(intake: Intake, ledger: Ledger, columns: Columns, crs: CRS | None) -> Iterator[pl.DataFrame]:
    geographic = bool(crs and crs.is_geographic)
    axes = ["longitude", "latitude"] if geographic else ["easting", "northing"]
    shapes = None if ledger.settings.x else columns.table.geometry
    for axis in axes if shapes is None else ():
        columns.require(axis, how="as 'x' and 'y' (or if they are degrees, give that 'crs' beside its path)")
    intake.describe(ledger, columns, [*NAMING, *axes, *MEASURES], crs=crs.name if crs else LOCAL)
    x, y, z = pl.col("x"), pl.col("y"), pl.col("z")
    possible = (x.abs() <= (360 if geographic else 1e8)) & (y.abs() <= (90 if geographic else 1e8))
    for rows in ledger.batches(columns, [*axes, *MEASURES, "z_unit", "depth_from"]):
        rows = rows.with_columns(
            **{part: columns.cells(part) for part in NAMING},
            z=columns.metres(rows, "z", intake.settings.collars.elevations or ledger.lengths),
            length=columns.metres(rows, "length", ledger.lengths),
            azimuth=columns.numbers(rows, "azimuth"),
            dip=columns.numbers(rows, "dip"),
        )
        if shapes is not None:
            points = shapely.centroid(shapes[rows[ROW].to_numpy() - 1])
            scale = 1.0 if crs else METRES_IN[ledger.lengths or "m"]
            rows = rows.with_columns(x=shapely.get_x(points) * scale, y=shapely.get_y(points) * scale)
            rows = rows.with_columns(
                z=z.fill_null(pl.Series(shapely.get_z(shapes[rows[ROW].to_numpy() - 1])).fill_nan(None))
            )
        elif crs:
            rows = rows.with_columns(x=columns.numbers(rows, axes[0]), y=columns.numbers(rows, axes[1]))
        else:
            rows = rows.with_columns(
                x=columns.metres(rows, axes[0], ledger.lengths), y=columns.metres(rows, axes[1], ledger.lengths)
            )
        rows = rows.with_columns(hole=pl.coalesce(NAMING))
        if columns.has("depth_from"):  # a table of samples, some of which are from the surface
            rows = ledger.leave_out(rows, pl.col("hole").is_null())
        placed = possible & ((x != 0) | (y != 0) | (crs is None))
        rows = ledger.screen(
            columns, rows, Test(NAMED, pl.col("hole").is_not_null(), "hole"), Test(PLACED, placed, axes[0])
        )
        yield rows.select(
            FILE, ROW, *NAMING, "x", "y", "azimuth", "dip",
            z=pl.when(z.is_between(*GROUND)).then(z),
            length=pl.when(pl.col("length").is_between(0, DEEPEST, "right")).then("length"),
        ).unique([*NAMING, "x", "y", *MEASURES], keep="first", maintain_order=True)  # fmt: skip


def _all_names(columns: Columns) -> list[pl.DataFrame]:
    """Of every hole, so that the intervals of those that `where` leaves out are not taken for orphans."""
    table = replace(columns.table, settings=columns.table.settings.model_copy(update={"where": {}}))
    batches = table.batches(key for part in NAMING for key in columns.keys(part))
    return [
        rows.with_columns(**{part: columns.cells(part) for part in NAMING}).select(NAMING).unique() for rows in batches
    ]


def _working_crs(intake: Intake, found: list[tuple[CRS | None, pl.DataFrame]]) -> CRS | None:
    """The source's CRS, or else the files', if it is in metres that are true to the ground. Otherwise one that is."""
    placed = [(crs, rows) for crs, rows in found if crs]
    if not placed:
        return None
    path, stated = intake.settings.collars.path, intake.settings.crs
    for crs, rows in placed:
        if crs.is_projected and rows["x"].abs().median() <= 180 and rows["y"].abs().median() <= 90:  # type: ignore[operator]
            remedy = "Give their own 'crs' beside its path, such as EPSG:4326, or use crs: local."
            raise InputError(path, f"has coordinates that look like degrees, not {crs.name}", remedy)
    places = np.hstack(
        [transformer(crs.srs, projection.WORLD).transform(*rows["x", "y"].to_numpy().T) for crs, rows in placed]
    )
    places = places[:, np.isfinite(places).all(axis=0)]
    if not places.size:
        raise InputError(
            path, f"has no collar that lies on Earth in {placed[0][0].name}", "Check its 'crs', 'x' and 'y'."
        )
    choices = [resolve_crs(path, stated)] if stated and stated.casefold() != LOCAL else []
    choices += [placed[0][0]] if all(crs == placed[0][0] for crs, _ in placed) else []
    sound = (crs for crs in choices if projection.is_metric(crs) and projection.true_to_scale(crs, *places))
    return next(sound, None) or projection.suited(placed[0][0], *places)


def _moved(rows: pl.DataFrame, own: CRS | None, working: CRS | None, north: str | None) -> pl.DataFrame:
    if not (own and working):
        return rows.with_columns(turn=0.0)
    x, y, turn = projection.moved(own, working, rows["x"].to_numpy(), rows["y"].to_numpy(), north)
    return rows.with_columns(x=x, y=y, turn=turn)


def _called(crs: CRS) -> str:
    if code := crs.to_epsg():
        return f"{crs.name} (EPSG:{code})"
    method = crs.coordinate_operation
    assert method
    return f"{method.method_name} about " + " and ".join(f"{each.value:g} degrees" for each in list(method.params)[:2])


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
