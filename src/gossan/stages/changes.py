"""What changed since the last release: in the inputs, in the layers and in each job's scores."""

from collections import Counter
from typing import Any, NamedTuple

import numpy as np

from gossan.grid import Window
from gossan.stages.build import Build
from gossan.stages.features import Cube
from gossan.stages.ingest.layers import Layer
from gossan.stages.model import Model
from gossan.stages.previous import Previous
from gossan.stages.score import map_array
from gossan.stages.stored import stored_cube
from gossan.stages.train import SITES
from gossan.stages.training import Job
from gossan.store.files import read_json
from gossan.store.release import damage, job_folder

MOVED = 0.05  # in log-odds
MAP_PIXELS = 700
TILES_COMPARED, TILES_EXPLAINED, CELLS_EXPLAINED = 24, 2, 500


class Movement(NamedTuple):
    facts: dict[str, Any]
    picture: np.ndarray | None = None  # the change in percentile, reduced to a small map


def changed_inputs(build: Build, previous: Previous) -> dict[str, list[str]]:
    was = {name: facts["sha256"] for name, facts in previous.manifest["inputs"].items()}
    now = build.inputs.checksums
    return {
        "added": sorted(now.keys() - was),
        "changed": sorted(name for name in now.keys() & was if now[name] != was[name]),
        "removed": sorted(was.keys() - now),
        "settings": _differences(previous.manifest["settings"], build.project.recipe()),
    }


def _differences(was: Any, now: Any, path: str = "") -> list[str]:
    if not (isinstance(was, dict) and isinstance(now, dict)):
        return [path] if was != now else []
    return [
        found for key in was | now for found in _differences(was.get(key), now.get(key), f"{path}.{key}".lstrip("."))
    ]


def changed_tiles(build: Build, previous: Previous, array: str) -> list[Window]:
    return [tile for tile in build.tiles if [previous.digest(array, tile)] != build.engine.digests(array, tile)]


