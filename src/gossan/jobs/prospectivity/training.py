"""A job's rows and folds, and a fit to any of those rows."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from gossan.config.prospectivity import Prospectivity
from gossan.errors import InputError
from gossan.jobs.prospectivity.labels import Labels
from gossan.jobs.prospectivity.sampling import Sample, Sampler, View
from gossan.jobs.protocol import Job
from gossan.models import Scorer
from gossan.models.prospectivity.rows import by_size, matched_to_cover, with_barren
from gossan.models.splitters import Fold, SpatialBlockKFold, blocks_of, choose_block
from gossan.stages.jobs import Finished
from gossan.store.fingerprints import fingerprint
from gossan.validations.edges import FEWEST_SITES, training_gate

if TYPE_CHECKING:
    from gossan.models.prospectivity.base import Estimator

BACKGROUND, PATCH_BACKGROUND = 4000, 1500


@dataclass(frozen=True)
class Job:
    name: str
    settings: Prospectivity
    labels: Labels
    folder: Path  # in the staged release
    record: dict[str, Any]  # for the manifest

    @property
    def finished(self) -> Finished:
        files = ["maps.zarr/.zmetadata", "score.tif", "metrics.json", "model/model.json"]
        content = fingerprint(self.record["model"], self.labels.deposits)
        return Finished("prospectivity", self.name, self.record, content, files + ["report.html"] * self.validated)

    @property
    def validated(self) -> bool:
        return "report" in self.settings.products


@dataclass(frozen=True)
class Training:
    """The rows are a job's deposits, its barren sites, and then the pool, which stands for the whole area."""

    job: Job
    model: Estimator  # never itself fitted
    sample: Sample
    cells: np.ndarray
    xy: np.ndarray  # in metres from the grid's corner
    deposit: np.ndarray
    barren: np.ndarray
    taught: np.ndarray  # rows that a model may learn from
    sizes: np.ndarray
    cover: np.ndarray | None
    block: float
    buffer: float
    folds: list[Fold]

    @classmethod
    def of(cls, job: Job, sampler: Sampler, job: Job, model: Estimator) -> Training:
        sample, cell = sampler.sample(View(model.reads, model.reach)), job.grid.cell
        deposits, barren = sampler.having_evidence(job.labels.deposits), sampler.having_evidence(job.labels.barren)
        sites = np.r_[deposits, barren]
        everywhere, cells = (np.r_[sites, pool[~np.isin(pool, sites)]] for pool in (sampler.pool, sample.pool))
        row = np.arange(len(everywhere))
        xy, deposit = np.column_stack(job.grid.centres(everywhere)) * cell, row < len(deposits)
        block = job.settings.block or choose_block(job.area.cells * cell**2, cell, xy[deposit])
        buffer = min(max(block / 10, 2 * cell), block)
        # Dealt over the whole pool, so that every model has the same folds.
        own = slice(len(cells))
        whole = SpatialBlockKFold(xy, block, buffer).folds(xy, deposit)
        folds = [Fold(fold.train[own], fold.test[own]) for fold in whole]
        background = (PATCH_BACKGROUND if model.reach else BACKGROUND) * (job.settings.background == "unlabelled")
        sizes = np.full(len(cells), np.nan)
        sizes[: len(deposits)] = job.labels.sizes[np.searchsorted(job.labels.deposits, deposits)]
        is_barren, taught = ~deposit & (row < len(sites)), row < len(sites) + background
        rows = xy[own], deposit[own], is_barren[own], taught[own], sizes, sampler.cover_at(cells)
        training = cls(job, model, sample, cells, *rows, block, buffer, folds)
        if model.needs_labels:
            job.gates.require(training_gate(job.name, training._classes()))
        return training

    @property
    def unlabelled(self) -> np.ndarray:
        return ~self.deposit & ~self.barren

    @property
    def blocks(self) -> np.ndarray:
        return blocks_of(self.xy, self.block)

    @property
    def unvalidated(self) -> str | None:
        """Why no held-out result can be given, if none can."""
        if not self.job.validated:
            return "only the score was asked for"
        if not self.deposit.any():
            return "there are no known deposits to judge it by"
        left = [
            np.count_nonzero(fold.train & self.taught & kind)
            for fold in self.folds
            for kind in (self.deposit, ~self.deposit)
        ]
        if min(left) < FEWEST_SITES or not self.unlabelled.any():
            return f"too few sites are left when blocks of {self.block:g} m are held out"
        return None

    def inputs(self, rows: np.ndarray) -> np.ndarray:
        """The model's inputs at some rows, in the order of `sample.features`."""
        return self.sample.at(self.cells[rows])

    def fit(self, rows: np.ndarray) -> tuple[Scorer, dict[str, Any]]:
        """A model of these rows alone, and what it has to say of itself."""
        from sklearn.base import clone

        labelled = self.model.needs_labels
        rows = rows & self.taught & (self.unlabelled | labelled)
        try:
            fitted = clone(self.model).fit(
                self.inputs(rows),
                self.deposit[rows],
                self._weights(rows) if labelled else None,
                groups=self.blocks[rows],
                columns=[feature.column for feature in self.sample.features],
                folds=[Fold(fold.train[rows], fold.test[rows]) for fold in self.folds],
            )
        except ValueError as error:
            raise InputError(self.job.name, f"its model cannot be fitted ({error})", "Check its settings.") from error
        return fitted.scorer_, fitted.report_

    def _weights(self, rows: np.ndarray) -> np.ndarray:
        deposit = self.deposit[rows]
        weights = with_barren(deposit, self.barren[rows])
        weights[deposit] = by_size(self.sizes[rows][deposit])
        return weights if self.cover is None else weights * matched_to_cover(self.cover[rows], deposit)

    def _classes(self) -> list[dict[str, Any]]:
        settings = self.job.settings
        files = [sites.path for sites in (settings.deposits, settings.barren) if sites]
        negatives = "background" if settings.background == "unlabelled" else "barren"
        return [
            {"name": "deposit", "cells": self.deposit.sum(), "file": files[0]},
            {"name": negatives, "cells": (self.taught & ~self.deposit).sum(), "file": files[-1]},
        ]
