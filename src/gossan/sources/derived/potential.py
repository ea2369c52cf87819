"""Fourier filters. They run once on a whole source, at its own resolution, and are then resampled by tile."""

import datetime
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
import rasterio

from gossan.config.sources import Measured
from gossan.datasets.rasters import Band, open_bands
from gossan.errors import InputError
from gossan.features.geomagnetism import LAST_YEAR, Direction, field_direction, grid_bearing
from gossan.features.potential import Gradient, Spectrum, reduced_by_parts
from gossan.grid import Grid, Window
from gossan.sources.derived.parents import CONTINUOUS, Derivation, Parent, child, quantities
from gossan.sources.layers import Gridder, Surface
from gossan.sources.warp import coarser, warp
from gossan.store.arrays import Arrays
from gossan.store.cache import Cache
from gossan.store.fingerprints import fingerprint
from gossan.store.layers import Layer, Role

MOST_PIXELS, FEWEST_ACROSS = 40_000_000, 8
LEAST_MARGIN, WIDEST_MARGIN = 64, 500_000  # pixels, and metres
READ_AT_ONCE = 1024  # pixels a side
CONTINUATION = 10  # cells or pixels, whichever are larger
EPOCH = datetime.date(2000, 1, 1)
SURVEY_YEARS = (1950, 1975, LAST_YEAR)  # when an undated survey may have been flown
STEADY = 2.5  # degrees from its direction at the epoch, within which the field has stayed
ONE_DIRECTION, MOST_DIRECTIONS = 500_000, 5  # metres, over which the field turns by about 5°; and along a side
PER_KM = np.float32(1000)


@dataclass
class Field:
    """What the filters share, made when the first of them asks."""

    measured: Spectrum
    directions: list[list[Direction]]
    height: float

    @cached_property
    def spectrum(self) -> Spectrum:
        return reduced_by_parts(self.measured, self.directions) if self.directions else self.measured

    @cached_property
    def gradient(self) -> Gradient:
        return self.spectrum.rolled_off().gradient()

    def analytic_signal(self) -> np.ndarray:
        """Of the field as measured, so that it stands where remanence or a low latitude spoils the reduction."""
        gradient = self.measured.rolled_off().gradient() if self.directions else self.gradient
        return gradient.analytic_signal() * PER_KM


class Filter(NamedTuple):
    title: str
    apply: Callable[[Field], np.ndarray]
    units: str  # `{}` is the field's unit
    default: tuple[str, ...] = ()
    suits: tuple[str, ...] = (CONTINUOUS,)
    role: Role = "derived"


TOTAL, MAGNETIC, GRAVITY = quantities("magnetic"), quantities("magnetic", "magnetic_rtp"), quantities("gravity")
FILTERS = {
    "analytic_signal": Filter("Analytic signal", Field.analytic_signal, "{}/km", MAGNETIC),
    "rtp": Filter("Reduction to the pole", lambda f: f.spectrum.field(), "{}", TOTAL, TOTAL, "field"),
    "upward": Filter("Upward continuation", lambda f: f.spectrum.upward(f.height), "{}"),
    "residual": Filter("Residual", lambda f: f.spectrum.residual(f.height), "{}", GRAVITY),
    "vertical_derivative": Filter("Vertical derivative", lambda f: f.gradient.down * PER_KM, "{}/km", MAGNETIC),
    "horizontal_derivative": Filter(
        "Total horizontal derivative", lambda f: f.gradient.horizontal() * PER_KM, "{}/km", GRAVITY
    ),
    "tilt": Filter("Tilt", lambda f: f.gradient.tilt(), "degrees", MAGNETIC),
}


class Plan(NamedTuple):
    """With the source's content, all that the filtered grids depend on."""

    grid: Grid
    filters: list[str]
    directions: list[list[Direction]]
    height: float


@dataclass
class Filtered:
    """The filtered grids as workers see them. `bands` is filled before any tile is made."""

    arrays: Arrays
    parent: Layer
    count: int
    bands: list[Band] = field(default_factory=list)

    def compute(self, window: Window) -> list[np.ndarray]:
        if not self.bands:
            return [np.full(window.shape, np.nan, np.float32)] * self.count
        gaps = self.arrays.read(self.parent.array, window) * 0
        return [warp(band, self.arrays.grid, window) + gaps for band in self.bands]


def filters(parent: Parent) -> Iterator[Gridder]:
    return (_gridder(parent, each.layers[0], each.origin) for each in parent.gridders if each.origin)


def _gridder(parent: Parent, layer: Layer, surface: Surface) -> Gridder:
    source, settings, names = parent.source, parent.settings, [name for name in parent.chosen if name in FILTERS]
    grid = _working_grid(surface, source.grid)
    reduced = settings.quantity == "magnetic" and names != ["analytic_signal"] and _is_filterable(grid)
    directions = _directions(parent.name, settings, grid) if reduced else []
    plan = Plan(grid, names, directions, settings.continuation or CONTINUATION * max(grid.cell, source.grid.cell))
    parent.frozen(layer.name)["summary"] = _summary(plan)
    key, filtered = fingerprint("filters", surface.content, plan), Filtered(source.arrays, layer, len(names))
    source.cache.find(key)  # so that it is kept by a run that has no need of it

    def prepare() -> None:
        filtered.bands = _bands(source.cache, key, surface, plan) if _is_filterable(grid) else []

    def inputs(window: Window) -> object:
        return key, source.ledger.digests(layer.array, window)

    return Gridder([_layer(layer, name) for name in names], inputs, filtered.compute, reads=[layer], prepare=prepare)


