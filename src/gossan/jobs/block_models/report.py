"""A block model's tonnage, exports and page. The page is filled from this package's `templates` and `scripts`."""

import math
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from scipy.special import ndtr

from gossan.config.jobs import BlockModel
from gossan.jobs.block_models.deposit import EXPORTS, STORE, TONNAGE, BlockTotals, Deposit
from gossan.jobs.block_models.exports import WRITERS, open_blocks, tonnage
from gossan.jobs.block_models.metrics import BlockModelMetrics, BlockSummary, BlockTrainingMetrics, finding
from gossan.jobs.notes import read_note
from gossan.jobs.outputs import read_training_metrics, write_csv, write_metrics
from gossan.jobs.protocol import Job
from gossan.models.blocks.geometry import BlockGrid
from gossan.reports.pages import write_job_page
from gossan.reports.pictures import GAP, SHADES, linear, packed, significant, stretched

PACKAGE = "gossan.jobs.block_models"
UNITS = {"Mt": 1e6, "kt": 1e3, "t": 1}
SHOWN_BLOCKS = 1_000_000
SHOWN_GRADES = 4
LONGEST_RUN = 8  # composites, so that a drawn hole follows its curve
SCATTERED = 3000
FIGURES = 4
DEVIATES = np.linspace(-3, 3, 31)  # of the normal distribution, along a probability plot


def report(job: Job[BlockModel]) -> None:
    settings = job.settings
    deposit = read_note(job.notes, Deposit)
    totals = read_note(job.notes, BlockTotals)
    layout = deposit.layout
    bands = np.unique(settings.distances)
    table = tonnage(totals, deposit, bands)
    write_csv(job.folder / TONNAGE, table)
    for kind in settings.exports:
        WRITERS[kind](job.folder / STORE, layout, deposit.densities, job.folder / EXPORTS[kind])
    blocks = BlockSummary(
        size=layout.size,
        counts=layout.counts,
        extent=layout.extent,
        total=layout.blocks,
        air=layout.blocks - int(table["blocks"].sum()),
        tonnes=float(table["tonnes"].sum()),
        surface=settings.surface if isinstance(settings.surface, str) else "raster",
        ground_from_collars=totals.ground_from_collars,
        composite=deposit.composite,
    )
    training = read_training_metrics(BlockTrainingMetrics, job.folder / "model")
    metrics = BlockModelMetrics(**dict(training), blocks=blocks)
    write_metrics(job.folder, metrics)
    _write_page(job, metrics, deposit, table, bands)


def _write_page(
    job: Job[BlockModel], metrics: BlockModelMetrics, deposit: Deposit, table: pl.DataFrame, bands: np.ndarray
) -> None:
    logged = deposit.samples.take(deposit.samples.logged)
    rocks = _rock_totals(table, np.bincount(logged.labels, minlength=len(logged.rocks)) / len(logged))
    figures = metrics.model_dump()
    data = {
        "rocks": logged.rocks,
        "volume": _volume(job.folder / STORE, deposit.layout, bands, logged.elements),
        "runs": _rock_runs(logged.points, logged.holes, logged.labels, deposit.composite, deposit.names),
        "grades": _grades_by_rock(logged.grades, logged.labels, logged.elements),
        "bands": [*(f"{near:g} to {far:g} m" for near, far in pairwise([0, *bands])), f"over {bands[-1]:g} m"],
        "distances": bands.tolist(),
        "order": [row["code"] for row in sorted(rocks, key=lambda row: -row["logged"])],
        "validation": figures["validation"],
        "learnt": metrics.learnt,
    }
    unit = next((name for name, tonnes in UNITS.items() if metrics.blocks.tonnes >= 10 * tonnes), "t")
    about = {"project": job.project, "job": job.name, "tonnage": rocks, "unit": unit, "per_unit": UNITS[unit]}
    write_job_page(job.folder, PACKAGE, finding(figures), data, **figures, **about)


def _rock_totals(table: pl.DataFrame, logged_share: np.ndarray) -> list[dict[str, Any]]:
    """A row for each rock, the heaviest first."""
    rows = table.group_by("rock_type", maintain_order=True).agg(
        pl.col("density").first(),
        pl.col("blocks", "tonnes", "expected_tonnes").sum(),
        by_band=pl.col("tonnes"),
    )
    rows = rows.with_row_index("code").with_columns(logged=logged_share)
    return rows.sort("tonnes", "logged", descending=True, maintain_order=True).to_dicts()


