"""Confine a run to one named region."""

import numpy as np
import shapely

from gossan.datasets.crs import resolve_crs
from gossan.datasets.shapes import on_grid, single_parts
from gossan.datasets.tables import ROW, open_table
from gossan.errors import InputError, suggestion
from gossan.features.neighbourhood import REACH
from gossan.grid import Window
from gossan.stages.build import Build

NATIONAL = "Run it once without --region."


def confine(build: Build, region: str) -> None:
    """Only tiles that touch the region are scored, from evidence that is fresh as far out as its features read."""
    if not build.project.gridded:
        raise InputError(region, "the project has no maps to update by region", "Run it without --region.")
    outline = _outline(build, region)
    if not build.previous:
        raise InputError(region, "there is no release yet to update", NATIONAL)
    if build.previous.manifest["settings"] != build.project.recipe() or not build.comparable:
        raise InputError(region, "the settings or the area have changed since the last release", NATIONAL)

    def touching(margin: int) -> set[Window]:
        boxes = [shapely.box(w.left, w.top, w.right, w.bottom) for w in (tile.padded(margin) for tile in build.tiles)]
        return {build.tiles[n] for n in shapely.STRtree(outline).query(boxes, "intersects")[0]}

    if not (scored := touching(0)):
        raise InputError(region, "lies outside the area", "Check the 'crs' of 'regions'.")
    build.engine.scope = {"cube": touching(REACH), "score": scored}


def _outline(build: Build, region: str) -> np.ndarray:
    settings = build.project.regions
    if not settings:
        raise InputError(region, "the project has no 'regions'", "Add their 'path' and 'column'.")
    parts, names = [], set()
    for file in build.inputs.files(settings):
        table = open_table(file, settings)
        if table.geometry is None:
            raise InputError(file, "holds no polygons", "Give a vector file as 'regions'.")
        column = table.column(settings.column)
        for batch in table.batches([column]):
            names |= set(batch[column].drop_nulls())
            shapes = table.geometry[batch.filter(table.matches(batch[column], [region]))[ROW].to_numpy() - 1]
            crs = resolve_crs(file, settings.crs, table.crs)
            parts += [single_parts(on_grid(shapes, crs, build.grid, 0), dimension=2)[0]] if len(shapes) else []
    if not parts:
        raise InputError(settings.path, f"has no region '{region}'", suggestion(region, sorted(names)))
    return np.concatenate(parts)
