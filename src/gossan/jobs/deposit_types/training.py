"""The deposits that a job learns from, and the model and held-out figures that come of them."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from gossan.config.deposit_types import DepositTypes
from gossan.errors import InputError, listing
from gossan.jobs.deposit_types.occurrences import Occurrences
from gossan.jobs.protocol import Job
from gossan.models.deposits import evaluation
from gossan.models.deposits.classifier import DepositClassifier
from gossan.models.deposits.records import MINERAL, Records
from gossan.models.splitters import NOWHERE, Mapper, geographic_blocks
from gossan.store.files import write_json
from gossan.store.fingerprints import fingerprint
from gossan.store.workers import in_parallel
from gossan.validations.deposit_types import training_gate

PAPER_SHARE = 0.5  # of the deposits of some type, in which a mineral must occur


@dataclass(frozen=True)
class Deposits:
    records: Records
    types: np.ndarray
    groups: dict[str, str]  # by type, in the classifier's order
    regions: np.ndarray | None
    held_out_by: str
    notes: list[str]
    puzzles: pl.DataFrame

    def counts(self) -> dict[str, int]:
        return dict(zip(self.groups, np.unique(self.types, return_counts=True)[1].tolist(), strict=True))

    def digest(self) -> str:
        listed, labels = self.records.listed, np.unique(self.types, return_inverse=True)[1]
        return fingerprint(
            listed.indptr, listed.indices, self.records.terms, labels, self.groups, self.regions, self.held_out_by
        )


def known_deposits(job: Job, name: str, table: Occurrences) -> Deposits:
    """The rows that have a mineral and a type with enough deposits."""
    settings, records = job.project.deposit_types[name].training, table.records
    has_mineral = records.listed @ (records.fields == MINERAL) > 0
    rows = table.rows.with_columns(_one_spelling("type"), _one_spelling("group"), has_mineral=has_mineral)
    described = pl.col("type").is_not_null() & pl.col("has_mineral")
    rows = rows.with_columns(
        described=described, kept=described & (described.sum().over("type") >= settings.min_deposits)
    )
    kept, types = rows["kept"].to_numpy(), rows.filter("kept")["type"]
    facts = {"file": settings.path, "types": types.n_unique(), "deposits": len(types)}
    job.gates.require(training_gate(name, facts | {"min_deposits": settings.min_deposits}))
    groups = rows.filter("kept").group_by("type").agg(_commonest("group").fill_null(pl.first("type")))
    return Deposits(
        records[kept].compact(),
        types.to_numpy().astype(str),
        dict(sorted(groups.rows())),
        *_regions(table, kept, settings.region, settings.path),
        _notes(rows, settings.min_deposits),
        table.puzzles,
    )


def _notes(rows: pl.DataFrame, min_deposits: int) -> list[str]:
    rare = rows.filter("described", ~pl.col("kept"))["type"].unique().sort()
    torn = rows.filter("kept", pl.col("group").drop_nulls().n_unique().over("type") > 1)["type"].unique().sort()
    bare = (~rows["described"]).sum()
    notes = {
        f"{bare:,} rows have no type or no mineral, and were passed over.": bare,
        f"Not trained, for having under {min_deposits} deposits: {listing(rare)}.": len(rare),
        f"Given more than one group, and put in the commonest: {listing(torn)}.": len(torn),
    }
    return [note for note, applies in notes.items() if applies]


def train(job: Job, settings: DepositTypes, deposits: Deposits, folder: Path) -> None:
    def mapper(label: str) -> Mapper:
        return partial(in_parallel, job.workers, label, "rounds")

    model, groups = settings.model, np.array(list(deposits.groups.values()))
    classifier = DepositClassifier(
        model.name,
        min_share=PAPER_SHARE * (model.minerals == "paper"),
        min_probability=settings.min_probability,
        min_fit=settings.min_fit,
        **model.model_dump(include={"priors", "costs", "calibrate"}),
    )
    classifier.fit(deposits.records, deposits.types, deposits.regions, mapper("Hold out regions"))
    classifier.save(folder)
    features = classifier.ensemble_.features
    on_regions = evaluation.on_regions(classifier, groups, mapper("Calibrate each fold"))
    on_types = evaluation.on_types(classifier, groups, mapper("Leave out types"))
    metrics = {
        "model": model.name,
        "types": {
            each: {"group": deposits.groups[each], "deposits": count} for each, count in deposits.counts().items()
        },
        "training": {
            "deposits": len(deposits.types),
            "after_repeats": int(classifier.counts_.sum()),
            "minerals": features.names[features.views == MINERAL].tolist(),
            "held_out_by": deposits.held_out_by,
            "spatial": deposits.regions is not None,
        },
        "validation": {query: each.model_dump() for query, each in on_regions.items()},
        "guard": {query: each.model_dump() for query, each in on_types.items()},
    }
    write_json(folder / "metrics.json", metrics)


def _commonest(column: str) -> pl.Expr:
    return pl.col(column).drop_nulls().mode().min()


def _one_spelling(column: str) -> pl.Expr:
    """Names that differ only in letter case or dashes are one."""
    return _commonest(column).over(pl.col(column).str.to_lowercase().str.replace_all(r"[\s\p{Pd}]+", " "))


def _regions(table: Occurrences, kept: np.ndarray, column: str | None, file: str) -> tuple[np.ndarray | None, str]:
    if column:
        regions = table.rows["region"].filter(kept).str.to_lowercase()
        if regions.drop_nulls().n_unique() < 2:
            raise InputError(file, f"its column '{column}' names under 2 regions", "Name another as 'region', or none.")
        return regions.rank("dense").cast(pl.Int64).fill_null(NOWHERE).to_numpy(), f"whole regions, by '{column}'"
    if found := geographic_blocks(*(each[kept] for each in table.degrees())):
        return found[0], f"whole {found[1]:.2g}° blocks"
    return None, "deposits at random"
