"""The one grid that every layer shares, and windows on it.

Positions on the grid are in cells from its north-west corner, so the centre of the cell in row `r`
and column `c` is at `(c + 0.5, r + 0.5)`.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np


class Window(NamedTuple):
    """A rectangle of cells. It may reach past the grid's edge."""

    top: int
    left: int
    height: int
    width: int

    @property
    def shape(self) -> tuple[int, int]:
        return self.height, self.width

    @property
    def bottom(self) -> int:
        return self.top + self.height

    @property
    def right(self) -> int:
        return self.left + self.width

    def padded(self, cells: int) -> Window:
        return Window(self.top - cells, self.left - cells, self.height + 2 * cells, self.width + 2 * cells)

    def overlap(self, other: Window) -> Window:
        top = max(self.top, other.top)
        left = max(self.left, other.left)
        bottom = min(self.bottom, other.bottom)
        right = min(self.right, other.right)
        return Window(top, left, max(bottom - top, 0), max(right - left, 0))

    def within(self, outer: Window) -> tuple[slice, slice]:
        """Where this window lies in an array that covers `outer`."""
        top = self.top - outer.top
        left = self.left - outer.left
        return slice(top, top + self.height), slice(left, left + self.width)

    def holds(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        return (x >= self.left) & (x < self.right) & (y >= self.top) & (y < self.bottom)

    def meets(self, bounds: np.ndarray) -> np.ndarray:
        """Which boxes, given as rows of (left, top, right, bottom), touch this window."""
        left, top, right, bottom = bounds.T
        return (right >= self.left) & (left <= self.right) & (bottom >= self.top) & (top <= self.bottom)


@dataclass(frozen=True)
class Grid:
    """Square cells, north up, in a projected CRS whose unit is the metre."""

    crs: str
    cell: float
    west: float
    north: float
    height: int
    width: int
    tile: int

    @property
    def whole(self) -> Window:
        return Window(0, 0, self.height, self.width)

    @property
    def transform(self) -> tuple[float, float, float, float, float, float]:
        """Affine coefficients from positions to coordinates, in rasterio's order."""
        return self.cell, 0.0, self.west, 0.0, -self.cell, self.north

    def tiles(self, touching: Window | None = None) -> list[Window]:
        part = self.whole.overlap(touching or self.whole)
        return [
            Window(top, left, self.tile, self.tile).overlap(self.whole)
            for top in range(part.top - part.top % self.tile, part.bottom, self.tile)
            for left in range(part.left - part.left % self.tile, part.right, self.tile)
            if part.height and part.width
        ]

    def bounds(self, window: Window) -> tuple[float, float, float, float]:
        """West, south, east and north."""
        x, y = self.coordinates(np.array([window.left, window.right]), np.array([window.bottom, window.top]))
        return float(x[0]), float(y[0]), float(x[1]), float(y[1])

    def coordinates(self, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.west + x * self.cell, self.north - y * self.cell

    def positions(self, easting: np.ndarray, northing: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return (easting - self.west) / self.cell, (self.north - northing) / self.cell

    def cells(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Number, in reading order, the cells that hold these positions on the grid."""
        return y.astype(np.int64) * self.width + x.astype(np.int64)

    def centres(self, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The positions of the centres of numbered cells."""
        return cells % self.width + 0.5, cells // self.width + 0.5

    def by_tile(self, cells: np.ndarray) -> dict[Window, np.ndarray]:
        """For each tile that holds some of the numbered cells, their indexes in `cells`."""
        tiles = self.tiles()
        across = -(-self.width // self.tile)
        owner = cells // self.width // self.tile * across + cells % self.width // self.tile
        order = np.argsort(owner, kind="stable")
        owners, starts = np.unique(owner[order], return_index=True)
        return {tiles[n]: part for n, part in zip(owners, np.split(order, starts)[1:], strict=True)}

    def local(self, cells: np.ndarray, window: Window) -> tuple[np.ndarray, np.ndarray]:
        """Rows and columns of numbered cells in an array that covers `window`."""
        return cells // self.width - window.top, cells % self.width - window.left


NO_GRID = Grid("", 1, 0, 0, 0, 0, 512)  # of a project with nothing to grid: it has no cells and no tiles
