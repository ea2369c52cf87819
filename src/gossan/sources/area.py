"""Lay the grid over the study area, mark the cells that lie in it, and find the tiles of a region."""

import math
import tempfile
from collections.abc import Callable, Iterator
from functools import partial, reduce
from pathlib import Path

import numpy as np
import shapely
from pyproj import CRS

from gossan.config.project import AreaFile, GridSettings, Regions
from gossan.datasets.files import COMPRESSED
from gossan.datasets.geometry import Shapes, on_grid, projected, resolve_crs, single_parts, transformer
from gossan.datasets.inputs import Inputs
from gossan.datasets.rasters import Band, open_bands
from gossan.datasets.tables import READERS, ROW, open_table
from gossan.datasets.tables.geophysical import gdf2_definition
from gossan.errors import InputError, suggestion
from gossan.grid import Grid, Window
from gossan.sources.rows import filtered, placed
from gossan.sources.shapes import painted
from gossan.sources.warp import warp
from gossan.store.engine import Engine, Step
from gossan.store.fingerprints import fingerprint
from gossan.store.ledger import AREA, Area
from gossan.validations.rows import Audit

LONGEST_SIDE = 200_000
MOST_CELLS = 4_000_000_000
MOST_TILES = 100_000
OUTLINE_STEPS = 300  # across the points that an outline is drawn round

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
    if is_table(files[0]):
        shapes = np.concatenate([_shapes(each, area, crs) for each in files])
        polygons = shapes[shapely.get_dimensions(shapes) == 2]
        polygons = polygons if len(polygons) else _surrounding(files[0], shapes, settings.cell)
        grid = _grid(file, settings, crs, tuple(shapely.total_bounds(polygons)))
        polygons = shapely.transform(polygons, grid.positions, interleaved=False)
        outline = partial(painted, Shapes.of(polygons, np.ones(len(polygons))))
    else:
        bands = [
            open_bands(each, Path(tempfile.mkdtemp(dir=scratch)), area.crs, area.nodata, assumed_crs=crs.srs)[0]
            for each in files
        ]
        boxes = np.array([_raster_bounds(band, crs) for band in bands])
        grid = _grid(file, settings, crs, (*boxes.min(axis=0)[:2], *boxes.max(axis=0)[2:]))
        outline = partial(_in_any, bands, grid)
    return grid, _step(fingerprint(area.model_dump(exclude={"path"}), [inputs.content(f) for f in files]), outline)


def is_table(file: Path) -> bool:
    """Whether an area's file has shapes or points, and not a raster."""
    return file.suffix.lower() in (*READERS, *COMPRESSED) or bool(gdf2_definition(file))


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


def _shapes(file: Path, area: AreaFile, crs: CRS) -> np.ndarray:
    table = open_table(file, area)
    if table.geometry is None:
        with tempfile.TemporaryDirectory() as scratch:  # a source's own gate reports the rows that have no place
            batches = placed(table, [], Audit("area", Path(scratch), {file: file.name}))
            shapes = np.array([shapely.multipoints(batch["x", "y"].to_numpy()) for batch in batches])
    else:
        rows = np.concatenate([batch[ROW].to_numpy() for batch, _ in filtered(table, [])])
        shapes = table.geometry[rows - 1]
        shapes = polygons if len(polygons := single_parts(shapes, dimension=2)[0]) else shapes
    if not shapely.get_num_coordinates(shapes).any():
        raise InputError(file, "has no shape to be the area", "Give polygons or a raster, and check any 'where'.")
    return projected(shapes, resolve_crs(file, area.crs, table.crs), crs.srs)


def _surrounding(file: Path, shapes: np.ndarray, cell: float) -> np.ndarray:
    """The ground among points or lines, without the gaps that are far wider than is usual among them."""
    places = shapely.get_coordinates(shapes)
    places = places[np.isfinite(places).all(axis=1)]
    span = np.ptp(np.quantile(places, [0.01, 0.99], axis=0), axis=0).max() if len(places) else 0
    step = max(cell / 2, span / OUTLINE_STEPS)
    corners = np.unique(np.round(places / step), axis=0) * step
    triangles = shapely.get_parts(shapely.delaunay_triangles(shapely.multipoints(corners)))
    if not len(triangles):
        raise InputError(file, "encloses no ground to be the area", "Give polygons, a raster or a box.")
    perimeters = shapely.length(triangles)
    usual = np.quantile(perimeters, 0.75)
    ground = shapely.coverage_union_all(triangles[perimeters <= 4 * usual])
    parts = shapely.buffer(shapely.get_parts(shapely.make_valid(ground)), max(usual / 6, cell), quad_segs=2)
    parts = shapely.get_parts(shapely.union_all(parts))
    # Ground between faults was mapped, and found to have none.
    return shapely.polygons(shapely.get_exterior_ring(parts)) if shapely.get_dimensions(shapes).max() else parts


def _in_any(bands: list[Band], grid: Grid, window: Window) -> np.ndarray:
    return reduce(np.fmax, (warp(band, grid, window) for band in bands))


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


def region_outline(settings: Regions | None, inputs: Inputs, grid: Grid, region: str) -> np.ndarray:
    """Its polygons, in cells."""
    if not settings:
        raise InputError(region, "the project has no 'regions'", "Add their 'path' and 'column'.")
    parts = []
    names = set()
    for file in inputs.files(settings):
        table = open_table(file, settings)
        if table.geometry is None:
            raise InputError(file, "holds no polygons", "Give a vector file as 'regions'.")
        column = table.column(settings.column)
        for batch in table.batches([column]):
            names |= set(batch[column].drop_nulls())
            shapes = table.geometry[batch.filter(table.matches(batch[column], [region]))[ROW].to_numpy() - 1]
            crs = resolve_crs(file, settings.crs, table.crs)
            parts += [single_parts(on_grid(shapes, crs, grid, 0), dimension=2)[0]] if len(shapes) else []
    if not parts:
        raise InputError(settings.path, f"has no region '{region}'", suggestion(region, sorted(names)))
    return np.concatenate(parts)


def tiles_near(area: Area, outline: np.ndarray, margin: int) -> list[Window]:
    padded = (tile.padded(margin) for tile in area.tiles)
    boxes = [shapely.box(each.left, each.top, each.right, each.bottom) for each in padded]
    return [area.tiles[n] for n in np.unique(shapely.STRtree(outline).query(boxes, "intersects")[0])]
