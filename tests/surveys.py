"""A survey with every kind of source."""

import numpy as np
import rasterio
import shapely
from support import PLACED, Survey, centres, field


def every_kind(folder, tile):
    survey, rng = Survey(folder).planted(), np.random.default_rng(5)
    outline = shapely.Polygon(np.column_stack(centres([-0.5, -0.5, 69.5, 40], [-0.5, 89.5, 60, -0.5])))
    survey.grid.update(tile=tile, area=survey.vector("area.gpkg", [outline]))
    x, y = centres(rng.uniform(-10, 80, 150), rng.uniform(-10, 100, 150))
    points = shapely.points(x, y)
    copper = np.where(rng.random(150) < 0.2, np.nan, rng.lognormal(3, 1, 150))
    patchy = np.where(field(7) > 1, np.nan, field(6))
    degrees = rasterio.Affine(0.0007, 0, 139.96, 0, -0.0007, -29.82)
    units = shapely.get_parts(shapely.voronoi_polygons(shapely.multipoints(points[:25])))
    survey.sources.update(
        patchy={"kind": "raster", "path": survey.raster("patchy.tif", patchy)},
        warped={
            "kind": "raster",
            "path": survey.raster("warped.tif", field(4, shape=(110, 130)), degrees, "EPSG:4283"),
        },
        classes={"kind": "raster", "path": survey.raster("classes.tif", field(8, 6).astype("i2")), "categorical": True},
        faults={
            "kind": "lines",
            "path": survey.vector("faults.gpkg", shapely.linestrings(np.c_[x, y][:30].reshape(-1, 3, 2))),
        },
        springs={"kind": "points", "path": survey.table("springs.csv", x=x, y=y), **PLACED},
        granite={"kind": "polygons", "path": survey.vector("granite.gpkg", shapely.buffer(points[:6], 700))},
        geology={
            "kind": "polygons",
            "path": survey.vector("geology.gpkg", units, unit=list("abcde") * 5),
            "column": "unit",
        },
        soils={
            "kind": "geochem",
            "path": survey.table("soils.csv", x=x, y=y, Cu_ppm=copper, Zn_ppm=x % 97 + 1),
            **PLACED,
        },
    )
    return survey
