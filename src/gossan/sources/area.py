"""Lay the grid over the study area, and mark the cells that lie in it."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import shapely
from pyproj import CRS

from gossan.config.project import AreaFile, GridSettings
from gossan.datasets.crs import resolve_crs, transformer
from gossan.datasets.inputs import Inputs
from gossan.datasets.rasters import Band, open_bands
from gossan.datasets.shapes import Shapes, projected, single_parts
from gossan.datasets.tables import READERS, ROW, open_table
from gossan.errors import InputError
from gossan.grid import Grid, Window
from gossan.sources.rows import filtered
from gossan.sources.shapes import painted
from gossan.sources.warp import warp
from gossan.store.area import AREA, Area
from gossan.store.engine import Engine, Step
from gossan.store.fingerprints import fingerprint

LONGEST_SIDE = 200_000
MOST_CELLS = 4_000_000_000
MOST_TILES = 100_000

Bounds = tuple[float, float, float, float]
Outline = Callable[[Window], np.ndarray]  # NaN outside the area


def lay_grid(file: Path, settings: GridSettings, inputs: Inputs, scratch: Path) -> tuple[Grid, Step]:
    """The grid, which starts at the area's north-west corner, and the step that marks the area on it."""
    crs = _metric_crs(file, settings.crs)
    area = settings.area
    outline: Outline
    if not isinstance(area, AreaFile):
        grid = _grid(file, settings, crs, area)
        return grid, _step("box", _everywhere)
    files = list(inputs.files(area))
    if files[0].suffix.lower() in READERS:
        polygons = np.concatenate([_polygons(each, area, crs) for each in files])
        grid = _grid(file, settings, crs, tuple(shapely.total_bounds(polygons)))
        polygons = shapely.transform(polygons, grid.positions, interleaved=False)
        outline = partial(painted, Shapes.of(polygons, np.ones(len(polygons))))
    elif len(files) == 1:
        band = open_bands(files[0], scratch, area.crs, area.nodata, assumed_crs=crs.srs)[0]
        grid = _grid(file, settings, crs, _raster_bounds(band, crs))
        outline = partial(warp, band, grid)
    else:
        raise InputError(area.path, "matches several rasters", "Name one as the area.")
    return grid, _step(fingerprint(area.model_dump(exclude={"path"}), [inputs.content(f) for f in files]), outline)


def mark_area(engine: Engine, step: Step) -> Area:
    engine.build("area", [step], engine.arrays.grid.tiles())
    area = Area(engine.ledger)
    if not area.cells:
        raise InputError("grid.area", "holds no cell's centre", "Check the area's file, or use a smaller 'cell'.")
    store, name = AREA.split("/")
    engine.arrays.describe(store, {name: {"long_name": "1 inside the study area"}})
    return area


def _metric_crs(file: Path, stated: str) -> CRS:
    crs = resolve_crs(file, stated)
    if not crs.is_projected or crs.axis_info[0].unit_conversion_factor != 1:
        raise InputError(
            file,
            f"'grid.crs' is {crs.name}, which is not in metres",
            "Choose a projected CRS, such as the area's UTM zone. Sources may be in any.",
        )
    return crs


def _grid(file: Path, settings: GridSettings, crs: CRS, bounds: Bounds) -> Grid:
    west, south, east, north = map(float, bounds)
    if not np.isfinite(bounds).all():
        raise InputError(file, f"the area cannot be projected to {crs.name}", "Check the 'crs' of both.")
    # Extents rounded on export overshoot a whole number of cells by a hair.
    height, width = (max(math.ceil(span / settings.cell - 0.01), 1) for span in (north - south, east - west))
    if max(height, width) > LONGEST_SIDE or height * width > min(MOST_CELLS, MOST_TILES * settings.tile**2):
        raise InputError(
            file,
            f"the grid would be {width:,} by {height:,} cells, past the limit of {LONGEST_SIDE:,} a side, "
            f"{MOST_CELLS:,} in all or {MOST_TILES:,} tiles",
            "Check the area's CRS, and that 'cell' is in metres.",
        )
    if min(height, width) < 2:
        raise InputError(file, "the area is under two cells across", "Check that it and 'cell' are in metres.")
    return Grid(crs.srs, settings.cell, west, north, height, width, settings.tile)


def _polygons(file: Path, area: AreaFile, crs: CRS) -> np.ndarray:
    table = open_table(file, area)
    polygons = np.array([])
    if table.geometry is not None:
        rows = np.concatenate([batch[ROW].to_numpy() for batch, _ in filtered(table, [])])
        polygons = single_parts(table.geometry[rows - 1], dimension=2)[0]
    if not len(polygons):
        raise InputError(file, "has no polygon to be the area", "Give polygons or a raster, and check any 'where'.")
    return projected(polygons, resolve_crs(file, area.crs, table.crs), crs.srs)


def _raster_bounds(band: Band, crs: CRS) -> Bounds:
    a, b, c, d, e, f = band.transform
    rim = shapely.get_coordinates(shapely.segmentize(shapely.box(0, 0, band.width, band.height), band.width / 50))
    x, y = transformer(band.crs, crs.srs).transform(rim @ [a, b] + c, rim @ [d, e] + f)
    return x.min(), y.min(), x.max(), y.max()


def _everywhere(window: Window) -> np.ndarray:
    return np.ones(window.shape, np.float32)


def _step(inputs: str, outline: Outline) -> Step:
    return Step(lambda tile: {AREA: inputs}, partial(_mark, outline))


def _mark(outline: Outline, tile: Window, arrays: list[str]) -> Iterator[tuple[str, np.ndarray]]:
    yield AREA, np.where(np.isnan(outline(tile)), np.nan, 1)
