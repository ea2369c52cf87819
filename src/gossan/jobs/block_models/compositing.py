"""Even composites down the holes, with what can be inferred of the core that nobody logged or assayed.

People log and assay what looks like ore. If the rest were left out, the model would fill the deposit with ore.
"""

from dataclasses import replace
from itertools import compress
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.spatial import Delaunay

from gossan.config.jobs import BlockModel
from gossan.datasets.drillholes import Drillholes
from gossan.errors import InputError, listing, suggestion
from gossan.features.intervals import Intervals, average, covering, pieces, regular_bins
from gossan.jobs.block_models.deposit import FEWEST_HOLES, UNLOGGED_ROCK
from gossan.models.blocks.geometry import UNLOGGED, Composites

MOST_ROCKS = 200
MOST_COMPOSITES = 1_000_000
ENOUGH_COMPOSITES = 25_000
SHORTEST = 2
LONGEST = 10
USUAL_GRADES = 4
COMMODITIES = ("Cu", "Au", "Mo", "Zn", "Pb", "Ag", "Ni", "Co", "Li", "U", "Sn", "W", "Pt", "Pd", "Fe")
THOROUGH = 0.8  # a record that covers less of the core than this was selective
SHORTEST_SKIP = 10.0  # metres: a shorter gap in the assays is lost core, or a plan that samples at intervals
MARGIN = 200.0  # metres around the records, beyond which a blank hole says nothing of the deposit
MOST_CORNERS = 4000


class Composited(NamedTuple):
    samples: Composites  # whose points have no depth yet
    length: float
    densities: np.ndarray  # as measured in each, or NaN
    assumptions: list[str]


def composite(holes: Drillholes, near: np.ndarray, settings: BlockModel, where: str) -> Composited:
    """`near` says which holes may be used."""
    rocks = _rocks(holes, settings, where)
    elements = _elements(holes, settings, where)
    logs = intervals_of(holes, holes.lithology)
    numbers = np.flatnonzero(near)
    drilled = Intervals.of(numbers, np.zeros(len(numbers)), holes.collars["length"].to_numpy()[numbers])
    length = _composite_length(logs, drilled, settings, where)
    bins = regular_bins(drilled, length)
    codes = holes.lithology["rock"].cast(pl.Enum(rocks)).to_physical().to_numpy().astype(int)
    # The rock at the middle. That which fills most of a composite would lose the tonnes of every thin unit.
    middle = (bins.start + bins.end) // 2
    labels = np.r_[codes, UNLOGGED][covering(logs, Intervals(middle, middle + 1))]

    assays = intervals_of(holes, holes.assays)
    values = np.column_stack([*(holes.assays[name].to_numpy() for name in elements), _leading_assays(holes)])
    grades = _means_in_rock(assays, values, logs, codes, bins, labels)
    leading = grades[:, -1]
    grades = grades[:, :-1]
    filling = _filling(grades, bins.holes, elements, settings, where)
    middles = holes.trace(bins.holes, bins.depth_from + length / 2)
    samples = Composites(middles, bins.holes, labels, grades[:, filling], rocks, list(compress(elements, filling)))
    lost = covering(intervals_of(holes, holes.ignored), bins) >= 0
    core = samples.logged | ((covering(drilled, bins, 0.5) >= 0) & ~lost)
    samples, of_logs = with_unlogged(samples, core, leading, settings.unlogged, length)
    samples, of_assays = with_unassayed(samples, leading, settings.unassayed, length)
    kept = samples.logged | ~np.isnan(samples.grades).all(axis=1)
    weighed = intervals_of(holes, holes.densities)
    densities = _means_in_rock(weighed, holes.densities["density"].to_numpy(), logs, codes, bins, labels)
    return Composited(samples.take(kept), length, densities[kept], [*of_logs, *of_assays])


def intervals_of(holes: Drillholes, table: pl.DataFrame) -> Intervals:
    return Intervals.of(holes.rows(table["hole"]), table["depth_from"].to_numpy(), table["depth_to"].to_numpy())


