"""Turn azimuths from grid, geographic or magnetic north to the north of the CRS that holes are worked in."""

from datetime import date

import numpy as np
import polars as pl

from gossan.datasets.crs import transformer
from gossan.errors import InputError
from gossan.features.geomagnetism import DEGREES, declinations
from gossan.sources.drillholes.intake import Intake
from gossan.sources.drillholes.joining import Collared


def from_working_north(intake: Intake, collared: Collared, table: str, stations: pl.DataFrame) -> pl.DataFrame:
    collars = collared.table.select("x", "y", "grid", "geographic", "usual_north")[stations["collar"]]
    north = stations["north"].fill_null(collars["usual_north"])
    turn = np.where(north == "grid", collars["grid"], collars["geographic"])
    if (magnetic := (north == "magnetic") & (stations["dip"].abs() < 90)).any():
        turn[magnetic] += (added := _declinations(intake, collared.crs, table, collars.filter(magnetic)))
        span = " to ".join(dict.fromkeys(f"{degrees:+.1f}" for degrees in (added.min(), added.max())))
        intake.notes.append(
            ("azimuths", f"{magnetic.sum():,} in the {table} are magnetic, and are turned by {span} degrees")
        )
    return stations.with_columns(pl.col("azimuth") + turn)


def _declinations(intake: Intake, crs: str | None, table: str, collars: pl.DataFrame) -> np.ndarray:
    settings = intake.settings
    if settings.declination is not None:
        return np.full(len(collars), settings.declination)
    if not crs:
        remedy = "Add 'declination' to the source: the degrees clockwise from the grid's north to magnetic north."
        raise InputError(getattr(settings, table).path, "has magnetic azimuths, on a local grid", remedy)
    longitude, latitude = transformer(crs, DEGREES).transform(*collars["x", "y"].to_numpy().T)
    return declinations(longitude, latitude, date(settings.surveyed, 7, 1))
