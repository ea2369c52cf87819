"""An invented terrane with a planted mineral system: copper where faults cut the margins of granite."""

from dataclasses import dataclass

import numpy as np
import shapely
from rasterio import Affine
from rasterio.features import rasterize
from scipy.ndimage import distance_transform_edt, gaussian_filter, map_coordinates

CRS = "EPSG:28354"
WEST, NORTH, CELL = 400_000, 6_700_000, 100
SHAPE = (480, 640)
TRANSFORM = Affine(CELL, 0, WEST, 0, -CELL, NORTH)
UNITS = ["Sandstone", "Shale", "Basalt", "Limestone", "Granite"]
GRANITE = UNITS.index("Granite")


@dataclass(frozen=True)
class Terrane:
    units: np.ndarray  # indexes into UNITS
    faults: np.ndarray
    favourability: np.ndarray
    alteration: np.ndarray  # around every ore body, found or not
    known_deposits: np.ndarray


def invent(rng: np.random.Generator) -> Terrane:
    rows, columns = np.indices(SHAPE)
    folded = (rows + 0.6 * columns + 45 * noise(rng, 45)) / 70
    granite = noise(rng, 24) > 0.95
    units = np.where(granite, GRANITE, folded.astype(int) % GRANITE).astype(np.uint8)
    faults = wandering_lines(rng, [*rng.normal(50, 8, 30), *rng.normal(135, 10, 14)])
    to_fault = distance_transform_edt(rasterize(faults, SHAPE, transform=TRANSFORM) == 0)
    to_margin = distance_transform_edt(granite) + distance_transform_edt(~granite)
    favourability = np.exp(-to_fault / 7 - to_margin / 10) + 0.004
    bodies = rng.choice(units.size, 130, replace=False, p=(favourability**1.5 / (favourability**1.5).sum()).ravel())
    sizes = np.bincount(bodies, rng.lognormal(0, 0.6, len(bodies)), units.size).reshape(SHAPE)
    alteration = gaussian_filter(sizes, 5) * 2 * np.pi * 5**2
    row, column = np.unravel_index(bodies[:80], SHAPE)
    return Terrane(units, faults, favourability, alteration, coordinates(column + 0.5, row + 0.5))


def noise(rng: np.random.Generator, cells: float) -> np.ndarray:
    """A smooth random field of unit variance."""
    field = gaussian_filter(rng.standard_normal(SHAPE), cells, mode="wrap")
    return (field - field.mean()) / field.std()


def scatter(rng: np.random.Generator, count: int) -> np.ndarray:
    return coordinates(rng.uniform(0, SHAPE[1], count), rng.uniform(0, SHAPE[0], count))


def wandering_lines(rng: np.random.Generator, strikes: list[float]) -> np.ndarray:
    headings = np.radians(np.array(strikes)[:, None] + rng.normal(0, 3, (len(strikes), 24)).cumsum(axis=1))
    steps = np.stack([np.sin(headings), np.cos(headings)], axis=-1) * rng.uniform(500, 1500, (len(strikes), 1, 1))
    paths = steps.cumsum(axis=1)
    return shapely.linestrings(paths - paths.mean(axis=1, keepdims=True) + scatter(rng, len(strikes))[:, None])


def coordinates(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    return np.column_stack([WEST + x * CELL, NORTH - y * CELL])


def value_at(field: np.ndarray, places: np.ndarray) -> np.ndarray:
    positions = [(NORTH - places[:, 1]) / CELL - 0.5, (places[:, 0] - WEST) / CELL - 0.5]
    return map_coordinates(field, positions, order=1, mode="nearest")
