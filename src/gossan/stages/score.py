"""Score every tile for every job, making each feature once."""

from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from gossan.features.neighbourhood import surroundings
from gossan.grid import Window
from gossan.stages.build import AREA, Build
from gossan.stages.features import Cube, layers_of
from gossan.stages.model import Model
from gossan.stages.training import Job
from gossan.store.engine import Step
from gossan.store.fingerprints import fingerprint
from gossan.store.release import job_folder
from gossan.validations.edges import maps_gate

MAPS = {
    "score": {"long_name": "Prospectivity, as log-odds at balanced classes"},
    "percentile": {"long_name": "Share of the area that scores lower", "units": "%"},
    "coverage": {"long_name": "Share of the evidence that is present, each source counting equally"},
}


class Evidence(NamedTuple):
    """How a tile is covered, as far as the ledger can tell without reading it."""

    complete: float  # the share of evidence that every cell has
    patchy: dict[str, float]  # arrays that only some cells have, and their shares


def map_array(job: str, name: str) -> str:
    return f"{job_folder(job)}/maps.zarr/{name}"


def score(build: Build, cube: Cube, jobs: list[Job]) -> None:
    engine, tiles = build.engine, build.tiles
    models = {job.name: Model.load(job.folder / "model") for job in jobs}
    maps = {job.name: list(MAPS) if job.validated else ["score"] for job in jobs}
    evidence = {tile: _evidence(build, cube, tile) for tile in tiles}

    def inputs(tile: Window) -> dict[str, str]:
        covered = fingerprint(evidence[tile], [engine.digests(array, tile) for array in (AREA, *evidence[tile].patchy)])
        around = {name: engine.digests(layer.array, surroundings(tile)) for name, layer in cube.layers.items()}
        keys: dict[str, str] = {}
        for job in jobs:
            features = models[job.name].features
            codes = [cube.codes(signal) for signal, _ in features if signal.unit or signal.units]
            scored = fingerprint(job.record["model"], covered, codes, [around[name] for name in layers_of(features)])
            keys |= {map_array(job.name, name): covered if name == "coverage" else scored for name in maps[job.name]}
        return keys

    engine.build("score", [Step(inputs, partial(_score_tile, cube, models, evidence))], tiles)
    evidenced = {tile: max(engine.summary(layer.array, tile).valid for layer in cube.layers.values()) for tile in tiles}
    for job in jobs:
        array = map_array(job.name, "score")
        fresh = evidenced.keys() - engine.stale.get(array, ())
        unscored = sum(max(evidenced[tile] - engine.summary(array, tile).valid, 0) for tile in fresh)
        build.require(maps_gate(job.name, [{"unscored": unscored, "extreme": engine.summary(array).extreme}]))
        build.arrays.describe(f"{job_folder(job.name)}/maps.zarr", {name: MAPS[name] for name in maps[job.name]})


def _evidence(build: Build, cube: Cube, tile: Window) -> Evidence:
    sizes = Counter(layer.source for layer in cube.layers.values())
    cells = build.engine.summary(AREA, tile).valid
    shares = {layer.array: 1 / sizes[layer.source] / len(sizes) for layer in cube.layers.values()}
    valid = {array: build.engine.summary(array, tile).valid for array in shares}
    complete = sum(share for array, share in shares.items() if valid[array] == cells)
    return Evidence(complete, {array: share for array, share in shares.items() if 0 < valid[array] < cells})


def _score_tile(
    cube: Cube, models: dict[str, Model], evidence: dict[Window, Evidence], tile: Window, wanted: list[str]
) -> Iterator[tuple[str, np.ndarray]]:
    coverage = cube.arrays.read(AREA, tile).astype(float) * evidence[tile].complete
    for array, share in evidence[tile].patchy.items():
        coverage += share * ~np.isnan(cube.arrays.read(array, tile))
    for job in models:
        yield map_array(job, "coverage"), coverage.astype(np.float32)
    models = {
        job: model
        for job, model in models.items()
        if {map_array(job, name) for name in ("score", "percentile")} & {*wanted}
    }
    for job, scores in _scores(cube, models, tile, coverage > 0).items():
        yield map_array(job, "score"), scores
        if map_array(job, "percentile") in wanted:
            yield map_array(job, "percentile"), models[job].percentile(scores)


def _scores(cube: Cube, models: dict[str, Model], tile: Window, scored: np.ndarray) -> dict[str, np.ndarray]:
    scores = {job: np.full(tile.shape, np.nan, np.float32) for job in models}
    for reach in {model.scorer.reach for model in models.values()}:
        alike = {job: model for job, model in models.items() if model.scorer.reach == reach}
        features = list(dict.fromkeys(feature for model in alike.values() for feature in model.features))
        position = {feature: n for n, feature in enumerate(features)}
        for strip, values in cube.strips(features, tile, reach):
            for job, model in alike.items():
                own = values if model.features == features else values[[position[each] for each in model.features]]
                scores[job][strip.within(tile)] = model.scorer.score_tile(own)
    return {job: np.where(scored, values, np.nan) for job, values in scores.items()}
