"""Which holes lie well inside each geological domain."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
import shapely

from gossan.config.core_grades import Domains
from gossan.datasets.crs import resolve_crs
from gossan.datasets.names import name_key
from gossan.datasets.shapes import projected, single_parts
from gossan.datasets.tables import ROW, Table, open_table
from gossan.errors import InputError
from gossan.jobs.protocol import Job
from gossan.sources.protocol import Reading
from gossan.sources.rows import HAS_SHAPE, audited
from gossan.store.files import read_json, write_json
from gossan.validations.gates import Rule
from gossan.validations.rows import Audit

OUTLINES = "outlines.json"
NAMED = Rule("named", "domains have names", "no name", low=1)


def read_domains(
    job: Job, settings: Domains, crs: str | None, collars: np.ndarray
) -> tuple[dict[str, np.ndarray], dict[str, int]]:
    """For each domain, a mask of the collars farther inside it than the buffer; and the fate of the file's rows."""
    subject = f"{job.name} domains in {crs or 'a local grid'}"
    folder, reading = job.read_once(subject, settings, partial(_read, job, subject, settings, crs))
    outlines = read_json(folder / OUTLINES)
    masks = {name: shapely.contains_xy(shapely.from_wkb(outline), *collars.T) for name, outline in outlines.items()}
    if not any(map(np.any, masks.values())):
        cause = f"no hole with scans and assays is more than {settings.buffer:g} m inside a domain"
        raise InputError(settings.path, cause, "Check its 'crs', or lower 'buffer'.")
    return masks, reading.facts["rows"]


def _read(job: Job, subject: str, settings: Domains, crs: str | None, folder: Path) -> Reading:
    files = job.inputs.files(settings)
    audit, pieces = Audit(subject, folder, files), dict[str, list[shapely.Geometry]]()
    spellings: dict[str, str] = {}
    for file in files:
        for name, polygon in _polygons(open_table(file, settings), settings, crs, audit):
            pieces.setdefault(spellings.setdefault(name_key(name), name), []).append(polygon)
    inner = {name: shapely.union_all(own).buffer(-settings.buffer).wkb_hex for name, own in sorted(pieces.items())}
    write_json(folder / OUTLINES, inner)
    return Reading(gate=audit.gate(settings.gate), facts={"rows": audit.counts})


def _polygons(table: Table, settings: Domains, crs: str | None, audit: Audit) -> Iterator[tuple[str, shapely.Geometry]]:
    """In the holes' CRS. Beside holes on a local grid, they must be on that grid already."""
    if table.geometry is None:
        raise InputError(table.file, "holds no polygons", "Give a vector file, such as a GeoPackage.")
    column = table.column(settings.column)
    for batch in audited(table, [column], audit):
        shapes = table.geometry[batch[ROW].to_numpy() - 1]
        name = pl.col(column).str.strip_chars().alias("name")
        count = np.bincount(single_parts(shapes, 2)[1], minlength=len(batch))
        batch = batch.with_columns(name, parts=count, named=name.str.len_chars())
        batch = audit.screen(table.file, batch, [(HAS_SHAPE, "", None), (NAMED, settings.column, None)])
        audit.counts["usable"] += len(batch)
        parts, owners = single_parts(table.geometry[batch[ROW].to_numpy() - 1], 2)
        parts = projected(parts, resolve_crs(table.file, settings.crs, table.crs), crs) if crs else parts
        placed = np.isfinite(shapely.bounds(parts)).all(axis=1)  # the far side of the world has no place in a zone
        yield from zip(batch["name"].gather(owners[placed]), shapely.make_valid(parts[placed]), strict=True)
