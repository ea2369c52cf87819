"""Flight lines and stations, reading by reading."""

from typing import Any

import geopandas as gpd
import numpy as np
import polars as pl

from gossan.config.sources import Survey
from gossan.datasets.channels import LINE_NAMES, GapFinder
from gossan.datasets.tables import Table, open_table
from gossan.reading.files import fetched, notes, require_distinct, settings_of
from gossan.reading.points import PointRows
from gossan.sources.rows import readings_in, table_facts
from gossan.validations.rows import Audit


def read(keys: dict[str, Any]) -> gpd.GeoDataFrame:
    settings = settings_of(Survey, "survey", keys)
    with fetched(settings) as (inputs, folder):
        files = inputs.files(settings)
        points = PointRows(Audit("survey", folder, files))
        described = []
        places = []
        parts = []
        units: dict[str, str] = {}
        gaps: dict[str, GapFinder] = {}
        for file, name in files.items():
            table = open_table(file, settings)
            described.append(table_facts(table, name))
            line = table.column(settings.line) if settings.line else table.find(*LINE_NAMES)
            columns = _columns(table, settings, line, described[-1]["coordinates"])
            numeric = [key for key in columns if key != line and (settings.column or _holds_numbers(table, key))]
            units |= {columns[key]: unit for key in numeric if (unit := (table.notes or {}).get(key))}
            for rows in points.batches(table, columns):
                places.append(rows["x", "y"])
                for key, values in readings_in(table, rows, numeric, points.audit).items():
                    present = gaps.setdefault(columns[key], GapFinder()).present(values, settings.nodata)
                    rows = rows.with_columns(pl.Series(key, np.where(present, values, np.nan)))
                parts.append(rows[list(columns)].rename(columns))
        points.require_sound(settings.gate)
        frame = points.frame(pl.concat(places), pl.concat(parts, how="diagonal_relaxed"))
        found = {column: sorted(each.found_codes) for column, each in gaps.items() if each.found_codes}
        frame.attrs = notes(folder, {"files": described, "rows": points.audit.counts, "found_codes": found})
        frame.attrs["units"] = units
    return frame


def _columns(table: Table, settings: Survey, line: str | None, coordinates: list[str]) -> dict[str, str]:
    """The result's name for each column that is read, by key."""
    every = {key: header for key, header in table.headers.items() if header and header not in coordinates}
    chosen = {table.column(name): name for name in settings.column} or every
    columns = ({line: "line"} if line else {}) | {key: name for key, name in chosen.items() if key != line}
    require_distinct(list(columns.values()), table.file)
    return columns


def _holds_numbers(table: Table, key: str) -> bool:
    """A column that starts with nothing but dummies is a measurement too."""
    cells = table.head[key].drop_nulls().str.strip_chars()
    cells = cells.filter(~cells.is_in(["", "*"]))
    return 2 * table.numbers(cells).count() >= len(cells)
