"""Fourier filters, the shape of the ground, and ratios of radioelements and of satellite bands.

Filters run once on a whole source, at its own resolution, and are then resampled by tile.
"""

import datetime
import math
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import rasterio

from gossan.config.sources import Measured, Raster
from gossan.datasets.rasters import Band, georeferenced, open_bands
from gossan.errors import InputError, listing, suggestion
from gossan.features.filters import (
    PotentialField,
    analytic_signal,
    horizontal_derivative,
    per_km,
    residual,
    tilt,
    upward_continuation,
    vertical_derivative,
)
from gossan.features.geomagnetism import LAST_YEAR, Direction, field_direction, grid_bearing
from gossan.features.surface import RADIOMETRIC, SPECTRAL, fit_floor, metres_in, ratio, ratio_units, roughness, slope
from gossan.grid import Grid, Window
from gossan.sources.derived.parents import CONTINUOUS, Derivation, Parent, child, from_surroundings, quantities
from gossan.sources.layers import Gridder, NativeSurface, from_cube, layer_name
from gossan.sources.warp import coarser, warp
from gossan.store.arrays import Arrays
from gossan.store.cache import Cache
from gossan.store.fingerprints import fingerprint
from gossan.store.layers import Layer, Role

if TYPE_CHECKING:
    import xarray as xr

MOST_PIXELS = 40_000_000
FEWEST_ACROSS = 8
LEAST_MARGIN = 64  # pixels
WIDEST_MARGIN = 500_000  # metres
READ_AT_ONCE = 1024  # pixels a side
CONTINUATION = 10  # cells or pixels, whichever are larger
EPOCH = datetime.date(2000, 1, 1)
SURVEY_YEARS = (1950, 1975, LAST_YEAR)  # when an undated survey may have been flown
MOST_DRIFT = 2.5  # degrees from its direction at the epoch, within which the field has stayed
ONE_DIRECTION = 500_000  # metres, over which the field turns by about 5°
MOST_DIRECTIONS = 5  # along a side

WIDEST_STEP = 128  # cells
PATCHES = 6  # along a side
PATCH = 32  # cells
RATIOS = {"radiometrics": RADIOMETRIC, **SPECTRAL}
PACKED = SPECTRAL.keys() - {"aster"}
BRIGHTEST_FLOOR = 10  # a tenth of a reflectance of 100 per cent
ELEMENTS = {"K": "k|pot|potassium|kperc|kpct", "Th": "e?th(ppm)?|tho|thorium", "U": "e?u(ppm)?|ura|uranium"}


class Filter(NamedTuple):
    title: str
    apply: Callable[[PotentialField, float], "xr.DataArray"]  # given the height of continuation
    units: Callable[[str | None], str | None]  # from the field's
    default: tuple[str, ...] = ()
    suits: tuple[str, ...] = (CONTINUOUS,)
    role: Role = "derived"


def _same(units: str | None) -> str | None:
    return units


TOTAL = quantities("magnetic")
MAGNETIC = quantities("magnetic", "magnetic_rtp")
GRAVITY = quantities("gravity")
FILTERS = {
    "analytic_signal": Filter("Analytic signal", lambda field, _: analytic_signal(field), per_km, MAGNETIC),
    "rtp": Filter("Reduction to the pole", lambda field, _: field.to_xarray(), _same, TOTAL, TOTAL, "field"),
    "upward": Filter("Upward continuation", upward_continuation, _same),
    "residual": Filter("Residual", residual, _same, GRAVITY),
    "vertical_derivative": Filter("Vertical derivative", lambda field, _: vertical_derivative(field), per_km, MAGNETIC),
    "horizontal_derivative": Filter(
        "Total horizontal derivative", lambda field, _: horizontal_derivative(field), per_km, GRAVITY
    ),
    "tilt": Filter("Tilt", lambda field, _: tilt(field), lambda _: "degrees", MAGNETIC),
}


class FilterPlan(NamedTuple):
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
    return (_filter_gridder(parent, each.layers[0], each.origin) for each in parent.gridders if each.origin)


def _filter_gridder(parent: Parent, layer: Layer, surface: NativeSurface) -> Gridder:
    source = parent.source
    settings = parent.settings
    names = [name for name in parent.chosen if name in FILTERS]
    grid = _working_grid(surface, source.grid)
    reduced = settings.quantity == "magnetic" and names != ["analytic_signal"] and _is_filterable(grid)
    directions = _directions(parent.name, settings, grid) if reduced else []
    plan = FilterPlan(grid, names, directions, settings.continuation or CONTINUATION * max(grid.cell, source.grid.cell))
    parent.frozen(layer.name)["summary"] = _summary(plan)
    key = fingerprint("filters", surface.content, plan)
    filtered = Filtered(source.arrays, layer, len(names))
    source.cache.find(key)  # so that it is kept by a run that has no need of it

    def prepare() -> None:
        filtered.bands = _filtered_bands(source.cache, key, surface, plan) if _is_filterable(grid) else []

    def inputs(window: Window) -> object:
        return key, source.ledger.digests(layer.array, window)

    return Gridder(
        [_filter_layer(layer, name) for name in names], inputs, filtered.compute, reads=[layer], prepare=prepare
    )


