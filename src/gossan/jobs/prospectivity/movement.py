"""How a job's scores and targets have moved since the last release, and why."""

from collections import Counter
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
import shapely
from pydantic import BaseModel, computed_field
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from gossan.grid import Window
from gossan.jobs.prospectivity.features import FeatureCube
from gossan.jobs.prospectivity.labels import SITES, noted_labels
from gossan.jobs.prospectivity.maps import SCORE
from gossan.jobs.prospectivity.model import MapModel
from gossan.jobs.prospectivity.targets import TARGETS
from gossan.jobs.prospectivity.tiles import Thinning
from gossan.jobs.protocol import Job, Movement
from gossan.models.metrics import Skill
from gossan.models.prospectivity.evaluation import ENOUGH_DEPOSITS, share_above
from gossan.store.arrays import Arrays
from gossan.store.files import read_json
from gossan.store.manifest import JobRecord
from gossan.store.packages import read_package
from gossan.store.release import Previous, damage

MOVED = 0.05  # in log-odds
MAP_PIXELS = 700
CELLS_RANKED = 20_000
TILES_EXPLAINED = 2
CELLS_EXPLAINED = 500
LEAST_DRIVER = 0.005  # share of the change
Fate = Literal["merged", "split", "redrawn"]


class LargestChange(BaseModel, frozen=True):
    change: float = 0.0
    x: float = 0.0
    y: float = 0.0


class NewDeposit(BaseModel, frozen=True):
    x: float
    y: float
    percentile: float | None  # on the map before it


class TargetPlace(BaseModel, frozen=True):
    rank: int
    x: float
    y: float
    area_km2: float


class RankChange(TargetPlace, frozen=True):
    was: int

    @computed_field  # type: ignore[prop-decorator]
    @property
    def large(self) -> bool:
        """Ten places, or three where that halves or doubles the rank."""
        best, worst = sorted((self.rank, self.was))
        return worst - best >= (3 if worst >= 2 * best else 10)


class Regrouping(BaseModel, frozen=True):
    """Targets of two releases that overlap, other than one with one."""

    fate: Fate
    was: list[TargetPlace]
    now: list[TargetPlace]


class TargetTurnover(BaseModel, frozen=True):
    """Each target of either release is in one list."""

    before: int
    after: int
    came: list[TargetPlace]
    went: list[TargetPlace]
    stayed: list[RankChange]
    regrouped: list[Regrouping]


class LabelChange(BaseModel, frozen=True):
    """In cells."""

    added: int
    removed: int


class Causes(NamedTuple):
    """Shares of the change in contributions."""

    sources: dict[str, float]
    model: float


class ScoreChanges(BaseModel, frozen=True):
    """A job's part of `changes.json`."""

    model_changed: bool
    share_moved: float
    percentile_moved: float  # on average
    largest: LargestChange
    drivers: dict[str, float]  # the share of the change that each source's new values make in the published model
    from_model: float  # the rest, which comes of training again
    labels: dict[str, LabelChange]  # the deposits and barren sites, where they changed
    new_deposits: list[NewDeposit]
    targets: TargetTurnover | None


def movement(job: Job, record: JobRecord, previous: Previous) -> Movement | None:
    published = previous.manifest.job(job.place)
    if not (published and (folder := previous.whole(f"{job.place}/model"))):
        return None
    array = SCORE.array(job)
    old = MapModel.load(folder)
    new = MapModel.load(job.folder / "model")
    thinning = Thinning.to(MAP_PIXELS, job.grid.whole)
    picture = thinning.blank()
    by_tile = Counter[Window]()
    cells_moved = 0
    percentiles_moved = 0.0
    largest = LargestChange()
    for tile in job.ledger.changed_tiles(previous.ledger, array):
        was = previous.arrays.read(array, tile)
        now = job.arrays.read(array, tile)
        change = np.nan_to_num(now - was)
        by_tile[tile] = int(np.abs(change).sum())
        cells_moved += int(np.count_nonzero(np.abs(change) > MOVED))
        largest = max(largest, _largest(job, tile, change), key=lambda each: abs(each.change))
        part = new.percentile(thinning.of(tile, now)) - old.percentile(thinning.of(tile, was))
        thinning.place(tile, part, picture)
        percentiles_moved += float(np.nansum(np.abs(part))) * thinning.stride**2
    retrained = record.model != published.model
    causes = _causes(
        job, previous, old, new if retrained else old, [tile for tile, _ in by_tile.most_common(TILES_EXPLAINED)]
    )
    changes = ScoreChanges(
        model_changed=retrained,
        share_moved=cells_moved / job.area.cells,
        percentile_moved=percentiles_moved / job.area.cells,
        largest=largest,
        drivers=causes.sources,
        from_model=causes.model,
        labels=_label_changes(job, previous),
        new_deposits=_new_deposits(job, previous, old),
        targets=_turnover(job, previous),
    )
    unexplained = 0 if changes.new_deposits else changes.percentile_moved
    return Movement(changes, picture if cells_moved else None, unexplained)


def map_skill(job: Job, previous: Previous) -> list[tuple[Skill, Skill]]:
    """How the known deposits rank on the new map. Without validation, also how today's rank on the published one."""
    array = SCORE.array(job)
    sites = previous.release.path / job.place / SITES
    if not (sites.exists() and job.ledger.changed_tiles(previous.ledger, array)):
        return []
    known = np.array(read_json(sites)["deposits"], np.int64)
    ground = job.area.lattice(CELLS_RANKED)

    def ranked(arrays: Arrays, deposits: np.ndarray, name: str) -> Skill | None:
        scores, among = (each[np.isfinite(each)] for each in (arrays.sample(array, at) for at in (deposits, ground)))
        if len(scores) < ENOUGH_DEPOSITS or not len(among):
            return None
        ranks = 1 - share_above(scores, among)
        # A model has learnt its own deposits by heart, and loses some of that to any sound change.
        return Skill(name=name, value=ranks.mean(), margin=abs(ranks.mean() - 0.5) / 4, chance=0.5, control=0.5)

    name = "the share of the map that a known deposit outranks"
    before = ranked(previous.arrays, known, name)
    after = [ranked(job.arrays, known, name)]
    if not job.settings.validated:
        today = noted_labels(job).deposits
        after.append(ranked(previous.arrays, today, "the share of the published map that a deposit outranks"))
    return [(before, each) for each in after if before and each]


