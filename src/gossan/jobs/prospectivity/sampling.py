"""Plan jobs, and sample the cube once, at a seeded pool of cells and at every job's sites."""

import math
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel

from gossan.config.jobs import Deposits, PredictedDeposits, Prospectivity
from gossan.config.sources import Formula, VectorRows
from gossan.features.neighbourhood import fit_ranks
from gossan.grid import Window
from gossan.jobs.outputs import load_model
from gossan.jobs.plans import Plan
from gossan.jobs.prospectivity.estimators import is_default, make_estimator, starting_point
from gossan.jobs.prospectivity.features import STATISTICS, Cube, Feature, Signal, evidence_of, unit_name
from gossan.jobs.prospectivity.ground import exclusions
from gossan.jobs.prospectivity.labels import note_labels, noted_labels, read_labels
from gossan.jobs.protocol import Job
from gossan.models.prospectivity.rows import by_size, matched_to_cover, with_barren
from gossan.models.splitters import Fold, SpatialBlockKFold, blocks_of, choose_block
from gossan.models.storage import read_arrays, read_description, write_arrays
from gossan.store.area import AREA
from gossan.store.fingerprints import fingerprint, folder_digest
from gossan.store.layers import Layer
from gossan.store.workers import in_parallel
from gossan.validations.gates import FEWEST_SITES, features_gate, training_gate

POOL, PATCH_POOL = 20_000, 3_000  # windows are hundreds of times the size of rows
MOST_UNITS = {"features": 64, "patches": 8}
BACKGROUND = 4000
PATCH_BACKGROUND = 1500
TRAINING_SET = "training_set.json"
ROWS = "training_set.npz"
TABLE = "table.npy"
COVER = "cover_thickness"


class View(NamedTuple):
    """How a model reads the cube."""

    reads: str
    reach: int


class Surveyed(NamedTuple):
    """Sampled cells where there are data. A distance to a fault has a value everywhere, and so proves none."""

    measured: np.ndarray  # by a source that knows where it ends
    at_shapes: np.ndarray  # of the other sources: lines, points and bodies


@dataclass(frozen=True)
class Sample:
    """One view of the pool and the sites, where these have any evidence."""

    features: list[Feature]
    cells: np.ndarray  # in order
    table: np.ndarray  # (cells, features), or windows
    pool: np.ndarray  # in random order; a smaller one is the start of a larger
    surveyed: Surveyed

    def at(self, cells: np.ndarray) -> np.ndarray:
        return self.table[np.searchsorted(self.cells, cells)]


@dataclass(frozen=True)
class Training:
    """The rows are a job's deposits, its barren sites, and then the pool, which stands for the whole area."""

    name: str
    settings: Prospectivity
    needs_labels: bool
    sample: Sample
    block: float
    buffer: float
    folds: list[Fold]
    cells: np.ndarray
    xy: np.ndarray  # in metres from the grid's corner
    deposit: np.ndarray
    barren: np.ndarray
    taught: np.ndarray  # rows that a model may learn from
    sizes: np.ndarray
    cover: np.ndarray | None = None

    @property
    def unlabelled(self) -> np.ndarray:
        return ~self.deposit & ~self.barren

    @property
    def blocks(self) -> np.ndarray:
        return blocks_of(self.xy, self.block)

    @property
    def unvalidated(self) -> str | None:
        """Why no held-out result can be given, if none can."""
        if not self.settings.validated:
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

    def weights(self, rows: np.ndarray) -> np.ndarray:
        deposit = self.deposit[rows]
        weights = with_barren(deposit, self.barren[rows])
        weights[deposit] = by_size(self.sizes[rows][deposit])
        return weights if self.cover is None else weights * matched_to_cover(self.cover[rows], deposit)


class Outline(BaseModel, frozen=True):
    """The part of a stored training set that is not arrays."""

    needs_labels: bool
    block: float
    buffer: float
    features: list[Feature]
    table: Path  # from the job's notes. Jobs that read the cube alike share one


