"""Every map of a tile beside LightGBM's score alone: `python -m benchmarks.maps`.

Both sides are given the features, in the layout that they prefer. The trees have the default model's shape.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.harness import Row, main
from benchmarks.trees import TILE, TRAINING_CELLS, boosted, cells
from gossan.grid import Grid
from gossan.jobs.prospectivity import surfaces
from gossan.jobs.prospectivity.doubt import Doubt
from gossan.jobs.prospectivity.features import Cube, Feature, Signal
from gossan.jobs.prospectivity.model import Model
from gossan.models.prospectivity.classical import Auto
from gossan.models.prospectivity.scorers import Trees
from gossan.models.splitters import FOLDS
from gossan.models.trees import CompiledTrees
from gossan.store.arrays import Arrays
from gossan.store.layers import Layer

SIDE, SOURCES = 512, 8


def all_maps() -> Iterator[Row]:
    for count in (40, 200):
        yield _beside_lightgbm(count)


def _beside_lightgbm(count: int) -> Row:
    auto, (X, table) = Auto(), cells(count, TILE)
    shape = {"max_depth": auto.depth, "num_leaves": 2**auto.depth, "feature_fraction": auto.feature_share}
    boosters = [boosted(count, auto.trees, seed=seed, **shape) for seed in range(1 + FOLDS)]
    layers = {str(n): Layer(str(n), str(n % SOURCES), "", "", "field") for n in range(count)}
    features, taught = [Feature(Signal(name), "value") for name in layers], table[:TRAINING_CELLS]
    model, *refits = (Model.of(Trees(CompiledTrees.from_model(each)), features, taught) for each in boosters)
    own = taught[:, [features.index(each) for each in model.features]]
    doubt = Doubt.of(model, refits, own, np.abs(model.scorer.contributions(own)).mean(axis=0))
    cube = Cube(Arrays(Path(), Grid("", 1, 0, 0, SIDE, SIDE, SIDE)), layers)
    drawn = [
        surfaces.scores(model, ["score", "percentile"]),
        surfaces.contributions(model, cube, {str(n): str(n) for n in range(SOURCES)}, top=0.02),
        surfaces.uncertainty(model, doubt, "uncertainty"),
        surfaces.novelty(model, doubt, "novelty"),
    ]
    position = {feature: n for n, feature in enumerate(features)}
    strips = [surfaces.Strip(part.copy(), position, 0) for part in np.split(X.reshape(count, SIDE, SIDE), 4, axis=1)]

    def make() -> np.ndarray:
        return np.hstack([np.array([made for each in drawn for made in each.make(strip)]) for strip in strips])

    def check(maps: np.ndarray, scores: np.ndarray) -> None:
        for ours in (maps[0], maps[2 : 2 + SOURCES].sum(axis=0) + model.scorer.base):
            np.testing.assert_allclose(ours.ravel(), scores, atol=1e-5)

    return Row(
        f"All maps, {count} features, {TILE:,} cells",
        "LightGBM",
        make,
        lambda: boosters[0].predict(table, raw_score=True, num_threads=1),
        target=1,
        check=check,
    )


if __name__ == "__main__":
    main(all_maps)