def _filter_layer(parent: Layer, name: str) -> Layer:
    own = FILTERS[name]
    units = own.units(parent.units)
    return child(parent, name, f"{parent.name}_{name}", f"{own.title} of {parent.name}", units, own.role)


def _working_grid(surface: NativeSurface, grid: Grid) -> Grid:
    """The source's own pixels, as far as they lie in or around the project's grid, and no more than the limit."""
    pixel = surface.pixel
    x, y = surface.corner
    margin = min(max(max(grid.whole.shape) * grid.cell / 4, LEAST_MARGIN * pixel), WIDEST_MARGIN)
    west = grid.west - margin
    north = grid.north + margin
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
    if turn > MOST_DRIFT:
        cause = f"has no 'date', and reduction to the pole needs one, since the field here has turned by {turn:.1f}°"
        remedy = "Add the year of the survey, such as 'date: 1994', or its 'inclination' and 'declination'."
        raise InputError(f"'sources.{source}'", cause, remedy)
    return direction


def _places(start: float, end: float) -> list[float]:
    count = min(math.ceil(abs(end - start) / ONE_DIRECTION), MOST_DIRECTIONS)
    return np.linspace(start, end, count).tolist() if count > 1 else [(start + end) / 2]


def _summary(plan: FilterPlan) -> str:
    if not _is_filterable(plan.grid):
        return f"under {FEWEST_ACROSS} pixels across, so too small to filter"
    words = [f"filtered on {plan.grid.width:,} by {plan.grid.height:,} pixels of {round(plan.grid.cell, 1):,g} m"]
    if plan.directions:
        for name, angles in zip(Direction._fields, np.reshape(plan.directions, (-1, 2)).T, strict=True):
            words.append(f"{name} " + " to ".join(f"{angle:.1f}°" for angle in sorted({min(angles), max(angles)})))
    if {"upward", "residual"} & set(plan.filters):
        words.append(f"continued upward by {plan.height:,.0f} m")
    return "; ".join(words)


def _filtered_bands(cache: Cache, key: str, surface: NativeSurface, plan: FilterPlan) -> list[Band]:
    folder = cache.folder(key, lambda folder: _filter(surface, plan, folder / "filtered.tif"))
    return open_bands(folder / "filtered.tif", folder, plan.grid.crs, nodata=[])


def _filter(surface: NativeSurface, plan: FilterPlan, file: Path) -> None:
    grid = plan.grid
    shared = PotentialField(_whole(surface, grid), plan.directions)
    layout = grid.width, grid.height, len(plan.filters), grid.crs, rasterio.Affine(*grid.transform), "float32"
    with rasterio.open(file, "w", "GTiff", *layout, tiled=True, interleave="band", bigtiff="yes") as out:
        for band, name in enumerate(plan.filters, 1):
            out.write(FILTERS[name].apply(shared, plan.height).to_numpy(), band)


def _whole(surface: NativeSurface, grid: Grid) -> "xr.DataArray":
    values = np.empty(grid.whole.shape, np.float32)
    _, compute = surface.on(grid)
    for tile in grid.tiles():
        (values[tile.within(grid.whole)],) = compute(tile)
    return georeferenced(values, rasterio.Affine(*grid.transform), grid.crs)


def relief(name: str, parent: Parent) -> Iterator[Gridder]:
    cell = parent.source.grid.cell
    for gridder in parent.gridders:
        (layer,) = gridder.layers
        # Between a coarser source's pixels there is only interpolation to measure.
        step = int(np.clip(round(gridder.origin.pixel / cell), 1, WIDEST_STEP)) if gridder.origin else 1
        metres = metres_in(layer.units)
        units = "degrees" if name == "slope" else "m"
        made = child(layer, name, f"{layer.name}_{name}", f"{name.capitalize()} of {layer.name}", units)
        yield from_surroundings(gridder, [made], step, _relief, name, metres, cell, step)


def _relief(elevation: np.ndarray, name: str, metres: float, cell: float, step: int) -> np.ndarray:
    elevation = elevation * np.float32(metres)
    return slope(elevation, cell, step) if name == "slope" else roughness(elevation, step)


