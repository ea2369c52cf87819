"""How a job's scores have moved since the last release, and why."""

from collections import Counter
from typing import Any, NamedTuple

import numpy as np

from gossan.grid import Window
from gossan.jobs.prospectivity.features import Cube, evidence_of
from gossan.jobs.prospectivity.labels import noted_labels
from gossan.jobs.prospectivity.model import SITES, Model
from gossan.jobs.prospectivity.overview import Thinning
from gossan.jobs.prospectivity.scoring import map_array
from gossan.jobs.prospectivity.stored import stored_cube
from gossan.jobs.protocol import Job
from gossan.store.files import read_json
from gossan.store.manifest import JobRecord
from gossan.store.previous import Previous
from gossan.store.release import damage, job_folder

MOVED = 0.05  # in log-odds
MAP_PIXELS = 700
TILES_EXPLAINED, CELLS_EXPLAINED = 2, 500


class Movement(NamedTuple):
    facts: dict[str, Any]
    picture: np.ndarray | None = None  # the change in percentile, reduced to a small map


def movement(job: Job, record: JobRecord, previous: Previous) -> Movement | None:
    was_recorded = previous.manifest.job(job.place)
    if not (was_recorded and (folder := previous.whole(f"{job.place}/model"))):
        return None
    array, grid = map_array(job.name, "score"), job.grid
    old, new = Model.load(folder), Model.load(job.folder / "model")
    thinning = Thinning.to(MAP_PIXELS, grid.whole)
    picture = thinning.blank()
    by_tile, moved, points, largest = Counter[Window](), 0, 0.0, (0.0, 0.0, 0.0)
    for tile in job.ledger.changed_tiles(previous.ledger, array):
        was, now = previous.arrays.read(array, tile), job.arrays.read(array, tile)
        change = np.nan_to_num(now - was)
        by_tile[tile], moved = int(np.abs(change).sum()), moved + int(np.count_nonzero(np.abs(change) > MOVED))
        row, column = np.unravel_index(np.abs(change).argmax(), change.shape)
        x, y = grid.coordinates(np.array(tile.left + column + 0.5), np.array(tile.top + row + 0.5))
        largest = max(largest, (float(change[row, column]), float(x), float(y)), key=lambda found: abs(found[0]))
        part = new.percentile(thinning.of(tile, now)) - old.percentile(thinning.of(tile, was))
        thinning.place(tile, part, picture)
        points += float(np.nansum(np.abs(part))) * thinning.stride**2
    facts = {
        "model_changed": record.model != was_recorded.model,
        "share_moved": moved / job.area.cells,
        "percentile_moved": points / job.area.cells,
        "largest": dict(zip(("change", "x", "y"), largest, strict=True)),
        "drivers": _drivers(
            job,
            previous,
            evidence_of(job),
            (old, new),
            array,
            [tile for tile, _ in by_tile.most_common(TILES_EXPLAINED)],
        ),
        "new_deposits": _new_deposits(previous, job, old),
        "targets": _turnover(previous, job),
    }
    return Movement(facts, picture if moved else None)


def _drivers(
    job: Job, previous: Previous, cube: Cube, models: tuple[Model, Model], array: str, tiles: list[Window]
) -> dict[str, float]:
    """Each source's share of the change in contributions, at the cells that moved most."""
    cubes = stored_cube(previous.arrays), cube
    totals = Counter[str]()
    for tile in tiles:
        change = np.nan_to_num(np.abs(job.arrays.read(array, tile) - previous.arrays.read(array, tile))).ravel()
        rows, columns = np.divmod(
            np.argsort(-change, kind="stable")[: min(CELLS_EXPLAINED, np.count_nonzero(change))], tile.width
        )
        cells = (rows + tile.top) * job.grid.width + columns + tile.left
        if len(cells):
            was, now = (model.contributions(each, tile, cells) for model, each in zip(models, cubes, strict=True))
            totals.update({source: np.abs(now.get(source, 0) - was.get(source, 0)).sum() for source in was | now})
    return {
        source: float(total / totals.total())
        for source, total in totals.most_common()
        if total > 0.005 * totals.total()
    }


def _turnover(previous: Previous, job: Job) -> dict[str, Any] | None:
    if not job.settings.validated:
        return None
    from gossan.jobs.prospectivity.targets import TARGETS, turnover

    before = previous.release.folder(job_folder(job.name)) / TARGETS
    whole = before.exists() and not damage(previous.release.path, f"{job_folder(job.name)}/{TARGETS}")
    return turnover(before, job.folder / TARGETS) if whole else None


def _new_deposits(previous: Previous, job: Job, old: Model) -> list[dict[str, Any]]:
    """How deposits that have since been added ranked on the map before them: the fairest test there is."""
    grid = previous.arrays.grid
    cells = np.setdiff1d(
        noted_labels(job).deposits, read_json(previous.release.folder(job_folder(job.name)) / SITES)["deposits"]
    )
    percentiles = old.percentile(previous.arrays.sample(map_array(job.name, "score"), cells))
    return [
        {"x": float(x), "y": float(y), "percentile": None if np.isnan(percentile) else round(float(percentile), 1)}
        for x, y, percentile in zip(*grid.coordinates(*grid.centres(cells)), percentiles, strict=True)
    ]
