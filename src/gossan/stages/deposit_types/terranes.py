"""Where there are no tracts, each group's confident sites outline its terranes."""

from typing import Any, NamedTuple

import numpy as np
import polars as pl
import shapely

from gossan.features.terranes import terranes, usual_link
from gossan.stages.deposit_types.tracts import EARTH

COLUMNS = {"terrane": pl.Int64, "group": pl.String, "commonest_type": pl.String, "sites": pl.Int64}
SIZES = {"area_km2": pl.Float64, "link_km": pl.Float64}


class Terranes(NamedTuple):
    table: pl.DataFrame
    outlines: np.ndarray  # in degrees
    of_sites: pl.Series


def outline_terranes(sites: pl.DataFrame, link: float | None) -> Terranes:
    judged = sites.with_row_index().filter("confident").drop_nulls("longitude")
    rows: list[tuple[Any, ...]] = []
    shapes, numbers = [], np.zeros(len(sites), int)
    for (group,), own in sorted(judged.partition_by("group", as_dict=True).items()):
        places = own["longitude", "latitude"].to_numpy()
        labels, outlines = terranes(places, metres := link or usual_link(places))
        members = own.with_columns(label=labels).partition_by("label", as_dict=True)
        for label, outline in enumerate(outlines):
            area = abs(EARTH.geometry_area_perimeter(shapely.orient_polygons(outline))[0])
            inside = members[label,]
            rows.append(
                (len(rows) + 1, group, inside["best_type"].mode().min(), len(inside), area / 1e6, metres / 1000)
            )
            numbers[inside["index"]] = len(rows)
        shapes += outlines
    table = pl.DataFrame(rows, COLUMNS | SIZES, orient="row")
    return Terranes(table, np.array(shapes, object), pl.Series("terrane", numbers).replace(0, None))
