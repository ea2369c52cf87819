"""Patch networks over a whole tile, beside the same networks run on batches of patches."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from benchmarks.harness import Row, main
from gossan.models import Scorer, patches_at
from gossan.models.prospectivity.composition import make_model

LAYERS, SIDE = 24, 128
CLASSIFIERS = ("lenet", "alexnet", "vgg", "googlenet", "resnet", "unet", "cnn_lstm")


def patch_by_patch(scorer: Scorer, tile: np.ndarray) -> np.ndarray:
    across = np.arange(SIDE)
    return np.array([scorer.score(patches_at(tile, np.full(SIDE, row), across, scorer.reach)) for row in range(SIDE)])


def dense_row(name: str, **settings: bool) -> Row:
    rng = np.random.default_rng(0)
    model = make_model(name, {"epochs": 1, **settings})
    tile = rng.random((LAYERS, SIDE + 2 * model.reach, SIDE + 2 * model.reach), np.float32)
    scorer = model.fit(patches_at(tile, *rng.integers(SIDE, size=(2, 500)), model.reach), np.arange(500) < 50).scorer_
    return Row(
        f"{' with '.join([name, *settings])}, {LAYERS} layers, {SIDE**2:,} cells",
        "Patches",
        partial(scorer.score_tile, tile),
        partial(patch_by_patch, scorer, tile),
        target=10,
        check=partial(np.testing.assert_allclose, atol=1e-4),
    )


def classifiers() -> Iterator[Row]:
    return map(dense_row, CLASSIFIERS)


def attention() -> Iterator[Row]:
    return (dense_row(name, attention=True) for name in CLASSIFIERS)


def anomalies() -> Iterator[Row]:
    return map(dense_row, ("conv_autoencoder", "ganomaly"))


GROUPS = (classifiers, attention, anomalies)

if __name__ == "__main__":
    main(*GROUPS)
