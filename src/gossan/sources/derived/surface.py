"""The shape of the ground, and ratios of radioelements and of satellite bands."""

import re
from collections.abc import Iterator
from functools import partial

import numpy as np

from gossan.config.sources import Raster
from gossan.errors import InputError, listing, suggestion
from gossan.features import terrain
from gossan.features.ratios import RADIOMETRIC, SPECTRAL, fit_floor, ratio
from gossan.grid import Grid, Window
from gossan.sources.derived.parents import CONTINUOUS, Derivation, Parent, child, from_surroundings, quantities
from gossan.sources.layers import Gridder, from_cube, layer_name

WIDEST_STEP = 128  # cells
FEET, FOOT = re.compile(r"ft|f(oo|ee)t", re.IGNORECASE), 0.3048
PATCHES, PATCH = 6, 32  # along a side, and cells
RATIOS = {"radiometrics": RADIOMETRIC, **SPECTRAL}
PACKED = SPECTRAL.keys() - {"aster"}
BRIGHTEST_FLOOR = 10  # a tenth of a reflectance of 100 per cent
ELEMENTS = {"K": "k|pot|potassium|kperc|kpct", "Th": "e?th(ppm)?|tho|thorium", "U": "e?u(ppm)?|ura|uranium"}


def relief(name: str, parent: Parent) -> Iterator[Gridder]:
    cell = parent.source.grid.cell
    for gridder in parent.gridders:
        (layer,) = gridder.layers
        # Between a coarser source's pixels there is only interpolation to measure.
        step = int(np.clip(round(gridder.origin.pixel / cell), 1, WIDEST_STEP)) if gridder.origin else 1
        metres = FOOT if FEET.search(layer.units or "") else 1.0
        units = "degrees" if name == "slope" else "m"
        made = child(layer, name, f"{layer.name}_{name}", f"{name.capitalize()} of {layer.name}", units)
        yield from_surroundings(gridder, [made], step, _relief, name, metres, cell, step)


def _relief(elevation: np.ndarray, name: str, metres: float, cell: float, step: int) -> np.ndarray:
    elevation = elevation * np.float32(metres)
    return terrain.slope(elevation, cell, step) if name == "slope" else terrain.roughness(elevation, step)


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
        title, units = " over ".join(layer.name for layer in reads), [layer.units or "" for layer in reads]
        layer = child(reads[0], "ratios", f"{parent.name}_{name}", title, "/".join(units) if all(units) else None)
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
    parts, path, found = _parts(parent), parent.settings.path, dict[str, Gridder]()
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
    "slope": Derivation(partial(relief, "slope"), (CONTINUOUS,), quantities("elevation")),
    "roughness": Derivation(partial(relief, "roughness"), (CONTINUOUS,), quantities("elevation")),
    "ratios": Derivation(band_ratios, quantities(*RATIOS), quantities(*RATIOS)),
}
