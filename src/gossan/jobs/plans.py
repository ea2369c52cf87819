"""A job's plan, and the one rule, for every kind of job, on keeping the published model or training another."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
from pydantic import BaseModel

from gossan.errors import InputError
from gossan.store.manifest import Counts, JobRecord

HELD_OUT = "held_out.json"
HEAVY_STEP_BYTES = 300e6  # a job whose steps hold more than this never runs beside another task
CLEARLY_WORSE = 0.02  # more of the area searched, for the average deposit
Action = Literal["carry", "keep", "train"]  # the published job whole; its model alone; or neither


@dataclass(frozen=True)
class Plan:
    """What a job's inputs come to, once they have passed their gates."""

    basis: str  # a fingerprint of all that calls for training: the published model is kept while it stands
    inputs: str  # of all else that its products depend on, tiles apart
    files: Sequence[str]  # that it must leave in its folder, beside `metrics.json`
    evidence: str = ""  # of all else that a new model would learn from
    asked: str | None = None  # the part of `basis` that a person chose, where models are compared before one is kept
    always_replace: bool = False
    published_fits: bool = True  # whether the published model can read today's inputs
    uses_gpu: bool = False
    heavy: bool = False  # whether its steps need the machine to themselves
    rows: dict[str, Counts] = field(default_factory=dict)  # what became of the rows of its own tables
    notes: Sequence[tuple[str, str]] = ()  # for `gossan check`


class HeldOut(BaseModel, frozen=True):
    """Enough to compare a model with a later one, deposit by deposit."""

    block: float
    cells: list[int]
    blocks: list[int]
    searched: list[float]


class PublishedJob(NamedTuple):
    record: JobRecord
    model: Path | None  # unless it is damaged
    folder: Path | None  # the whole job's, unless it is damaged or must be made tile by tile


class Choice(NamedTuple):
    replaces: bool
    reason: str | None = None


def decide(
    name: str, plan: Plan, published: PublishedJob | None, same_products: bool, retrain: bool, regional: bool
) -> Action:
    """A regional run never trains, and leaves a job without a grid as it is."""
    if published and not retrain:
        stands = published.record.basis == plan.basis
        if published.folder and (regional or (stands and same_products)):
            return "carry"
        if published.model and plan.published_fits and (regional or stands):
            return "keep"
    if regional:
        raise InputError(name, "has no published model that fits its inputs", "Run once without --region.")
    return "train"


def choose(plan: Plan, new: Path, published: PublishedJob | None) -> Choice:
    """Whether a new model replaces the published one, and why. Each is judged by its own held-out result."""
    from gossan.models.metrics import block_interval  # a run with nothing to do never loads the models

    if not (plan.asked and published and published.model and plan.published_fits):
        return Choice(True)
    if plan.asked != published.record.asked:
        return Choice(True, "The new model is used, since the job's settings or sites have changed.")
    if plan.always_replace:
        return Choice(True, "The new model is used, as the project file asks.")
    files = published.model / HELD_OUT, new / HELD_OUT
    if not all(file.exists() for file in files):
        return Choice(True, "The new model is used: it and the published one were not both validated.")
    was, now = (HeldOut.model_validate_json(file.read_bytes()) for file in files)
    if (was.cells, was.block) != (now.cells, now.block):
        return Choice(True, "The new model is used: its deposits or folds differ from the published one's.")
    extra = np.subtract(now.searched, was.searched)
    figures = f"searching {np.mean(now.searched):.1%} of the area against {np.mean(was.searched):.1%}"
    if extra.mean() > CLEARLY_WORSE and block_interval(extra, np.array(now.blocks))[0] > 0:
        return Choice(
            False, f"The published model is kept: on the same folds, the new one is clearly worse, {figures}."
        )
    return Choice(True, f"The new model is used: on the same folds, it is not clearly worse, {figures}.")
