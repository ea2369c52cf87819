"""Predict every scanned metre. A hole whose scans and model are unchanged keeps its predictions."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gossan.features.downhole import zones
from gossan.features.familiarity import Familiarity
from gossan.models.grades.model import GradeModel
from gossan.jobs.core_grades.core import Core
from gossan.jobs.outputs import load_model
from gossan.store.files import read_json, write_json
from gossan.store.workers import Workers

BLOCK = 16_384  # metres, rounded to whole holes
ZARR, SCORED = "grades.zarr", "scored.json"


class Predictions(NamedTuple):
    exceedance: np.ndarray  # (cut-offs, metres)
    grade_class: np.ndarray  # (elements, metres)
    novel: np.ndarray

    @classmethod
    def blank(cls, cutoffs: Sequence[int], metres: int) -> Predictions:
        shapes = (sum(cutoffs), metres), (len(cutoffs), metres)
        return cls(np.full(shapes[0], np.nan, np.float32), np.zeros(shapes[1], np.int8), np.zeros(metres, bool))

    def fill(self, rows: np.ndarray, values: Sequence[np.ndarray]) -> None:
        for into, own in zip(self, values, strict=True):
            into[..., rows] = own


@dataclass(frozen=True)
class Scorer:
    model: GradeModel
    familiarity: Familiarity
    columns: list[int]  # of the scans, that the model reads
    balanced: bool

    def __call__(self, abundance: np.ndarray, position: np.ndarray) -> Predictions:
        known = abundance.take(self.columns, axis=1)
        exceedance = self.model.exceedance(zones(known, position, np.arange(len(known))))
        pairs = zip(self.model.calibrations, exceedance, strict=True)
        calls = [each.support(own, self.balanced).argmax(axis=1) for each, own in pairs]
        unknown = np.nansum(np.delete(abundance, self.columns, axis=1), axis=1)
        return Predictions(np.hstack(exceedance).T, np.array(calls), self.familiarity.novel(known, unknown))


def predict(workers: Workers, core: Core, folder: Path, earlier: Path | None) -> tuple[Predictions, int]:
    """Also gives the number of holes that had to be scored."""
    metrics = read_json(folder / "metrics.json")
    predictions = Predictions.blank([len(each["cutoffs_ppm"]) for each in metrics["elements"].values()], len(core.rows))
    stale = ~_carry_over(core, earlier, predictions) if earlier else np.ones(len(core.holes), bool)
    if stale.any():
        scorer = _scorer(core, folder / "model", metrics["calls"] == "balanced")
        score = partial(_score, scorer, core.scans.abundance)
        calls = [(score, rows, core.rows[rows], core.position[rows]) for rows in _blocks(core.hole, stale)]
        workers.run("Predict grades", calls, lambda result: predictions.fill(*result), "blocks")
    starts = np.searchsorted(core.hole, np.arange(len(core.holes))).tolist()
    write_json(folder / SCORED, dict(zip(core.holes, zip(core.digests.values(), starts, strict=True), strict=True)))
    return predictions, int(stale.sum())


def _carry_over(core: Core, earlier: Path, predictions: Predictions) -> np.ndarray:
    """Copy the predictions of unchanged holes, and say which those are."""
    import zarr

    scored = read_json(earlier / SCORED)
    digests, starts = zip(*(scored.get(hole, ("", 0)) for hole in core.holes), strict=True)
    same = np.array(digests) == np.array(list(core.digests.values()))
    rows = np.flatnonzero(same[core.hole])
    moved = np.array(starts) - np.searchsorted(core.hole, np.arange(len(core.holes)))
    stored = zarr.open_group(earlier / ZARR, mode="r")
    predictions.fill(
        rows, [np.asarray(stored[name])[..., rows + moved[core.hole[rows]]] for name in Predictions._fields]
    )
    return same


def _scorer(core: Core, model: Path, balanced: bool) -> Scorer:
    """A model stands only while the holes that taught it do, so the scans have all of its minerals."""
    columns = [core.minerals.index((sensor, name)) for sensor, name in read_json(model / "minerals.json")]
    return Scorer(load_model(GradeModel.load, model), Familiarity.load(model), columns, balanced)


def _blocks(hole: np.ndarray, wanted: np.ndarray) -> list[np.ndarray]:
    rows = np.flatnonzero(wanted[hole])
    return np.split(rows, np.setdiff1d(np.searchsorted(hole[rows], hole[rows[::BLOCK]]), 0))


def _score(
    scorer: Scorer, abundance: np.ndarray, rows: np.ndarray, scan_rows: np.ndarray, position: np.ndarray
) -> tuple[np.ndarray, Predictions]:
    return rows, scorer(abundance[scan_rows], position)
