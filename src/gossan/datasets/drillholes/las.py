"""Downhole logs in the Log ASCII Standard, as tables of one hole."""

from pathlib import Path

import numpy as np
import polars as pl

from gossan.config.files import Rows
from gossan.datasets.tables.table import ROW, Table, frame_table, key
from gossan.errors import InputError, as_input_error

SUFFIX = ".las"
REMEDY = "Export it as LAS 2.0, indexed by depth in metres or feet."


def open_log(file: Path, settings: Rows) -> Table:
    """Each reading stands for the interval that reaches halfway to its neighbours, but never across a gap."""
    import lasio
    from lasio.exceptions import LASDataError, LASHeaderError, LASUnknownUnitError

    faults = LASDataError, LASHeaderError, LASUnknownUnitError, LookupError, OSError, TypeError, ValueError
    with as_input_error(file, REMEDY, *faults):
        log = lasio.read(file)
        depths = log.depth_m.astype(float)
    if len(depths) < 2:
        raise InputError(file, "is a LAS log with fewer than two depths", REMEDY)
    order = np.argsort(depths, kind="stable")
    depths = depths[order]
    steps = np.diff(depths)
    usual = np.median(steps)
    halves = np.r_[usual, np.where(steps > 2 * usual, usual, steps), usual] / 2
    columns = [
        ("Well", np.full(len(depths), str(log.well.get("WELL").value or file.stem))),
        ("Depth (m)", depths),
        ("From (m)", (depths - halves[:-1]).clip(0).round(6)),
        ("To (m)", (depths + halves[1:]).round(6)),
        *((f"{curve.original_mnemonic} {curve.unit}".strip(), curve.data[order]) for curve in log.curves[1:]),
    ]
    cells = pl.DataFrame({key(n): values for n, (_, values) in enumerate(columns)}).fill_nan(None).cast(pl.String)
    rows = cells.with_columns(pl.Series(ROW, order + 1))
    return frame_table(file, settings.model_copy(update={"decimal": "."}), [name for name, _ in columns], rows)
