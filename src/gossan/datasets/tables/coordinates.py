"""Places that are not in two columns: shapes as text, and degrees whose minutes and seconds stand apart."""

import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl
import shapely

from gossan.datasets.tables.table import ROW, Table, simplified
from gossan.errors import InputError, listing

SRID = r"(?i)^\s*SRID=(\d+);"
WKT = r"(?i)^\s*(SRID=\d+;)?\s*((MULTI)?(POINT|LINESTRING|POLYGON)|GEOMETRYCOLLECTION)\s*[ZM]*\s*(\(|EMPTY)"
WKB = r"^0[01]0[0-7][0-9A-Fa-f]{38,}$"  # as PostGIS exports it
AXES = (r"(?i)lon|lng|east|(?<![a-z])x(?![a-z])", r"(?i)lat|north|(?<![a-z])y(?![a-z])")
DEGREES = re.compile(r"(lat|latitude|lon|long|longitude)(d|deg|degrees?)")
PARTS = ("m|min|minutes?", "s|sec|seconds?", "h|hem|hemi|hemisphere|dir|direction|ns|ew")


def with_whole_angles(table: Table) -> Table:
    """The table with Lat_Min, Lat_Sec and Lat_Hem written into Lat_Deg, and likewise for longitudes."""
    keys = {simplified(header): key for key, header in table.headers.items()}
    parts: dict[str, list[str | None]] = {}
    for name, key in keys.items():
        if found := DEGREES.fullmatch(name):
            own = [
                next((keys[each] for each in keys if re.fullmatch(f"{found[1]}({part})", each)), None) for part in PARTS
            ]
            if own[0] and f"{found[1]}max" not in keys:
                parts[key] = own

    def joined(rows: pl.DataFrame) -> pl.DataFrame:
        for key in parts.keys() & rows.columns:
            whole, *rest = (
                pl.col(each).str.strip_chars().str.replace(r"\.0*$", "") for each in filter(None, [key, *parts[key]])
            )
            angle = pl.concat_str(whole + "°", rest[0].fill_null("0"), *rest[1:], separator=" ", ignore_nulls=True)
            rows = rows.with_columns(pl.when(whole.str.contains(r"^[+-]?\d+$")).then(angle).otherwise(key).alias(key))
        return rows

    def batches(wanted: list[str]) -> Iterator[pl.DataFrame]:
        return map(joined, table.batches([*wanted, *(each for key in wanted for each in parts.get(key, []))]))

    return replace(table, head=joined(table.head), read=batches) if parts else table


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
    shapes = shapely.from_wkt(
        cells.set(is_binary, None).str.replace(SRID, "").str.replace_all("\xa0", " ").to_numpy(), on_invalid="ignore"
    )
    shapes[is_binary.to_numpy()] = shapely.from_wkb(cells.filter(is_binary).to_numpy(), on_invalid="ignore")
    codes = {*map(int, cells.str.extract(SRID).drop_nulls().unique()), *np.unique(shapely.get_srid(shapes))} - {-1, 0}
    if len(codes) > 1:
        raise InputError(table.file, f"has shapes in several CRSs ({listing(sorted(codes))})", "Export it in one.")
    geometry = np.full(rows[ROW][-1], None, object)
    geometry[rows[ROW].to_numpy() - 1] = shapes
    settings = settings.model_copy(update={"x": None, "y": None})
    crs = f"EPSG:{codes.pop()}" if codes else table.crs
    return replace(table, settings=settings, geometry=geometry, geometry_column=keys[0], crs=crs)


def _needs_shapes(table: Table) -> bool:
    return getattr(table.settings, "kind", None) in ("lines", "polygons")


def _has_shapes(table: Table, key: str) -> bool:
    return 2 * table.head[key].str.contains(f"{WKT}|{WKB}").sum() > table.head[key].count()
