"""A job's training deposits or its sites: rows with numbered terms and, where they have one, a place."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from pyproj import CRS
from scipy import sparse

from gossan.config.files import Settings
from gossan.config.jobs import Classifier, DepositTypes, Sites, Synonyms, TrainingTable
from gossan.datasets.geometry import resolve_crs, transformer
from gossan.datasets.notation import NOTHING
from gossan.datasets.occurrences.lists import TERMS, ListReader, OccurrenceLayout, layout_of
from gossan.datasets.tables import OVERFLOW, ROW, Table, open_table
from gossan.errors import listing
from gossan.jobs.protocol import Job
from gossan.models.deposits.records import ListedTerm, Records
from gossan.sources.protocol import Reading
from gossan.sources.rows import (
    FITS_HEADER,
    KNOWN_ZONE,
    at_coordinates,
    at_shapes,
    audited,
    coordinate_columns,
    coordinate_rules,
)
from gossan.store.files import read_json, write_json
from gossan.store.fingerprints import fingerprint
from gossan.store.manifest import Counts
from gossan.validations.gates import Rule
from gossan.validations.rows import Audit

MOST_TERMS = 300
IS_A_LIST = Rule("length", "cells hold lists", f"more than {MOST_TERMS} minerals and rocks", high=MOST_TERMS)
DEGREES = "EPSG:4326"
TRAINING_ROLES = ("type", "group", "region")
SITE_ROLES = ("id", "name")
PLACE = {"x": pl.Float64, "y": pl.Float64}
FOOTER = (
    r"(?i)^\W*(((grand|sub) ?)?totals?\W*$|(total|count|sources?|notes?)\b.*:|(total )?\d+ (rows?|records?|sites?)\b)"
)


@dataclass(frozen=True)
class Occurrences:
    rows: pl.DataFrame  # a column for each role, and `x` and `y`
    records: Records
    unrecognised: pl.DataFrame  # words, with what each was read as, if anything
    counts: Counts  # what became of the file's rows
    crs: str | None
    columns: str  # which of the file's were read, in words

    def degrees(self) -> tuple[np.ndarray, np.ndarray]:
        """Longitudes and latitudes, NaN where a row has no place."""
        x = self.rows["x"].to_numpy()
        y = self.rows["y"].to_numpy()
        places = np.array(transformer(self.crs, DEGREES).transform(x, y) if self.crs else (x, y))
        longitude, latitude = np.where(np.isfinite(places).all(axis=0), places, np.nan)
        return np.where(longitude > 180, longitude - 360, longitude), latitude

    def unknown_words(self) -> str:
        return listing(self.unrecognised.filter(read_as="")["word"], 8) or "none"

    def notes(self) -> list[str]:
        unplaced = self.rows["x"].null_count()
        repeats = len(self.rows) - self.rows["id"].n_unique() if "id" in self.rows else 0
        notes = {
            self.columns: True,
            f"{unplaced:,} of {len(self.rows):,} rows have no place: that takes 'x', 'y' and 'crs'.": unplaced,
            f"{repeats:,} rows repeat another's id.": repeats,
        }
        return [note for note, applies in notes.items() if applies]


@dataclass(frozen=True)
class KnownDeposits:
    """Those that a job learns from."""

    records: Records
    types: np.ndarray
    groups: dict[str, str]  # by type, in the classifier's order
    regions: np.ndarray | None
    held_out_by: str
    notes: list[str]
    unrecognised: pl.DataFrame

    def counts(self) -> dict[str, int]:
        return dict(zip(self.groups, np.unique(self.types, return_counts=True)[1].tolist(), strict=True))

    def digest(self) -> str:
        listed = self.records.listed
        labels = np.unique(self.types, return_inverse=True)[1]
        return fingerprint(
            listed.indptr, listed.indices, self.records.terms, labels, self.groups, self.regions, self.held_out_by
        )


class _Recipe(Settings):
    """All that decides what is read, so that new sites do not have the training table read again."""

    table: TrainingTable | Sites
    synonyms: Synonyms
    rules: Classifier


def read_occurrences(job: Job[DepositTypes], subject: str, settings: TrainingTable | Sites) -> Occurrences:
    recipe = _Recipe(table=settings, synonyms=job.settings.synonyms, rules=job.settings.model)
    folder, reading = job.read_once(subject, recipe, partial(_read, job, subject, recipe))
    rows = pl.read_parquet(folder / "rows.parquet", glob=False)
    terms = [
        ListedTerm(**each | {"traits": tuple(each.get("traits", ()))}) for each in read_json(folder / "terms.json")
    ]
    starts = np.r_[0, rows["terms"].list.len().cum_sum().to_numpy()].astype(np.int32)
    columns = rows["terms"].explode().drop_nulls().to_numpy(writable=True)
    listed = sparse.csr_array((np.ones(len(columns), np.float32), columns, starts), (len(rows), len(terms)))
    order = sorted(range(len(terms)), key=terms.__getitem__)  # so that no result depends on which was met first
    records = Records(listed[:, order].sorted_indices(), [terms[n] for n in order])
    unrecognised = pl.read_parquet(folder / "unrecognised.parquet", glob=False)
    facts = reading.facts
    return Occurrences(rows.drop("terms"), records, unrecognised, facts["rows"], facts["crs"], facts["columns"])


def _read(job: Job, subject: str, recipe: _Recipe, folder: Path) -> Reading:
    settings = recipe.table
    files = job.inputs.files(recipe.table)
    roles = TRAINING_ROLES if isinstance(settings, TrainingTable) else SITE_ROLES
    audit = Audit(subject, folder, files)
    reader = ListReader(recipe.synonyms, recipe.rules)
    parts = [pl.DataFrame(schema=dict.fromkeys(roles, pl.String) | PLACE | {"terms": TERMS})]
    target = None
    for file, name in files.items():
        layout = layout_of(table := open_table(file, settings), settings, roles)
        crs = _crs(table, layout)
        target = target or (crs.srs if crs else None)  # the first file's
        places = coordinate_columns(table, crs) if crs else ()
        first = next(iter(table.headers))
        keys = [*layout.minerals, *layout.rocks, *layout.single.values(), *filter(None, places)]
        for batch in audited(table, [first, *keys], audit):
            batch = _without_footer(batch, first, keys, audit)
            batch = _listed(table, batch, layout, reader, audit)
            batch = _placed(table, batch, crs, target, audit) if crs and target else batch
            batch = _named(batch, layout, f"{name}, row " * (len(files) > 1))
            parts.append(batch.select(column for column in parts[0].columns if column in batch))
    (rows := pl.concat(parts, how="diagonal")).write_parquet(folder / "rows.parquet")
    reader.unrecognised().write_parquet(folder / "unrecognised.parquet")
    write_json(folder / "terms.json", reader.terms())
    audit.counts["usable"] = len(rows)
    facts = {"rows": audit.counts, "crs": target if rows["x"].count() else None, "columns": _columns(table, layout)}
    return Reading(gate=audit.gate(settings.gate), facts=facts)


def _crs(table: Table, layout: OccurrenceLayout) -> CRS | None:
    """None for a table that says nothing of places."""
    settings = table.settings
    own = table.crs or layout.crs
    if isinstance(settings, TrainingTable) and table.find("longitude") and table.find("latitude") and not settings.x:
        own = own or DEGREES  # they only sort deposits into blocks, for which any datum will do
    stated = settings.crs or settings.x or settings.y or own or table.geometry is not None
    return resolve_crs(table.file, settings.crs, own) if stated else None


def _without_footer(batch: pl.DataFrame, first: str, keys: list[str], audit: Audit) -> pl.DataFrame:
    """Last rows that begin as a total or a note does, or that have a sentence and nothing else, are no occurrences."""
    others = [_tidy(key).is_null() for key in keys if key != first]
    is_sentence = _tidy(first).str.contains(r"^([^,; ]+ ){3}") & pl.all_horizontal(pl.lit(bool(others)), *others)
    is_footer = (_tidy(first).str.contains(FOOTER) | is_sentence).fill_null(False)
    kept = batch.filter((~is_footer).cum_sum(reverse=True) > 0)
    audit.counts["left_out"] += len(batch) - len(kept)
    return kept


def _listed(
    table: Table, batch: pl.DataFrame, layout: OccurrenceLayout, reader: ListReader, audit: Audit
) -> pl.DataFrame:
    terms = reader.read(batch, layout.minerals, layout.rocks)
    rules = [(rule, "", None) for rule in ([FITS_HEADER] if OVERFLOW in batch else []) + [IS_A_LIST]]
    return audit.screen(table.file, batch.with_columns(terms, length=terms.list.len()), rules)


def _placed(table: Table, batch: pl.DataFrame, crs: CRS, target: str, audit: Audit) -> pl.DataFrame:
    """A row needs no place. One with an impossible place is quarantined, but still classified."""
    x, y = coordinate_columns(table, crs)
    if x and y:
        numbers = at_coordinates(table, batch, crs, x, y)
        stated = numbers.filter(_text(x).is_not_null() | _text(y).is_not_null())
    else:
        stated = at_shapes(table, batch).drop_nulls("x").drop_nans("x").unique(ROW, keep="first", maintain_order=True)
    rules = [
        (rule, table.headers.get(key or "", ""), key) for rule, key in zip(coordinate_rules(crs), (x, y), strict=True)
    ]
    zones = [(KNOWN_ZONE, "", None)] if KNOWN_ZONE.column in stated else []
    sound = audit.screen(table.file, stated, [*zones, *rules])
    across, up = transformer(crs.srs, target).transform(sound["x"].to_numpy(), sound["y"].to_numpy())
    places = pl.DataFrame({ROW: sound[ROW], "x": across, "y": up})
    return batch.join(places, ROW, "left", maintain_order="left")


def _named(batch: pl.DataFrame, layout: OccurrenceLayout, prefix: str) -> pl.DataFrame:
    """A site without an id goes by its row."""
    cells = {role: _text(key) if role in TRAINING_ROLES[:2] else _tidy(key) for role, key in layout.single.items()}
    row = pl.lit(prefix or ("row " if "id" in cells else "")) + pl.col(ROW).cast(pl.String)
    return batch.with_columns(**cells | {"id": pl.coalesce(cells.get("id"), row)})


def _tidy(key: str) -> pl.Expr:
    return pl.col(key).cast(pl.String).str.replace_all(r"\s+", " ").str.strip_chars().replace("", None)


def _text(key: str) -> pl.Expr:
    return pl.when(~_tidy(key).str.to_lowercase().is_in(list(NOTHING))).then(_tidy(key))


def _columns(table: Table, layout: OccurrenceLayout) -> str:
    minerals, rocks = (listing(table.headers[key] for key in keys) for keys in (layout.minerals, layout.rocks))
    return f"Read as {layout.title}, with minerals from {minerals} and rocks from {rocks or 'no column'}."