def _leading_assays(holes: Drillholes) -> np.ndarray:
    """Those of the element that was assayed most, whether or not it is modelled. They show how rich the core looked."""
    if not holes.elements:
        return np.full(len(holes.assays), np.nan)
    counts = {name: holes.assays[name].count() for name in sorted(holes.elements, key=_usual_first)}
    return holes.assays[next(name for name in counts if counts[name] >= 0.9 * max(counts.values()))].to_numpy()


def _usual_first(element: str) -> int:
    return (*COMMODITIES, element).index(element)


def with_unlogged(
    samples: Composites, core: np.ndarray, leading: np.ndarray, setting: str, length: float
) -> tuple[Composites, list[str]]:
    """Where logging was selective, the rest of the `core` becomes a rock of its own."""
    logged = samples.logged
    if not logged.any():
        return samples, []
    with_logs = np.isin(samples.holes, samples.holes[logged])
    assayed = ~np.isnan(leading)
    with_assays = np.isin(samples.holes, samples.holes[assayed])
    # Whole holes may lack logs by chance, so they count against the logs only if their assays are poor.
    poor = _mean(leading[assayed & ~with_logs]) < _mean(leading[assayed & logged]) / 2
    share = logged.sum() / (core & (with_logs | (with_assays & poor))).sum()
    if setting == "unknown" or (setting == "auto" and share >= THOROUGH):
        metres = (core & ~logged).sum() * length
        return samples, [f"{metres:,.0f} m of core has no log, and its rock is taken to be unknown."] if metres else []
    doubtful = _says_nothing(samples, with_logs | with_assays, logged, setting)
    barren = core & ~logged & ~doubtful
    if not barren.any():
        return samples, []
    rocks = sorted({*samples.rocks, UNLOGGED_ROCK})
    labels = np.r_[np.searchsorted(rocks, samples.rocks), UNLOGGED][samples.labels]
    labels[barren] = rocks.index(UNLOGGED_ROCK)
    said = (
        f"Logs cover {logged.sum() / (logged | barren).sum():.0%} of the core. The other "
        f"{barren.sum() * length:,.0f} m is modelled as the rock '{UNLOGGED_ROCK}'.{_left_out(samples, doubtful)} "
        "If it was not passed over as barren, set unlogged: unknown."
    )
    return replace(samples, labels=labels, rocks=rocks), [said]


def with_unassayed(
    samples: Composites, leading: np.ndarray, setting: str, length: float
) -> tuple[Composites, list[str]]:
    """Where a rock was sampled selectively, the rest of it has no metal. A rock with no assays keeps no grade."""
    grades = samples.grades.copy()
    measured = ~np.isnan(grades)
    sampled = measured.any(axis=1) | ~np.isnan(leading)
    if setting == "unknown" or not sampled.any():
        return samples, []
    with_assays = np.isin(samples.holes, samples.holes[sampled])
    unlogged = np.isin(samples.labels, np.flatnonzero(np.array(samples.rocks) == UNLOGGED_ROCK))
    doubtful = _says_nothing(samples, with_assays, sampled, setting) & ~unlogged
    assumed = np.zeros(grades.shape, bool)
    said = []
    for column, element in enumerate(samples.elements):
        known = measured[:, column]
        # Core that was assayed for other elements looked barren only if it was poorer than most that got this one.
        both = leading[known & ~np.isnan(leading)]
        skipped = ~known & (~sampled | (leading < (np.quantile(both, 0.1) if len(both) else 0)))
        skipped &= ~doubtful & (with_assays <= np.isin(samples.holes, samples.holes[known]))
        if setting == "auto":
            skipped &= _run_lengths(skipped, samples.holes) * length >= SHORTEST_SKIP
        for rock in np.unique(samples.labels[samples.logged]):
            own = samples.labels == rock
            selective = (own & known).sum() < THOROUGH * (own & (known | skipped) & with_assays).sum()
            if (selective or setting == "barren") if known[own].any() else unlogged[own].any():
                assumed[own, column] = skipped[own]
        if (rows := assumed[:, column]).any():
            rocks = listing(samples.rocks[rock] for rock in np.unique(samples.labels[rows]))
            said.append(f"{element} in {rows.sum() * length:,.0f} m of {rocks}")
    if not said:
        return samples, []
    grades[assumed] = 0
    sentence = (
        f"Core that was passed over in sampling is taken to have no metal: {'; '.join(said)}. "
        "If it did not look barren, set unassayed: unknown."
    )
    return replace(samples, grades=grades, assumed=assumed), [sentence]


