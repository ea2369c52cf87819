"""Whether a metre of core is unlike all that a model was trained on."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

import numpy as np

from gossan.features.novelty import Novelty

PROTOTYPES, SAMPLE = 96, 20_000
EXCESS = 0.1  # of a mineral, above the most that training held
FEWEST = 10  # training metres that make the lack of a sensor familiar


class Familiarity(NamedTuple):
    """A metre is novel for a strange mixture, too much of one mineral, or lacking a sensor that training had."""

    prototypes: np.ndarray  # square roots of training metres, so that distances are Hellinger's
    radius: np.ndarray  # within which every training metre has a prototype
    most: np.ndarray  # of each mineral
    may_lack: np.ndarray  # minerals whose sensor was sometimes missing

    @classmethod
    def fit(cls, abundance: np.ndarray) -> Familiarity:
        """Each prototype is the metre farthest from those before it, so rare rocks such as ore have their own."""
        sample = np.sqrt(abundance[:: len(abundance) // SAMPLE + 1]).T.copy()
        prototypes, distance = [], np.full(sample.shape[1], np.inf)
        for _ in range(min(PROTOTYPES, len(abundance) // 10 + 1)):
            prototypes.append(np.nan_to_num(sample[:, distance.argmax()]))
            distance = np.minimum(distance, _distance(np.array(prototypes[-1:]), sample))
        radius = max(_distance(np.array(prototypes), np.sqrt(abundance).T).max(), np.sqrt(EXCESS))
        lacking = np.isnan(abundance).sum(axis=0)
        return cls(np.array(prototypes), np.array(radius), np.fmax.reduce(abundance, initial=0), lacking >= FEWEST)

    def novel(self, abundance: np.ndarray, unknown: np.ndarray) -> np.ndarray:
        """`unknown` is each metre's share of minerals that training never held."""
        strange = _distance(self.prototypes, np.sqrt(abundance).T) > self.radius
        beyond = (abundance > self.most + EXCESS) | (np.isnan(abundance) & ~self.may_lack)
        return strange | beyond.any(axis=1) | (unknown > EXCESS)

    def save(self, folder: Path) -> None:
        for field, values in self._asdict().items():
            np.save(folder / f"familiar-{field}.npy", values)

    @classmethod
    def load(cls, folder: Path) -> Familiarity:
        return cls(*(np.load(folder / f"familiar-{field}.npy") for field in cls._fields))


def _distance(prototypes: np.ndarray, roots: np.ndarray) -> np.ndarray:
    return Novelty(prototypes, np.ones(len(roots), np.float32), np.zeros(len(roots), bool)).of(roots)
