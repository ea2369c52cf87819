"""One window of the grid from one band of a raster, reading only the pixels beneath it."""

from functools import lru_cache
from typing import Any

import numpy as np
from pyproj import CRS

from gossan.datasets.crs import bounds_in, transformer
from gossan.datasets.rasters import Band
from gossan.features.resampling import Lattice, lattice_positions, resample
from gossan.grid import Grid, Window

LATTICE_METRES = 10_000  # a map projection bends by a few metres over this distance
LATTICE_CELLS = 16
MOST_PIXELS = 1 << 23  # read at once
ALIGNED = 0.01  # of a pixel


def warp(band: Band, grid: Grid, window: Window, classes: bool = False) -> np.ndarray:
    out = np.full(window.shape, np.nan, np.float32)
    if shift := _alignment(band, grid):
        wanted = Window(window.top + shift[0], window.left + shift[1], *window.shape)
        if all((pixels := wanted.overlap(band.whole)).shape):
            out[pixels.within(wanted)] = band.read(pixels)
        return out
    parts = _parts(band, grid, window)
    if sum(pixels.height * pixels.width for _, pixels in parts) > MOST_PIXELS and max(window.shape) > 1:
        for half in _halves(window):
            out[half.within(window)] = warp(band, grid, half, classes)
        return out
    for lattice, pixels in parts:
        np.copyto(out, resample(band.read(pixels), pixels, lattice, window, classes), where=np.isnan(out))
    return out


def touches(band: Band, grid: Grid, window: Window) -> bool:
    return bool(_parts(band, grid, window))


def _parts(band: Band, grid: Grid, window: Window) -> list[tuple[Lattice, Window]]:
    """The pixels beneath a window. There are two parts where it straddles a world raster's seam."""
    x, y, step, turns = _nodes(band.crs, grid, window)
    lattices = [Lattice(*_pixels(band, x + turn, y), step) for turn in turns]
    parts = [(lattice, pixels.overlap(band.whole)) for lattice in lattices if (pixels := lattice.pixels())]
    return [(lattice, pixels) for lattice, pixels in parts if all(pixels.shape)]


@lru_cache(maxsize=512)
def _nodes(crs: str, grid: Grid, window: Window) -> tuple[np.ndarray, np.ndarray, int, tuple[int, ...]]:
    """The lattice in a raster's CRS, which all rasters in that CRS share, and the turns of longitude to try."""
    step, centre = _lattice_plan(crs, grid)
    x, y = transformer(grid.crs, crs).transform(*grid.coordinates(*lattice_positions(window, step)))
    x, y = np.nan_to_num([x, y], nan=np.nan, posinf=np.nan, neginf=np.nan)
    if centre is None:
        return x, y, step, (0,)
    return (x - centre + 180) % 360 - 180 + centre, y, step, (0, 360, -360)


@lru_cache(maxsize=64)
def _lattice_plan(crs: str, grid: Grid) -> tuple[int, float | None]:
    """The lattice's step, and for a geographic CRS the longitude to keep the others close to."""
    step = int(np.clip(LATTICE_METRES // grid.cell, 1, LATTICE_CELLS))
    if not CRS(crs).is_geographic:
        return step, None
    west, _, east, _ = np.nan_to_num(bounds_in(crs, grid, grid.whole), posinf=180, neginf=-180)
    return 1 if abs(east - west) > 180 else step, (west + east) / 2  # longitude turns too fast near a pole


def _pixels(band: Band, x: Any, y: Any) -> tuple[np.ndarray, np.ndarray]:
    a, b, c, d, e, f = band.transform
    x, y, area = x - c, y - f, a * e - b * d
    return (e * x - b * y) / area, (a * y - d * x) / area


@lru_cache(maxsize=1024)
def _alignment(band: Band, grid: Grid) -> tuple[int, int] | None:
    """The whole pixels by which a raster is shifted from the grid, if that is all that differs."""
    x, y = np.meshgrid(np.linspace(0, grid.width, 3), np.linspace(0, grid.height, 3))
    with np.errstate(invalid="ignore"):
        columns, rows = _pixels(band, *transformer(grid.crs, band.crs).transform(*grid.coordinates(x, y)))
        shifts = np.stack([rows - y, columns - x]).reshape(2, -1)
        whole = shifts[:, :1].round()
        return (int(whole[0, 0]), int(whole[1, 0])) if (np.abs(shifts - whole) < ALIGNED).all() else None


def _halves(window: Window) -> tuple[Window, Window]:
    top, left, height, width = window
    if height > width:
        return Window(top, left, height // 2, width), Window(top + height // 2, left, height - height // 2, width)
    return Window(top, left, height, width // 2), Window(top, left + width // 2, height, width - width // 2)
