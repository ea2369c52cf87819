"""From the batches of one or more tables to a GeoDataFrame of points."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import geopandas as gpd
import polars as pl
from pyproj import CRS

from gossan.config.files import Limits
from gossan.datasets.geometry import resolve_crs, transformer
from gossan.datasets.tables import Table
from gossan.reading.files import require
from gossan.runtime import without_collecting
from gossan.sources.rows import placed
from gossan.validations.rows import Audit


@dataclass
class PointRows:
    audit: Audit
    crs: CRS | None = None  # the first table's

    def batches(self, table: Table, keys: Iterable[str | None]) -> Iterator[pl.DataFrame]:
        """Sound rows, with `x` and `y` in the one CRS."""
        own = resolve_crs(table.file, table.settings.crs, table.crs)
        self.crs = self.crs or own
        for rows in filter(len, placed(table, keys, self.audit)):
            self.audit.counts["usable"] += len(rows)
            if own == self.crs:
                yield rows
            else:
                x, y = transformer(own.srs, self.crs.srs).transform(rows["x"].to_numpy(), rows["y"].to_numpy())
                yield rows.with_columns(x=x, y=y)

    def require_sound(self, limits: Limits) -> None:
        require(self.audit.gate(limits))

    def frame(self, places: pl.DataFrame, columns: pl.DataFrame) -> gpd.GeoDataFrame:
        with without_collecting():
            points = gpd.points_from_xy(places["x"].to_numpy(), places["y"].to_numpy(), crs=self.crs)
        return gpd.GeoDataFrame(columns.to_pandas(), geometry=points)
