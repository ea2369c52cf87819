"""Where each type belongs: tracts that geologists drew as permissive, or else terranes round the confident sites."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import polars as pl
import shapely
from pyproj import Geod
from scipy.spatial import KDTree

from gossan.config.jobs import Tracts
from gossan.datasets.geometry import projected, resolve_crs, single_parts
from gossan.datasets.tables import ROW, open_table
from gossan.datasets.tables.table import simplified
from gossan.errors import InputError, listing
from gossan.jobs.deposit_types.occurrences import DEGREES
from gossan.jobs.protocol import Job
from gossan.models.splitters import Mapper
from gossan.sources.rows import filtered

EARTH = Geod(ellps="WGS84")
LONGEST_EDGE = 2000  # in projected units; an edge that is straight on a map is curved in degrees
TERRANE_COLUMNS = {
    "terrane": pl.Int64,
    "group": pl.String,
    "commonest_type": pl.String,
    "sites": pl.Int64,
    "km2": pl.Float64,
}
RADIUS = 6_371_000.0
DEGREE = np.radians(RADIUS)
FEWEST_SITES = 3
SHORTEST_LINK = 1_000.0
LONGEST_LINK = 50_000.0


@dataclass(frozen=True)
class PermissiveTracts:
    polygons: np.ndarray  # in degrees
    labels: list[str]
    by_type: dict[str, np.ndarray]  # the polygons that are permissive for each
    unmatched: list[str]  # labels that name no trained type or group


def read_tracts(job: Job, settings: Tracts, groups: dict[str, str]) -> PermissiveTracts:
    polygons = np.array([])
    labels = list[str]()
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


def _matched(settings: Tracts, polygons: np.ndarray, labels: list[str], groups: dict[str, str]) -> PermissiveTracts:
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
    return PermissiveTracts(polygons, labels, by_type, unmatched)


def against_tracts(tracts: PermissiveTracts, sites: pl.DataFrame) -> pl.DataFrame:
    """`in_tract` and `km_to_tract`, for confident sites that have a place and whose type has a tract."""
    metres = np.full(len(sites), np.nan)
    judged = sites.with_row_index().filter("confident").drop_nulls("longitude")
    for (kind,), own in judged.partition_by("best_type", as_dict=True).items():
        if len(polygons := tracts.polygons[tracts.by_type[kind]]):
            x = own["longitude"].to_numpy()
            y = own["latitude"].to_numpy()
            turns = (0, 360) if shapely.total_bounds(polygons)[2] > 180 else (0,)
            metres[own["index"]] = np.min([_distances(polygons, shapely.points(x + turn, y)) for turn in turns], axis=0)
    km = pl.Series("km_to_tract", metres / 1000, nan_to_null=True)
    return pl.DataFrame([(km == 0).alias("in_tract"), km])


def _distances(polygons: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Metres to the nearest polygon, 0 inside. Nearness is judged with degrees east shrunk to their length there."""
    outside = np.ones(len(points), bool)
    metres = np.zeros(len(points))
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


@dataclass(frozen=True)
class Terranes:
    table: pl.DataFrame
    outlines: np.ndarray  # in degrees
    link: float  # metres


def outline_terranes(sites: pl.DataFrame, link: float | None, mapper: Mapper) -> tuple[Terranes, pl.Series]:
    """Also gives each site's terrane."""
    groups = (
        sites.with_row_index().filter("confident").drop_nulls("longitude").sort("group", "index").partition_by("group")
    )
    places = [own["longitude", "latitude"].to_numpy() for own in groups]
    rows: list[tuple[Any, ...]] = []
    shapes = []
    numbers = np.zeros(len(sites), int)
    link = link or usual_link(places)
    for own, (labels, outlines) in zip(groups, mapper(partial(cluster_sites, link=link), places), strict=True):
        members = own.select("index", "best_type", label=labels).partition_by("label", as_dict=True)
        for label, outline in enumerate(outlines):
            inside = members[label,]
            area = EARTH.geometry_area_perimeter(shapely.orient_polygons(outline))[0]
            rows.append(
                (len(rows) + 1, own["group"][0], inside["best_type"].mode().min(), len(inside), abs(area) / 1e6)
            )
            numbers[inside["index"]] = len(rows)
        shapes += outlines
    table = pl.DataFrame(rows, TERRANE_COLUMNS, orient="row")
    return Terranes(table, np.array(shapes, object), link), pl.Series("terrane", numbers).replace(0, None)


def usual_link(groups: Iterable[np.ndarray]) -> float:
    """Twice the usual distance, in metres, from a site to the second nearest of its group, given in degrees."""
    points = [_in_space(np.unique(places, axis=0)) for places in groups]
    gaps = [KDTree(each).query(each, [FEWEST_SITES])[0] for each in points if len(each) >= FEWEST_SITES]
    return float(np.clip(2 * np.median(np.concatenate(gaps)), SHORTEST_LINK, LONGEST_LINK)) if gaps else SHORTEST_LINK


def cluster_sites(places: np.ndarray, link: float) -> tuple[np.ndarray, list[shapely.Geometry]]:
    """Each site's terrane, or -1 for a stray, and the terranes' outlines in degrees, from most sites to fewest."""
    from sklearn.cluster import DBSCAN

    points = _in_space(places)
    # One site stands for all those close by, or a crowded district would cost the square of its sites.
    cells = np.floor(points / (link / 4))
    _, firsts, owners, counts = np.unique(cells, True, True, True, axis=0)
    found = DBSCAN(link, min_samples=FEWEST_SITES).fit_predict(points[firsts], sample_weight=counts)
    order = np.argsort(-np.bincount(found + 1, counts)[1:], kind="stable")
    labels = np.append(np.argsort(order), -1)[found]
    return labels[owners], [_outline(places[firsts[labels == label]], link) for label in range(len(order))]


def _in_space(places: np.ndarray) -> np.ndarray:
    longitude, latitude = np.radians(places).T
    across = np.cos(latitude)
    return RADIUS * np.column_stack([across * np.cos(longitude), across * np.sin(longitude), np.sin(latitude)])


def _outline(places: np.ndarray, link: float) -> shapely.Geometry:
    """Discs round the sites, with the gaps between them closed, drawn on a local plane."""
    centre = np.array([places[0, 0], places[:, 1].mean()])
    scale = DEGREE * np.array([np.cos(np.radians(centre[1])), 1])
    offsets = ((places - centre + 180) % 360 - 180) * scale
    discs = shapely.buffer(shapely.points(offsets), 1.2 * link, quad_segs=4)
    closed = shapely.union_all(discs).buffer(-0.6 * link, quad_segs=4)
    return shapely.transform(closed.simplify(link / 30), lambda points: points / scale + centre)
