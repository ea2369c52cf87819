"""What is known of each file in a folder, and the grid that suits them."""

import math
import re
from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from pyproj import CRS

from gossan.config.files import UNKNOWN
from gossan.datasets.geometry import transformer
from gossan.datasets.tables import Table

Bounds = tuple[float, float, float, float]
LEFT_OUT = "left out"

MOST_CELLS = 25_000_000
CELLS_WITHOUT_RASTERS = 500_000


@dataclass(eq=False)
class Found:
    path: str
    role: str = "source"  # or "down hole", "deposits", "area", "ground", LEFT_OUT, or a drillhole table's part
    settings: dict[str, Any] = field(default_factory=dict)
    notes: dict[str, str] = field(default_factory=dict)  # by key of `settings`
    crs: CRS | None = None
    bounds: Bounds | None = None
    pixel: float | None = None  # metres
    is_map: bool = False  # polygons that fill most of their outline
    table: Table | None = None
    reason: str = ""  # why it is left out

    def guess(self, key: str, value: Any, note: str) -> None:
        self.settings[key] = value
        self.notes[key] = note

    def leave_out(self, reason: str) -> None:
        self.role = LEFT_OUT
        self.reason = reason

    def named(self, pattern: str) -> bool:
        words = re.findall(r"[^\W_]+", Path(self.path).name.casefold())
        return any(re.fullmatch(pattern, word) for word in words)

    @property
    def in_degrees(self) -> bool:
        return self.crs.is_geographic if self.crs else max(map(abs, self.bounds or [0])) <= 360

    @property
    def layout(self) -> Hashable:
        """Equal for files that one entry of a project file could read."""
        headers = frozenset(map(str.casefold, self.table.headers.values())) if self.table else None
        return self.role, repr(self.settings), headers, self.crs and self.crs.name, self.pixel and f"{self.pixel:.2g}"


def suggest_crs(found: list[Found]) -> None:
    """Where a file states no CRS, say which of the others' would put it among them. The choice stays the user's."""
    located = [(each.crs, shapely.box(*each.bounds)) for each in found if each.crs and each.bounds]
    for each in found:
        if not each.crs and each.bounds and "crs" in each.notes:
            fitting = Counter(
                _code(crs) for crs, box in located if box.intersects(shapely.box(*each.bounds).buffer(1e-9))
            )
            if fitting:
                each.notes["crs"] += (
                    f"; its coordinates would fit {fitting.most_common(1)[0][0]}, which other files use"
                )


def draft_grid(found: list[Found], start: Path) -> Found:
    draft = Found("")
    area = _area(found)
    for each in found:
        if each.role == "area" and each is not area:
            each.leave_out("by its name it is an outline, and another is the area. If it is evidence, add it")
    keys = {key: value for key, value in area.settings.items() if key in ("layer", "x", "y", "crs")} if area else {}
    path = (start / area.path).as_posix() if area else UNKNOWN
    outline = {"path": path, **keys} if keys else path
    note = "the study area" if area and area.role == "area" else "the ground that has this evidence"
    if not (area and area.crs and area.bounds):
        draft.guess("crs", UNKNOWN, "a projected CRS")
        draft.guess("cell", UNKNOWN, "in metres")
        draft.guess("area", outline, note if area else "polygons, a raster or a box")
        return draft
    crs = _working_crs(found, area.crs, area.bounds)
    west, south, east, north = transformer(area.crs.srs, crs).transform_bounds(*area.bounds)
    size = (east - west) * (north - south)
    pixels = [each.pixel for each in found if each.pixel and each.role == "source"]
    cell = max(np.median(pixels), math.sqrt(size / MOST_CELLS)) if pixels else math.sqrt(size / CELLS_WITHOUT_RASTERS)
    rounded = float(f"{cell:.1g}") if abs(float(f"{cell:.2g}") / cell - 1) > 0.002 else float(f"{cell:.2g}")
    draft.settings |= {"crs": crs, "cell": int(rounded) if rounded >= 1 else rounded}
    if _are_bodies(area):
        draft.guess("area", [round(west), round(south), round(east), round(north)], "replace with the mapped ground")
    else:
        draft.guess("area", outline, note)
    return draft


def _area(found: list[Found]) -> Found | None:
    """The widest outline, or else the smallest continuous raster, or else the widest of the other sources."""
    bounded = [each for each in found if each.bounds and each.role in ("area", "source", "ground")]
    located = [each for each in bounded if each.crs] or [each for each in bounded if not _are_bodies(each)]
    if outlines := [each for each in located if each.role == "area"]:
        return max(outlines, key=_extent)
    if rasters := [each for each in located if each.settings.get("kind") == "raster"]:
        return min(rasters, key=lambda each: (not each.settings.get("quantity"), round(math.log(_extent(each)), 1)))
    # A map's edge is known, and an outline round points or lines is not.
    return max(located, key=lambda each: (not _are_bodies(each), _extent(each) * (1 + each.is_map)), default=None)


def _are_bodies(found: Found) -> bool:
    """Scattered polygons, between which there is mapped ground too."""
    return found.role == "source" and found.settings.get("kind") == "polygons" and not found.is_map


def _extent(found: Found) -> float:
    assert found.bounds
    return shapely.box(*found.bounds).area * (1e10 if found.in_degrees else 1)


def _working_crs(found: list[Found], own: CRS, bounds: Bounds) -> str:
    """The files' commonest CRS in metres, or else the area's UTM zone, or an equal-area one if it is too wide."""
    systems = [each.crs for each in found if each.crs and each.crs.is_projected and each.crs.to_epsg() != 3857]
    if metric := Counter(_code(crs) for crs in systems if crs.axis_info[0].unit_conversion_factor == 1):
        return metric.most_common(1)[0][0]
    west, south, east, north = transformer(own.srs, "EPSG:4326").transform_bounds(*bounds)
    longitude = (west + east) / 2
    latitude = (south + north) / 2
    if east - west > 12:
        return f"+proj=laea +lat_0={latitude:.0f} +lon_0={longitude:.0f} +datum=WGS84 +units=m"
    return f"EPSG:{(32600 if latitude >= 0 else 32700) + int((longitude + 180) % 360 // 6) + 1}"


def _code(crs: CRS) -> str:
    return ":".join(code) if (code := crs.to_authority()) else crs.srs
