"""The study area, as it was marked on the grid."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gossan.grid import Grid, Window
from gossan.store.ledger import Ledger

AREA = "area.zarr/area"


@dataclass(frozen=True)
class Area:
    ledger: Ledger

    @property
    def grid(self) -> Grid:
        return self.ledger.arrays.grid

    @cached_property
    def tiles(self) -> list[Window]:
        """The tiles that hold some of the area. The others cost nothing."""
        return [tile for tile in self.grid.tiles() if self.cells_in(tile)]

    @cached_property
    def cells(self) -> int:
        return self.ledger.summary(AREA).valid

    @property
    def identity(self) -> list[object]:
        """The grid and the area, for the fingerprint of anything that depends on them."""
        return [self.grid, self.ledger.digests(AREA)]

    def cells_in(self, tile: Window) -> int:
        return self.ledger.summary(AREA, tile).valid

    def holds(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Which positions, in cells, lie in the area."""
        inside = self.grid.whole.holds(x, y)
        inside[inside] = self.ledger.arrays.sample(AREA, self.grid.cells(x[inside], y[inside])) == 1
        return inside