def band_ratios(parent: Parent) -> Iterator[Gridder]:
    """Those of the quantity's ratios whose bands are there."""
    ratios = RATIOS[parent.settings.quantity]
    needed = sorted({band for pair in ratios.values() for band in pair})
    found = _bands(parent, needed)
    possible = {name: pair for name, pair in ratios.items() if found.keys() >= set(pair)}
    if not possible and (len(parent.gridders) > 1 or "ratios" in (parent.settings.derive or [])):
        remedy = f"Add 'bands', such as {{{needed[0]}: ...}}, with any of: {listing(_parts(parent))}; or 'derive: []'."
        raise InputError(parent.settings.path, f"does not show which of its layers are {listing(needed)}", remedy)
    for name, pair in possible.items():
        above, below = (found[band] for band in pair)
        reads = [*above.layers, *below.layers]
        title = " over ".join(layer.name for layer in reads)
        units = ratio_units(*(layer.units for layer in reads))
        layer = child(reads[0], "ratios", f"{parent.name}_{name}", title, units)
        frozen = parent.frozen(layer.name)
        frozen["floor"] = frozen.get("floor") or fit_floor(_sample(below, parent.source.grid))
        _require_reflectance(parent, frozen["floor"])
        frozen["summary"] = f"{title}, which counts for at least {frozen['floor']:.3g}"
        yield from_cube(parent.source.ledger, [layer], reads, _ratio, frozen["floor"])


def _require_reflectance(parent: Parent, floor: float) -> None:
    """Landsat and Sentinel-2 store reflectance with an offset that differs by product, and changes every ratio."""
    settings = parent.settings
    packed = isinstance(settings, Raster) and settings.quantity in PACKED and floor > BRIGHTEST_FLOOR
    if packed and settings.scale is None and settings.offset is None:
        remedy = (
            "Add 'scale' and 'offset' from the product's metadata: 0.0000275 and -0.2 for Landsat Collection 2 "
            "Level-2, or 0.0001 and -0.1 for Sentinel-2 since baseline 04.00."
        )
        raise InputError(settings.path, "holds stored numbers, not reflectances, so its ratios are unknown", remedy)


def _ratio(floor: float, stack: np.ndarray) -> list[np.ndarray]:
    return [ratio(stack[0], stack[1], floor)]


def _parts(parent: Parent) -> dict[str, Gridder]:
    """The source's layers, by what their names add to the source's."""
    return {each.layers[0].name.removeprefix(parent.name).removeprefix("_"): each for each in parent.gridders}


def _bands(parent: Parent, needed: list[str]) -> dict[str, Gridder]:
    parts = _parts(parent)
    path = parent.settings.path
    found = dict[str, Gridder]()
    for band in parent.settings.bands.keys() - needed:
        raise InputError(path, f"its 'bands' has '{band}', which no ratio uses", suggestion(band, needed))
    for band in needed:
        if stated := parent.settings.bands.get(band):
            ending = layer_name("", stated).casefold()
            exact = [part for part in parts if f"_{part}".casefold() == ending]
            if not (matches := exact or [part for part in parts if part.casefold().endswith(ending)]):
                raise InputError(path, f"has no band or file '{stated}'", suggestion(stated, parts))
        else:
            matches = [part for part in parts if _named_in(part) == [band]]
        if len(matches) > 1:
            raise InputError(path, f"any of {listing(matches)} could be {band}", f"Name one under 'bands: {band}'.")
        if matches:
            found[band] = parts[matches[0]]
    return found


def _named_in(part: str) -> list[str]:
    """The bands that a name mentions. A bare number is a place in a stack, which may skip bands."""
    words = partial(re.findall, string=part.replace("_", " "), flags=re.IGNORECASE)
    elements = [element for element, spellings in ELEMENTS.items() if words(rf"\b(?:{spellings})\b")]
    return elements + [f"B{number}" for number in words(r"\bb(?:and)? ?0?(\d+)\b")]


def _sample(gridder: Gridder, grid: Grid) -> np.ndarray:
    """Patches from across a layer, the same whatever the tile size."""
    extent = gridder.origin.on(grid)[0] if gridder.origin else grid.whole
    tops = np.linspace(extent.top, max(extent.bottom - PATCH, extent.top), PATCHES, dtype=int).tolist()
    lefts = np.linspace(extent.left, max(extent.right - PATCH, extent.left), PATCHES, dtype=int).tolist()
    return np.ravel([list(gridder.compute(Window(top, left, PATCH, PATCH))) for top in tops for left in lefts])


DERIVATIONS = {
    **{name: Derivation(filters, each.suits, each.default) for name, each in FILTERS.items()},
    "slope": Derivation(partial(relief, "slope"), (CONTINUOUS,), quantities("elevation")),
    "roughness": Derivation(partial(relief, "roughness"), (CONTINUOUS,), quantities("elevation")),
    "ratios": Derivation(band_ratios, quantities(*RATIOS), quantities(*RATIOS)),
}
