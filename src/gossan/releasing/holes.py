"""A row for each drillhole in a release, so that the next can be compared with it hole by hole."""

import shutil
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from gossan.datasets.crs import transformer
from gossan.datasets.drillholes import Drillholes
from gossan.stages.build import Build
from gossan.stages.ingest import Ingested
from gossan.stages.ingest.drillholes import load
from gossan.stages.previous import Previous

FOLDER, TABLE = "drillholes", "holes.parquet"
PLACE = ["hole", "x", "y", "z"]
ORDINARY = 1.5  # the factor by which a few more assays, or metres, may move a hole's figure


def summarise(build: Build, source: Ingested) -> None:
    holes = load(build, source.name)
    made = build.cache.folder([TABLE, build.readings[source.name].name], partial(_write, holes))
    (build.staging / FOLDER).mkdir(exist_ok=True)
    shutil.copyfile(made / TABLE, build.staging / FOLDER / f"{source.name}.parquet")
    if holes.crs:
        places = holes.collars["x", "y"].to_numpy()
        source.record["bbox"] = transformer(holes.crs, "EPSG:4326").transform_bounds(*places.min(0), *places.max(0))


def _write(holes: Drillholes, folder: Path) -> None:
    """A geometric mean follows a change of units exactly, and a new intercept hardly at all."""
    means = holes.assays.group_by("hole").agg(pl.col(holes.elements).replace(0, None).log().mean().exp())
    holes.collars.join(means, "hole", "left", maintain_order="left").write_parquet(folder / TABLE)


def column_facts(build: Build, previous: Previous, source: str) -> Iterator[dict[str, Any]]:
    """For the length and for each element: the share of holes that lost it, and how it changed in the others."""
    name, published = f"{source}.parquet", previous.whole(FOLDER)
    if not (published and (published / name).exists()):
        return
    was, now = (pl.read_parquet((folder / name).read_bytes()) for folder in (published, build.staging / FOLDER))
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
