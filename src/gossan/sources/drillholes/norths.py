"""Turn azimuths from grid, geographic or magnetic north to the north of the CRS that holes are worked in."""

import re
from datetime import date

import numpy as np
import polars as pl

from gossan.datasets.geometry import transformer
from gossan.errors import InputError, listing
from gossan.features.geomagnetism import DEGREES, FIRST_YEAR, LAST_YEAR, declinations
from gossan.sources.drillholes.intake import Intake
from gossan.sources.drillholes.joining import Collared

LIKELY_YEARS = range(1950, LAST_YEAR, 15)  # of a hole with no date
NEGLIGIBLE = 0.5  # degrees of error in a hole's direction, which is under 1 m in 100 m


def from_working_north(intake: Intake, collared: Collared, table: str, stations: pl.DataFrame) -> pl.DataFrame:
    collars = collared.table.select("hole", "x", "y", "grid", "geographic", "usual_north", drilled="date")[
        stations["collar"]
    ]
    north = stations["north"].fill_null(collars["usual_north"])
    turn = np.where(north == "grid", collars["grid"], collars["geographic"])
    if (magnetic := (north == "magnetic") & (stations["dip"].abs() < 90)).any():
        added = _declinations(intake, collared.crs, table, collars.hstack(stations["date", "dip"]).filter(magnetic))
        turn[magnetic] += added
        span = " to ".join(dict.fromkeys(f"{degrees:+.1f}" for degrees in (added.min(), added.max())))
        intake.notes.append(
            ("azimuths", f"{magnetic.sum():,} in the {table} are magnetic, and are turned by {span} degrees")
        )
    return stations.with_columns(pl.col("azimuth") + turn)


def _declinations(intake: Intake, crs: str | None, table: str, stations: pl.DataFrame) -> np.ndarray:
    """In the year of each station's date, or else of its collar's, or else `surveyed`."""
    settings = intake.settings
    path = getattr(settings, table).path
    if settings.declination is not None:
        return np.full(len(stations), settings.declination)
    if not crs:
        remedy = "Add 'declination' to the source: the degrees clockwise from the grid's north to magnetic north."
        raise InputError(path, "has magnetic azimuths, on a local grid", remedy)
    longitude, latitude = transformer(crs, DEGREES).transform(*stations["x", "y"].to_numpy().T)
    years = _years(stations["date"]).fill_null(_years(stations["drilled"])).fill_null(settings.surveyed or 0).to_numpy()
    found = np.zeros(len(stations))
    for year in np.unique(years[years > 0]):
        own = years == year
        found[own] = declinations(longitude[own], latitude[own], date(year, 7, 1))
    if (undated := years == 0).any():
        possible = np.array(
            [declinations(longitude[undated], latitude[undated], date(year, 7, 1)) for year in LIKELY_YEARS]
        )
        found[undated] = (possible.min(axis=0) + possible.max(axis=0)) / 2
        error = np.ptp(possible, axis=0) / 2 * np.cos(np.radians(stations["dip"].to_numpy()[undated]))
        if holes := stations["hole"].filter(undated).filter(error > NEGLIGIBLE).unique(maintain_order=True).to_list():
            cause = f"has magnetic azimuths with no date in {listing(holes, 5)}, where magnetic north has moved"
            remedy = (
                "Name the column of dates, as in columns: {date: NAME}, or add the year to the source as 'surveyed'."
            )
            raise InputError(path, cause, remedy)
    return found


def _years(dates: pl.Series) -> pl.Series:
    return dates.replace_strict(
        {each: _year(each) for each in dates.drop_nulls().unique()}, default=None, return_dtype=pl.Int64
    )


def _year(text: str) -> int | None:
    """Only the year matters, so the order of day and month does not. Databases put 1900 for an unknown date."""
    import pandas as pd

    text = text.removesuffix(".0")
    if re.fullmatch(r"\d{5}(\.\d+)?", text):  # a spreadsheet's count of days
        year = int(FIRST_YEAR + float(text) / 365.25)
    else:
        year = pd.to_datetime(text, format="mixed", errors="coerce").year
    if year > LAST_YEAR and str(year) not in text:  # as in 3/7/65
        year -= 100
    return year if FIRST_YEAR < year <= LAST_YEAR else None
