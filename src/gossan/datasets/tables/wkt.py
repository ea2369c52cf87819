"""Shapes that a table holds as well-known text, or as the hexadecimal that PostGIS exports."""

import re
from dataclasses import replace

import numpy as np
import polars as pl
import shapely

from gossan.datasets.tables.table import ROW, Table
from gossan.errors import InputError, listing

SRID = r"(?i)^\s*SRID=(\d+);"
WKT = r"(?i)^\s*(SRID=\d+;)?\s*((MULTI)?(POINT|LINESTRING|POLYGON)|GEOMETRYCOLLECTION)\s*[ZM]*\s*(\(|EMPTY)"
WKB = r"^0[01]0[0-7][0-9A-Fa-f]{38,}$"
AXES = (r"(?i)lon|lng|east|(?<![a-z])x(?![a-z])", r"(?i)lat|north|(?<![a-z])y(?![a-z])")


def with_shapes(table: Table) -> Table:
    """The table with its shapes. Columns of coordinates come first, unless lines or polygons are wanted."""
    settings = table.settings
    has_axes = all(any(re.search(axis, header) for header in table.headers.values()) for axis in AXES)
    if table.geometry is not None or (has_axes and not settings.x and not _needs_shapes(table)):
        return table
    keys = [
        key for key in ([table.find(settings.x)] if settings.x else table.headers) if key and _has_shapes(table, key)
    ]
    if len(keys) > 1:
        columns = listing(table.headers[key] for key in keys)
        raise InputError(table.file, f"has several columns of shapes ({columns})", "Name one as 'x'.")
    if not keys:
        return table
    rows = pl.concat(batch[ROW, keys[0]] for batch in table.batches(keys))
    cells, is_binary = rows[keys[0]], rows[keys[0]].str.contains(WKB).fill_null(False)
    shapes = shapely.from_wkt(cells.set(is_binary, None).str.replace(SRID, "").to_numpy(), on_invalid="ignore")
    shapes[is_binary.to_numpy()] = shapely.from_wkb(cells.filter(is_binary).to_numpy(), on_invalid="ignore")
    codes = {*map(int, cells.str.extract(SRID).drop_nulls().unique()), *np.unique(shapely.get_srid(shapes))} - {-1, 0}
    if len(codes) > 1:
        raise InputError(table.file, f"has shapes in several CRSs ({listing(sorted(codes))})", "Export it in one.")
    geometry = np.full(rows[ROW][-1], None, object)
    geometry[rows[ROW].to_numpy() - 1] = shapes
    settings = settings.model_copy(update={"x": None, "y": None})
    return replace(table, settings=settings, geometry=geometry, crs=f"EPSG:{codes.pop()}" if codes else table.crs)


def _needs_shapes(table: Table) -> bool:
    return getattr(table.settings, "kind", None) in ("lines", "polygons")


def _has_shapes(table: Table, key: str) -> bool:
    return 2 * table.head[key].str.contains(f"{WKT}|{WKB}").sum() > table.head[key].count()
