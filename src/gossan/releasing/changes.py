"""What changed since the last release: in the inputs, the layers, the drillholes and the jobs."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from gossan.config.project import Project
from gossan.jobs import Kind
from gossan.releasing.publishing import Staged, StagedJob
from gossan.store.files import read_json
from gossan.store.layers import Layer
from gossan.store.release import Previous, damage

TILES_COMPARED = 24
INERT = ("path", "licence", "credit", "gate")  # editing these gives no reason for values to change


def changed_inputs(staged: Staged, previous: Previous) -> dict[str, list[str]]:
    was = {name: each.sha256 for name, each in previous.manifest.inputs.items()}
    now = staged.checksums
    return {
        "added": sorted(now.keys() - was),
        "changed": sorted(name for name in now.keys() & was if now[name] != was[name]),
        "removed": sorted(was.keys() - now),
        "settings": _differences(previous.manifest.settings, staged.project.recipe()),
    }


def _differences(was: Any, now: Any, path: str = "") -> list[str]:
    if not (isinstance(was, dict) and isinstance(now, dict)):
        return [path] if was != now else []
    return [
        found for key in was | now for found in _differences(was.get(key), now.get(key), f"{path}.{key}".lstrip("."))
    ]


def edited(project: Project, previous: Previous, *place: str) -> bool:
    """Whether a person has changed the settings at this place in the project file."""
    was = previous.manifest.settings
    now = project.recipe()
    for key in place:
        was = was.get(key, {})
        now = now.get(key, {})
    return _meaning(was) != _meaning(now)


def _meaning(settings: Any) -> Any:
    if not isinstance(settings, dict):
        return settings
    return {key: _meaning(value) for key, value in settings.items() if key not in INERT}


def job_changes(previous: Previous, staged: StagedJob) -> dict[str, str | None]:
    """What became of a job without a grid, and its finding before and after."""
    job, now, _ = staged
    if not (was := previous.manifest.job(job.place)):
        fate = "new"
    elif now.training_due:
        fate = "due"
    elif was.model != now.model:
        fate = "retrained"
    else:
        fate = "unchanged" if was.inputs == now.inputs else "rescored"
    before, after = (
        Kind(job.kind).finding(read_json(folder / "metrics.json")) if folder else None
        for folder in (previous.whole(job.place) if fate == "retrained" else None, job.folder)
    )
    return {"fate": fate, "before": before, "after": after}


def published_metrics(previous: Previous, place: str) -> dict[str, Any] | None:
    """A job's `metrics.json` in the last release, unless that is missing or damaged."""
    name = f"{place}/metrics.json"
    whole = [root for root in previous.folders if (root / name).exists() and not damage(root, name)]
    return read_json(whole[-1] / name) if whole else None


def held_out_results(previous: Previous, staged: StagedJob) -> dict[str, str | None]:
    """The finding of a job on the grid, before and after, wherever it was validated."""
    kind = Kind(staged.job.kind)
    metrics = {
        "before": published_metrics(previous, staged.job.place),
        "after": read_json(staged.job.folder / "metrics.json"),
    }
    return {when: kind.finding(each) if each and kind.skill(each) else None for when, each in metrics.items()}


def rescaling(staged: Staged, previous: Previous, layer: Layer) -> tuple[float, float]:
    """The share of a layer's cells that changed, and the factor by which their size or their spread did."""
    tiles = staged.ledger.changed_tiles(previous.ledger, layer.array)
    sampled = tiles[:: -(-len(tiles) // TILES_COMPARED) or 1]
    if not sampled:
        return 0.0, 1.0
    stride = max(staged.area.grid.tile * len(sampled) // 2048, 1) | 1
    was, now = (
        np.concatenate([arrays.read(layer.array, tile).ravel()[::stride] for tile in sampled]).astype(float)
        for arrays in (previous.arrays, staged.ledger.arrays)
    )
    differs = np.abs(now - was) > 0.05 * np.abs(was)
    if differs.sum() < 10:
        return 0.0, 1.0
    share = differs.sum() * stride * len(tiles) / len(sampled) / max(staged.ledger.summary(layer.array).valid, 1)
    sizes = [
        [np.median(np.abs(values)), np.subtract(*np.quantile(values, [0.9, 0.1]))]
        for values in (was[differs], now[differs])
    ]
    size, spread = (after / before if before and after else 1.0 for before, after in zip(*sizes, strict=True))
    # New units scale both alike. A new datum moves the size alone, and by much more than the spread.
    alike = min(size, spread, key=lambda factor: abs(np.log(factor))) if layer.role == "field" else size
    shifted = abs(sizes[1][0] - sizes[0][0]) > 10 * max(sizes[0][1], sizes[1][1])
    return min(float(share), 1.0), float(size if shifted else alike)


PLACE = ["hole", "x", "y", "z"]
ORDINARY = 1.5  # the factor by which a few more assays, or metres, may move a hole's figure


def column_facts(staging: Path, previous: Previous, source: str) -> Iterator[dict[str, Any]]:
    """For the length and for each element: the share of holes that lost it, and how it changed in the others."""
    from gossan.sources.drillholes import FOLDER

    name, published = f"{source}.parquet", previous.whole(FOLDER)
    if not (published and (published / name).exists()):
        return
    was, now = (pl.read_parquet((folder / name).read_bytes()) for folder in (published, staging / FOLDER))
    again = was.select("hole").join(now, "hole", "left", maintain_order="left")
    for column in was.drop(PLACE):
        if had := column.count():
            absent = column.name not in now
            yield {
                "name": f"{column.name} in {source}",
                "lost": 1 - (0 if absent else now[column.name].count()) / had,
                **_rescaling(np.empty(0) if absent else (again[column.name] / column).to_numpy()),
            }


def _rescaling(ratios: np.ndarray) -> dict[str, float]:
    logs = np.log(ratios[np.isfinite(ratios) & (ratios > 0)])
    moved = logs[np.abs(logs) > np.log(ORDINARY)]
    if not len(moved):
        return {"share": 0, "factor": 1}
    return {"share": len(moved) / len(logs), "factor": float(np.exp(np.quantile(moved, 0.5, method="nearest")))}
