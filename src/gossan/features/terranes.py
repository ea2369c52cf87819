"""Outlines round clusters of sites, anywhere on Earth."""

from collections.abc import Iterable

import numpy as np
import shapely
from scipy.spatial import KDTree
from sklearn.cluster import DBSCAN

RADIUS = 6_371_000.0
DEGREE = np.radians(RADIUS)
FEWEST_SITES = 3
SHORTEST_LINK, LONGEST_LINK = 1_000.0, 50_000.0


def usual_link(groups: Iterable[np.ndarray]) -> float:
    """Twice the usual distance, in metres, from a site to the second nearest of its group, given in degrees."""
    points = [_in_space(np.unique(places, axis=0)) for places in groups]
    gaps = [KDTree(each).query(each, [FEWEST_SITES])[0] for each in points if len(each) >= FEWEST_SITES]
    return float(np.clip(2 * np.median(np.concatenate(gaps)), SHORTEST_LINK, LONGEST_LINK)) if gaps else SHORTEST_LINK


def terranes(places: np.ndarray, link: float) -> tuple[np.ndarray, list[shapely.Geometry]]:
    """Each site's terrane, or -1 for a stray, and the terranes' outlines in degrees, from most sites to fewest."""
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
