"""A job's known deposits and barren sites, as cells of the area."""

from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gossan.config.files import Rows
from gossan.datasets.tables import open_table
from gossan.stages.build import Build
from gossan.stages.ingest.reading import Reading, read_once
from gossan.stages.ingest.rows import located
from gossan.validations.rows import Audit


class Labels(NamedTuple):
    """Distinct cells, so that a deposit listed ten times counts once."""

    deposits: np.ndarray
    barren: np.ndarray
    rows: dict[str, Any]


def read_labels(build: Build, job: str) -> Labels:
    settings = build.project.prospectivity[job]
    cells, rows = {"barren": np.empty(0, np.int64)}, {}
    for role, sites in (("deposits", settings.deposits), ("barren", settings.barren)):
        if sites:
            subject = f"{job}.{role}"
            folder, reading = read_once(build, subject, sites, partial(_read, build, subject, sites))
            cells[role], rows[role] = np.load(folder / "cells.npy"), reading.facts
    return Labels(cells["deposits"], np.setdiff1d(cells["barren"], cells["deposits"]), rows)


def _read(build: Build, subject: str, sites: Rows, folder: Path) -> Reading:
    files = build.inputs.files(sites)
    audit, cells = Audit(subject, folder, files), [np.empty(0, np.int64)]
    for file in files:
        for batch in located(build, open_table(file, sites), [], audit, margin=0):
            audit.count_duplicates(batch["x", "y"])
            inside = batch.filter("inside")
            cells.append(build.grid.cells(inside["x"].to_numpy(), inside["y"].to_numpy()))
    audit.counts["usable"] = sum(map(len, cells))
    np.save(folder / "cells.npy", np.unique(np.concatenate(cells)))
    return Reading(gate=audit.gate(sites.gate), facts=audit.counts)
