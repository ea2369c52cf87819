"""A whole block model, rock and grades together: how it is fitted, read and stored."""

from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin, clone

from gossan.models.blocks.forest import PlaneForest, Votes, any_normals
from gossan.models.blocks.geometry import BlockColumns, Composites
from gossan.models.blocks.grades import RockGrades, capped, fit_grades, network_input
from gossan.models.blocks.trees import PlaneTrees
from gossan.models.devices import Hardware, network_hardware
from gossan.models.splitters import GroupHoldOut
from gossan.models.storage import read_arrays, read_description, write_arrays, write_description
from gossan.models.trees.simd import kernel

# The network of Marquina-Araujo and others (2024): tanh layers on coordinates and grades.
#
# torch is loaded only to fit it.

HELD_SHARE = 0.15
MOST_STEPS = 100
TRACE = 1e-3  # ppm, so that a grade of zero has a logarithm


class RockNetwork(NamedTuple):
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

    def down(self, columns: BlockColumns, grades: list[np.ndarray]) -> np.ndarray:
        X = np.column_stack([columns.points(), *(grade.ravel() for grade in grades)])
        return self.at(X).reshape(len(columns.tops), columns.levels, -1)


@dataclass(eq=False, repr=False)
class RockPerceptron(ClassifierMixin, BaseEstimator):
    """X holds x, y, z, depth (which is not read), and then grades as estimated from other holes. Groups are holes."""

    layers: tuple[int, ...] = (20, 15, 10)
    epochs: int = 60
    batch: int = 64
    learning_rate: float = 0.003
    patience: int = 8
    seed: int = 0
    checkpoints: Path | None = None

    uses_gpu = True

    def fit(self, X: np.ndarray, y: np.ndarray, groups: np.ndarray) -> Self:
        from torch import nn

        from gossan.models.networks.training import TrainingSchedule, initialised, train

        self.classes_, labels = np.unique(y, return_inverse=True)
        inputs = _inputs(X)
        centre = inputs.mean(axis=0)
        spread = np.maximum(inputs.std(axis=0), 1e-6)
        linear = [nn.Linear(*ends) for ends in pairwise([inputs.shape[1], *self.layers, len(self.classes_)])]
        network = nn.Sequential(*[part for layer in linear for part in (layer, nn.Tanh())][:-1])
        steps = min(-(-len(X) // self.batch), MOST_STEPS)
        shared = {name: getattr(self, name) for name in ("batch", "learning_rate", "patience", "seed", "checkpoints")}
        arrays = [((inputs - centre) / spread).astype(np.float32), labels]
        schedule = TrainingSchedule(self.epochs, steps, weight_decay=0, **shared)
        held = GroupHoldOut(HELD_SHARE, self.seed).test_mask(groups=groups)  # whole holes, to stop early on
        curves = train(initialised(network, self.seed), _loss, arrays, schedule, held=held)
        layers = [np.vstack([each.weight.detach().numpy().T, each.bias.detach().numpy()]) for each in linear]
        self.scorer_ = RockNetwork(centre, spread, layers)
        self.report_ = {"curves": curves}
        self.hardware_ = network_hardware()
        return self

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        return self.scorer_.at(X)

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.classes_[self.predict_proba(X).argmax(axis=1)]


def _inputs(X: np.ndarray) -> np.ndarray:
    return np.column_stack([X[:, :3], np.log(X[:, 4:].clip(TRACE))])


def _loss(network: Any, _: Any, inputs: Any, labels: Any) -> Any:
    from torch.nn.functional import cross_entropy

    return cross_entropy(network(inputs).float(), labels, reduction="none")


ESTIMATORS = {"auto": PlaneForest, "mlp": RockPerceptron}
SCORERS: dict[str, type[Votes | RockNetwork]] = {
    "Votes": Votes,
    "Network": RockNetwork,
}  # the names are part of the format
RockEstimator = PlaneForest | RockPerceptron


@dataclass(frozen=True)
class FittedBlockModel:
    rocks: list[str]
    known: np.ndarray  # the positions in `rocks` of those that training met
    scorer: Votes | RockNetwork
    inputs: dict[str, PlaneTrees]  # the grades that a network reads
    grades: dict[str, RockGrades]

    def at(self, points: np.ndarray) -> np.ndarray:
        """Each point's probability of each rock."""
        inputs = [trees.mean(points) for trees in self.inputs.values()]
        return self._of_all_rocks(self.scorer.at(np.column_stack([points, *inputs])))

    def down(self, columns: BlockColumns) -> np.ndarray:
        """Probabilities by column, level and rock."""
        return self._of_all_rocks(self.scorer.down(columns, [trees.mean(columns) for trees in self.inputs.values()]))

    def _of_all_rocks(self, probability: np.ndarray) -> np.ndarray:
        if len(self.known) == len(self.rocks):
            return probability
        spread = np.zeros((*probability.shape[:-1], len(self.rocks)), np.float32)
        spread[..., self.known] = probability
        return spread

    def save(self, folder: Path) -> None:
        about = {"rocks": self.rocks, "elements": list(self.grades), "inputs": list(self.inputs), "known": self.known}
        write_description(folder, about | {"scorer": "Votes" if isinstance(self.scorer, Votes) else "Network"})
        write_arrays(folder / "rock.npz", self.scorer.arrays())
        for number, trees in enumerate(self.inputs.values()):
            write_arrays(folder / f"input-{number}.npz", trees._asdict())
        for number, grades in enumerate(self.grades.values()):
            write_arrays(folder / f"grade-{number}.npz", grades.arrays())

    @classmethod
    def load(cls, folder: Path) -> Self:
        about = read_description(folder)
        scorer = SCORERS[about["scorer"]].of(**read_arrays(folder / "rock.npz"))
        grades = {
            name: RockGrades.of(read_arrays(folder / f"grade-{n}.npz"), len(about["rocks"]))
            for n, name in enumerate(about["elements"])
        }
        if "inputs" in about:
            inputs = {
                name: PlaneTrees(**read_arrays(folder / f"input-{n}.npz")) for n, name in enumerate(about["inputs"])
            }
        else:  # Gossan 0.1's network read the grades that it published
            inputs = {name: each.shared[0] for name, each in grades.items()}
        return cls(about["rocks"], np.array(about["known"]), scorer, inputs, grades)


class BlockFit(NamedTuple):
    model: FittedBlockModel
    report: dict[str, Any]  # what the estimator has to say of itself
    softness: dict[str, np.ndarray]  # of each rock's contacts, for each element
    hardware: Hardware


def fit(estimator: RockEstimator, samples: Composites, capping: bool = True, with_grades: bool = True) -> BlockFit:
    """The network reads grades, so they come first. The forest does not, and lends them its planes instead."""
    estimator = clone(estimator)
    samples = capped(samples) if capping else samples
    logged = samples.logged
    rocks = {"y": samples.labels[logged], "groups": samples.holes[logged]}
    elements = {
        name: number
        for number, name in enumerate(samples.elements)
        if len(np.unique(samples.holes[~np.isnan(samples.grades[:, number])])) > 1  # a fold can hide all but one
    }
    inputs = {}
    if isinstance(estimator, RockPerceptron):
        inputs = {name: network_input(samples, number, estimator.seed) for name, number in elements.items()}
        estimator.fit(np.column_stack([samples.points, *(each.unseen for each in inputs.values())])[logged], **rocks)
        normals = any_normals()
    else:
        normals = estimator.fit(samples.points[logged], **rocks).normals_
    fits = {name: fit_grades(samples, n, normals, estimator.seed) for name, n in elements.items() if with_grades}
    model = FittedBlockModel(
        rocks=samples.rocks,
        known=estimator.classes_,
        scorer=estimator.scorer_,
        inputs={name: each.trees for name, each in inputs.items()},
        grades={name: each.model for name, each in fits.items()},
    )
    return BlockFit(model, estimator.report_, {name: each.softness for name, each in fits.items()}, estimator.hardware_)


# What blocks' probabilities come to, in one pass over them.


@kernel
def summarise(
    probability: np.ndarray, band: np.ndarray, bands: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, float]:
    """Each block's likeliest rock, its probability, and the entropy in bits.

    Then the sum of each rock's probabilities in each band, where a negative band is none, and the furthest that
    any block's are from summing to one.
    """
    rock = np.zeros(band.shape, np.uint8)
    confidence = np.zeros(band.shape, np.float32)
    entropy = np.zeros(band.shape, np.float32)
    expected = np.zeros((bands + 1, probability.shape[2]))
    error = 0.0
    for block in range(band.size):
        column = block // band.shape[1]
        level = block % band.shape[1]
        total = 0.0
        for kind in range(probability.shape[2]):
            share = probability[column, level, kind]
            if share != 0:
                total += share
                entropy[column, level] -= share * np.log2(share)
                expected[band[column, level], kind] += share
                if share > confidence[column, level]:
                    rock[column, level] = kind
                    confidence[column, level] = share
        error = max(error, abs(total - 1) if np.isfinite(total) else np.inf)
    return rock, confidence, entropy, expected[:-1], error


@kernel
def add_rock(
    share: np.ndarray,
    grade: np.ndarray,
    density: float,
    band: np.ndarray,
    cutoffs: np.ndarray,
    metal: np.ndarray,
    by_band: np.ndarray,
    by_grade: np.ndarray,
) -> None:
    """Add one rock's `share` of each block, at that rock's `grade`, to the `metal` in a cubic metre of the block.

    Unless its band is negative, it is also added to the band's metal, and to the mass and metal of its class of grade.
    """
    step = 0
    for column in range(band.shape[0]):
        for level in range(band.shape[1]):
            mass = share[column, level] * density
            if mass > 0:
                own = grade[column, level]
                metal[column, level] += mass * own
                if band[column, level] >= 0:
                    while own < cutoffs[step]:  # it is seldom far from the last block's
                        step -= 1
                    while step + 1 < len(cutoffs) and own >= cutoffs[step + 1]:
                        step += 1
                    by_band[band[column, level]] += mass * own
                    by_grade[0, step] += mass
                    by_grade[1, step] += mass * own
