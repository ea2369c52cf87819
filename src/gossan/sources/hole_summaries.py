"""Grid what each drillhole found. No layer counts holes, and by default no cell's evidence is from its own."""

import math
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, TypedDict

import numpy as np
import polars as pl

from gossan.config.drillholes import HoleSummaries
from gossan.datasets.drillholes import Drillholes
from gossan.datasets.drillholes.holes import called
from gossan.datasets.geometry import transformer
from gossan.errors import InputError, suggestion
from gossan.features.intervals import Intervals, basement_depths, best_intercepts, shares
from gossan.features.inverse_distance import declustered, sample_spacing
from gossan.sources.drillholes import load
from gossan.sources.layers import Gridder, Samples, from_around, interpolated, layer_name
from gossan.sources.protocol import Reading, Source
from gossan.store.layers import Layer
from gossan.store.manifest import Gate

PROBABILITY = "_probability"


class HoleSummary(NamedTuple):
    part: str  # of its layer's name
    description: str
    values: np.ndarray  # one for each collar
    units: str | None = None
    quantity: str | None = None


class RadiusFit(TypedDict, total=False):
    radius: float  # metres


def read(source: Source[HoleSummaries], folder: Path) -> Reading:
    """There is no file to read: the holes have passed their own gate."""
    settings = source.settings
    notes = [["holes", settings.drillholes], *([["predictions", settings.core_grades]] if settings.core_grades else [])]
    return Reading(gate=Gate(edge="source", subject=source.name, checks=[]), facts={"notes": notes})


def gridders(source: Source[HoleSummaries], folder: Path, fit: dict[str, RadiusFit]) -> list[Gridder]:
    settings = source.settings
    place = f"'sources.{source.name}'"
    holes = _holes(source, place)
    positions = np.column_stack(
        source.grid.positions(*transformer(holes.crs, source.grid.crs).transform(*holes.collars["x", "y"].to_numpy().T))
    )
    predictions = _predictions(source)
    kinds = {
        "assays": _assayed(holes, settings, place),
        "predictions": predicted(holes, predictions, settings),
        "basement": _basement(holes, settings, place),
        "rocks": _rocks(holes, settings, place),
    }
    on_grid = source.grid.whole.holds(*positions.T)
    made: list[Gridder] = []
    for kind, summaries in kinds.items():
        if found := [each for each in summaries if not np.isnan(each.values[on_grid]).all()]:
            made += _gridders(source, positions, found, fit.setdefault(kind, {}))
    if not made:
        remedy = "Check the holes' 'crs'. They need assays, or logs with 'cover' or 'rocks' named here."
        raise InputError(place, f"no hole of {settings.drillholes} on the grid has anything to summarise", remedy)
    return made


def _gridders(
    source: Source[HoleSummaries], positions: np.ndarray, summaries: list[HoleSummary], fit: RadiusFit
) -> Iterator[Gridder]:
    settings = source.settings
    grid = source.grid
    values = np.column_stack([each.values for each in summaries])
    logarithms = summaries[0].units == "ppm"
    reach = math.ceil(settings.radius / grid.cell) if settings.radius else max(grid.whole.shape) // 2
    exclusion = max(settings.exclusion / grid.cell, 2)
    known = ~np.isnan(values).all(axis=1) & grid.whole.padded(max(reach, math.ceil(4 * exclusion))).holds(*positions.T)
    by_cell = declustered(positions[known], np.log(values[known]) if logarithms else values[known], exclusion=2)
    samples = Samples(*by_cell, logarithms)
    if "radius" not in fit:
        # The spacing of prospects, not of the holes within one.
        spacing = sample_spacing(declustered(*by_cell, exclusion)[0])
        fit["radius"] = settings.radius or round(min(max(spacing, exclusion), reach) * grid.cell, 1)
    layers = [
        Layer(
            layer_name(source.name, each.part),
            source.name,
            settings.drillholes,
            each.description,
            "gridded",
            each.units,
            each.quantity,
        )
        for each in summaries
    ]
    if layers[0].quantity in {getattr(each, "quantity", None) or "" for each in source.project.sources.values()}:
        layers = [replace(layer, role="auxiliary") for layer in layers]  # a map of the cover is the better guide to it
    if settings.targeted:
        yield from_around(layers, samples, fit["radius"] / grid.cell, exclusion)
        layers = [replace(layer, role="auxiliary") for layer in layers]
    yield interpolated(layers, samples, fit["radius"] / grid.cell)