def _largest(job: Job, tile: Window, change: np.ndarray) -> LargestChange:
    row, column = np.unravel_index(np.abs(change).argmax(), change.shape)
    x, y = job.grid.coordinates(np.array(tile.left + column + 0.5), np.array(tile.top + row + 0.5))
    return LargestChange(change=float(change[row, column]), x=float(x), y=float(y))


def _causes(job: Job, previous: Previous, old: MapModel, new: MapModel, tiles: list[Window]) -> Causes:
    """At the cells that moved most. Evidence is blamed only for what it changes in the published model's reading."""
    array = SCORE.array(job)
    published = FeatureCube.published(previous.arrays)
    today = FeatureCube.of(job)
    readable = all(
        name in today.layers and today.layers[name].role == published.layers[name].role for name in old.layers
    )
    new_values = readable and any(
        job.ledger.changed_tiles(previous.ledger, today.layers[name].array) for name in old.layers
    )
    by_evidence = Counter[str]()
    by_model = Counter[str]()
    for tile in tiles:
        change = np.nan_to_num(np.abs(job.arrays.read(array, tile) - previous.arrays.read(array, tile))).ravel()
        most_moved = np.argsort(-change, kind="stable")[: min(CELLS_EXPLAINED, np.count_nonzero(change))]
        rows, columns = np.divmod(most_moved, tile.width)
        cells = (rows + tile.top) * job.grid.width + columns + tile.left
        if len(cells):
            was = old.contributions(published, tile, cells)
            between = old.contributions(today, tile, cells) if new_values else was
            by_evidence.update(_differences(was, between))
            if new is not old:
                by_model.update(_differences(between, new.contributions(today, tile, cells)))
    whole = by_evidence.total() + by_model.total()
    sources = {source: total / whole for source, total in by_evidence.most_common() if total > LEAST_DRIVER * whole}
    return Causes(sources, by_model.total() / whole if whole else 0.0)


def _differences(was: dict[str, np.ndarray], now: dict[str, np.ndarray]) -> dict[str, float]:
    return {source: float(np.abs(now.get(source, 0) - was.get(source, 0)).sum()) for source in was | now}


def _label_changes(job: Job, previous: Previous) -> dict[str, LabelChange]:
    known = read_json(previous.release.path / job.place / SITES)
    labels = noted_labels(job)
    changes = {}
    for role, cells in (("deposits", labels.deposits), ("barren", labels.barren)):
        was = set(known[role])
        now = set(cells.tolist())
        if was != now:
            changes[role] = LabelChange(added=len(now - was), removed=len(was - now))
    return changes


def _new_deposits(job: Job, previous: Previous, old: MapModel) -> list[NewDeposit]:
    """How deposits that have since been added ranked on the map before them: the fairest test there is."""
    known = read_json(previous.release.path / job.place / SITES)["deposits"]
    cells = np.setdiff1d(noted_labels(job).deposits, known)
    percentiles = old.percentile(previous.arrays.sample(SCORE.array(job), cells))
    return [
        NewDeposit(x=x, y=y, percentile=None if np.isnan(percentile) else round(float(percentile), 1))
        for x, y, percentile in zip(*job.grid.coordinates(*job.grid.centres(cells)), percentiles, strict=True)
    ]


def _turnover(job: Job, previous: Previous) -> TargetTurnover | None:
    name = f"{job.place}/{TARGETS}"
    before = previous.release.path / name
    if job.settings.validated and before.exists() and not damage(previous.release.path, name):
        return _matched(before, job.folder / TARGETS)
    return None


def _matched(before: Path, after: Path) -> TargetTurnover:
    """Group the targets of two files by overlap, and say what became of each group."""
    was = read_package(before)
    now = read_package(after)
    new, old = shapely.STRtree(was.geometry).query(now.geometry, "intersects")
    shared = shapely.area(shapely.intersection(now.geometry.to_numpy()[new], was.geometry.to_numpy()[old])) > 0
    count = len(now) + len(was)
    overlaps = coo_array((np.ones(shared.sum()), (new[shared], len(now) + old[shared])), shape=(count, count))
    numbers = connected_components(overlaps, directed=False)[1].tolist()
    groups: dict[int, tuple[list[TargetPlace], list[TargetPlace]]] = {number: ([], []) for number in numbers}
    for n, row in enumerate([*now.to_dict("records"), *was.to_dict("records")]):
        groups[numbers[n]][n < len(now)].append(TargetPlace.model_validate(row))
    turnover = TargetTurnover(before=len(was), after=len(now), came=[], went=[], stayed=[], regrouped=[])
    for earlier, later in groups.values():
        if not (earlier and later):
            turnover.came.extend(later)
            turnover.went.extend(earlier)
        elif len(earlier) == len(later) == 1:
            turnover.stayed.append(RankChange(was=earlier[0].rank, **later[0].model_dump()))
        else:
            fate: Fate = "merged" if len(later) == 1 else "split" if len(earlier) == 1 else "redrawn"
            turnover.regrouped.append(Regrouping(fate=fate, was=earlier, now=later))
    return turnover
