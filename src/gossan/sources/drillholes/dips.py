"""Which sign of dip is down, where a table does not say."""

import numpy as np
import polars as pl
from scipy.spatial import KDTree

from gossan.errors import InputError, listing
from gossan.sources.drillholes.intake import FILE

MOST_UPWARD = 0.4  # with more of the drilling than this on the other side, the sign is anyone's guess
SHALLOW = 15.0  # degrees; dips that are mostly less may be measured from the vertical
FLAT, STEEP = 30.0, 55.0  # degrees; few holes from the surface are flatter than the first, and most pass the second
FAN, FAN_HOLES = 10.0, 4  # metres within which so many collars are one set-up of a rig
OVERHEAD = 20.0  # metres by which a collar must stand higher than it is far, to show that another is beneath the ground
SAY = "Say which way is down, beside its path: dips: negative_down, positive_down, always_down or from_vertical."


def convention(path: str, stations: pl.DataFrame, collars: pl.DataFrame) -> str:
    """Most drilling goes down. Each hole votes with its steepness, since flat ones say little."""
    holes = stations.group_by(FILE, "collar").agg(pl.col("dip").median()).sort("collar", FILE)
    rise = np.sin(np.radians(holes["dip"].to_numpy()))
    positive = rise[rise > 0].sum() / max(abs(rise).sum(), 1e-9)
    if cause := _unclear(holes, positive) or _implausible(holes, collars, positive > 0.5):
        raise InputError(path, cause, SAY)
    return "positive_down" if positive > 0.5 else "negative_down"


def _unclear(holes: pl.DataFrame, positive: float) -> str | None:
    dips = holes["dip"].to_numpy()
    if {-1, 1} <= set(holes.group_by(FILE).agg(pl.col("dip").median().sign())["dip"]):
        return "has some files whose dips are positive and some whose dips are negative"
    if dips.min() >= 0 and np.median(dips) < SHALLOW:
        return f"has dips near {np.median(dips):.0f} degrees, which could be from the vertical or the horizontal"
    if MOST_UPWARD < positive < 1 - MOST_UPWARD:
        return f"has {(dips > 0).sum():,} holes with positive dips and {(dips < 0).sum():,} with negative ones"
    return None


def _implausible(holes: pl.DataFrame, collars: pl.DataFrame, positive_down: bool) -> str | None:
    """Only drilling from underground can go steeply up, and there the vote may be won by the holes that do."""
    down, rows = holes["dip"].to_numpy() * (1 if positive_down else -1), holes["collar"].to_numpy()
    xyz = collars["x", "y", "z"].to_numpy()
    tree = KDTree(xyz[:, :2])
    in_fan = np.isfinite(tree.query(xyz[rows, :2], [FAN_HOLES], distance_upper_bound=FAN)[0][:, 0])
    if positive_down and in_fan.mean() > 0.5 and (down < FLAT).mean() > 0.2:
        return "has fans of holes, as from underground, whose mostly positive dips could go up or down"
    rising = rows[(down <= -STEEP) & ~(in_fan & (abs(down) < FLAT).any())]
    if skyward := collars["hole"].gather(rising[~_is_beneath_another(tree, xyz, rising)]).to_list():
        return f"has dips of both signs, by which {listing(skyward, 5)} would rise steeply from the surface"
    return None


def _is_beneath_another(tree: KDTree, xyz: np.ndarray, rows: np.ndarray) -> np.ndarray:
    distances, others = tree.query(xyz[rows, :2], range(1, min(len(xyz), 200) + 1))
    return (xyz[others, 2] - xyz[rows, 2:] > distances + OVERHEAD).any(axis=1)