def plan(job: Job[Prospectivity]) -> Plan:
    settings = job.settings
    estimator = None if is_default(settings) else make_estimator(job.name, settings, job.file)
    labels = read_labels(job)
    note_labels(job, labels)
    sites = settings.deposits
    if (
        isinstance(sites, Deposits)
        and len(labels.deposits) < FEWEST_SITES
        and (not estimator or estimator.needs_labels)
    ):
        _require_sites(job, [("deposit", len(labels.deposits), sites.path)])
    notes = [(role, f"{len(getattr(labels, role)):,} cells") for role in labels.rows]
    if isinstance(sites, PredictedDeposits) and "deposits" not in labels.rows:
        notes.insert(0, ("deposits", f"They are predicted by {sites.path}, so only a run can count them."))
    if job.project.targets.exclude:
        notes.append(("excluded", f"{len(exclusions(job)):,} polygons"))
    start = starting_point(settings, job.file)
    own = settings.model_dump(exclude={"deposits", "barren"})
    asked = fingerprint(own, labels.deposits, labels.barren, labels.sizes, start and folder_digest(start))
    roles = {layer.name: [layer.role, layer.quantity] for layer in evidence_of(job).layers.values()}
    return Plan(
        basis=fingerprint(asked, roles, replace(job.grid, tile=0)),
        asked=asked,
        evidence=fingerprint([[layer, job.ledger.digests(layer.array)] for layer in evidence_of(job).layers.values()]),
        inputs=fingerprint(labels.deposits, job.project.targets),
        files=["maps.zarr/.zmetadata", "score.tif", "model/model.json", *["report.html"] * settings.validated],
        always_replace=settings.always_replace,
        published_fits=_published_fits(job),
        uses_gpu=bool(estimator and estimator.uses_gpu),
        rows=labels.rows,
        notes=notes,
    )


def sample(jobs: Sequence[Job[Prospectivity]]) -> None:
    tables: dict[int, Path] = {}
    for job, training in zip(jobs, training_sets(jobs), strict=True):
        table = tables.setdefault(id(training.sample), job.notes / TABLE)
        if table.parent == job.notes:
            np.save(table, training.sample.table)
        _write_training_set(job.notes, training, table)


def training_sets(jobs: Sequence[Job[Prospectivity]]) -> list[Training]:
    """One for each job, from one pass over the cube for each way in which their models read it."""
    sites = np.concatenate([cells for each in map(noted_labels, jobs) for cells in (each.deposits, each.barren)])
    sampler = Sampler(jobs[0], evidence_of(jobs[0]), sites)
    return [_training_set(job, sampler) for job in jobs]


def read_training_set(job: Job[Prospectivity]) -> Training:
    outline = Outline.model_validate_json((job.notes / TRAINING_SET).read_bytes())
    rows = read_arrays(job.notes / ROWS)
    table = np.asarray(np.load(job.notes / outline.table, mmap_mode="r"))
    sampled = Sample(
        outline.features, rows.pop("sampled"), table, rows.pop("pool"), Surveyed(*map(rows.pop, Surveyed._fields))
    )
    folds = [Fold(*masks) for masks in rows.pop("folds")]
    return Training(job.name, job.settings, outline.needs_labels, sampled, outline.block, outline.buffer, folds, **rows)


def _write_training_set(notes: Path, training: Training, table: Path) -> None:
    outline = Outline(
        needs_labels=training.needs_labels,
        block=training.block,
        buffer=training.buffer,
        features=training.sample.features,
        table=Path(os.path.relpath(table, notes)),
    )
    (notes / TRAINING_SET).write_text(outline.model_dump_json(), encoding="utf-8")
    rows = {name: value for name, value in vars(training).items() if isinstance(value, np.ndarray)}
    sampled = {"sampled": training.sample.cells, "pool": training.sample.pool} | training.sample.surveyed._asdict()
    write_arrays(notes / ROWS, rows | sampled | {"folds": np.array(training.folds)})


