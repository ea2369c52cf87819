"""Grid each medium's elements, on a logarithmic scale."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from gossan.config.geochem import Geochem
from gossan.config.sources import Polygons
from gossan.datasets.geochem.layout import Censor
from gossan.datasets.geochem.results import Results, meaning_of_zero
from gossan.errors import InputError, suggestion
from gossan.features.idw import sample_spacing
from gossan.features.kriging import Variogram, fit_variogram, krige
from gossan.grid import Window
from gossan.sources.geochem.reading import margin
from gossan.sources.geochem.sites import Reducer
from gossan.sources.geochem.targeting import is_targeted
from gossan.sources.layers import Gridder, layer_name
from gossan.sources.protocol import Fit, Source
from gossan.sources.scattered import Samples, from_around, interpolated
from gossan.store.files import read_json, write_json
from gossan.store.layers import Layer

STORED = ("positions", "values")


class Medium(NamedTuple):
    """The origin of a gridder's first layers, one for each element."""

    stem: str  # of the layers' names
    elements: list[str]
    samples: Samples  # logarithms of ppm


def gridders(source: Source[Geochem], folder: Path, fit: Fit) -> list[Gridder]:
    name = source.name
    settings = source.settings
    geology = source.readings.get(settings.geology or "")
    inputs = [folder.name, fit, geology and geology.name]
    reduced = source.cache.folder(inputs, partial(_reduce, source, settings, folder, fit))
    plan = read_json(reduced / "plan.json")
    fit |= plan["fit"]
    if not plan["media"]:
        raise InputError(settings.path, "has no result on the grid", "Check its units, 'elements' and 'crs'.")
    made = []
    for n, (medium, elements) in enumerate(plan["media"].items()):
        samples = Samples(*(np.load(reduced / f"{n}.{field}.npy") for field in STORED))
        part = medium if len(plan["media"]) > 1 else ""
        layers = [
            Layer(
                layer_name(name, part, element),
                name,
                settings.path,
                f"{element} in {name} {part}".strip(),
                "gridded",
                "ppm",
            )
            for element in elements
        ]
        origin = Medium(layer_name(name, part), elements, samples)
        radius = fit["radius"][medium] / source.grid.cell
        if is_targeted(source, settings, medium, elements, samples, fit):
            made.append(from_around(layers, samples, radius, max(settings.exclusion / source.grid.cell, 2)))
            layers = [replace(layer, role="auxiliary") for layer in layers]
        if settings.gridding == "kriging":
            made.append(_kriging(layers, origin, radius, fit.setdefault("variograms", {})))
        else:
            made.append(interpolated(layers, samples, radius, origin))
    return made


def _kriging(layers: list[Layer], medium: Medium, radius: float, fitted: dict[str, Any]) -> Gridder:
    samples = medium.samples
    for layer, values in zip(layers, samples.values.T, strict=True):
        if layer.name not in fitted:
            fitted[layer.name] = fit_variogram(samples.positions, values, radius)._asdict()
    variograms = [Variogram(**fitted[layer.name]) for layer in layers]
    variances = [
        replace(
            layer,
            name=f"{layer.name}_variance",
            description=f"Kriging variance of the natural logarithm of {layer.description}",
            role="auxiliary",
            units=None,
        )
        for layer in layers
    ]
    compute = partial(_kriged, samples, variograms, radius)
    return Gridder(
        layers + variances, lambda window: [samples.near(window, radius), radius, variograms], compute, medium
    )


def _reduce(source: Source, settings: Geochem, folder: Path, fit: dict[str, Any], out: Path) -> None:
    grid, results = source.grid, Results.load(folder)
    reducer = Reducer(settings, results, grid, _geology(source, settings))
    if "zeros" not in fit:
        fit["zeros"] = settings.zeros or meaning_of_zero(read_json(folder / "reading.json")["facts"]["elements"])
    media = pl.Series([batch.medium for batch in results.batches], dtype=pl.Categorical)
    by_medium: dict[str, dict[str, pl.DataFrame]] = defaultdict(dict)
    for element, found in results.by_element():
        if fit["zeros"] == "missing":
            found = found.filter(pl.col("censor") != Censor.ZERO)
        for (medium,), own in found.with_columns(medium=media[found["batch"]]).group_by("medium"):
            if own["ppm"].count() and grid.whole.holds(own["x"].to_numpy(), own["y"].to_numpy()).any():
                by_medium[medium][element] = reducer.cells(
                    element, own, fit.setdefault("elements", {}).setdefault(f"{medium} {element}", {})
                )
    for n, medium in enumerate(sorted(by_medium)):
        samples = _side_by_side(list(by_medium[medium].values()))
        for field in STORED:
            np.save(out / f"{n}.{field}.npy", getattr(samples, field))
        if medium not in (radii := fit.setdefault("radius", {})):
            spacing = min(max(sample_spacing(samples.positions), 3), margin(settings, grid))
            radii[medium] = settings.radius or round(spacing * grid.cell, 1)
    fit["elements"] = dict(sorted(fit.get("elements", {}).items()))
    write_json(
        out / "plan.json", {"fit": fit, "media": {medium: list(by_medium[medium]) for medium in sorted(by_medium)}}
    )


def _side_by_side(elements: list[pl.DataFrame]) -> Samples:
    places = elements[0].drop("value")
    for cells in elements[1:]:
        places = pl.concat([places, cells.drop("value").join(places, "cell", "anti")])
    places = places.sort("cell")
    values = np.full((len(places), len(elements)), np.nan, np.float32)
    for column, cells in zip(values.T, elements, strict=True):
        column[places["cell"].search_sorted(cells["cell"]).to_numpy()] = cells["value"].to_numpy()
    return Samples(places["x", "y"].to_numpy().astype(float), values)


def _geology(source: Source, settings: Geochem) -> Callable[[np.ndarray], np.ndarray] | None:
    """A look-up of the unit under each position, from the source that `geology` names."""
    if not settings.geology:
        return None
    maps = [
        name
        for name, each in source.project.sources.items()
        if (isinstance(each, Polygons) and each.column) or getattr(each, "categorical", None)
    ]
    if settings.geology not in maps:
        remedy = (
            suggestion(settings.geology, maps) if maps else "Add polygons with a 'column', or a categorical raster."
        )
        raise InputError(settings.path, f"its 'geology', '{settings.geology}', is not a source of units", remedy)
    grid = source.grid
    units = source.neighbours[settings.geology]()[0]

    def units_at(xy: np.ndarray) -> np.ndarray:
        found, on_grid = np.full(len(xy), np.nan), np.flatnonzero(grid.whole.holds(*xy.T))
        cells = grid.cells(*xy[on_grid].T)
        for tile, which in grid.by_tile(cells).items():
            found[on_grid[which]] = next(iter(units.compute(tile)))[grid.local(cells[which], tile)]
        return found

    return units_at


def _kriged(samples: Samples, variograms: list[Variogram], radius: float, window: Window) -> Iterator[np.ndarray]:
    (positions, values, _), variances = samples.near(window, radius), []
    for own, variogram in zip(values.T, variograms, strict=True):
        estimate, variance = krige(positions, own, variogram, window, radius)
        variances.append(variance)
        yield np.exp(estimate)
    yield from variances
