"""Choose the holes and the elements that a job learns from, and cut the holes into even composites."""

from dataclasses import replace
from itertools import compress

import numpy as np
import polars as pl

from gossan.config.block_models import BlockModel
from gossan.datasets.drillholes import Drillholes
from gossan.errors import InputError, suggestion
from gossan.features.intervals import Intervals, average, regular_bins, shared
from gossan.jobs.block_models.records import FEWEST_HOLES
from gossan.models.blocks.geometry import UNLOGGED, Composites

MOST_ROCKS, MOST_COMPOSITES = 200, 1_000_000
ENOUGH_COMPOSITES, SHORTEST, LONGEST = 25_000, 2, 10
USUAL_GRADES = 4
COMMODITIES = ("Cu", "Au", "Mo", "Zn", "Pb", "Ag", "Ni", "Co", "Li", "U", "Sn", "W", "Pt", "Pd", "Fe")


def logged_ends(holes: Drillholes) -> np.ndarray:
    """The x, y and z of the top of every logged interval, and then of every bottom."""
    logs = _intervals(holes, holes.lithology)
    return holes.trace(np.tile(logs.holes, 2), np.r_[logs.depth_from, logs.depth_to])


def near_extent(holes: Drillholes, extent: tuple[float, ...] | None) -> tuple[Drillholes, np.ndarray]:
    """Without the logs and assays of far holes, which would only dilute the validation; and a mask of the near ones.

    A hole is near if its collar or its log comes within half the extent's width of it. If no log does, all are.
    """
    near = np.ones(len(holes.collars), bool)
    if extent:
        low, high = np.array(extent[:2]), np.array(extent[3:5])
        xy = np.concatenate([holes.collars.select("x", "y").to_numpy(), logged_ends(holes)[:, :2]])
        logged = holes.rows(holes.lithology["hole"])
        close = np.maximum(low - xy, xy - high).max(axis=1) <= (high - low).max() / 2
        if (found := np.bincount(np.r_[: len(near), logged, logged], close) > 0)[logged].any():
            near = found
    lithology, assays = (table.filter(near[holes.rows(table["hole"])]) for table in (holes.lithology, holes.assays))
    return replace(holes, lithology=lithology, assays=assays), near


def composite(holes: Drillholes, job: BlockModel, where: str) -> tuple[Composites, float]:
    """The composites, whose points have no depth yet, and their length."""
    rocks, elements = _rocks(holes, job, where), _elements(holes, job, where)
    logs, assays = _intervals(holes, holes.lithology), _intervals(holes, holes.assays)
    length = _composite_length(logs, job, where)
    bins = regular_bins(Intervals(*map(np.concatenate, zip(logs, assays, strict=True))), length)
    labels = _labels(logs, holes.lithology["rock"].cast(pl.Enum(rocks)).to_physical().to_numpy(), len(rocks), bins)
    values = np.array([holes.assays[element].to_numpy() for element in elements]).reshape(len(elements), len(assays[0]))
    grades = average(assays, values.T, bins, least=0.5)
    filling = _filling(grades, bins.holes, elements, job, where)
    grades, elements = grades[:, filling], list(compress(elements, filling))
    samples = Composites(
        holes.trace(bins.holes, bins.depth_from + length / 2), bins.holes, labels, grades, rocks, elements
    )
    return samples.take(samples.logged | ~np.isnan(grades).all(axis=1)), length


def _intervals(holes: Drillholes, table: pl.DataFrame) -> Intervals:
    return Intervals.of(holes.rows(table["hole"]), table["depth_from"].to_numpy(), table["depth_to"].to_numpy())


def _rocks(holes: Drillholes, job: BlockModel, where: str) -> list[str]:
    rocks = holes.lithology["rock"].unique().sort().to_list()
    if not rocks:
        raise InputError(where, f"{job.drillholes} has no logged rock", "Add its 'lithology', or check 'ignore'.")
    if len(rocks) > MOST_ROCKS:
        cause = f"{job.drillholes} has {len(rocks):,} rock types, and the most is {MOST_ROCKS}"
        raise InputError(where, cause, "Set the lithology's 'column' to one of codes, not of descriptions.")
    return rocks


def _elements(holes: Drillholes, job: BlockModel, where: str) -> list[str]:
    """Those asked for, or else the usual commodities among those that are widely assayed."""
    spread = {name: holes.assays["hole"].filter(holes.assays[name].is_not_null()).n_unique() for name in holes.elements}
    usable = [name for name, count in spread.items() if count >= FEWEST_HOLES]
    if job.grades is None:
        wide = [name for name in usable if 4 * spread[name] >= max(spread.values())]
        return sorted(wide, key=lambda name: (*COMMODITIES, name).index(name))[:USUAL_GRADES]
    for name in job.grades:
        if name not in usable:
            cause = f"'{name}' is not assayed in {FEWEST_HOLES} or more holes of {job.drillholes}"
            raise InputError(where, cause, suggestion(name, usable) if usable else "Leave 'grades' out.")
    return list(dict.fromkeys(job.grades))


def _filling(grades: np.ndarray, holes: np.ndarray, elements: list[str], job: BlockModel, where: str) -> np.ndarray:
    """Which elements have composites in enough holes. Spot readings are too short to make any."""
    filling = np.array([len(np.unique(holes[~np.isnan(grade)])) >= FEWEST_HOLES for grade in grades.T], bool)
    if job.grades and not filling.all():
        cause = f"the assays of {elements[filling.argmin()]} fill half of a composite in under {FEWEST_HOLES} holes"
        raise InputError(where, cause, "Lower 'composite', or leave it out of 'grades'.")
    return filling


def _composite_length(logs: Intervals, job: BlockModel, where: str) -> float:
    """Samples closer than this add time but no knowledge, since holes are much further apart."""
    metres = logs.lengths.sum()
    length = job.composite or float(np.clip(round(metres / ENOUGH_COMPOSITES), SHORTEST, LONGEST))
    if metres / length > MOST_COMPOSITES:
        cause = f"the logs make {metres / length:,.0f} composites, and the most is {MOST_COMPOSITES:,}"
        raise InputError(where, cause, "Raise 'composite', or keep fewer holes with 'where'.")
    return length


def _labels(logs: Intervals, codes: np.ndarray, rocks: int, bins: Intervals) -> np.ndarray:
    """The rock that fills most of each bin, if at least half of the bin is logged."""
    best, most = np.full(len(bins.start), UNLOGGED), np.zeros(len(bins.start))
    rows, bin_rows, metres = shared(logs, bins)
    for rock in range(rocks):
        filled = np.bincount(bin_rows, metres * (codes[rows] == rock), len(best))
        best[filled > most], most = rock, np.maximum(most, filled)
    return np.where(2 * np.bincount(bin_rows, metres, len(best)) >= bins.lengths - 1e-9, best, UNLOGGED)