def _holes(source: Source[HoleSummaries], place: str) -> Drillholes:
    settings = source.settings
    if settings.drillholes not in source.readings:
        raise InputError(place, f"needs {settings.drillholes}, which could not be read", "Mend that first.")
    holes = load(source, settings.drillholes)
    if not holes.crs:
        cause = f"the holes of {settings.drillholes} are in a local grid, which has no place on the map"
        raise InputError(place, cause, "Give their collars in a known CRS.")
    return holes


def _predictions(source: Source[HoleSummaries]) -> pl.LazyFrame | None:
    """None as well in `gossan check`, which runs no job."""
    settings = source.settings
    file = source.staging / "core_grades" / str(settings.core_grades) / "intervals.parquet"
    return pl.scan_parquet(file, glob=False) if settings.core_grades and file.exists() else None


def _assayed(holes: Drillholes, settings: HoleSummaries, place: str) -> Iterator[HoleSummary]:
    intervals = _intervals(holes, holes.assays)
    for element in _chosen(settings.elements, holes.elements, place, "element that was assayed"):
        best = best_intercepts(intervals, holes.assays[element].to_numpy(), settings.intercept, len(holes.collars))
        yield HoleSummary(element, f"Best {settings.intercept:g} m of {element} in drillholes", best, "ppm")


def predicted(holes: Drillholes, predictions: pl.LazyFrame | None, settings: HoleSummaries) -> Iterator[HoleSummary]:
    """Metres unlike anything that the model was trained on say nothing."""
    if predictions is None:
        return
    familiar = predictions.filter(~pl.col("novel"), pl.col("hole").is_in(holes.collars["hole"].implode()))
    intervals = _intervals(holes, familiar.select("hole", "depth_from", "depth_to").collect())
    wanted = {element.casefold() for element in settings.elements or []}
    for column in predictions.collect_schema():
        if (element := column.removesuffix(PROBABILITY)) != column and (not wanted or element.casefold() in wanted):
            chance = familiar.select(column).collect().to_series().to_numpy()
            best = best_intercepts(intervals, chance, settings.intercept, len(holes.collars))
            description = f"Probability of {element}'s top class in the best {settings.intercept:g} m of scanned core"
            yield HoleSummary(f"{element}_predicted", description, best)


def _basement(holes: Drillholes, settings: HoleSummaries, place: str) -> Iterator[HoleSummary]:
    if not settings.cover:
        return
    rock = holes.lithology["rock"]
    collars = holes.collars
    is_cover = rock.is_in(_chosen(settings.cover, rock.unique().sort().to_list(), place, "rock that was logged"))
    depths = basement_depths(_intervals(holes, holes.lithology), is_cover.to_numpy(), len(collars))
    vertical = collars["z"].to_numpy() - holes.locate(collars["hole"], np.nan_to_num(depths))[:, 2]
    values = np.where(np.isnan(depths) | (vertical < 0), np.nan, vertical)
    yield HoleSummary("basement", "Depth to basement in drillholes", values, "m", "cover_thickness")


def _rocks(holes: Drillholes, settings: HoleSummaries, place: str) -> Iterator[HoleSummary]:
    rock = holes.lithology["rock"]
    for code in _chosen(settings.rocks, rock.unique().sort().to_list(), place, "rock that was logged"):
        share = shares(_intervals(holes, holes.lithology), (rock == code).to_numpy(), len(holes.collars))
        yield HoleSummary(f"{code}_share", f"Share of {code} in drillholes' logs", share)


def _intervals(holes: Drillholes, table: pl.DataFrame) -> Intervals:
    return Intervals.of(holes.rows(table["hole"]), table["depth_from"], table["depth_to"])


def _chosen(asked: list[str] | None, known: list[str], place: str, what: str) -> list[str]:
    """The known names that were asked for, or all of them if none was."""
    found = []
    for name in known if asked is None else asked:
        if not (alike := called(name, known)):
            raise InputError(place, f"'{name}' is no {what}", suggestion(name, known) if known else "Remove it.")
        found += alike
    return list(dict.fromkeys(found))
