"""Coordinate reference systems. Coordinates are always x then y, and a missing CRS is never guessed."""

from functools import lru_cache
from typing import Any

from pyproj import CRS, Transformer
from pyproj.exceptions import ProjError

from gossan.errors import InputError
from gossan.grid import Grid, Window


def resolve_crs(file: object, stated: str | None, own: Any = None) -> CRS:
    """The CRS that the project file states for a file, or else the file's own."""
    if not (stated or own):
        raise InputError(file, "states no CRS", "Add 'crs' beside its path, such as crs: EPSG:4326.")
    try:
        crs = CRS(stated or own)
    except ProjError as error:
        raise InputError(file, f"'{stated}' is not a known CRS", "Give a code such as EPSG:4326.") from error
    if not (crs.is_geographic or crs.is_projected):
        raise InputError(file, f"its CRS, {crs.name}, has no place on Earth", "Add 'crs' beside its path.")
    return crs


@lru_cache(maxsize=256)
def transformer(source: str, target: str) -> Transformer:
    try:
        return Transformer.from_crs(source, target, always_xy=True)
    except ProjError as error:
        names = f"{CRS(source).name} to {CRS(target).name}"
        raise InputError(names, "there is no such transformation", "Check each 'crs'.") from error


def bounds_in(crs: str, grid: Grid, window: Window) -> tuple[float, float, float, float]:
    """A window's bounds in another CRS. Across the antimeridian, east runs past 180."""
    west, south, east, north = transformer(grid.crs, crs).transform_bounds(*grid.bounds(window), 51)
    return west, south, east + 360 * (east < west), north
