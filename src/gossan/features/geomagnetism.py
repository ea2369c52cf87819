"""The direction of the Earth's field, from the International Geomagnetic Reference Field."""

import math
from datetime import date, datetime
from typing import NamedTuple

import numpy as np
from pyproj import CRS, Geod

from gossan.datasets.geometry import transformer
from gossan.errors import InputError

FIRST_YEAR = 1900  # that IGRF-14 covers
LAST_YEAR = 2029
DEGREES = "EPSG:4326"


class Direction(NamedTuple):
    """Degrees: inclination down from the horizontal, and declination clockwise from the grid's north."""

    inclination: float
    declination: float

    def angle_to(self, other: "Direction") -> float:
        one = math.radians(self.inclination)
        two = math.radians(other.inclination)
        apart = math.radians(self.declination - other.declination)
        cosine = math.sin(one) * math.sin(two) + math.cos(one) * math.cos(two) * math.cos(apart)
        return math.degrees(math.acos(min(cosine, 1)))


def field_direction(crs: str, x: float, y: float, day: date) -> Direction:
    """The main field's direction at sea level, at a place given in a grid's CRS."""
    longitude, latitude = transformer(crs, DEGREES).transform(x, y)
    east, north, up = (part.item() for part in _field(longitude, latitude, day))
    inclination = math.degrees(math.atan2(-up, math.hypot(east, north)))
    return Direction(inclination, grid_bearing(crs, x, y, math.degrees(math.atan2(east, north))))


def declinations(longitude: np.ndarray, latitude: np.ndarray, day: date) -> np.ndarray:
    """Degrees clockwise from true north. Places are rounded to 10 km or so, so that an archive has few."""
    places, which = np.unique(np.round(longitude, 1) + 1j * np.round(latitude, 1), return_inverse=True)
    east, north, _ = _field(places.real, places.imag, day)
    return np.degrees(np.arctan2(east, north))[which]


def grid_bearing(crs: str, x: float, y: float, bearing: float) -> float:
    """Turn degrees from true north, such as a published declination, into degrees from the grid's north."""
    if CRS(crs).is_geographic:
        return bearing
    here = transformer(crs, DEGREES).transform(x, y)
    ahead = Geod(ellps="WGS84").fwd(*here, bearing, 10)[:2]
    (x0, x1), (y0, y1) = transformer(DEGREES, crs).transform([here[0], ahead[0]], [here[1], ahead[1]])
    return math.degrees(math.atan2(x1 - x0, y1 - y0))


def _field(longitude: float | np.ndarray, latitude: float | np.ndarray, day: date) -> list[np.ndarray]:
    """Its east, north and up parts at sea level."""
    from ppigrf import igrf

    if not FIRST_YEAR <= day.year <= LAST_YEAR:
        remedy = f"Give a date from {FIRST_YEAR} to {LAST_YEAR}, or the field's inclination and declination."
        raise InputError(day, "is not covered by the reference field", remedy)
    return [part[0] for part in igrf(longitude, latitude, 0, datetime(day.year, day.month, day.day))]
