"""More training rows, made inside `fit`, so that none can reach a held-out fold.

Both classes are augmented alike. Otherwise a model would learn that looking synthetic marks a deposit.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.ndimage import uniform_filter
from sklearn.neighbors import NearestNeighbors

from gossan.models.base import one_of, whole
from gossan.models.hybrids import Around
from gossan.models.rows import Rows
from gossan.models.scorers import Scorer
from gossan.models.scorers.neutral import Scale
from gossan.models.standard import OnFilledRows
from gossan.models.windows import by_input, cropped

MOST_MADE = 4000  # for each class
NEIGHBOURS = 5


class Draw(NamedTuple):
    """Rows without gaps, and the one that each new row is to be made from."""

    rows: Rows
    sources: np.ndarray
    reach: int  # of the rows to be made
    rng: np.random.Generator

    @property
    def X(self) -> np.ndarray:
        return self.rows.X[self.sources]


def sliding_window(draw: Draw) -> np.ndarray:
    """Each source's window, moved through its neighbouring positions in turn."""
    moves = draw.rng.permutation(_moves(draw))
    return _moved(draw, moves[np.arange(len(draw.sources)) % len(moves)])


def location_jitter(draw: Draw) -> np.ndarray:
    """The site placed at random nearby, as if its recorded position were out."""
    return _moved(draw, draw.rng.choice(_moves(draw), len(draw.sources)))


def random_zeroing(draw: Draw) -> np.ndarray:
    """5 to 10% of the values set to a standard score of zero, which is the background's median."""
    X = draw.X
    share = draw.rng.uniform(0.05, 0.1, (len(X), *[1] * (X.ndim - 1)))
    return np.where(draw.rng.random(X.shape, np.float32) < share, by_input(Scale.of(draw.rows).centre, X), X)


