"""Describe a release as a STAC item, so that catalogues can index it."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import quote

from pyproj import CRS, Transformer
from shapely import MultiPolygon, box
from shapely.geometry import mapping

from gossan.store.files import write_json
from gossan.store.release import MANIFEST

ITEM = "item.json"
PROJECTION = "https://stac-extensions.github.io/projection/v2.0.0/schema.json"
KINDS = {
    ".zarr": ("application/vnd.zarr; version=2", "data"),
    ".tif": ("image/tiff; application=geotiff; profile=cloud-optimized", "data"),
    ".gpkg": ("application/geopackage+sqlite3", "data"),
    ".parquet": ("application/vnd.apache.parquet", "data"),
    ".vti": ("application/xml", "data"),
    ".csv": ("text/csv", "metadata"),
    ".json": ("application/json", "metadata"),
    ".html": ("text/html", "overview"),
}


def write_item(folder: Path, manifest: dict[str, Any]) -> None:
    """Write `item.json` into a staged release that holds all its products. Its links are relative."""
    settings, grid = manifest["settings"], manifest.get("grid")
    sources = list(_credited(settings))
    credits_ = dict.fromkeys(source["credit"] for source in sources if source["credit"])
    properties = {
        "datetime": manifest["created"],
        "title": settings["name"],
        "description": settings.get("description"),
        "license": "other",  # each source keeps its own terms
        "providers": [{"name": credit, "roles": ["producer", "licensor"]} for credit in credits_],
        "gossan:sources": sources,
        **(_projection(grid) if grid else {}),
    }
    item = {
        "type": "Feature",
        "stac_version": "1.1.0",
        "stac_extensions": [PROJECTION] if grid else [],
        "id": manifest["release"],
        **_footprint(_in_degrees(grid) if grid else _around_holes(manifest["sources"])),
        "properties": {key: value for key, value in properties.items() if value},
        "links": [],
        "assets": {name: _asset(name) for name in [MANIFEST, *_products(folder)] if name != ITEM},
    }
    write_json(folder / ITEM, item)


def _credited(settings: dict[str, Any], place: tuple[str, ...] = ()) -> Iterator[dict[str, Any]]:
    """Every file that the settings name, labels and the area included, by its place in the project file."""
    if isinstance(settings.get("path"), str):
        yield {"name": ".".join(place), "licence": settings.get("licence"), "credit": settings.get("credit")}
    for key, value in settings.items():
        if isinstance(value, dict):
            yield from _credited(value, (*place, key))


def _bounds(grid: dict[str, Any]) -> tuple[float, float, float, float]:
    west, north, cell = grid["west"], grid["north"], grid["cell"]
    return west, north - grid["height"] * cell, west + grid["width"] * cell, north


def _projection(grid: dict[str, Any]) -> dict[str, Any]:
    crs = CRS(grid["crs"])
    return {
        "proj:code": ":".join(crs.to_authority(min_confidence=100) or ()),
        "proj:wkt2": crs.to_wkt(),
        "proj:bbox": _bounds(grid),
        "proj:shape": [grid["height"], grid["width"]],
        "proj:transform": [grid["cell"], 0, grid["west"], 0, -grid["cell"], grid["north"]],
    }


def _in_degrees(grid: dict[str, Any]) -> tuple[float, ...]:
    return Transformer.from_crs(grid["crs"], "EPSG:4326", always_xy=True).transform_bounds(*_bounds(grid))


def _around_holes(sources: dict[str, Any]) -> tuple[float, ...]:
    """Nothing if all are on local grids, which have no place on the globe."""
    sides = zip(*(each["bbox"] for each in sources.values() if "bbox" in each), strict=True)
    return tuple(outermost(side) for outermost, side in zip((min, min, max, max), sides, strict=False))


def _footprint(bounds: tuple[float, ...]) -> dict[str, Any]:
    if not bounds:
        return {"geometry": None}
    west, south, east, north = bounds
    across_180 = MultiPolygon([box(west, south, 180, north), box(-180, south, east, north)])
    return {"bbox": bounds, "geometry": mapping(box(*bounds) if west <= east else across_180)}


def _products(folder: Path, depth: int = 0) -> list[str]:
    """What people open: the files and stores at the top of a release, and in each job's folder."""
    names = []
    for path in sorted(folder.iterdir()):
        if path.suffix in KINDS and (path.is_file() or (path / ".zmetadata").exists()):
            names.append(path.name)
        elif path.is_dir() and path.suffix != ".zarr" and depth < 2:
            names += [f"{path.name}/{name}" for name in _products(path, depth + 1)]
    return names


def _asset(name: str) -> dict[str, Any]:
    media_type, role = KINDS[Path(name).suffix]
    return {"href": f"./{quote(name)}", "type": media_type, "roles": [role]}
