"""Score every tile for every job, making each feature once."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gossan.features.neighbourhood import surroundings
from gossan.grid import Window
from gossan.jobs.prospectivity import surfaces
from gossan.jobs.prospectivity.doubt import Doubt
from gossan.jobs.prospectivity.features import Cube, evidence_of
from gossan.jobs.prospectivity.model import Model
from gossan.jobs.prospectivity.surfaces import Surface
from gossan.jobs.protocol import Job
from gossan.store.area import AREA
from gossan.store.arrays import plane
from gossan.store.engine import Engine, Step
from gossan.store.fingerprints import fingerprint, folder_digest
from gossan.store.release import job_folder
from gossan.validations.gates import maps_gate

MAPS: dict[str, dict[str, Any]] = {
    "score": {"long_name": "Prospectivity, as log-odds at balanced classes"},
    "percentile": {"long_name": "Share of the area that scores lower", "units": "%"},
    "coverage": {"long_name": "Share of the evidence that is present, each source counting equally"},
    "uncertainty": {"long_name": "Standard deviation of the score among models fitted to parts of the sites"},
    "novelty": {"long_name": "Distance from the training data, 95% of which lie within 1"},
    "contribution": {"long_name": "Each source's part in the score. With the attribute `base`, they sum to it"},
}


class Evidence(NamedTuple):
    """How a tile is covered, as far as the ledger can tell without reading it."""

    complete: float  # the share of evidence that every cell has
    patchy: dict[str, float]  # arrays that only some cells have, and their shares


def map_array(job: str, name: str) -> str:
    return f"{job_folder(job)}/maps.zarr/{name}"


def score(jobs: Sequence[Job], engine: Engine, earlier: Mapping[str, Path]) -> None:
    """The engine keeps what it can of the published maps, tile by tile, so `earlier` is not needed."""
    cube = evidence_of(jobs[0])
    tiles = jobs[0].area.tiles
    ledger = engine.ledger
    models = {job.name: Model.load(job.folder / "model") for job in jobs}
    sources = sorted({layer.source for layer in cube.layers.values()})
    drawn = [(job, each) for job in jobs for each in _surfaces(job, cube, models[job.name], sources)]
    coverages = [map_array(job.name, "coverage") for job in jobs if job.settings.validated]
    evidence = {tile: _evidence(jobs[0], cube, tile) for tile in tiles}
    recipes = [(each.arrays, _reads(cube, each), _recipe(cube, job, each)) for job, each in drawn]

    def inputs(tile: Window) -> dict[str, str]:
        covered = fingerprint(evidence[tile], [ledger.digests(array, tile) for array in (AREA, *evidence[tile].patchy)])
        keys = dict.fromkeys(coverages, covered)
        digests = cache(lambda array, wide, reach: ledger.digests(array, _around(tile.padded(reach), wide)))
        for arrays, reads, recipe in recipes:
            keys |= dict.fromkeys(arrays, fingerprint(recipe, covered, [digests(*each) for each in reads]))
        return keys

    compute = partial(_score_tile, cube, [surface for _, surface in drawn], coverages, evidence)
    engine.build("score", [Step(inputs, compute)], tiles)
    evidenced = {tile: max(ledger.summary(layer.array, tile).valid for layer in cube.layers.values()) for tile in tiles}
    for job in jobs:
        _gate(job, evidenced)
        _describe(job, models[job.name], sources)


def _gate(job: Job, evidenced: dict[Window, int]) -> None:
    ledger = job.ledger
    array = map_array(job.name, "score")
    fresh = evidenced.keys() - ledger.stale(array)
    unscored = sum(max(evidenced[tile] - ledger.summary(array, tile).valid, 0) for tile in fresh)
    job.gates.require(maps_gate(job.name, [{"unscored": unscored, "extreme": ledger.summary(array).extreme}]))


def _describe(job: Job, model: Model, sources: list[str]) -> None:
    maps = MAPS | {"contribution": MAPS["contribution"] | {"base": model.scorer.base}}
    job.arrays.describe(
        f"{job_folder(job.name)}/maps.zarr",
        maps if job.settings.validated else {"score": maps["score"]},
        stacked={"contribution": ("source", sources)} if job.settings.validated else {},
    )


def _surfaces(job: Job, cube: Cube, model: Model, sources: list[str]) -> list[Surface]:
    array = partial(map_array, job.name)
    if not job.settings.validated:
        return [surfaces.scores(model, [array("score")])]
    doubt = Doubt.load(model, job.folder / "model")
    by_source = {source: plane(array("contribution"), n) for n, source in enumerate(sources)}
    return [
        surfaces.scores(model, [array("score"), array("percentile")]),
        surfaces.contributions(model, cube, by_source, job.project.targets.top),
        surfaces.uncertainty(model, doubt, array("uncertainty")),
        surfaces.novelty(model, doubt, array("novelty")),
    ]


def _reads(cube: Cube, surface: Surface) -> list[tuple[str, bool, int]]:
    """Each array, whether it is read for its neighbourhoods, and the reach. A value alone needs no halo."""
    reads = {(cube.layers[signal.layer].array, statistic != "value") for signal, statistic in surface.features}
    return [(*each, surface.reach) for each in sorted(reads)]


def _around(window: Window, wide: bool) -> Window:
    return surroundings(window) if wide else window


def _recipe(cube: Cube, job: Job, surface: Surface) -> str:
    return fingerprint(
        folder_digest(job.folder / "model"), surface.settings, [cube.codes(signal) for signal, _ in surface.features]
    )


def _evidence(job: Job, cube: Cube, tile: Window) -> Evidence:
    sizes = Counter(layer.source for layer in cube.layers.values())
    cells = job.ledger.summary(AREA, tile).valid
    shares = {layer.array: 1 / sizes[layer.source] / len(sizes) for layer in cube.layers.values()}
    valid = {array: job.ledger.summary(array, tile).valid for array in shares}
    complete = sum(share for array, share in shares.items() if valid[array] == cells)
    return Evidence(complete, {array: share for array, share in shares.items() if 0 < valid[array] < cells})


def _score_tile(
    cube: Cube,
    drawn: list[Surface],
    coverages: list[str],
    evidence: dict[Window, Evidence],
    tile: Window,
    wanted: list[str],
) -> Iterator[tuple[str, np.ndarray]]:
    coverage = cube.arrays.read(AREA, tile).astype(float) * evidence[tile].complete
    for array, share in evidence[tile].patchy.items():
        coverage += share * ~np.isnan(cube.arrays.read(array, tile))
    for array in coverages:
        yield array, coverage.astype(np.float32)
    for array, values in surfaces.make_tile(cube, [each for each in drawn if {*each.arrays} & {*wanted}], tile):
        yield array, np.where(coverage > 0, values, np.nan)
