"""What a job knows of the ground beside the evidence: its deposits, its barren sites, and what is excluded."""

from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
import shapely

from gossan.config.files import Rows
from gossan.config.jobs import Deposits, PredictedDeposits, Prospectivity
from gossan.datasets.geometry import on_grid, resolve_crs, single_parts, transformer
from gossan.datasets.tables import ROW, Table, open_table
from gossan.errors import InputError
from gossan.jobs.protocol import Job
from gossan.models.storage import read_arrays, write_arrays
from gossan.sources.protocol import Reading
from gossan.sources.rows import filtered, located
from gossan.store.files import read_json
from gossan.store.manifest import Counts
from gossan.validations.rows import Audit

SITES = "sites.json"
NOTED = "labels.npz"
NAME_HEADERS = ("name", "depositname", "sitename", "minename", "occurrencename", "prospectname")
# `x` and `y` are in cells. A site beyond the area has no `cell`: it trains nothing, but ground beside it is not new.
SITE_COLUMNS = {"cell": pl.Int64, "name": pl.String, **dict.fromkeys(["x", "y", "size", "year"], pl.Float64)}
YEAR = r"(?:^|\D)(1\d{3}|20\d{2})(?:[01]\d[0-3]\d)?(?:\D|$)"  # alone, in a date, or in words such as "c. 1890s"
MARGIN = 200  # cells around the grid


class Labels(NamedTuple):
    """Distinct cells, so that a deposit listed ten times counts once."""

    deposits: np.ndarray
    barren: np.ndarray
    sizes: np.ndarray  # of the deposits, or NaN
    years: np.ndarray  # of the first discovery in each, or NaN


def read_labels(job: Job[Prospectivity]) -> tuple[Labels, dict[str, Counts]]:
    """Also gives what became of each table's rows. The labels are noted, so that they pass their gate once in a run.

    Predicted deposits exist only once their job has run. Until then, as in `gossan check`, they are passed over.
    """
    found = dict.fromkeys(("deposits", "barren"), pl.DataFrame(schema=SITE_COLUMNS))
    rows = {}
    for role, sites in (("deposits", job.settings.deposits), ("barren", job.settings.barren)):
        if isinstance(sites, PredictedDeposits) and _predictions(job, sites).exists():
            found[role], rows[role] = _predicted_sites(job, sites)
        elif isinstance(sites, Rows):
            subject = f"{job.name}.{role}"
            folder, reading = job.read_once(subject, sites, partial(_read_sites, job, subject, sites))
            found[role] = pl.read_parquet(folder / "sites.parquet", glob=False)
            rows[role] = reading.facts
        with (job.notes / f"{role}.parquet").open("wb") as file:
            found[role].unique(["x", "y", "name"]).select("x", "y", "cell", "name").sort(pl.all()).write_parquet(file)
    by_cell = found["deposits"].drop_nulls("cell").group_by("cell").agg(pl.max("size"), pl.min("year")).sort("cell")
    deposits = by_cell["cell"].to_numpy()
    barren = np.setdiff1d(found["barren"]["cell"].drop_nulls().to_numpy(), deposits)
    labels = Labels(deposits, barren, by_cell["size"].to_numpy(), by_cell["year"].to_numpy())
    write_arrays(job.notes / NOTED, labels._asdict())
    return labels, rows


def noted_labels(job: Job) -> Labels:
    return Labels(**read_arrays(job.notes / NOTED))


def noted_sites(job: Job, role: str) -> pl.DataFrame:
    """The `x`, `y`, `cell` and `name` of its deposits or barren sites. Rows of one place and name are one site."""
    return pl.read_parquet(job.notes / f"{role}.parquet", glob=False)


def exclusions(job: Job) -> np.ndarray:
    """Polygons, in cells."""
    parts = [np.array([])]
    for settings in job.project.targets.exclude.values():
        key = ["excluded", job.inputs.fingerprint(settings), job.grid]
        folder = job.cache.of(__name__).folder(key, partial(_read_polygons, job, settings))
        parts.append(shapely.get_parts(shapely.from_wkb((folder / "polygons.wkb").read_bytes())))
    return np.concatenate(parts)


def name_column(table: Table, settings: Deposits) -> str | None:
    if settings.name:
        return table.column(settings.name)
    keys = {"".join(filter(str.isalpha, header.casefold())): key for key, header in table.headers.items()}
    return next((keys[header] for header in NAME_HEADERS if header in keys), None)


