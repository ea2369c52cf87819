"""A whole block model, rock and grades together: how it is fitted, read and stored."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import clone

from gossan.models.blocks.columns import Columns
from gossan.models.blocks.forest import PlaneForest, Votes
from gossan.models.blocks.grades import fit_grade
from gossan.models.blocks.orientation import any_normals
from gossan.models.blocks.perceptron import Network, Perceptron
from gossan.models.blocks.samples import Samples
from gossan.models.blocks.trees import Trees
from gossan.models.stored import read_arrays, read_description, write_arrays, write_description

ESTIMATORS = {"auto": PlaneForest, "mlp": Perceptron}
SCORERS: dict[str, type[Votes | Network]] = {"Votes": Votes, "Network": Network}  # the names are part of the format
Estimator = PlaneForest | Perceptron


@dataclass(frozen=True)
class BlockModel:
    rocks: list[str]
    known: np.ndarray  # the positions in `rocks` of those that training met
    scorer: Votes | Network
    grades: dict[str, Trees]

    def at(self, points: np.ndarray) -> np.ndarray:
        """Each point's probability of each rock."""
        grades = [trees.at(points, 1) / trees.size for trees in self.grades.values()]
        return self._of_all_rocks(self.scorer.at(np.column_stack([points, *grades])))

    def down(self, columns: Columns) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """Probabilities by column, level and rock; and each grade by column and level."""
        grades = {
            name: trees.down(columns, 1, float)[..., 0].clip(0) / trees.size for name, trees in self.grades.items()
        }
        return self._of_all_rocks(self.scorer.down(columns, list(grades.values()))), grades

    def _of_all_rocks(self, probability: np.ndarray) -> np.ndarray:
        if len(self.known) == len(self.rocks):
            return probability
        spread = np.zeros((*probability.shape[:-1], len(self.rocks)), np.float32)
        spread[..., self.known] = probability
        return spread

    def save(self, folder: Path) -> None:
        about = {"rocks": self.rocks, "elements": list(self.grades), "known": self.known}
        write_description(folder, about | {"scorer": type(self.scorer).__name__})
        write_arrays(folder / "rock.npz", self.scorer.arrays())
        for number, trees in enumerate(self.grades.values()):
            write_arrays(folder / f"grade-{number}.npz", trees._asdict())

    @classmethod
    def load(cls, folder: Path) -> Self:
        about = read_description(folder)
        scorer = SCORERS[about["scorer"]].of(**read_arrays(folder / "rock.npz"))
        grades = {name: Trees(**read_arrays(folder / f"grade-{n}.npz")) for n, name in enumerate(about["elements"])}
        return cls(about["rocks"], np.array(about["known"]), scorer, grades)


class Fit(NamedTuple):
    model: BlockModel
    report: dict[str, Any]  # what the estimator has to say of itself
    estimates: dict[str, np.ndarray]  # each sample's grades, from other holes alone


def fit(estimator: Estimator, samples: Samples, publish_grades: bool = True) -> Fit:
    """The network reads grades, so they come first. The forest does not, and lends them its planes instead."""
    estimator, logged = clone(estimator), samples.logged
    rocks = {"y": samples.labels[logged], "groups": samples.holes[logged]}
    if isinstance(estimator, Perceptron):
        trees, estimates = _fit_grades(samples, any_normals(), estimator.seed)
        estimator.fit(np.column_stack([samples.points, *estimates.values()])[logged], **rocks)
    else:
        estimator.fit(samples.points[logged], **rocks)
        trees, estimates = _fit_grades(samples, estimator.normals_, estimator.seed) if publish_grades else ({}, {})
    return Fit(BlockModel(samples.rocks, estimator.classes_, estimator.scorer_, trees), estimator.report_, estimates)


def _fit_grades(samples: Samples, normals: np.ndarray, seed: int) -> tuple[dict[str, Trees], dict[str, np.ndarray]]:
    trees, estimates = {}, {}
    for name, grade in zip(samples.elements, samples.grades.T, strict=True):
        if len(np.unique(samples.holes[~np.isnan(grade)])) > 1:  # a fold can hide all but one of them
            trees[name], estimates[name] = fit_grade(samples.points, grade, samples.holes, normals, seed)
    return trees, estimates
