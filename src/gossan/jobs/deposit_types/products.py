"""What people open: the classified sites as Parquet, CSV and a GeoPackage, and the report."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import shapely
from pyproj import CRS

from gossan.datasets.shapes import projected
from gossan.jobs.deposit_types import presentation
from gossan.jobs.deposit_types.answers import answers
from gossan.jobs.deposit_types.occurrences import DEGREES, Occurrences
from gossan.jobs.deposit_types.terranes import Terranes, outline_terranes
from gossan.jobs.deposit_types.tracts import Permissive, against_tracts
from gossan.jobs.deposit_types.training import Deposits
from gossan.jobs.outputs import Features, add_metrics, load_model, write_csv, write_package
from gossan.jobs.protocol import Job
from gossan.models.deposits.classifier import DepositClassifier
from gossan.reports.deposit_types import write_report
from gossan.store.workers import in_parallel
from gossan.validations.deposit_types import answers_gate

SITES, PACKAGE = "sites.parquet", "sites.gpkg"
FILES = (SITES, "sites.csv", "probabilities.parquet", "unrecognised.csv")
FIRST = ("id", "name", "best_type", "probability", "group", "group_probability", "confident", "doubt")


def produce(
    job: Job, name: str, deposits: Deposits, sites: Occurrences, tracts: Permissive | None, folder: Path
) -> None:
    settings, table = job.project.deposit_types[name], _classified(job, name, deposits, sites, folder)
    mapper = partial(in_parallel, job.workers, "Outline terranes", "groups")
    terranes = outline_terranes(table, settings.terrane_link, mapper) if sites.crs and not tracts else None
    if tracts:
        table = table.hstack(against_tracts(tracts, table))
        _write_csv(folder / "exceptions.csv", presentation.exceptions(table))
    elif terranes:
        table = table.with_columns(terranes.of_sites)
    table.write_parquet(folder / SITES)
    _write_csv(folder / "sites.csv", table)
    tables = {"sites": sites.puzzles, "training": deposits.puzzles}
    puzzles = pl.concat(each.select(pl.lit(role).alias("table"), pl.all()) for role, each in tables.items())
    _write_csv(folder / "unrecognised.csv", puzzles)
    if sites.crs:
        _write_package(folder / PACKAGE, table, sites.crs, terranes)
    metrics = add_metrics(folder, {"crs": sites.crs} | presentation.summary(table, puzzles, tracts, terranes))
    about: dict[str, Any] = {
        "project": job.project,
        "job": name,
        "settings": settings,
        "notes": [*(f"Training: {each}" for each in deposits.notes), *(f"Sites: {each}" for each in sites.notes())],
    }
    write_report(folder, metrics, **presentation.details(table, puzzles, tracts, terranes), **about)


def _classified(job: Job, name: str, deposits: Deposits, sites: Occurrences, folder: Path) -> pl.DataFrame:
    classifier = load_model(DepositClassifier.load, folder / "model")
    mapper = partial(in_parallel, job.workers, "Classify", "batches")
    table, probability = answers(classifier, deposits.groups, sites.records, mapper)
    facts = {"unanswered": table["best_type"].null_count(), "excess": np.abs(probability.sum(axis=1) - 1).max()}
    job.gates.require(answers_gate(name, facts))
    chances = pl.DataFrame(probability, [f"P({each})" for each in classifier.classes_], orient="row")
    sites.rows.select("id").hstack(chances).write_parquet(folder / "probabilities.parquet")
    degrees = pl.DataFrame(dict(zip(("longitude", "latitude"), sites.degrees(), strict=True)), nan_to_null=True)
    return table.hstack(sites.rows).hstack(degrees).select(*FIRST, pl.exclude(FIRST))


def _write_csv(file: Path, table: pl.DataFrame) -> None:
    rounded = pl.selectors.float() - pl.selectors.matches("^(x|y|longitude|latitude)$")
    write_csv(file, table.with_columns(rounded.round(4)))


def _write_package(file: Path, sites: pl.DataFrame, crs: str, terranes: Terranes | None) -> None:
    placed = sites.drop_nulls("x")
    layers = {"sites": Features(placed, shapely.points(placed["x", "y"].to_numpy()), "Point")}
    if terranes and len(terranes.table):
        parts, owners = shapely.get_parts(projected(terranes.outlines, CRS(DEGREES), crs), return_index=True)
        layers["terranes"] = Features(terranes.table, shapely.multipolygons(parts, indices=owners), "MultiPolygon")
    write_package(file, crs, layers)
