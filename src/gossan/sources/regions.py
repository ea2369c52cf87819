"""The tiles that a regional run brings up to date."""

import numpy as np
import shapely

from gossan.config.project import Regions
from gossan.datasets.geometry import on_grid, resolve_crs, single_parts
from gossan.datasets.inputs import Inputs
from gossan.datasets.tables import ROW, open_table
from gossan.errors import InputError, suggestion
from gossan.grid import Grid, Window
from gossan.store.ledger import Area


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
