"""Deposits that a `deposit_types` job has just predicted."""

from pathlib import Path

import polars as pl

from gossan.config.jobs import PredictedDeposits
from gossan.datasets.geometry import transformer
from gossan.errors import InputError
from gossan.jobs.protocol import Job
from gossan.store.files import read_json


def are_predicted(job: Job, settings: PredictedDeposits) -> bool:
    return (job.staging / "deposit_types" / settings.deposit_types / "sites.parquet").exists()


def predicted_sites(job: Job, settings: PredictedDeposits) -> tuple[pl.DataFrame, dict[str, int]]:
    """The `cell` and `name` of those in the area, and what became of all the job's sites."""
    folder = job.staging / "deposit_types" / settings.deposit_types
    if not (crs := _crs(folder)):  # a regional run keeps the job's last result
        raise InputError(settings.path, "was published without coordinates", "Run once without --region.")
    sites = pl.read_parquet(
        folder / "sites.parquet", columns=["id", "name", "best_type", "group", "confident", "x", "y"], glob=False
    )
    wanted = pl.col("best_type").is_in(settings.type) | pl.col("group").is_in(settings.group)
    chosen = sites.filter("confident", wanted).drop_nulls("x")
    x, y = job.grid.positions(*transformer(crs, job.grid.crs).transform(chosen["x"].to_numpy(), chosen["y"].to_numpy()))
    inside = job.area.holds(x, y)
    names = chosen.filter(inside).select(pl.coalesce("name", "id")).to_series()
    counts = {"read": len(sites), "left_out": len(sites) - len(chosen), "quarantined": 0}
    counts |= {"outside": len(chosen) - len(names), "usable": len(names)}
    return pl.DataFrame({"cell": job.grid.cells(x[inside], y[inside]), "name": names}), counts


def _crs(folder: Path) -> str | None:
    """A folder that is carried over from a release of format 1 states it only in its metrics."""
    with (folder / "sites.parquet").open("rb") as file:
        stated = pl.read_parquet_metadata(file)
    return stated["crs"] if "crs" in stated else read_json(folder / "metrics.json")["crs"]
