"""Elevations for collars that have none. They are guessed only where no unread column may hold them."""

import numpy as np
import polars as pl
from scipy.spatial import KDTree

from gossan.datasets.drillholes.columns import GAP_CODES, VOCABULARY, Columns, rules_out_elevation, suggests_elevation
from gossan.datasets.tables import ROW
from gossan.errors import InputError, listing
from gossan.sources.drillholes.intake import FILE, Intake

POSSIBLE = (-11_000, 20_000)  # a mine's datum may add thousands of metres
AGREEMENT = 25.0  # metres between two measurements of one collar's elevation


def with_elevations(intake: Intake, files: list[Columns], collars: pl.DataFrame) -> pl.DataFrame:
    """A collar with no elevation takes that of the nearest one that has."""
    if not intake.settings.collars.guess_elevations:
        for number, columns in enumerate(files):
            _require_none_unread(columns, collars.filter(pl.col(FILE) == number).select(ROW, "z"))
    xy = collars["x", "y"].to_numpy()
    z = collars["z"].to_numpy(writable=True)
    if (missing := np.isnan(z)).all():
        intake.notes.append(("elevations", "none is given, so every collar is at 0 m"))
        z[:] = 0
    elif missing.any():
        intake.notes.append(("elevations", f"{missing.sum():,} collars have none, and take that of the nearest"))
        z[missing] = z[~missing][KDTree(xy[~missing]).query(xy[missing])[1]]
    return collars.with_columns(z=z)


def _require_none_unread(columns: Columns, collars: pl.DataFrame) -> None:
    """Zero often stands for no elevation. In an archive's own layout, only a column's name can raise a doubt."""
    if collars["z"].fill_null(0).ne(0).all():
        return
    unread = columns.unread([part for part in VOCABULARY["columns"] if part != "rock"])
    is_known = bool(columns.layout) or columns.has("depth_from")
    doubted = {
        key: header
        for key, header in unread.items()
        if (suggests_elevation(header) if is_known else not rules_out_elevation(header))
    }
    if not doubted:
        return
    rows = pl.concat(batch.join(collars, ROW) for batch in columns.table.batches(doubted))
    if suspects := [header for key, header in doubted.items() if _may_hold(columns, rows[key], rows["z"])]:
        names = listing([*(columns.table.headers[key] for key in columns.keys("z")), suspects[0]])
        cause = f"has collars with no elevation, and numbers that may be theirs in {listing(suspects)}"
        remedy = f"Beside its path, add columns: {{z: [{names}]}}, or if none holds them, guess_elevations: true."
        raise InputError(columns.table.file, cause, remedy)


def _may_hold(columns: Columns, cells: pl.Series, z: pl.Series) -> bool:
    """Whether a column has numbers where elevations are lacking, and is not shown to be something else."""
    values = columns.table.numbers(cells.str.replace(r"(?i)\s*(m|ft)\s*$", "")).to_numpy()
    filled = (values >= POSSIBLE[0]) & (values <= POSSIBLE[1]) & ~np.isin(values, [0, *GAP_CODES])
    heights = z.fill_null(0).to_numpy()
    if not (offered := filled & (heights == 0)).any():
        return False
    if suggests_elevation(columns.table.headers[cells.name]):
        return True
    if (both := filled & ~offered).any():
        return bool(np.median(abs(values - heights)[both]) < AGREEMENT)
    return not columns.has("z") or bool(z.filter(offered).null_count())