def clip_and_repair(draw: Draw) -> np.ndarray:
    """A square cut from each patch, and filled in from the cells around it."""
    X, side = draw.X, 2 * draw.reach + 1
    hole = max(side // 3, 1)
    along = np.arange(side) - draw.rng.integers(0, side - hole + 1, (2, len(X), 1))
    down, across = (along >= 0) & (along < hole)
    kept = ~(down[:, None, :, None] & across[:, None, None, :])
    total, weight = (uniform_filter(each, hole // 2 * 2 + 3, axes=(2, 3)) for each in (X * kept, np.float32(1) * kept))
    return np.where(kept, X, total / weight)


def pixel_pairs(draw: Draw) -> np.ndarray:
    """The mean of two cells of one class, so that n deposits offer n(n - 1)/2 rows."""
    deposit, partners = draw.rows.deposit, np.empty_like(draw.sources)
    for kind in (deposit, ~deposit):
        partners[kind[draw.sources]] = draw.rng.choice(np.flatnonzero(kind), kind[draw.sources].sum())
    return (draw.X + draw.rows.X[partners]) / 2


def autoencoder(draw: Draw) -> np.ndarray:
    """Each source rebuilt from slightly disturbed codes."""
    from gossan.models.networks.generators import redrawn

    return _in_standard_scores(draw, lambda table, seed: redrawn(table, draw.rows.balanced, draw.sources, seed))


def conditional_gan(draw: Draw) -> np.ndarray:
    """Rows that a GAN makes from noise and a class."""
    return _from_gan(draw, np.zeros_like)


def smote_gan(draw: Draw) -> np.ndarray:
    """Points between neighbours of one class, which a GAN then makes realistic."""

    def between_neighbours(table: np.ndarray) -> np.ndarray:
        starts = table.copy()
        for kind in (draw.rows.deposit, ~draw.rows.deposit):
            own = table[kind]
            if count := min(NEIGHBOURS, len(own) - 1):
                near = NearestNeighbors(n_neighbors=count).fit(own).kneighbors(return_distance=False)
                partners = own[near[np.arange(len(own)), draw.rng.integers(count, size=len(own))]]
                starts[kind] += draw.rng.random((len(own), 1), np.float32) * (partners - own)
        return starts

    return _from_gan(draw, between_neighbours)


def _moves(draw: Draw) -> np.ndarray:
    """The corner of every smaller window but the middle one."""
    shift = draw.rows.X.shape[-1] // 2 - draw.reach
    return np.array([corner for corner in product(range(2 * shift + 1), repeat=2) if corner != (shift, shift)])


def _moved(draw: Draw, corners: np.ndarray) -> np.ndarray:
    X, side = draw.rows.X, 2 * draw.reach + 1
    windows = [
        X[n, :, top : top + side, left : left + side] for n, (top, left) in zip(draw.sources, corners, strict=True)
    ]
    return cropped(np.array(windows), draw.reach)


def _in_standard_scores(draw: Draw, make: Callable[[np.ndarray, int], np.ndarray]) -> np.ndarray:
    X, scale = draw.rows.X, Scale.of(draw.rows)
    made = make(scale.apply(X).reshape(len(X), -1), int(draw.rng.integers(2**31)))
    return scale.undo(made.reshape(-1, *X.shape[1:]))


def _from_gan(draw: Draw, start: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    from gossan.models.networks.generators import generated

    deposit, weight = draw.rows.deposit, draw.rows.balanced
    return _in_standard_scores(
        draw, lambda table, seed: generated(table, start(table), deposit, weight, draw.sources, seed)
    )


MOVING = (sliding_window, location_jitter)
FOR_PATCHES = (sliding_window, clip_and_repair)
METHODS = {
    method.__name__: method
    for method in (*MOVING, random_zeroing, clip_and_repair, pixel_pairs, autoencoder, conditional_gan, smote_gan)
}


@dataclass(eq=False)
class Augmented(Around, OnFilledRows):
    """Synthetic rows take half of each class's weight. None comes from the groups that stop training early."""

    method: str = one_of("random_zeroing", *METHODS)
    copies: int = whole(8, 1, 1000)  # for each deposit, with as many again of the background
    shift: int = whole(1, 1, 8)  # the most cells by which a window or a site moves

    @property
    def reach(self) -> int:
        return self.model.reach + (self.shift if METHODS[self.method] in MOVING else 0)

    def _validate_params(self) -> None:
        super()._validate_params()
        if not self.model.needs_labels:
            raise ValueError("augment suits only models that learn from deposits")
        if self.model.reads == "layers":
            raise ValueError("augment does not suit models that count cells, whose deviations it would falsify")
        if METHODS[self.method] in FOR_PATCHES and not self.model.reach:
            raise ValueError(f"{self.method} suits only models that read patches")

    def _learn_filled(self, rows: Rows, filled: Rows) -> Scorer:
        rng, method, reach = np.random.default_rng(self.seed), METHODS[self.method], self.model.reach
        offered = filled.take(~(rows.held_out() & self.stops_early))
        count = min(self.copies * int(offered.deposit.sum()), MOST_MADE)
        kinds = (offered.deposit, ~offered.deposit)
        sources = np.concatenate([np.sort(np.resize(rng.permutation(np.flatnonzero(kind)), count)) for kind in kinds])
        made = replace(offered.take(sources), X=method(Draw(offered, sources, reach, rng)).astype(np.float32))
        weight = made.balanced * np.where(made.deposit, *(offered.weight[kind].sum() for kind in kinds))
        real = filled.within(reach)
        both = replace(
            real,
            X=np.concatenate([real.X, made.X]),
            deposit=np.r_[real.deposit, made.deposit],
            weight=np.r_[real.weight, weight],
            groups=np.r_[real.groups, made.groups],
            synthetic=np.r_[real.synthetic, np.ones(len(made), bool)],
            folds=(),
        )
        self.report_["augmentation"] = {"method": self.method, "rows": len(made)}
        return self._fitted(self.model, both)
