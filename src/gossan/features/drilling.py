"""Desurveying and compositing, for tables of drillholes. Columns are named as `read_drillholes` names them."""

from __future__ import annotations

import math
from collections.abc import Sequence

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from gossan.errors import listing
from gossan.features import intervals
from gossan.features.intervals import PER_METRE, STRETCH, Intervals, Traces

DEPTHS = ["depth_from", "depth_to"]
DEEPEST = STRETCH / PER_METRE


def desurvey(table: pd.DataFrame, collars: gpd.GeoDataFrame, surveys: pd.DataFrame | None = None) -> gpd.GeoDataFrame:
    """Place depths down drillholes in space, by minimum curvature.

    A hole is straight above its first station and below its last, and vertical if it has none.

    Parameters
    ----------
    table : DataFrame
        With `hole`, and either `depth` or `depth_from` and `depth_to`, in metres. An interval is placed at its middle.
    collars : GeoDataFrame
        With `hole`, and points in metres. Elevations are the points' own, or a column `z`.
    surveys : DataFrame, optional
        With `hole`, `depth`, `azimuth` in degrees from the grid's north, and `dip` in degrees, negative downwards.

    Returns
    -------
    GeoDataFrame
        The table, with points in three dimensions in the collars' CRS.

    References
    ----------
    Sawaryn and Thorogood (2005), SPE Drilling & Completion 20, 24-36.

    Examples
    --------
    >>> import geopandas as gpd
    >>> import pandas as pd
    >>> from gossan import features
    >>> collars = gpd.GeoDataFrame({"hole": ["A"]}, geometry=gpd.points_from_xy([1000], [2000], [300]), crs=28354)
    >>> surveys = pd.DataFrame({"hole": ["A"], "depth": [0], "azimuth": [90], "dip": [-60]})
    >>> placed = features.desurvey(pd.DataFrame({"hole": ["A"], "depth": [100]}), collars, surveys)
    >>> placed.get_coordinates(include_z=True).round(1)
            x       y      z
    0  1050.0  2000.0  213.4
    """
    if collars.crs and not (collars.crs.is_projected and collars.crs.axis_info[0].unit_conversion_factor == 1):
        raise ValueError("The collars need a projected CRS in metres: use to_crs.")
    names = pd.Index(collars["hole"])
    if names.has_duplicates:
        raise ValueError(f"Some holes have several collars: {listing(names[names.duplicated()].unique())}.")
    places = collars.geometry
    tops = np.column_stack([places.x, places.y, collars.get("z", places.z)])
    if not np.isfinite(tops).all():
        raise ValueError("Every collar needs a place and an elevation: give points with z, or a column 'z'.")
    if surveys is None:
        surveys = pd.DataFrame(columns=["hole", "depth", "azimuth", "dip"])
    azimuth, dip = surveys[["azimuth", "dip"]].to_numpy(float).T
    if not (np.isfinite(azimuth) & (np.abs(dip) <= 90)).all():
        raise ValueError("Every survey needs an azimuth, and a dip from -90 to 90 degrees.")
    stations = _depths(surveys, ["depth"])[:, 0]
    traces = Traces.of(tops, _collar_rows(names, surveys), stations, intervals.directions(azimuth, dip))
    depths = _depths(table, ["depth"] if "depth" in table else DEPTHS).mean(axis=1)
    points = shapely.points(traces.at(_collar_rows(names, table), depths))
    placed = gpd.GeoDataFrame(pd.DataFrame(table).drop(columns="geometry", errors="ignore"), geometry=points)
    placed.attrs = dict(table.attrs)
    return placed.set_crs(collars.crs) if collars.crs else placed


def composite(
    table: pd.DataFrame, length: float, columns: Sequence[str] | None = None, least: float = 0.5
) -> pd.DataFrame:
    """Regular intervals, counted from each collar: the length-weighted mean of numbers, and the main class of text.

    A gap is not a zero: a mean is over the length that has values.

    Parameters
    ----------
    table : DataFrame
        With `hole`, `depth_from` and `depth_to`, in metres. Its intervals must not overlap.
    length : float
        Metres in each composite.
    columns : list of str, optional
        Default: all the others, but for geometry. Use `desurvey` to place the composites.
    least : float
        The share of a composite that must have values. With less, its value is a gap.

    Returns
    -------
    DataFrame
        With `hole`, `depth_from`, `depth_to`, and each column in its own unit.

    References
    ----------
    Rossi and Deutsch (2014), Mineral Resource Estimation, chapter 5.

    Examples
    --------
    >>> import pandas as pd
    >>> from gossan import features
    >>> assays = pd.DataFrame({"hole": "A", "depth_from": [0, 1.5], "depth_to": [1.5, 4], "Cu": [100, 500]})
    >>> features.composite(assays, 2)
      hole  depth_from  depth_to     Cu
    0    A         0.0       2.0  200.0
    1    A         2.0       4.0  500.0
    """
    if not 0.001 <= length < math.inf:
        raise ValueError(f"The length must be a millimetre or more, not {length}.")
    holes, names = table["hole"].factorize(sort=True)
    logged = Intervals.of(holes, *_depths(table, DEPTHS).T)
    ordered = logged.take(np.argsort(logged.start))
    if (holes < 0).any() or (logged.end <= logged.start).any():
        raise ValueError("Every interval needs a hole, and a 'depth_to' beyond its 'depth_from'.")
    if len(crossed := np.unique(ordered.holes[1:][ordered.start[1:] < ordered.end[:-1]])):
        raise ValueError(f"Intervals overlap in {listing(names[crossed])}. `read_drillholes` resolves overlaps.")
    bins = intervals.regular_bins(logged, length)
    made = pd.DataFrame({"hole": names[bins.holes], "depth_from": bins.depth_from, "depth_to": bins.depth_to})
    chosen = table[list(columns)] if columns else table.drop(columns=made.columns).select_dtypes(exclude="geometry")
    numbers = chosen.select_dtypes("number")
    means = intervals.average(logged, numbers.to_numpy(float, na_value=np.nan), bins, least)
    made = made.join(pd.DataFrame(means, columns=numbers.columns))
    for name in chosen.columns.difference(numbers.columns, sort=False):
        made[name] = _main_class(logged, chosen[name], bins, least)
    made.attrs = dict(table.attrs)
    return made


def _main_class(logged: Intervals, classes: pd.Series, bins: Intervals, least: float) -> pd.Series:
    codes, names = classes.factorize(sort=True)
    rows, bin_rows, metres = intervals.shared(logged.take(codes >= 0), bins)
    parts = pd.DataFrame({"bin": bin_rows, "code": codes[codes >= 0][rows], "metres": metres})
    totals = parts.groupby(["bin", "code"], as_index=False).sum()
    main = totals.sort_values("metres", ascending=False, kind="stable").drop_duplicates("bin")
    enough = np.bincount(bin_rows, metres, len(bins.start)) >= least * bins.lengths - 1e-9
    return pd.Series(names[main["code"]], main["bin"]).reindex(range(len(enough))).where(enough)


def _depths(table: pd.DataFrame, columns: list[str]) -> np.ndarray:
    depths = table[columns].to_numpy(float, na_value=np.nan)
    if not ((depths >= 0) & (depths < DEEPEST)).all():
        raise ValueError(f"Every {' and '.join(columns)} must be a number of metres down the hole.")
    return depths


def _collar_rows(names: pd.Index, table: pd.DataFrame) -> np.ndarray:
    rows = names.get_indexer(table["hole"])
    if (rows < 0).any():
        raise ValueError(f"Some holes have no collar: {listing(table['hole'][rows < 0].unique())}.")
    return rows
