"""Compare a source's drillholes with those of the last release, hole by hole."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from gossan.sources.drillholes.summary import FOLDER
from gossan.store.previous import Previous

PLACE = ["hole", "x", "y", "z"]
ORDINARY = 1.5  # the factor by which a few more assays, or metres, may move a hole's figure


def column_facts(staging: Path, previous: Previous, source: str) -> Iterator[dict[str, Any]]:
    """For the length and for each element: the share of holes that lost it, and how it changed in the others."""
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
