"""The projected CRS, in metres, that holes are worked in."""

import numpy as np
from pyproj import CRS, Proj
from pyproj.crs import CoordinateOperation, ProjectedCRS
from pyproj.crs.coordinate_operation import StereographicConversion, UTMConversion

from gossan.datasets.crs import transformer

WORLD = "EPSG:4326"
ZONE_REACH = 9  # degrees from a zone's meridian, where its scale is still within about 1%
STRAY = 15  # degrees, since one zone is often used for a whole state
WORST_SCALE = 0.05


def is_metric(crs: CRS) -> bool:
    return crs.is_projected and crs.axis_info[0].unit_conversion_factor == 1


def possible(crs: CRS, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Which coordinates lie on Earth, and anywhere near the ground that their CRS is for. Two zeros are a gap."""
    stated = (x != 0) | (y != 0)
    if crs.is_geographic:
        return stated & (abs(x) <= 360) & (abs(y) <= 90)
    longitude, latitude = transformer(crs.srs, WORLD).transform(x, y)
    west, south, east, north = crs.area_of_use.bounds if crs.area_of_use else (-180, -90, 180, 90)
    half = ((east - west) % 360 or 360) / 2
    with np.errstate(invalid="ignore"):
        across = abs(_wrapped(longitude - west - half)) <= half + STRAY
    return stated & across & (latitude >= south - STRAY) & (latitude <= north + STRAY)


def true_to_scale(crs: CRS, longitude: np.ndarray, latitude: np.ndarray) -> bool:
    """Whether a metre on the map is about a metre on the ground, as it is not in Web Mercator."""
    factors = Proj(crs).get_factors(_middle(longitude), np.median(latitude))
    return max(abs(factors.meridional_scale - 1), abs(factors.parallel_scale - 1)) < WORST_SCALE


def suited(datum: CRS, longitude: np.ndarray, latitude: np.ndarray) -> CRS:
    """The UTM zone of these places, or if they span several, a conformal map about their middle."""
    middle, parallel = _middle(longitude), float(np.median(latitude))
    zone = int((middle + 180) // 6) % 60 + 1
    conversion: CoordinateOperation
    if np.quantile(abs(_wrapped(longitude - (6 * zone - 183))), 0.98) <= ZONE_REACH and abs(parallel) < 84:
        conversion = UTMConversion(str(zone), "S" if parallel < 0 else "N")
    else:
        # Rounded, so that a new hole seldom moves the others.
        conversion = StereographicConversion(5 * round(parallel / 5), 5 * round(middle / 5))
    crs = ProjectedCRS(conversion, "unknown", geodetic_crs=datum.geodetic_crs)
    return CRS.from_epsg(code) if (code := crs.to_epsg()) else crs


def moved(own: CRS, working: CRS, x: np.ndarray, y: np.ndarray) -> dict[str, np.ndarray]:
    """Collars' `x` and `y` in the working CRS, and the bearings there of their `grid` and `geographic` norths."""
    longitude, latitude = transformer(own.srs, WORLD).transform(x, y)
    from_world, project = transformer(WORLD, working.srs).transform, transformer(own.srs, working.srs).transform
    geographic = _bearing(from_world(longitude, latitude), from_world(longitude, latitude + 1e-4))
    if own == working:
        return {"x": x, "y": y, "grid": np.zeros(len(x)), "geographic": geographic}
    east, up = project(x, y)
    ahead = project(x, y + 1) if own.is_projected else _along_zone(own, working, x, y)
    return {"x": east, "y": up, "grid": _bearing((east, up), ahead), "geographic": geographic}


def _along_zone(own: CRS, working: CRS, longitude: np.ndarray, latitude: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A step towards grid north in each place's own UTM zone."""
    parallel = np.radians(latitude)
    lean = np.tan(np.radians(longitude % 6 - 3)) * np.sin(parallel)
    return transformer(own.srs, working.srs).transform(longitude + 1e-4 * lean / np.cos(parallel), latitude + 1e-4)


def _bearing(start: tuple[np.ndarray, np.ndarray], end: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
    with np.errstate(invalid="ignore"):
        return np.degrees(np.arctan2(end[0] - start[0], end[1] - start[1]))


def _middle(longitude: np.ndarray) -> float:
    """A median that holds across the antimeridian."""
    mean = np.angle(np.exp(1j * np.radians(longitude)).mean(), deg=True)
    return float(_wrapped(mean + np.median(_wrapped(longitude - mean))))


def _wrapped(degrees: np.ndarray) -> np.ndarray:
    return (degrees + 180) % 360 - 180
