"""How far to trust a model at a cell: whether refits of it agree there, and whether it has seen the like."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from gossan.features.novelty import Novelty
from gossan.jobs.prospectivity.features import Feature
from gossan.jobs.prospectivity.model import REFITS, Model
from gossan.store.files import read_json, write_json

NOVELTY = "novelty.json"
WATCHED = 12  # features


@dataclass(frozen=True)
class Doubt:
    refits: list[Model]  # each to a part of the rows
    watched: list[Feature]  # those that the model relies on most
    novelty: Novelty

    @classmethod
    def of(cls, model: Model, refits: list[Model], taught: np.ndarray, reliance: np.ndarray) -> Doubt:
        """`taught` holds the model's own features at the rows that it learnt from."""
        leading = np.argsort(-reliance, kind="stable")[:WATCHED]
        watched = [model.features[n] for n in leading]
        coded = np.array([bool(signal.units) for signal, _ in watched])
        return cls(refits, watched, Novelty.fit(taught[:, leading].T, reliance[leading], coded))

    @classmethod
    def load(cls, model: Model, folder: Path) -> Doubt:
        stored = read_json(folder / NOVELTY)
        prototypes, weights = (np.array(stored[name], np.float32) for name in ("prototypes", "weights"))
        return cls(
            [Model.load(each) for each in sorted(folder.glob(f"{REFITS}/*"))],
            [model.features[n] for n in stored["features"]],
            Novelty(prototypes, weights, np.array(stored["categorical"])),
        )

    def save(self, model: Model, folder: Path, about: dict) -> None:
        for n, refit in enumerate(self.refits):
            refit.save(folder / REFITS / str(n), about)
        stored = {name: values.tolist() for name, values in self.novelty._asdict().items()}
        write_json(folder / NOVELTY, {"features": [model.features.index(each) for each in self.watched], **stored})