def _says_nothing(samples: Composites, with_records: np.ndarray, recorded: np.ndarray, setting: str) -> np.ndarray:
    """The samples of blank holes that are no evidence of barren rock.

    A hole that missed the ore has no record. Nor has one whose record is lost or awaited, but that one passes between
    the records of its neighbours.
    """
    xyz = samples.points[:, :3] - samples.points[recorded, :3].mean(axis=0)
    blank = np.flatnonzero(~with_records)
    silent = np.zeros(len(samples), bool)
    silent[blank] = ((xyz[blank] < xyz[recorded].min(0) - MARGIN) | (xyz[blank] > xyz[recorded].max(0) + MARGIN)).any(1)
    corners = np.random.default_rng(0).permutation(np.flatnonzero(recorded))[:MOST_CORNERS]
    if setting == "barren" or not len(blank) or len(np.unique(samples.holes[corners])) < 5:
        return silent
    mesh = Delaunay(xyz[corners], qhull_options="QJ")
    cells = mesh.find_simplex(xyz[blank])
    ends = mesh.points[mesh.simplices[cells]]
    widths = np.linalg.norm(ends[:, :, None] - ends[:, None], axis=3).max(axis=(1, 2))
    between = (cells >= 0) & (widths < 3 * np.quantile(samples.take(corners).spacings(), 0.75))
    return silent | np.isin(samples.holes, samples.holes[blank[between]])


def _left_out(samples: Composites, doubtful: np.ndarray) -> str:
    count = len(set(samples.holes[doubtful]) - set(samples.holes[~doubtful]))
    return (
        f" Holes with no record that lie among the logs, or far from them, are left out ({count:,})." if count else ""
    )


def _run_lengths(flags: np.ndarray, holes: np.ndarray) -> np.ndarray:
    """For each sample, the number in its unbroken run of the same flag down its hole."""
    runs = np.r_[0, np.cumsum((flags[1:] != flags[:-1]) | (holes[1:] != holes[:-1]))]
    return np.bincount(runs)[runs]


def _mean(values: np.ndarray) -> float:
    return float(values.mean()) if len(values) else np.nan


def _means_in_rock(
    measured: Intervals, values: np.ndarray, logs: Intervals, codes: np.ndarray, bins: Intervals, labels: np.ndarray
) -> np.ndarray:
    """Each bin's means over the part that is its own rock, so that ore and waste do not mix at a contact.

    They are NaN unless half of that part was measured.
    """
    cut = pieces(Intervals(*map(np.concatenate, zip(measured, logs, bins, strict=True))))
    rows = covering(measured, cut)
    rocks = np.r_[codes, UNLOGGED][covering(logs, cut)]
    own = rocks == labels[covering(bins, cut)]
    found = np.insert(values, len(values), np.nan, axis=0)[rows[own]]
    enough = average(cut.take(own), ~np.isnan(found), bins) >= 0.5
    return np.where(enough, average(cut.take(own), found, bins), np.nan)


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
        return sorted(wide, key=_usual_first)[:USUAL_GRADES]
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


def _composite_length(logs: Intervals, drilled: Intervals, settings: BlockModel, where: str) -> float:
    """Samples closer than this add time but no knowledge, since holes are much further apart."""
    metres = drilled.lengths.sum()
    usual = round(max(logs.lengths.sum(), metres / 4) / ENOUGH_COMPOSITES)  # short enough for thin ore in long holes
    length = settings.composite or float(np.clip(usual, SHORTEST, LONGEST))
    if metres / length > MOST_COMPOSITES:
        cause = f"the holes make {metres / length:,.0f} composites, and the most is {MOST_COMPOSITES:,}"
        raise InputError(where, cause, "Raise 'composite', or keep fewer holes with 'where'.")
    return length