def _layer(parent: Layer, name: str) -> Layer:
    own = FILTERS[name]
    units = own.units.format(parent.units or "").replace("/", "/" if parent.units else "per ") or None
    return child(parent, name, f"{parent.name}_{name}", f"{own.title} of {parent.name}", units, own.role)


def _working_grid(surface: Surface, grid: Grid) -> Grid:
    """The source's own pixels, as far as they lie in or around the project's grid, and no more than the limit."""
    pixel, (x, y) = surface.pixel, surface.corner
    margin = min(max(max(grid.whole.shape) * grid.cell / 4, LEAST_MARGIN * pixel), WIDEST_MARGIN)
    west, north = grid.west - margin, grid.north + margin
    height, width = (math.ceil((side * grid.cell + 2 * margin) / pixel) + 1 for side in grid.whole.shape)
    around = Grid(grid.crs, pixel, west - (west - x) % pixel, north + (y - north) % pixel, height, width, READ_AT_ONCE)
    extent, _ = surface.on(around)
    west, _, _, north = around.bounds(extent)
    own = replace(around, west=west, north=north, height=extent.height, width=extent.width)
    return coarser(own, max(math.ceil(math.sqrt(own.height * own.width / MOST_PIXELS)), 1))


def _is_filterable(grid: Grid) -> bool:
    return min(grid.whole.shape) >= FEWEST_ACROSS


def _directions(source: str, settings: Measured, grid: Grid) -> list[list[Direction]]:
    """The field's direction at the grid's middle, or, if it is wide, at rows of places from edge to edge."""
    west, south, east, north = grid.bounds(grid.whole)
    if settings.inclination is not None:
        bearing = grid_bearing(grid.crs, (west + east) / 2, (south + north) / 2, settings.declination or 0)
        return [[Direction(settings.inclination, bearing)]]
    xs = _places(west, east)
    ys = _places(north, south)
    if settings.date:
        return [[field_direction(grid.crs, x, y, settings.date) for x in xs] for y in ys]
    return [[_undated_direction(source, grid.crs, x, y) for x in xs] for y in ys]


def _undated_direction(source: str, crs: str, x: float, y: float) -> Direction:
    """Known only where the field has hardly turned since airborne surveys began."""
    direction = field_direction(crs, x, y, EPOCH)
    turn = max(direction.angle_to(field_direction(crs, x, y, datetime.date(year, 1, 1))) for year in SURVEY_YEARS)
    if turn > STEADY:
        cause = f"has no 'date', and reduction to the pole needs one, since the field here has turned by {turn:.1f}°"
        remedy = "Add the year of the survey, such as 'date: 1994', or its 'inclination' and 'declination'."
        raise InputError(f"'sources.{source}'", cause, remedy)
    return direction


def _places(start: float, end: float) -> list[float]:
    count = min(math.ceil(abs(end - start) / ONE_DIRECTION), MOST_DIRECTIONS)
    return np.linspace(start, end, count).tolist() if count > 1 else [(start + end) / 2]


def _summary(plan: Plan) -> str:
    if not _is_filterable(plan.grid):
        return f"under {FEWEST_ACROSS} pixels across, so too small to filter"
    words = [f"filtered on {plan.grid.width:,} by {plan.grid.height:,} pixels of {round(plan.grid.cell, 1):,g} m"]
    if plan.directions:
        for name, angles in zip(Direction._fields, np.reshape(plan.directions, (-1, 2)).T, strict=True):
            words.append(f"{name} " + " to ".join(f"{angle:.1f}°" for angle in sorted({min(angles), max(angles)})))
    if {"upward", "residual"} & set(plan.filters):
        words.append(f"continued upward by {plan.height:,.0f} m")
    return "; ".join(words)


def _bands(cache: Cache, key: str, surface: Surface, plan: Plan) -> list[Band]:
    folder = cache.folder(key, lambda folder: _filter(surface, plan, folder / "filtered.tif"))
    return open_bands(folder / "filtered.tif", folder, plan.grid.crs, nodata=[])


def _filter(surface: Surface, plan: Plan, file: Path) -> None:
    grid = plan.grid
    shared = Field(Spectrum.of(_whole(surface, grid), (grid.cell, grid.cell)), plan.directions, plan.height)
    layout = grid.width, grid.height, len(plan.filters), grid.crs, rasterio.Affine(*grid.transform), "float32"
    with rasterio.open(file, "w", "GTiff", *layout, tiled=True, interleave="band", bigtiff="yes") as out:
        for band, name in enumerate(plan.filters, 1):
            out.write(FILTERS[name].apply(shared), band)


def _whole(surface: Surface, grid: Grid) -> np.ndarray:
    values, (_, compute) = np.empty(grid.whole.shape, np.float32), surface.on(grid)
    for tile in grid.tiles():
        (values[tile.within(grid.whole)],) = compute(tile)
    return values


DERIVATIONS = {name: Derivation(filters, each.suits, each.default) for name, each in FILTERS.items()}
