"""A job's known deposits and barren sites, as cells of the area."""

from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from gossan.config.files import Rows
from gossan.config.jobs import Deposits, PredictedDeposits
from gossan.datasets.tables import open_table
from gossan.errors import InputError
from gossan.jobs.prospectivity.predicted import are_predicted, predicted_sites
from gossan.jobs.protocol import Job
from gossan.sources.protocol import Reading
from gossan.sources.rows import located
from gossan.validations.rows import Audit

NOTED = "labels.npz"
SITES = {"cell": pl.Int64, "size": pl.Float64}


class Labels(NamedTuple):
    """Distinct cells, so that a deposit listed ten times counts once."""

    deposits: np.ndarray
    barren: np.ndarray
    sizes: np.ndarray  # of the deposits, or NaN
    rows: dict[str, Any]


def read_labels(job: Job) -> Labels:
    """Predicted deposits exist only once their job has run. Until then, as in `gossan check`, they are passed over."""
    settings = job.settings
    found, rows = dict.fromkeys(("deposits", "barren"), pl.DataFrame(schema=SITES)), {}
    for role, sites in (("deposits", settings.deposits), ("barren", settings.barren)):
        if isinstance(sites, PredictedDeposits) and are_predicted(job, sites):
            chosen, rows[role] = predicted_sites(job, sites)
            found[role] = chosen.select(pl.col("cell").unique().sort(), size=pl.lit(None, pl.Float64))
        elif isinstance(sites, Rows):
            subject = f"{job.name}.{role}"
            folder, reading = job.read_once(subject, sites, partial(_read, job, subject, sites))
            found[role], rows[role] = pl.read_parquet(folder / "sites.parquet", glob=False), reading.facts
    deposits, barren = found["deposits"]["cell"].to_numpy(), found["barren"]["cell"].to_numpy()
    return Labels(deposits, np.setdiff1d(barren, deposits), found["deposits"]["size"].to_numpy(), rows)


def note_labels(job: Job, labels: Labels) -> None:
    """Keep them for the job's later steps, so that they pass their gate once."""
    np.savez(job.notes / NOTED, deposits=labels.deposits, barren=labels.barren, sizes=labels.sizes)


def noted_labels(job: Job) -> Labels:
    with np.load(job.notes / NOTED) as arrays:
        return Labels(**arrays, rows={})


def _read(job: Job, subject: str, sites: Rows, folder: Path) -> Reading:
    files = job.inputs.files(sites)
    audit, found = Audit(subject, folder, files), [pl.DataFrame(schema=SITES)]
    for file in files:
        table = open_table(file, sites)
        size = table.column(sites.size) if isinstance(sites, Deposits) and sites.size else None
        for batch in located(job.area, table, [size], audit, margin=0):
            audit.count_duplicates(batch["x", "y"])
            inside = batch.filter("inside")
            cells = job.grid.cells(inside["x"].to_numpy(), inside["y"].to_numpy())
            sizes = table.numbers(inside[size]).clip(0) if size else [None] * len(cells)
            found.append(pl.DataFrame({"cell": cells, "size": sizes}, SITES))
        if size and not any(part["size"].count() for part in found) and sum(map(len, found)):
            raise InputError(file, f"its column '{table.headers[size]}' holds no number", "Name another as 'size'.")
    audit.counts["usable"] = sum(map(len, found))
    pl.concat(found).group_by("cell").max().sort("cell").write_parquet(folder / "sites.parquet")
    return Reading(gate=audit.gate(sites.gate), facts=audit.counts)
