"""A `drillholes` source as jobs see it: in metres, joined, and with no overlaps."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from gossan.datasets.drillholes.names import Register, as_written, by_parts, run_together

INTERVAL = {"hole": pl.String, "depth_from": pl.Float64, "depth_to": pl.Float64}


@dataclass(frozen=True)
class Drillholes:
    """Collars are sorted by name, and intervals by hole and depth."""

    crs: str | None  # projected, in metres; None for a local grid
    collars: pl.DataFrame  # hole, x, y, z and length
    assays: pl.DataFrame  # INTERVAL, and ppm of each element, which is null where it was not assayed
    lithology: pl.DataFrame  # INTERVAL and rock
    trace: Callable[[np.ndarray, np.ndarray], np.ndarray]  # x, y and z, from rows of `collars` and depths
    aliases: list[list[str | None]] = field(default_factory=list)  # the collars' other identifiers

    @property
    def elements(self) -> list[str]:
        return [name for name in self.assays.columns if name not in INTERVAL]

    def rows(self, holes: Iterable[str]) -> np.ndarray:
        """Each hole's row in `collars`, which serves as its number in `features.intervals`."""
        names = pl.Series(holes, dtype=pl.String)
        return names.cast(pl.Enum(self.collars["hole"])).to_physical().to_numpy().astype(np.int64)

    def locate(self, holes: Iterable[str], depths: ArrayLike | pl.Series) -> np.ndarray:
        """The x, y and z at these depths in these holes, one row for each."""
        return self.trace(self.rows(holes), np.asarray(depths, float))

    def match(self, names: Iterable[str]) -> list[str | None]:
        """The collar's name for each: the same name, or else the only one that differs in case and punctuation."""
        own = self.collars["hole"].to_list()
        rows = Register(own, *self.aliases).rows(names, [as_written, by_parts, run_together])
        return [None if row is None else own[row] for row in rows]