def _read_sites(job: Job, subject: str, sites: Rows, folder: Path) -> Reading:
    files = job.inputs.files(sites)
    audit = Audit(subject, folder, files)
    found = [pl.DataFrame(schema=SITE_COLUMNS)]
    for file in files:
        table = open_table(file, sites)
        size = table.column(sites.size) if isinstance(sites, Deposits) and sites.size else None
        year = table.column(sites.year) if isinstance(sites, Deposits) and sites.year else None
        name = name_column(table, sites) if isinstance(sites, Deposits) else None
        for batch in located(job.area, table, [size, name, year], audit, MARGIN):
            x = batch["x"].to_numpy()
            y = batch["y"].to_numpy()
            audit.count_duplicates(batch.filter(job.grid.whole.holds(x, y))["x", "y"])
            columns = {
                "x": x,
                "y": y,
                "cell": pl.Series(job.grid.cells(x, y)).set(~batch["inside"], None),
                "name": batch[name].cast(pl.String).str.strip_chars().replace("", None) if name else None,
                "size": table.numbers(batch[size]).clip(0) if size else None,
                "year": batch[year].cast(pl.String).str.extract(YEAR).cast(pl.Float64) if year else None,
            }
            found.append(_as_sites(pl.DataFrame(columns)))
        for key, column, kind in (("size", size, "number"), ("year", year, "year")):
            if column and not any(part[key].count() for part in found) and sum(map(len, found)):
                cause = f"its column '{table.headers[column]}' holds no {kind}"
                raise InputError(file, cause, f"Name another as '{key}'.")
    every = pl.concat(found)
    audit.counts["usable"] = every["cell"].count()
    every.write_parquet(folder / "sites.parquet")
    return Reading(gate=audit.gate(sites.gate), facts=audit.counts)


def _as_sites(table: pl.DataFrame) -> pl.DataFrame:
    return pl.concat([pl.DataFrame(schema=SITE_COLUMNS), table], how="diagonal_relaxed")


def _read_polygons(job: Job, settings: Rows, folder: Path) -> None:
    parts = []
    for file in job.inputs.files(settings):
        table = open_table(file, settings)
        polygons = np.array([])
        if table.geometry is not None:
            rows = np.concatenate([np.empty(0, int), *(batch[ROW].to_numpy() for batch, _ in filtered(table, []))])
            polygons = single_parts(table.geometry[rows - 1], dimension=2)[0]
        if not len(polygons):
            raise InputError(file, "has no polygon to exclude", "Give a file of polygons, and check any 'where'.")
        placed = on_grid(polygons, resolve_crs(file, settings.crs, table.crs), job.grid, 0)
        parts += list(single_parts(shapely.make_valid(placed), dimension=2)[0])
    (folder / "polygons.wkb").write_bytes(shapely.GeometryCollection(parts).wkb)


def _predictions(job: Job, settings: PredictedDeposits) -> Path:
    return job.staging / "deposit_types" / settings.deposit_types / "sites.parquet"


def _predicted_sites(job: Job, settings: PredictedDeposits) -> tuple[pl.DataFrame, Counts]:
    """Those in the area, and what became of all the sites that were classified."""
    file = _predictions(job, settings)
    if not (crs := _crs_of(file)):  # a regional run keeps the job's last result
        raise InputError(settings.path, "was published without coordinates", "Run once without --region.")
    sites = pl.read_parquet(file, columns=["id", "name", "best_type", "group", "confident", "x", "y"], glob=False)
    wanted = pl.col("best_type").is_in(settings.type) | pl.col("group").is_in(settings.group)
    chosen = sites.filter("confident", wanted).drop_nulls("x")
    x, y = job.grid.positions(*transformer(crs, job.grid.crs).transform(chosen["x"].to_numpy(), chosen["y"].to_numpy()))
    inside = job.area.holds(x, y)
    names = chosen.filter(inside).select(pl.coalesce("name", "id")).to_series()
    counts = {"read": len(sites), "left_out": len(sites) - len(chosen), "quarantined": 0}
    counts |= {"outside": len(chosen) - len(names), "usable": len(names)}
    placed = pl.DataFrame({"x": x[inside], "y": y[inside], "cell": job.grid.cells(x[inside], y[inside]), "name": names})
    return _as_sites(placed), counts


def _crs_of(predictions: Path) -> str | None:
    """A folder that is carried over from a release of format 1 states it only in its metrics."""
    with predictions.open("rb") as file:
        stated = pl.read_parquet_metadata(file)
    return stated["crs"] if "crs" in stated else read_json(predictions.with_name("metrics.json"))["crs"]
