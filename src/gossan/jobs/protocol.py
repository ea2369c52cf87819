"""What every kind of job does: sample, train, score and report. Each step is a module, and runs as its own task.

Steps share nothing but files, so that training can run on another machine.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np
from pydantic import BaseModel

from gossan.jobs.plans import Plan
from gossan.models.devices import Hardware
from gossan.models.metrics import Skill
from gossan.sources.protocol import Own, Subject
from gossan.store.engine import Engine
from gossan.store.layers import Layer
from gossan.store.manifest import JobRecord
from gossan.store.release import Previous


@dataclass(frozen=True)
class Job(Subject[Own]):
    kind: str
    file: Path  # the project's
    notes: Path  # a folder for what one of its steps leaves for the next
    layers: Mapping[str, Layer]  # of the cube, for a job on the grid
    confidential: frozenset[str]  # the sources whose values it must not show
    previous: Previous | None

    @property
    def place(self) -> str:
        return f"{self.kind}/{self.name}"

    @property
    def folder(self) -> Path:
        """Its own, in the staged release. Once it is trained, `model` is there."""
        return self.staging / self.place

    @property
    def published_basis(self) -> str | None:
        record = self.previous.manifest.job(self.place) if self.previous else None
        return record.basis if record else None

    @property
    def checkpoints(self) -> Path:
        """Where a network keeps each epoch, so that a training that was killed resumes."""
        return self.cache.root.with_name("checkpoints") / self.place


class Sampling(Protocol):
    def plan(self, job: Job[Any]) -> Plan:
        """Read the job's inputs through their gates. It is cheap, since every run and `gossan check` call it."""

    def sample(self, jobs: Sequence[Job[Any]]) -> None:
        """Leave each job's training set in its `notes`. Jobs on the grid come together, to share their features."""


class Fitting(Protocol):
    def train(self, job: Job[Any], folder: Path) -> Hardware:
        """Fit a model and judge it on held-out data, and save both in `folder`."""


class Scoring(Protocol):
    def score(self, jobs: Sequence[Job[Any]], engine: Engine, earlier: Mapping[str, Path]) -> None:
        """Apply each job's model. `earlier` has, by name, the published folders that the same model made."""


class Reporting(Protocol):
    def report(self, job: Job[Any]) -> None:
        """Write what people open, `metrics.json` included."""


class Movement(NamedTuple):
    changes: BaseModel  # the job's part of `changes.json`
    picture: np.ndarray | None  # the change in percentile, reduced to a small map
    unexplained: float  # the mean change in percentile, unless the job's own tables account for it


class Comparing(Protocol):
    """A fifth module, `movement`, which only a kind of job on the grid has."""

    def movement(self, job: Job[Any], record: JobRecord, previous: Previous) -> Movement | None:
        """How its maps have moved since the last release, if that has any to compare them with."""

    def map_skill(self, job: Job[Any], previous: Previous) -> list[tuple[Skill, Skill]]:
        """Figures before and after from the maps alone, for a model that was kept or was not validated."""
