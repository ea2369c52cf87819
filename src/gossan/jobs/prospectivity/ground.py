"""What targets are set against: ground that is excluded, and the names of known deposits."""

from functools import partial
from pathlib import Path

import numpy as np
import shapely

from gossan.config.files import Rows
from gossan.config.jobs import Deposits, PredictedDeposits
from gossan.datasets.geometry import on_grid, resolve_crs, single_parts
from gossan.datasets.tables import ROW, Table, open_table
from gossan.errors import InputError
from gossan.jobs.prospectivity.predicted import predicted_sites
from gossan.jobs.protocol import Job
from gossan.sources.rows import filtered, located
from gossan.store.files import read_json, write_json
from gossan.validations.rows import Audit

NAME_HEADERS = ("name", "depositname", "sitename", "minename", "occurrencename", "prospectname")


def exclusions(job: Job) -> np.ndarray:
    """Polygons, in cells."""
    parts = [np.array([])]
    for settings in job.project.targets.exclude.values():
        key = ["excluded", job.inputs.fingerprint(settings), job.grid]
        folder = job.cache.of(__name__).folder(key, partial(_read_polygons, job, settings))
        parts.append(shapely.get_parts(shapely.from_wkb((folder / "polygons.wkb").read_bytes())))
    return np.concatenate(parts)


def deposit_names(job: Job, settings: Deposits | PredictedDeposits | None) -> dict[int, str]:
    """By cell, where the deposits' file has a column of names."""
    if not settings:
        return {}
    if isinstance(settings, PredictedDeposits):
        return dict(predicted_sites(job, settings)[0].sort("name", descending=True).rows())
    key = ["names", job.inputs.fingerprint(settings), job.area.identity]
    return dict(read_json(job.cache.of(__name__).folder(key, partial(_read_names, job, settings)) / "names.json"))


def name_column(table: Table, settings: Deposits) -> str | None:
    if settings.name:
        return table.column(settings.name)
    keys = {"".join(filter(str.isalpha, header.casefold())): key for key, header in table.headers.items()}
    return next((keys[header] for header in NAME_HEADERS if header in keys), None)


def _read_polygons(job: Job, settings: Rows, folder: Path) -> None:
    parts = []
    for file in job.inputs.files(settings):
        table, polygons = open_table(file, settings), np.array([])
        if table.geometry is not None:
            rows = np.concatenate([np.empty(0, int), *(batch[ROW].to_numpy() for batch, _ in filtered(table, []))])
            polygons = single_parts(table.geometry[rows - 1], dimension=2)[0]
        if not len(polygons):
            raise InputError(file, "has no polygon to exclude", "Give a file of polygons, and check any 'where'.")
        placed = on_grid(polygons, resolve_crs(file, settings.crs, table.crs), job.grid, 0)
        parts += list(single_parts(shapely.make_valid(placed), dimension=2)[0])
    (folder / "polygons.wkb").write_bytes(shapely.GeometryCollection(parts).wkb)


def _read_names(job: Job, settings: Deposits, folder: Path) -> None:
    files, named = job.inputs.files(settings), set[tuple[int, str]]()
    for file in files:
        table = open_table(file, settings)
        if column := name_column(table, settings):
            # These rows have passed their gate as labels, so this audit is not heard.
            for batch in located(job.area, table, [column], Audit("names", folder, files), margin=0):
                inside = batch.filter("inside").drop_nulls(column)
                cells = job.grid.cells(inside["x"].to_numpy(), inside["y"].to_numpy())
                named |= set(zip(cells.tolist(), map(str, inside[column]), strict=True))
    write_json(folder / "names.json", sorted(named, reverse=True))
