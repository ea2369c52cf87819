"""Drillholes as jobs see them, in metres and with no overlaps: their names, their tables and their working CRS."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache

import numpy as np
import polars as pl
from numpy.typing import ArrayLike
from pyproj import CRS, Proj
from pyproj.crs import CoordinateOperation, ProjectedCRS
from pyproj.crs.coordinate_operation import StereographicConversion, UTMConversion

from gossan.datasets.geometry import transformer
from gossan.datasets.notation import name_key, tidy

Spelling = Callable[[str], str]

INTERVAL = {"hole": pl.String, "depth_from": pl.Float64, "depth_to": pl.Float64}
DENSITY = {"density": pl.Float64}
PPM_IN = {"%": 1e4, "oz/t": 34.2857, "g/t": 1.0, "ppm": 1.0, "ppb": 1e-3}

WORLD = "EPSG:4326"
ZONE_REACH = 9  # degrees from a zone's meridian, where its scale is still within about 1%
BEYOND_AREA_OF_USE = 15  # degrees, since one zone is often used for a whole state
WORST_SCALE = 0.05


def as_written(name: str) -> str:
    return name


def by_parts(name: str) -> str:
    """Runs of letters and of digits, so that dd_12 is DD-12, but DD1-2 is not. A spreadsheet's 7.0 or 7 is 007."""
    name = name_key(tidy(name))
    if number := re.fullmatch(r"0*(\d+?)(\.0)?", name):
        return number[1]
    return re.sub(r"(?<!\d) | (?!\d)", "", re.sub(r"[\W_]+", " ", name))


def run_together(name: str) -> str:
    return by_parts(name).replace(" ", "")


def one_spelling(names: pl.Series, key: Spelling = name_key) -> pl.Series:
    """Each name in the commonest of its spellings."""
    counts = names.drop_nulls().alias("name").value_counts().sort("count", "name", descending=[True, False])
    commonest: dict[str, str] = {}
    return names.replace({name: commonest.setdefault(key(name), name) for name in counts["name"]})


def called(name: str, known: Sequence[str]) -> list[str]:
    """The known names that a setting means: the one that is written so, or else all that are spelt like it."""
    return [name] if name in known else [each for each in known if name_key(each) == name_key(name)]


class Register:
    """Each collar's identifiers: its name first, then others, such as an archive's number for it."""

    def __init__(self, *identifiers: Sequence[str | None]) -> None:
        self._identifiers = identifiers
        self._index = cache(self._indexed)

    def rows(self, names: Iterable[str | None], spellings: Sequence[Spelling]) -> list[int | None]:
        """The collar of each name, by the first spelling that fits any. If that fits several, it is none of them."""
        tries = [(spelling, which) for spelling in spellings for which in range(len(self._identifiers))]

        @cache
        def row(name: str | None) -> int | None:
            for spelling, which in tries if name else ():
                if (spelt := spelling(str(name))) in (index := self._index(spelling, which)):
                    return index[spelt]
            return None

        return [row(name) for name in names]

    def _indexed(self, spelling: Spelling, which: int) -> dict[str, int | None]:
        index: dict[str, int | None] = {}
        for row, name in enumerate(self._identifiers[which]):
            if name and (spelt := spelling(name)):
                index[spelt] = None if spelt in index else row
        return index


@dataclass(frozen=True)
class Drillholes:
    """Collars are sorted by name, and intervals by hole and depth."""

    crs: str | None  # projected, in metres; None for a local grid
    collars: pl.DataFrame  # hole, x, y, z and length
    assays: pl.DataFrame  # INTERVAL, and ppm of each element, which is null where it was not assayed
    lithology: pl.DataFrame  # INTERVAL and rock
    trace: Callable[[np.ndarray, np.ndarray], np.ndarray]  # x, y and z, from rows of `collars` and depths
    aliases: list[list[str | None]] = field(default_factory=list)  # the collars' other identifiers
    ignored: pl.DataFrame = field(default_factory=pl.DataFrame(schema=INTERVAL).clone)  # logged, but not as rock
    densities: pl.DataFrame = field(default_factory=pl.DataFrame(schema=INTERVAL | DENSITY).clone)  # in t/m³
    units: dict[str, str] = field(default_factory=dict)  # in which each element was mostly assayed

    @property
    def elements(self) -> list[str]:
        return [name for name in self.assays.columns if name not in INTERVAL]

    def rows(self, holes: Iterable[str]) -> np.ndarray:
        """Each hole's row in `collars`, which serves as its number in `features.intervals`."""
        names = pl.Series(holes, dtype=pl.String)
        return names.cast(pl.Enum(self.collars["hole"])).to_physical().to_numpy().astype(np.int64)

    def locate(self, holes: Iterable[str], depths: ArrayLike | pl.Series) -> np.ndarray:
        """The x, y and z at these depths in these holes, one row for each."""
        return self.trace(self.rows(holes), np.asarray(depths, float))

    def match(self, names: Iterable[str]) -> list[str | None]:
        """The collar's name for each: the same name, or else the only one that differs in case and punctuation."""
        own = self.collars["hole"].to_list()
        rows = Register(own, *self.aliases).rows(names, [as_written, by_parts, run_together])
        return [None if row is None else own[row] for row in rows]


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
        across = abs(_wrapped(longitude - west - half)) <= half + BEYOND_AREA_OF_USE
    return stated & across & (latitude >= south - BEYOND_AREA_OF_USE) & (latitude <= north + BEYOND_AREA_OF_USE)


def true_to_scale(crs: CRS, longitude: np.ndarray, latitude: np.ndarray) -> bool:
    """Whether a metre on the map is about a metre on the ground, as it is not in Web Mercator."""
    factors = Proj(crs).get_factors(_middle(longitude), np.median(latitude))
    return max(abs(factors.meridional_scale - 1), abs(factors.parallel_scale - 1)) < WORST_SCALE


def suited(datum: CRS, longitude: np.ndarray, latitude: np.ndarray) -> CRS:
    """The UTM zone of these places, or if they span several, a conformal map about their middle."""
    middle = _middle(longitude)
    parallel = float(np.median(latitude))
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
    from_world = transformer(WORLD, working.srs).transform
    project = transformer(own.srs, working.srs).transform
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
