"""How a job's scores and targets have moved since the last release, and why."""

from collections import Counter
from pathlib import Path

import numpy as np
import shapely
from pydantic import BaseModel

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


class RankChange(BaseModel, frozen=True):
    rank: int
    was: int


class TargetTurnover(BaseModel, frozen=True):
    came: list[TargetPlace]
    went: list[TargetPlace]
    stayed: list[RankChange]


class ScoreChanges(BaseModel, frozen=True):
    """A job's part of `changes.json`."""

    model_changed: bool
    share_moved: float
    percentile_moved: float  # on average
    largest: LargestChange
    drivers: dict[str, float]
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
    changes = ScoreChanges(
        model_changed=record.model != published.model,
        share_moved=cells_moved / job.area.cells,
        percentile_moved=percentiles_moved / job.area.cells,
        largest=largest,
        drivers=_drivers(job, previous, old, new, [tile for tile, _ in by_tile.most_common(TILES_EXPLAINED)]),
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


def _drivers(job: Job, previous: Previous, old: MapModel, new: MapModel, tiles: list[Window]) -> dict[str, float]:
    """Each source's share of the change in contributions, at the cells that moved most."""
    array = SCORE.array(job)
    published = FeatureCube.published(previous.arrays)
    totals = Counter[str]()
    for tile in tiles:
        change = np.nan_to_num(np.abs(job.arrays.read(array, tile) - previous.arrays.read(array, tile))).ravel()
        most_moved = np.argsort(-change, kind="stable")[: min(CELLS_EXPLAINED, np.count_nonzero(change))]
        rows, columns = np.divmod(most_moved, tile.width)
        cells = (rows + tile.top) * job.grid.width + columns + tile.left
        if len(cells):
            was = old.contributions(published, tile, cells)
            now = new.contributions(FeatureCube.of(job), tile, cells)
            totals.update({source: np.abs(now.get(source, 0) - was.get(source, 0)).sum() for source in was | now})
    whole = totals.total()
    return {source: float(total / whole) for source, total in totals.most_common() if total > LEAST_DRIVER * whole}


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
    """The targets that came and went between two files, and those that stayed, by their greatest overlap."""
    was = read_package(before)
    now = read_package(after)
    new, old = shapely.STRtree(was.geometry).query(now.geometry, "intersects")
    shared = shapely.area(shapely.intersection(now.geometry.to_numpy()[new], was.geometry.to_numpy()[old]))
    overlaps = [n for n in np.argsort(shared, kind="stable") if shared[n] > 0]
    matches = {int(new[n]): int(old[n]) for n in overlaps}
    return TargetTurnover(
        came=now.drop(index=list(matches)).to_dict("records"),
        went=was.drop(index=old[overlaps]).to_dict("records"),
        stayed=[RankChange(rank=n + 1, was=matches[n] + 1) for n in sorted(matches)],
    )