def _published_fits(job: Job) -> bool:
    if not job.previous or replace(job.previous.arrays.grid, tile=0) != replace(job.grid, tile=0):
        return False
    folder = job.previous.whole(f"{job.place}/model")
    return folder is not None and set(load_model(read_description, folder)["layers"]) <= evidence_of(job).layers.keys()


def _training_set(job: Job[Prospectivity], sampler: "Sampler") -> Training:
    settings = job.settings
    estimator = make_estimator(job.name, settings, job.file)
    sampled = sampler.sample(View(estimator.reads, estimator.reach))
    labels = noted_labels(job)
    deposits = sampler.having_evidence(labels.deposits)
    sites = np.r_[deposits, sampler.having_evidence(labels.barren)]
    everywhere, cells = (np.r_[sites, pool[~np.isin(pool, sites)]] for pool in (sampler.pool, sampled.pool))
    cell = job.grid.cell
    xy = np.column_stack(job.grid.centres(everywhere)) * cell
    deposit = np.arange(len(everywhere)) < len(deposits)
    block = settings.block or choose_block(job.area.cells * cell**2, cell, xy[deposit])
    buffer = min(max(block / 10, 2 * cell), block)
    folds = SpatialBlockKFold(xy, block, buffer).folds(xy, deposit)  # of the whole pool, so every model has the same
    background = (PATCH_BACKGROUND if estimator.reach else BACKGROUND) * (settings.background == "unlabelled")
    sizes = np.full(len(cells), np.nan)
    sizes[: len(deposits)] = labels.sizes[np.searchsorted(labels.deposits, deposits)]
    row = np.arange(len(cells))
    training = Training(
        name=job.name,
        settings=settings,
        needs_labels=estimator.needs_labels,
        sample=sampled,
        block=block,
        buffer=buffer,
        folds=[Fold(fold.train[row], fold.test[row]) for fold in folds],
        cells=cells,
        xy=xy[row],
        deposit=deposit[row],
        barren=~deposit[row] & (row < len(sites)),
        taught=row < len(sites) + background,
        sizes=sizes,
        cover=sampler.cover_at(cells),
    )
    if estimator.needs_labels:
        files = [each.path for each in (settings.deposits, settings.barren) if each]
        negatives = "background" if settings.background == "unlabelled" else "barren"
        others = int((training.taught & ~training.deposit).sum())
        _require_sites(job, [("deposit", len(deposits), files[0]), (negatives, others, files[-1])])
    return training


def _require_sites(job: Job, classes: list[tuple[str, int, object]]) -> None:
    """Each class is its name, its count of cells and the file that they came from."""
    summary = [{"name": name, "cells": cells, "file": file} for name, cells, file in classes]
    job.gates.require(training_gate(job.name, summary))


class Sampler:
    def __init__(self, job: Job, cube: Cube, sites: np.ndarray) -> None:
        self._job, self._cube = job, cube
        self._samples: dict[View, Sample] = {}
        pool = _pool(job)
        cells = np.union1d(pool, sites)
        values = dict(zip(cube.layers, _gather(job, "layers", partial(_layers_at, cube), cells).T, strict=True))
        # Deposits are found where rock is exposed, so cover says where people looked and not what is there.
        covers = [name for name, layer in cube.layers.items() if layer.quantity == COVER]
        self._cover = (cells, values[covers[0]]) if covers else None
        self._at_pool = {name: each[np.isin(cells, pool)] for name, each in values.items() if name not in covers}
        self._evidenced = cells[np.any([~np.isnan(values[name]) for name in self._at_pool] or [cells < 0], axis=0)]
        self._sites, self.pool = self.having_evidence(sites), self.having_evidence(pool)
        self._surveyed = _surveyed(job, cube, cells, {name: values[name] for name in self._at_pool})

    def having_evidence(self, cells: np.ndarray) -> np.ndarray:
        return cells[np.isin(cells, self._evidenced)]

    def cover_at(self, cells: np.ndarray) -> np.ndarray | None:
        return self._cover[1][np.searchsorted(self._cover[0], cells)] if self._cover else None

    def sample(self, view: View) -> Sample:
        if view not in self._samples:
            layers = self._cube.layers
            features = [
                each for name, values in self._at_pool.items() for each in _features(layers[name], values, view)
            ]
            pool = self.pool[: PATCH_POOL if view.reach else None]
            cells = np.union1d(pool, self._sites)
            table = _gather(self._job, "features", partial(self._cube.at, features, reach=view.reach), cells)
            extreme = max(np.fmax.reduce(table, axis=None, initial=0), -np.fmin.reduce(table, axis=None, initial=0))
            self._job.gates.require(features_gate([{"count": len(features), "extreme": extreme}]))
            self._samples[view] = Sample(features, cells, table, pool, self._surveyed)
        return self._samples[view]


