"""Where collars are: their files' CRS, and the one that they are all moved into."""

import numpy as np
import polars as pl
import shapely
from pyproj import CRS

from gossan.config.drillholes import LOCAL
from gossan.datasets.drillholes import holes
from gossan.datasets.drillholes.columns import METRES_IN, Columns
from gossan.datasets.drillholes.holes import WORLD, is_metric, suited, true_to_scale
from gossan.datasets.geometry import resolve_crs, transformer
from gossan.datasets.tables import ROW
from gossan.datasets.tables.coordinates import OWN_CRS, with_own_crs
from gossan.errors import InputError
from gossan.sources.drillholes.intake import Intake, Ledger


def own_crs(intake: Intake, ledger: Ledger, columns: Columns) -> CRS | None:
    stated = (
        ledger.settings.crs or (not ledger.settings.x and columns.layout and columns.layout.crs) or intake.settings.crs
    )
    if stated and stated.casefold() == LOCAL:
        return None
    table = columns.table
    if not (stated or table.crs):
        remedy = "Add 'crs' to the source, such as crs: EPSG:28354, or crs: local for a mine's own grid."
        raise InputError(table.file, "states no CRS", remedy)
    crs = resolve_crs(table.file, stated, table.crs)
    if crs.is_projected and not is_metric(crs) and not ledger.lengths:
        remedy = "Add lengths: ft or lengths: m to the source, to say what its depths and elevations are in."
        raise InputError(table.file, f"has coordinates in {crs.axis_info[0].unit_name}", remedy)
    return crs


def axes_of(crs: CRS | None) -> list[str]:
    return ["longitude", "latitude"] if crs and crs.is_geographic else ["easting", "northing"]


def with_places(ledger: Ledger, columns: Columns, crs: CRS | None, rows: pl.DataFrame) -> pl.DataFrame:
    """Rows with `x` and `y` in their OWN_CRS. `x` is null if they are impossible. A shape may give a missing `z`."""
    rows = rows.with_columns(pl.lit(crs.srs if crs else None, pl.String).alias(OWN_CRS))
    if columns.table.geometry is not None and not columns.table.settings.x:
        shapes = columns.table.geometry[rows[ROW].to_numpy() - 1]
        points, metres = shapely.centroid(shapes), METRES_IN[ledger.lengths or "m"]
        x, y = np.array([shapely.get_x(points), shapely.get_y(points)]) * (1 if crs else metres)
        rows = rows.with_columns(pl.col("z").fill_null(pl.Series(shapely.get_z(shapes) * metres).fill_nan(None)))
    else:
        columns.require(*axes_of(crs), how="as 'x' and 'y' (or if they are degrees, give that 'crs' beside its path)")
        x, y = (
            (columns.numbers(rows, axis) if crs else columns.metres(rows, axis, ledger.lengths)).to_numpy()
            for axis in axes_of(crs)
        )
        if crs:
            rows = with_own_crs(columns.table, rows.with_columns(y=y), crs, columns.keys(axes_of(crs)[0])[0])
            x = np.where(rows[OWN_CRS].is_null(), np.nan, x)
    if crs and crs.is_projected and len(rows) and np.mean((abs(x) <= 180) & (abs(y) <= 90) & (x * y != 0)) > 0.5:
        remedy = "Give their own 'crs' beside its path, such as EPSG:4326, or use crs: local."
        raise InputError(columns.table.file, f"has coordinates that look like degrees, not {crs.name}", remedy)
    possible = holes.possible(crs, x, y) if crs else np.maximum(abs(x), abs(y)) <= 1e8
    return rows.with_columns(x=pl.Series(np.where(possible, x, np.nan), nan_to_null=True), y=y)


def working_crs(intake: Intake, found: list[tuple[CRS | None, pl.DataFrame]]) -> CRS | None:
    """The source's CRS, or else the files', if it is in metres that are true to the ground. Otherwise one that is."""
    placed = [(crs, rows) for crs, rows in found if crs]
    if not placed:
        return None
    path, stated = intake.settings.collars.path, intake.settings.crs
    places = np.hstack([transformer(crs.srs, WORLD).transform(*rows["x", "y"].to_numpy().T) for crs, rows in placed])
    choices = [resolve_crs(path, stated)] if stated and stated.casefold() != LOCAL else []
    choices += [placed[0][0]] if all(crs == placed[0][0] for crs, _ in placed) else []
    sound = (crs for crs in choices if is_metric(crs) and true_to_scale(crs, *places))
    return next(sound, None) or suited(placed[0][0], *places)


def moved(rows: pl.DataFrame, own: CRS | None, working: CRS | None, north: str | None) -> pl.DataFrame:
    """In the working CRS, with the bearing of each north, and the `usual_north` of azimuths that state none."""
    rows = rows.with_columns(usual_north=pl.lit(north or ("geographic" if own and own.is_geographic else "grid")))
    if not (own and working):
        return rows.with_columns(grid=0.0, geographic=0.0)
    return rows.with_columns(**holes.moved(own, working, rows["x"].to_numpy(), rows["y"].to_numpy()))


def called(crs: CRS) -> str:
    if code := crs.to_epsg():
        return f"{crs.name} (EPSG:{code})"
    method = crs.coordinate_operation
    assert method
    return f"{method.method_name} about " + " and ".join(f"{each.value:g} degrees" for each in list(method.params)[:2])
