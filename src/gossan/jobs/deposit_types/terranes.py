"""Where there are no tracts, each group's confident sites outline its terranes."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl
import shapely

from gossan.features.terranes import terranes, usual_link
from gossan.jobs.deposit_types.tracts import EARTH
from gossan.models.splitters import Mapper

COLUMNS = {"terrane": pl.Int64, "group": pl.String, "commonest_type": pl.String, "sites": pl.Int64, "km2": pl.Float64}


class Terranes(NamedTuple):
    table: pl.DataFrame
    outlines: np.ndarray  # in degrees
    of_sites: pl.Series
    link: float


def outline_terranes(sites: pl.DataFrame, link: float | None, mapper: Mapper) -> Terranes:
    groups = (
        sites.with_row_index().filter("confident").drop_nulls("longitude").sort("group", "index").partition_by("group")
    )
    places = [own["longitude", "latitude"].to_numpy() for own in groups]
    rows: list[tuple[Any, ...]] = []
    shapes, numbers, link = [], np.zeros(len(sites), int), link or usual_link(places)
    for own, (labels, outlines) in zip(groups, mapper(partial(terranes, link=link), places), strict=True):
        members = own.select("index", "best_type", label=labels).partition_by("label", as_dict=True)
        for label, outline in enumerate(outlines):
            inside, area = members[label,], EARTH.geometry_area_perimeter(shapely.orient_polygons(outline))[0]
            rows.append(
                (len(rows) + 1, own["group"][0], inside["best_type"].mode().min(), len(inside), abs(area) / 1e6)
            )
            numbers[inside["index"]] = len(rows)
        shapes += outlines
    table = pl.DataFrame(rows, COLUMNS, orient="row")
    return Terranes(table, np.array(shapes, object), pl.Series("terrane", numbers).replace(0, None), link)
