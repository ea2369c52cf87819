"""Gather what a block model's report shows."""

import math
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from gossan.models.blocks.geometry import BlockGrid
from gossan.reports import grade_statistics, volumes
from gossan.reports.block_models import write_report
from gossan.jobs.block_models.deposit import Deposit
from gossan.jobs.block_models.exports import open_blocks
from gossan.jobs.block_models.scoring import STORE, Site

SHOWN_BLOCKS = 1_000_000
SHOWN_GRADES = 4


def present(
    folder: Path, metrics: dict[str, Any], deposit: Deposit, site: Site, table: pl.DataFrame, **about: Any
) -> None:
    logged = deposit.samples.take(deposit.samples.logged)
    data = {
        "rocks": logged.rocks,
        "volume": _volume(folder / STORE, site, logged.elements),
        "runs": volumes.runs(logged.points, logged.holes, logged.labels, deposit.composite, deposit.names),
        "grades": grade_statistics.by_rock(logged.grades, logged.labels, logged.elements),
    }
    tonnage = _tonnage(table, np.bincount(logged.labels, minlength=len(logged.rocks)) / len(logged))
    write_report(folder, metrics, data, tonnage, site.bands.tolist(), **about)


def _volume(store: Path, site: Site, elements: list[str]) -> dict[str, Any]:
    blocks = open_blocks(store)[0]
    strides = _strides(site.layout)
    some = tuple(
        slice(min(stride, count) // 2, None, stride) for stride, count in zip(strides, site.layout.shape, strict=True)
    )
    air = blocks["air"][some].astype(bool)
    layers = [
        volumes.classes("Rock type", blocks["rock"][some], air),
        volumes.classes("Distance from drilling", np.searchsorted(site.bands, blocks["distance"][some]), air),
        volumes.shaded("Probability of the likeliest rock", blocks["confidence"][some], air, high=1),
        *(volumes.shaded(f"{name}, ppm", blocks[name][some], air) for name in elements[:SHOWN_GRADES]),
    ]
    centres = {axis: site.layout.centres[axis][part].tolist() for axis, part in zip("zyx", some, strict=True)}
    steps = {axis: size * stride for axis, size, stride in zip("xyz", site.layout.size, strides[::-1], strict=True)}
    return {"centres": centres, "steps": steps, "layers": layers, "thinned": max(strides) > 1}


def _strides(layout: BlockGrid) -> list[int]:
    """Along z, y and x. The axis that still has most blocks is thinned first."""
    strides, shape = np.ones(3, int), np.array(layout.shape)
    while math.prod(counts := -(-shape // strides)) > SHOWN_BLOCKS:
        strides[counts.argmax()] += 1
    return strides.tolist()


def _tonnage(table: pl.DataFrame, logged_share: np.ndarray) -> list[dict[str, Any]]:
    """A row for each rock, the heaviest first."""
    rows = table.group_by("rock_type", maintain_order=True).agg(
        pl.col("density").first(),
        pl.col("blocks", "tonnes", "expected_tonnes").sum(),
        by_band=pl.col("tonnes"),
    )
    rows = rows.with_row_index("code").with_columns(logged=logged_share)
    return rows.sort("tonnes", "logged", descending=True, maintain_order=True).to_dicts()