def _pool(job: Job) -> np.ndarray:
    """About `POOL` cells of the area, in a random order that is the same in every run."""
    grid = job.grid
    everywhere = grid.height * grid.width
    drawn = min(everywhere, POOL * everywhere // job.area.cells, 1000 * POOL)
    cells = np.random.default_rng(0).choice(everywhere, drawn, replace=False)
    return cells[job.arrays.sample(AREA, cells) == 1]


def _surveyed(job: Job, cube: Cube, cells: np.ndarray, values: dict[str, np.ndarray]) -> Surveyed:
    spacing = job.grid.cell * max(math.sqrt(job.area.cells / len(cells)), 1)
    measured = np.zeros(len(cells), bool)
    at_shapes = measured.copy()
    for name, own in values.items():
        layer = cube.layers[name]
        source = job.project.sources.get(layer.source)
        if not isinstance(source, VectorRows | Formula):
            measured |= ~np.isnan(own)
        elif layer.role == "classes" and not layer.derivation:
            if (own == 0).any():  # the code of ground that is in no polygon
                at_shapes |= own > 0
            else:
                measured |= own > 0
        elif name == f"{layer.source}_distance":
            at_shapes |= own <= spacing
    return Surveyed(cells[measured], cells[at_shapes])


def _features(layer: Layer, sample: np.ndarray, view: View) -> list[Feature]:
    units = _commonest_units(layer, sample) if layer.role == "classes" else []
    if view.reads == "layers":
        return [Feature(Signal(layer.name, units=tuple(units)), "value")]
    if layer.role == "classes":
        # With one unit or two, the commonest says nothing that the other does not.
        signals = [Signal(layer.name, unit=unit) for unit in units[len(units) <= 2 : MOST_UNITS[view.reads]]]
    else:
        signals = [Signal(layer.name, ranks)] if len(ranks := fit_ranks(sample)) > 1 else []
    statistics = STATISTICS[layer.role] if view.reads == "features" else ["value"]
    return [Feature(signal, statistic) for signal in signals for statistic in statistics]


def _commonest_units(layer: Layer, sample: np.ndarray) -> list[str]:
    codes, counts = np.unique(sample[~np.isnan(sample)], return_counts=True)
    names = [unit_name(layer, code) for code in codes]
    return [name for _, name in sorted(zip(-counts, names, strict=True))]


def _gather(job: Job, label: str, read: Callable[[Window, np.ndarray], np.ndarray], cells: np.ndarray) -> np.ndarray:
    if not (groups := job.grid.by_tile(cells)):
        return np.empty((0, 0), np.float32)
    parts = in_parallel(job.workers, label, "tiles", read, groups, (cells[each] for each in groups.values()))
    table = np.empty((len(cells), *parts[0].shape[1:]), np.float32)
    for which, part in zip(groups.values(), parts, strict=True):
        table[which] = part
    return table


def _layers_at(cube: Cube, tile: Window, cells: np.ndarray) -> np.ndarray:
    at = cube.arrays.grid.local(cells, tile)
    return np.column_stack([cube.arrays.read(layer.array, tile)[at] for layer in cube.layers.values()])
