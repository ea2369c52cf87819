"""What a block model knows before it learns anything: even composites, the ground, the blocks and the densities."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

import numpy as np
import polars as pl

from gossan.config.jobs import OTHER_ROCKS, BlockModel, Elevation
from gossan.datasets.drillholes import Drillholes
from gossan.datasets.drillholes.holes import called
from gossan.errors import InputError, listing, suggestion
from gossan.features.intervals import Intervals, average, regular_bins, shared
from gossan.jobs.block_models.deposit import EXPORTS, FEWEST_HOLES, STORE, TONNAGE, Deposit
from gossan.jobs.block_models.surface import check_datum, read_surface
from gossan.jobs.notes import write_note
from gossan.jobs.plans import HEAVY_STEP_BYTES, Plan
from gossan.jobs.protocol import Job
from gossan.models.blocks.geometry import UNLOGGED, BlockGrid, Composites
from gossan.sources.drillholes import load
from gossan.store.fingerprints import fingerprint, quantised
from gossan.store.manifest import Gate
from gossan.validations.gates import Rule, check

BYTES_PER_COMPOSITE = 8000  # roughly, in the trees of the folds
BYTES_PER_BLOCK = 20  # roughly, in the exports
MOST_BLOCKS = 100_000_000
MOST_ALONG = 10_000
MOST_COLUMNS = 4_000_000
MOST_ROCKS = 200
MOST_COMPOSITES = 1_000_000
ENOUGH_COMPOSITES = 25_000
SHORTEST = 2
LONGEST = 10
USUAL_GRADES = 4
COMMODITIES = ("Cu", "Au", "Mo", "Zn", "Pb", "Ag", "Ni", "Co", "Li", "U", "Sn", "W", "Pt", "Pd", "Fe")


def plan(job: Job[BlockModel]) -> Plan:
    settings = job.settings
    deposit = read_deposit(job)
    write_note(job.notes, deposit)
    samples = replace(deposit.samples, points=quantised(deposit.samples.points))
    layout = deposit.layout
    basis = fingerprint(settings.model, settings.folds, samples)
    return Plan(
        basis=basis,
        inputs=fingerprint(
            job.inputs.fingerprint(settings), quantised(deposit.tops), deposit.names, layout, deposit.crs
        ),
        files=["report.html", f"{STORE}/.zmetadata", TONNAGE, *(EXPORTS[kind] for kind in settings.exports)],
        published_fits=job.published_basis == basis,
        uses_gpu=settings.model.name == "mlp",
        heavy=max(len(samples) * BYTES_PER_COMPOSITE, layout.blocks * BYTES_PER_BLOCK) > HEAVY_STEP_BYTES,
        notes=_notes(deposit),
    )


def sample(jobs: Sequence[Job[BlockModel]]) -> None:
    """The training set is the composites, which `plan` has left, since the report needs them too."""


def _notes(deposit: Deposit) -> list[tuple[str, str]]:
    layout = deposit.layout
    samples = deposit.samples
    counts, size = (" x ".join(f"{n:g}" for n in each) for each in (layout.counts, layout.size))
    notes = [("Blocks", f"{counts}, of {size} m"), ("Composites", f"{len(samples):,}, of {deposit.composite:g} m")]
    return [*notes, ("Rock types", listing(samples.rocks)), ("Grades", listing(samples.elements) or "none")]


def read_deposit(job: Job[BlockModel]) -> Deposit:
    settings = job.settings
    where = f"block_models.{job.name}"
    holes, near = near_extent(load(job, settings.drillholes), settings.extent)
    samples, length = composite(holes, settings, where)
    drilled = logged_ends(holes)
    layout = _layout(settings, drilled, where)
    densities = _densities(settings, samples.rocks, where)
    job.gates.require(_drilling_gate(job, samples, layout, drilled))
    xyz = samples.points
    tops = _tops(holes, samples.holes, xyz)[near]
    surface = read_surface(job, holes.crs, tops)
    if surface.raster and isinstance(settings.surface, Elevation):
        check_datum(surface.raster, tops, settings.surface.path)
    samples = replace(samples, points=np.column_stack([xyz, surface.at(xyz[:, :2]) - xyz[:, 2]]))
    return Deposit(samples, length, holes.collars["hole"].to_list(), tops, layout, densities, holes.crs)


def _tops(holes: Drillholes, numbers: np.ndarray, xyz: np.ndarray) -> np.ndarray:
    """A hole drilled upwards shows that there is rock above its collar."""
    tops = holes.collars.select("x", "y", "z").to_numpy().copy()
    order = np.argsort(xyz[:, 2], kind="stable")
    higher = order[xyz[order, 2] > tops[numbers[order], 2]]
    tops[numbers[higher]] = xyz[higher]
    return tops


def _layout(settings: BlockModel, drilled: np.ndarray, where: str) -> BlockGrid:
    low, high = (
        (settings.extent[:3], settings.extent[3:]) if settings.extent else (drilled.min(axis=0), drilled.max(axis=0))
    )
    with np.errstate(over="ignore"):
        counts = np.ceil(np.subtract(high, low) / settings.size - 1e-6).clip(1)
    if counts.max() > MOST_ALONG or counts.prod() > MOST_BLOCKS or counts[:2].prod() > MOST_COLUMNS:
        limits = f"{MOST_BLOCKS:,} blocks, {MOST_COLUMNS:,} in plan and {MOST_ALONG:,} along an axis"
        cause = f"has {' x '.join(f'{count:,.6g}' for count in counts)} blocks, and the limits are {limits}"
        raise InputError(where, cause, "Raise 'size', or give a smaller 'extent'.")
    return BlockGrid.covering(low, high, settings.size) if settings.extent else BlockGrid.around(drilled, settings.size)


def _densities(settings: BlockModel, rocks: list[str], where: str) -> np.ndarray:
    stated: dict[str, float] = {}
    for name, density in settings.density.items():
        if name == OTHER_ROCKS:
            continue
        if not (meant := called(name, rocks)):
            raise InputError(where, f"'density' names '{name}', which is not logged", suggestion(name, rocks))
        if twice := [rock for rock in meant if stated.setdefault(rock, density) != density]:
            remedy = "Give one, or if they are two rocks, add match_case: true to the lithology."
            raise InputError(where, f"'density' has two values for '{twice[0]}'", remedy)
    if OTHER_ROCKS not in settings.density and (missing := [rock for rock in rocks if rock not in stated]):
        raise InputError(
            where, f"'density' lacks {listing(missing)}", f"Add them, or '{OTHER_ROCKS}' for all the rest."
        )
    return np.array([stated.get(rock) or settings.density[OTHER_ROCKS] for rock in rocks])


def _drilling_gate(job: Job[BlockModel], samples: Composites, layout: BlockGrid, drilled: np.ndarray) -> Gate:
    logged = samples.take(samples.logged)
    holes = len(np.unique(logged.holes))
    drilling = {
        "source": job.settings.drillholes,
        "holes": holes,
        "spare": len(logged) - holes,
        "rocks": len(np.unique(logged.labels)),
        "inside": int(layout.holds(logged.points).sum()),
        "span": np.r_[np.floor(drilled.min(axis=0)), np.ceil(drilled.max(axis=0))].astype(int).tolist(),
    }
    rules = [
        Rule(
            "holes",
            "enough holes are logged",
            f"Only {{holes}} holes of {{source}} are logged, and holding holes out needs {FEWEST_HOLES}. Add logs.",
            FEWEST_HOLES,
        ),
        Rule(
            "spare",
            "the logs are longer than one composite",
            "No hole of {source} is logged for more than one composite. Check the depths, or lower 'composite'.",
            1,
        ),
        Rule(
            "rocks",
            "the logs tell rocks apart",
            "The logs of {source} have only one rock type. Check the lithology's 'column' and 'ignore'.",
            2,
        ),
        Rule(
            "inside",
            "some logged rock lies inside the extent",
            "No logged rock lies inside the extent. The drilling spans {span}, as xmin, ymin, zmin, xmax, ymax, zmax.",
            1,
        ),
    ]
    return Gate(edge="training", subject=job.name, checks=check([drilling], rules))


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
        low = np.array(extent[:2])
        high = np.array(extent[3:5])
        xy = np.concatenate([holes.collars.select("x", "y").to_numpy(), logged_ends(holes)[:, :2]])
        logged = holes.rows(holes.lithology["hole"])
        close = np.maximum(low - xy, xy - high).max(axis=1) <= (high - low).max() / 2
        if (found := np.bincount(np.r_[: len(near), logged, logged], close) > 0)[logged].any():
            near = found
    lithology, assays = (table.filter(near[holes.rows(table["hole"])]) for table in (holes.lithology, holes.assays))
    return replace(holes, lithology=lithology, assays=assays), near


def composite(holes: Drillholes, settings: BlockModel, where: str) -> tuple[Composites, float]:
    """The composites, whose points have no depth yet, and their length."""
    rocks = _rocks(holes, settings, where)
    elements = _elements(holes, settings, where)
    logs = _intervals(holes, holes.lithology)
    assays = _intervals(holes, holes.assays)
    length = _composite_length(logs, settings, where)
    bins = regular_bins(Intervals(*map(np.concatenate, zip(logs, assays, strict=True))), length)
    labels = _labels(logs, holes.lithology["rock"].cast(pl.Enum(rocks)).to_physical().to_numpy(), len(rocks), bins)
    values = np.array([holes.assays[element].to_numpy() for element in elements]).reshape(len(elements), len(assays[0]))
    grades = average(assays, values.T, bins, least=0.5)
    filling = _filling(grades, bins.holes, elements, settings, where)
    grades = grades[:, filling]
    elements = list(compress(elements, filling))
    samples = Composites(
        holes.trace(bins.holes, bins.depth_from + length / 2), bins.holes, labels, grades, rocks, elements
    )
    return samples.take(samples.logged | ~np.isnan(grades).all(axis=1)), length


def _intervals(holes: Drillholes, table: pl.DataFrame) -> Intervals:
    return Intervals.of(holes.rows(table["hole"]), table["depth_from"].to_numpy(), table["depth_to"].to_numpy())


def _rocks(holes: Drillholes, settings: BlockModel, where: str) -> list[str]:
    rocks = holes.lithology["rock"].unique().sort().to_list()
    if not rocks:
        raise InputError(where, f"{settings.drillholes} has no logged rock", "Add its 'lithology', or check 'ignore'.")
    if len(rocks) > MOST_ROCKS:
        cause = f"{settings.drillholes} has {len(rocks):,} rock types, and the most is {MOST_ROCKS}"
        raise InputError(where, cause, "Set the lithology's 'column' to one of codes, not of descriptions.")
    return rocks


def _elements(holes: Drillholes, settings: BlockModel, where: str) -> list[str]:
    """Those asked for, or else the usual commodities among those that are widely assayed."""
    spread = {name: holes.assays["hole"].filter(holes.assays[name].is_not_null()).n_unique() for name in holes.elements}
    usable = [name for name, count in spread.items() if count >= FEWEST_HOLES]
    if settings.grades is None:
        wide = [name for name in usable if 4 * spread[name] >= max(spread.values())]
        return sorted(wide, key=lambda name: (*COMMODITIES, name).index(name))[:USUAL_GRADES]
    for name in settings.grades:
        if name not in usable:
            cause = f"'{name}' is not assayed in {FEWEST_HOLES} or more holes of {settings.drillholes}"
            raise InputError(where, cause, suggestion(name, usable) if usable else "Leave 'grades' out.")
    return list(dict.fromkeys(settings.grades))


def _filling(
    grades: np.ndarray, holes: np.ndarray, elements: list[str], settings: BlockModel, where: str
) -> np.ndarray:
    """Which elements have composites in enough holes. Spot readings are too short to make any."""
    filling = np.array([len(np.unique(holes[~np.isnan(grade)])) >= FEWEST_HOLES for grade in grades.T], bool)
    if settings.grades and not filling.all():
        cause = f"the assays of {elements[filling.argmin()]} fill half of a composite in under {FEWEST_HOLES} holes"
        raise InputError(where, cause, "Lower 'composite', or leave it out of 'grades'.")
    return filling


def _composite_length(logs: Intervals, settings: BlockModel, where: str) -> float:
    """Samples closer than this add time but no knowledge, since holes are much further apart."""
    metres = logs.lengths.sum()
    length = settings.composite or float(np.clip(round(metres / ENOUGH_COMPOSITES), SHORTEST, LONGEST))
    if metres / length > MOST_COMPOSITES:
        cause = f"the logs make {metres / length:,.0f} composites, and the most is {MOST_COMPOSITES:,}"
        raise InputError(where, cause, "Raise 'composite', or keep fewer holes with 'where'.")
    return length


def _labels(logs: Intervals, codes: np.ndarray, rocks: int, bins: Intervals) -> np.ndarray:
    """The rock that fills most of each bin, if at least half of the bin is logged."""
    best = np.full(len(bins.start), UNLOGGED)
    most = np.zeros(len(bins.start))
    rows, bin_rows, metres = shared(logs, bins)
    for rock in range(rocks):
        filled = np.bincount(bin_rows, metres * (codes[rows] == rock), len(best))
        best[filled > most] = rock
        most = np.maximum(most, filled)
    return np.where(2 * np.bincount(bin_rows, metres, len(best)) >= bins.lengths - 1e-9, best, UNLOGGED)
