"""The ground over a block model: a raster or a mesh where there is one, and elsewhere the collars."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import shapely
from rasterio import Affine
from scipy.ndimage import map_coordinates

from gossan.config.jobs import BlockModel, Elevation
from gossan.datasets.drillholes import Drillholes
from gossan.datasets.geometry import transformer
from gossan.datasets.meshes import MESHES, read_triangles
from gossan.datasets.rasters import Band, open_bands
from gossan.errors import InputError
from gossan.grid import Window
from gossan.jobs.protocol import Job
from gossan.models.blocks.geometry import BlockGrid, on_surface, surface_through

Heights = Callable[[np.ndarray], np.ndarray]  # from rows of x and y
PATCH = 1024  # pixels read at once, each way
ANY_PLANE = "EPSG:3857"  # stands for a local grid, whose raster is read in its own coordinates
MISFIT = 50.0  # metres between raster and collars, beyond which they cannot share a datum
IN_STEP = 0.9  # correlation
LEVEL = np.sin(np.radians(20))  # few holes from the surface are flatter than this
LEVEL_SHARE = 0.15
FEET = ("ft", "foot", "feet", "us survey foot")


@dataclass(frozen=True)
class GroundSurface:
    collars: Heights
    file: Heights | None = None

    def at(self, xy: np.ndarray) -> np.ndarray:
        return self._filled(xy)[0]

    def over(self, layout: BlockGrid) -> tuple[np.ndarray, np.ndarray]:
        """The elevation of each column, by y and x, and which of them the collars had to supply."""
        x, y = np.meshgrid(layout.centres["x"], layout.centres["y"])
        heights, gaps = self._filled(np.column_stack([x.ravel(), y.ravel()]))
        return heights.reshape(x.shape), gaps.reshape(x.shape)

    def _filled(self, xy: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        heights = self.file(xy) if self.file else np.full(len(xy), np.nan)
        gaps = np.isnan(heights)
        heights[gaps] = self.collars(xy[gaps])
        return heights, gaps


def read_surface(job: Job[BlockModel], crs: str | None, tops: np.ndarray, underground: bool) -> GroundSurface:
    """Holes that start underground give only a level from which to measure depth."""
    setting = job.settings.surface
    collars = surface_through(tops[[tops[:, 2].argmax()]] if underground else tops)
    if isinstance(setting, str):
        return GroundSurface(collars)
    return GroundSurface(collars, partial(_read, list(job.inputs.files(setting)), setting, crs))


def start_underground(holes: Drillholes, near: np.ndarray, tops: np.ndarray) -> bool:
    """Whether even the highest holes are drilled from workings, as they are if many of them run level or upwards."""
    highest = np.flatnonzero(near)[on_surface(tops)]
    rises = holes.trace(highest, np.ones(len(highest)))[:, 2] - holes.collars["z"].to_numpy()[highest]
    return bool((rises > -LEVEL).mean() >= LEVEL_SHARE)


def check_datum(ground: Heights, tops: np.ndarray, path: str) -> None:
    collars = tops[on_surface(tops)]
    above = ground(collars[:, :2]) - collars[:, 2]
    if np.isnan(above).all():
        raise InputError(path, "has no elevation at any collar", "Check its 'crs', and that of the holes.")
    misfit = np.nanmedian(above)
    # Holes may all start underground, but then they do not rise and fall with the ground.
    if misfit < -MISFIT or (misfit > MISFIT and _in_step(above + collars[:, 2], collars[:, 2])):
        cause = f"lies {abs(misfit):,.0f} m {'below' if misfit < 0 else 'above'} the collars"
        raise InputError(path, cause, "Give elevations in metres, on the same datum as the holes.")


def _in_step(ground: np.ndarray, collars: np.ndarray) -> bool:
    known = ~np.isnan(ground)
    ground, collars = (each[known] - each[known].mean() for each in (ground, collars))
    return bool(ground @ collars > IN_STEP * np.linalg.norm(ground) * np.linalg.norm(collars))


def _read(files: list[Path], setting: Elevation, crs: str | None, xy: np.ndarray) -> np.ndarray:
    """Where files overlap, the first that has a value gives it."""
    heights = np.full(len(xy), np.nan)
    for file in files:
        wanted = np.flatnonzero(np.isnan(heights))
        heights[wanted] = (_on_mesh if file.suffix.lower() in MESHES else _on_raster)(file, setting, crs, xy[wanted])
    return heights


def _on_raster(file: Path, setting: Elevation, crs: str | None, xy: np.ndarray) -> np.ndarray:
    heights = np.full(len(xy), np.nan)
    with TemporaryDirectory() as scratch:
        band, *others = open_bands(file, Path(scratch), setting.crs if crs else ANY_PLANE, setting.nodata)
        if others:
            raise InputError(file, f"has {len(others) + 1} bands", "Give a raster of elevation alone.")
        x, y = transformer(crs, band.crs).transform(*xy.T) if crs else xy.T
        pixels = np.reshape(~Affine(*band.transform), (3, 3))[:2] @ [x, y, np.ones(len(x))]
        for rows, values in _patches(band, *pixels):
            heights[rows] = values * (0.3048 if (band.unit or "").lower() in FEET else 1)
    return heights


def _on_mesh(file: Path, setting: Elevation, crs: str | None, xy: np.ndarray) -> np.ndarray:
    """The highest triangle over each point. A mesh states no CRS, so it is in that of the holes unless given one."""
    if crs and setting.crs:
        xy = np.column_stack(transformer(crs, setting.crs).transform(*xy.T))
    corners = read_triangles(file)
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    lying = np.abs(normals[:, 2]) > 1e-9
    corners = corners[lying]
    slopes = -normals[lying, :2] / normals[lying, 2:]
    rows, under = shapely.STRtree(shapely.polygons(corners[..., :2])).query(shapely.points(xy), "intersects")
    heights = np.full(len(xy), np.nan)
    np.fmax.at(heights, rows, corners[under, 0, 2] + ((xy[rows] - corners[under, 0, :2]) * slopes[under]).sum(axis=1))
    return heights


def _patches(band: Band, column: np.ndarray, row: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Bilinear values at the points that lie on the band, a patch of it at a time."""
    inside = np.flatnonzero((column >= 0) & (column <= band.width) & (row >= 0) & (row <= band.height))
    patch = (row[inside] // PATCH * (band.width + 1) + column[inside] // PATCH).astype(int)
    order = np.argsort(patch, kind="stable")
    for rows in filter(len, np.split(inside[order], np.flatnonzero(np.diff(patch[order])) + 1)):
        top, left = (int(each[rows[0]] // PATCH) * PATCH - 1 for each in (row, column))
        window = Window(top, left, PATCH + 2, PATCH + 2).overlap(band.whole)
        at = row[rows] - window.top - 0.5, column[rows] - window.left - 0.5
        yield rows, map_coordinates(band.read(window), at, output=float, order=1, mode="nearest")