def rescaling(build: Build, previous: Previous, layer: Layer) -> tuple[float, float]:
    """The share of a layer's cells that changed, and the factor by which their size or their spread did."""
    tiles = changed_tiles(build, previous, layer.array)
    sampled = tiles[:: -(-len(tiles) // TILES_COMPARED) or 1]
    if not sampled:
        return 0.0, 1.0
    stride = max(build.grid.tile * len(sampled) // 2048, 1) | 1
    was, now = (
        np.concatenate([arrays.read(layer.array, tile).ravel()[::stride] for tile in sampled]).astype(float)
        for arrays in (previous.arrays, build.arrays)
    )
    differs = np.abs(now - was) > 0.05 * np.abs(was)
    if differs.sum() < 10:
        return 0.0, 1.0
    share = differs.sum() * stride * len(tiles) / len(sampled) / max(build.engine.summary(layer.array).valid, 1)
    sizes = [
        [np.median(np.abs(values)), np.subtract(*np.quantile(values, [0.9, 0.1]))]
        for values in (was[differs], now[differs])
    ]
    size, spread = (after / before if before and after else 1.0 for before, after in zip(*sizes, strict=True))
    # New units scale both alike. A new datum moves the size alone, and by much more than the spread.
    alike = min(size, spread, key=lambda factor: abs(np.log(factor))) if layer.role == "field" else size
    shifted = abs(sizes[1][0] - sizes[0][0]) > 10 * max(sizes[0][1], sizes[1][1])
    return min(float(share), 1.0), float(size if shifted else alike)


def movement(build: Build, previous: Previous, cube: Cube, job: Job) -> Movement | None:
    if not (folder := previous.model(job.name)):
        return None
    array, grid = map_array(job.name, "score"), build.grid
    old, new = Model.load(folder), Model.load(job.folder / "model")
    stride = -(-max(grid.whole.shape) // MAP_PIXELS)
    picture = np.full([-(-side // stride) for side in grid.whole.shape], np.nan, np.float32)
    by_tile, moved, points, largest = Counter[Window](), 0, 0.0, (0.0, 0.0, 0.0)
    for tile in changed_tiles(build, previous, array):
        was, now = previous.arrays.read(array, tile), build.arrays.read(array, tile)
        change = np.nan_to_num(now - was)
        by_tile[tile], moved = int(np.abs(change).sum()), moved + int(np.count_nonzero(np.abs(change) > MOVED))
        row, column = np.unravel_index(np.abs(change).argmax(), change.shape)
        x, y = grid.coordinates(np.array(tile.left + column + 0.5), np.array(tile.top + row + 0.5))
        largest = max(largest, (float(change[row, column]), float(x), float(y)), key=lambda found: abs(found[0]))
        thinned = np.s_[-tile.top % stride :: stride, -tile.left % stride :: stride]
        part = new.percentile(now[thinned]) - old.percentile(was[thinned])
        picture[Window(-(-tile.top // stride), -(-tile.left // stride), *part.shape).within(grid.whole)] = part
        points += float(np.nansum(np.abs(part))) * stride**2
    facts = {
        "model_changed": job.record["model"] != previous.manifest["prospectivity"][job.name]["model"],
        "share_moved": moved / build.area_cells,
        "percentile_moved": points / build.area_cells,
        "largest": dict(zip(("change", "x", "y"), largest, strict=True)),
        "drivers": _drivers(
            build, previous, cube, (old, new), array, [tile for tile, _ in by_tile.most_common(TILES_EXPLAINED)]
        ),
        "new_deposits": _new_deposits(previous, job, old),
        "targets": _turnover(previous, job),
    }
    return Movement(facts, picture if moved else None)


def _drivers(
    build: Build, previous: Previous, cube: Cube, models: tuple[Model, Model], array: str, tiles: list[Window]
) -> dict[str, float]:
    """Each source's share of the change in contributions, at the cells that moved most."""
    cubes = stored_cube(previous.arrays), cube
    totals = Counter[str]()
    for tile in tiles:
        change = np.nan_to_num(np.abs(build.arrays.read(array, tile) - previous.arrays.read(array, tile))).ravel()
        rows, columns = np.divmod(
            np.argsort(-change, kind="stable")[: min(CELLS_EXPLAINED, np.count_nonzero(change))], tile.width
        )
        cells = (rows + tile.top) * build.grid.width + columns + tile.left
        if len(cells):
            was, now = (model.contributions(each, tile, cells) for model, each in zip(models, cubes, strict=True))
            totals.update({source: np.abs(now.get(source, 0) - was.get(source, 0)).sum() for source in was | now})
    return {
        source: float(total / totals.total())
        for source, total in totals.most_common()
        if total > 0.005 * totals.total()
    }


def _turnover(previous: Previous, job: Job) -> dict[str, Any] | None:
    if not job.validated:
        return None
    from gossan.stages.targets import TARGETS, turnover

    before = previous.release.folder(job.name) / TARGETS
    whole = before.exists() and not damage(previous.release.path, f"{job_folder(job.name)}/{TARGETS}")
    return turnover(before, job.folder / TARGETS) if whole else None


def _new_deposits(previous: Previous, job: Job, old: Model) -> list[dict[str, Any]]:
    """How deposits that have since been added ranked on the map before them: the fairest test there is."""
    grid = previous.arrays.grid
    cells = np.setdiff1d(job.labels.deposits, read_json(previous.release.folder(job.name) / SITES)["deposits"])
    percentiles = old.percentile(previous.arrays.sample(map_array(job.name, "score"), cells))
    return [
        {"x": float(x), "y": float(y), "percentile": None if np.isnan(percentile) else round(float(percentile), 1)}
        for x, y, percentile in zip(*grid.coordinates(*grid.centres(cells)), percentiles, strict=True)
    ]
