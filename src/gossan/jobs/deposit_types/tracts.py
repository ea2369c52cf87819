"""Tracts that geologists drew as permissive, and the classified sites that lie outside them."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import polars as pl
import shapely
from pyproj import Geod

from gossan.config.deposit_types import Tracts
from gossan.datasets.crs import resolve_crs
from gossan.datasets.shapes import projected, single_parts
from gossan.datasets.tables import ROW, open_table
from gossan.datasets.tables.table import simplified
from gossan.errors import InputError, listing
from gossan.jobs.protocol import Job
from gossan.jobs.deposit_types.occurrences import DEGREES
from gossan.sources.rows import filtered

EARTH = Geod(ellps="WGS84")
LONGEST_EDGE = 2000  # in projected units; an edge that is straight on a map is curved in degrees


class Permissive(NamedTuple):
    polygons: np.ndarray  # in degrees
    labels: list[str]
    by_type: dict[str, np.ndarray]  # the polygons that are permissive for each
    unmatched: list[str]  # labels that name no trained type or group


def read_tracts(job: Job, settings: Tracts, groups: dict[str, str]) -> Permissive:
    polygons, labels = np.array([]), list[str]()
    for file in job.inputs.files(settings):
        table = open_table(file, settings)
        key = table.column(settings.column) if settings.column else None
        batches = [batch for batch, _ in filtered(table, [key])] if table.geometry is not None else []
        rows = pl.concat(batches) if batches else pl.DataFrame({ROW: []})
        shapes = table.geometry[rows[ROW].to_numpy() - 1] if table.geometry is not None else np.array([])
        parts, owners = single_parts(shapely.make_valid(shapes), dimension=2)
        if not len(parts):
            raise InputError(
                file, "has no polygon to use as a tract", "Give a file of polygons, and check any 'where'."
            )
        crs = resolve_crs(file, settings.crs, table.crs)
        parts = parts if crs.is_geographic else shapely.segmentize(parts, LONGEST_EDGE)
        polygons = np.r_[polygons, _unwrapped(projected(parts, crs, DEGREES))]
        labels += rows[key][owners].fill_null("").to_list() if key else [""] * len(parts)
    return _matched(settings, polygons, labels, groups)


def _unwrapped(polygons: np.ndarray) -> np.ndarray:
    """One that crosses the antimeridian runs on past 180°."""
    points, owners = shapely.get_coordinates(polygons, return_index=True)
    torn = owners[1:][(np.abs(np.diff(points[:, 0])) > 180) & (np.diff(owners) == 0)]
    points[:, 0] += 360 * (np.isin(owners, torn) & (points[:, 0] < 0))
    return shapely.set_coordinates(polygons, points)


def _matched(settings: Tracts, polygons: np.ndarray, labels: list[str], groups: dict[str, str]) -> Permissive:
    named = [{simplified(part) for part in (label, *label.split(";"))} for label in labels]
    by_type = {
        each: np.flatnonzero(
            [not settings.column or bool({simplified(each), simplified(group)} & own) for own in named]
        )
        for each, group in groups.items()
    }
    used = set(np.concatenate(list(by_type.values())).tolist())
    unmatched = sorted({label or "(empty)" for n, label in enumerate(labels) if n not in used})
    if not used:
        cause = f"its column '{settings.column}' holds {listing(unmatched, 4)}, and none is a trained group or type"
        raise InputError(settings.path, cause, f"Use these names: {listing(sorted(set(groups.values())))}.")
    return Permissive(polygons, labels, by_type, unmatched)


def against_tracts(tracts: Permissive, sites: pl.DataFrame) -> pl.DataFrame:
    """`in_tract` and `km_to_tract`, for confident sites that have a place and whose type has a tract."""
    metres, judged = np.full(len(sites), np.nan), sites.with_row_index().filter("confident").drop_nulls("longitude")
    for (kind,), own in judged.partition_by("best_type", as_dict=True).items():
        if len(polygons := tracts.polygons[tracts.by_type[kind]]):
            x, y = own["longitude"].to_numpy(), own["latitude"].to_numpy()
            turns = (0, 360) if shapely.total_bounds(polygons)[2] > 180 else (0,)
            metres[own["index"]] = np.min([_distances(polygons, shapely.points(x + turn, y)) for turn in turns], axis=0)
    km = pl.Series("km_to_tract", metres / 1000, nan_to_null=True)
    return pl.DataFrame([(km == 0).alias("in_tract"), km])


def _distances(polygons: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Metres to the nearest polygon, 0 inside. Nearness is judged with degrees east shrunk to their length there."""
    outside, metres = np.ones(len(points), bool), np.zeros(len(points))
    outside[shapely.STRtree(points).query(polygons, "intersects")[1]] = False
    if outside.any():
        places = shapely.get_coordinates(points[outside])
        scale = np.array([np.cos(np.radians(np.median(places[:, 1]))), 1])
        corners, rings = shapely.get_coordinates(shapely.get_rings(polygons), return_index=True)
        edges = shapely.linestrings(np.stack([corners[:-1], corners[1:]], axis=1)[np.diff(rings) == 0] * scale)
        strays = shapely.points(places * scale)
        lines = shapely.shortest_line(edges[shapely.STRtree(edges).nearest(strays)], strays)
        metres[outside] = EARTH.inv(*(shapely.get_coordinates(lines)[::2] / scale).T, *places.T)[2]
    return metres
