"""The network of Marquina-Araujo and others (2024): tanh layers on coordinates and grades.

torch is loaded only to fit it.
"""

from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin

from gossan.models.blocks.columns import Columns

HELD_SHARE = 0.15
MOST_STEPS = 100
TRACE = 1e-3  # ppm, so that a grade of zero has a logarithm


class Network(NamedTuple):
    """A fitted network. Each layer is its weights, with its biases as the last row."""

    centre: np.ndarray
    spread: np.ndarray
    layers: list[np.ndarray]

    @classmethod
    def of(cls, centre: np.ndarray, spread: np.ndarray, **layers: np.ndarray) -> Self:
        return cls(centre, spread, [layers[f"layer_{n}"] for n in range(len(layers))])

    def arrays(self) -> dict[str, np.ndarray]:
        layers = {f"layer_{n}": layer for n, layer in enumerate(self.layers)}
        return {"centre": self.centre, "spread": self.spread, **layers}

    def at(self, X: np.ndarray) -> np.ndarray:
        values = ((_inputs(X) - self.centre) / self.spread).astype(np.float32)
        for layer in self.layers[:-1]:
            values = np.tanh(values @ layer[:-1] + layer[-1])
        return softmax(values @ self.layers[-1][:-1] + self.layers[-1][-1], axis=1)

    def down(self, columns: Columns, grades: list[np.ndarray]) -> np.ndarray:
        X = np.column_stack([columns.points(), *(grade.ravel() for grade in grades)])
        return self.at(X).reshape(len(columns.tops), columns.levels, -1)


@dataclass(eq=False, repr=False)
class Perceptron(ClassifierMixin, BaseEstimator):
    """X holds x, y, z, depth (which is not read), and then grades as estimated from other holes. Groups are holes."""

    layers: tuple[int, ...] = (20, 15, 10)
    epochs: int = 60
    batch: int = 64
    learning_rate: float = 0.003
    patience: int = 8
    seed: int = 0
    checkpoints: Path | None = None

    def fit(self, X: np.ndarray, y: np.ndarray, groups: np.ndarray) -> Self:
        from torch import nn

        from gossan.models.networks.training import Schedule, initialised, train

        self.classes_, labels = np.unique(y, return_inverse=True)
        inputs = _inputs(X)
        centre, spread = inputs.mean(axis=0), np.maximum(inputs.std(axis=0), 1e-6)
        linear = [nn.Linear(*ends) for ends in pairwise([inputs.shape[1], *self.layers, len(self.classes_)])]
        network = nn.Sequential(*[part for layer in linear for part in (layer, nn.Tanh())][:-1])
        steps = min(-(-len(X) // self.batch), MOST_STEPS)
        shared = {name: getattr(self, name) for name in ("batch", "learning_rate", "patience", "seed", "checkpoints")}
        arrays = [((inputs - centre) / spread).astype(np.float32), labels]
        schedule = Schedule(self.epochs, steps, weight_decay=0, **shared)
        curves = train(initialised(network, self.seed), _loss, arrays, schedule, held=self._held(groups))
        layers = [np.vstack([each.weight.detach().numpy().T, each.bias.detach().numpy()]) for each in linear]
        self.scorer_, self.report_ = Network(centre, spread, layers), {"curves": curves}
        return self

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        return self.scorer_.at(X)

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.classes_[self.predict_proba(X).argmax(axis=1)]

    def _held(self, groups: np.ndarray) -> np.ndarray:
        """Whole holes, on which training stops early."""
        holes = np.random.default_rng(self.seed).permutation(np.unique(groups))
        return np.isin(groups, holes[: round(HELD_SHARE * len(holes))])


def _inputs(X: np.ndarray) -> np.ndarray:
    return np.column_stack([X[:, :3], np.log(X[:, 4:].clip(TRACE))])


def _loss(network: Any, _: Any, inputs: Any, labels: Any) -> Any:
    from torch.nn.functional import cross_entropy

    return cross_entropy(network(inputs).float(), labels, reduction="none")
