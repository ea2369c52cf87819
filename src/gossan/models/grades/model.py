"""A fitted model of every element's grade classes, and how it is stored."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from gossan.models.grades.calibration import Calibration, Scores
from gossan.models.stored import read_description, write_description

LEARNERS = ("trees", "network")


def learner(name: str) -> Any:
    """A class with `fit`, `scores`, `save` and `load`. Its library is loaded only now."""
    return getattr(import_module(f"gossan.models.grades.{name}"), name.title())


def by_element(scores: Scores, cutoffs: Sequence[Any]) -> list[Scores]:
    """Learners score all elements' cut-offs side by side. This parts them."""
    ends = np.cumsum([len(each) for each in cutoffs])
    return [
        {name: values[:, end - len(own) : end] for name, values in scores.items()}
        for own, end in zip(cutoffs, ends, strict=True)
    ]


@dataclass(frozen=True)
class GradeModel:
    learners: Mapping[str, Any]
    calibrations: Sequence[Calibration]  # one for each element

    @property
    def cutoffs(self) -> list[np.ndarray]:
        return [each.cutoffs for each in self.calibrations]

    def exceedance(self, X: np.ndarray) -> list[np.ndarray]:
        """For each element, the probability that each metre reaches each cut-off."""
        scores = {
            name: fitted.scores(X, np.array([each.uses(name) for each in self.calibrations for _ in each.cutoffs]))
            for name, fitted in self.learners.items()
        }
        parts = by_element(scores, self.cutoffs)
        return [each.exceedance(own) for each, own in zip(self.calibrations, parts, strict=True)]

    def save(self, folder: Path) -> None:
        for fitted in self.learners.values():
            fitted.save(folder)
        elements = [each._asdict() for each in self.calibrations]
        write_description(folder, {"learners": list(self.learners), "elements": elements})

    @classmethod
    def load(cls, folder: Path) -> GradeModel:
        document = read_description(folder)
        calibrations = [
            Calibration(each.pop("learner"), **{key: np.array(values) for key, values in each.items()})
            for each in document["elements"]
        ]
        cutoffs = [each.cutoffs for each in calibrations]
        return cls({name: learner(name).load(folder, cutoffs) for name in document["learners"]}, calibrations)