def _volume(store: Path, layout: BlockGrid, bands: np.ndarray, elements: list[str]) -> dict[str, Any]:
    """Blocks packed small, for the script that cuts plans, sections and solids from them."""
    blocks = open_blocks(store)[0]
    strides = _strides(layout)
    some = tuple(
        slice(min(stride, count) // 2, None, stride) for stride, count in zip(strides, layout.shape, strict=True)
    )
    air = blocks["air"][some].astype(bool)
    layers = [
        _classed_layer("Rock type", blocks["rock"][some], air),
        _classed_layer("Distance from drilling", np.searchsorted(bands, blocks["distance"][some]), air),
        _shaded_layer("Probability of the likeliest rock", blocks["confidence"][some], air, high=1),
        *(_shaded_layer(f"{name}, ppm", blocks[name][some], air) for name in elements[:SHOWN_GRADES]),
    ]
    centres = {axis: layout.centres[axis][part].tolist() for axis, part in zip("zyx", some, strict=True)}
    steps = {axis: size * stride for axis, size, stride in zip("xyz", layout.size, strides[::-1], strict=True)}
    return {"centres": centres, "steps": steps, "layers": layers, "thinned": max(strides) > 1}


def _strides(layout: BlockGrid) -> list[int]:
    """Along z, y and x. The axis that still has most blocks is thinned first."""
    strides = np.ones(3, int)
    shape = np.array(layout.shape)
    while math.prod(counts := -(-shape // strides)) > SHOWN_BLOCKS:
        strides[counts.argmax()] += 1
    return strides.tolist()


def _classed_layer(title: str, codes: np.ndarray, air: np.ndarray) -> dict[str, Any]:
    return {"title": title, "packed": packed(np.where(air, GAP, codes))}


def _shaded_layer(title: str, values: np.ndarray, air: np.ndarray, high: float | None = None) -> dict[str, Any]:
    """Evenly from 0 to `high`, or else so that each shade has an equal share of the rock."""
    if high:
        legend = linear(title, high, "doubt")
    else:
        solid = values[~air] if not air.all() else np.zeros(1)
        legend = stretched(title, np.quantile(solid, np.linspace(0, 1, SHADES + 1)).tolist())
    shades = legend.shades(np.where(air, np.nan, values))
    return {"title": title, "palette": legend.palette, "ticks": legend.ticks, "packed": packed(shades)}


def _rock_runs(
    points: np.ndarray, holes: np.ndarray, labels: np.ndarray, length: float, names: list[str]
) -> list[list[Any]]:
    """Stretches of one rock down a hole, from composites in order: each one's hole, rock and two ends."""
    xyz = points[:, :3]
    steps = np.diff(xyz, axis=0, prepend=xyz[:1])
    joined = (np.diff(holes, prepend=-1) == 0) & (np.linalg.norm(steps, axis=1) < 1.5 * length)
    onward = np.r_[joined[1:], False]
    tops = xyz - steps / 2 * joined[:, None]
    bottoms = xyz + np.roll(steps, -1, axis=0) / 2 * onward[:, None]
    first = np.flatnonzero(~joined | (np.diff(labels, prepend=-1) != 0) | (np.arange(len(xyz)) % LONGEST_RUN == 0))
    ends = np.column_stack([tops[first], bottoms[np.r_[first[1:], len(xyz)] - 1]]).round(1).tolist()
    return [[names[holes[row]], int(labels[row]), *each] for row, each in zip(first, ends, strict=True)]


def _grades_by_rock(grades: np.ndarray, labels: np.ndarray, elements: list[str]) -> dict[str, Any]:
    """`grades` has a column of ppm for each element, with NaN where it was not assayed."""
    statistics = {}
    for name, grade in zip(elements, grades.T, strict=True):
        known = ~np.isnan(grade)
        statistics[name] = [
            _grade_statistics(rock, grade[known & (labels == rock)]) for rock in np.unique(labels[known])
        ]
    assayed = np.flatnonzero(~np.isnan(grades).all(axis=1))
    if not len(assayed):
        return {}
    some = np.random.default_rng(0).permutation(assayed)[:SCATTERED]
    scatter = {name: significant(grade[some], FIGURES) for name, grade in zip(elements, grades.T, strict=True)}
    return {"elements": elements, "statistics": statistics, "scatter": scatter, "scatter_rocks": labels[some].tolist()}


def _grade_statistics(rock: int, grade: np.ndarray) -> dict[str, Any]:
    mean = float(grade.mean())
    spread = float(grade.std())
    supported = DEVIATES[ndtr(-np.abs(DEVIATES)) * len(grade) >= 0.5]  # no further into a tail than the samples go
    return {
        "rock": int(rock),
        "count": len(grade),
        "mean": mean,
        "deviation": spread,
        "variation": spread / mean if mean else 0,
        "quartiles": significant(np.quantile(grade, [0, 0.25, 0.5, 0.75, 1]), FIGURES),
        "deviates": supported.round(1).tolist(),
        "quantiles": significant(np.quantile(grade, ndtr(supported)), FIGURES),
    }
