"""Fit, validate and study a job's model."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from gossan.config.core_grades import CoreGrades
from gossan.features.familiarity import Familiarity
from gossan.jobs.core_grades.core import Core, Mineral
from gossan.jobs.core_grades.elements import Element
from gossan.jobs.protocol import Job
from gossan.models.splitters import FEWEST_GROUPS, prospects
from gossan.store.files import write_json
from gossan.store.fingerprints import fingerprint, steady
from gossan.store.workers import in_parallel

if TYPE_CHECKING:
    from gossan.models.grades.classifier import GradeClassifier, HeldOutGrades
    from gossan.models.grades.evaluation import Assayed


class Labels(NamedTuple):
    """The scanned metres that have an assay. A hole with none has no bearing on the model."""

    core: Core
    elements: Sequence[Element]
    rows: np.ndarray
    grades: np.ndarray  # (rows, elements)
    holes: np.ndarray  # the core's numbers for their holes
    hole: np.ndarray  # each row's place in `holes`

    @classmethod
    def of(cls, core: Core, elements: Sequence[Element]) -> Labels:
        rows = np.flatnonzero(np.any([~np.isnan(each.grades) for each in elements], axis=0))
        grades = np.transpose([each.grades[rows] for each in elements])
        return cls(core, elements, rows, grades, *np.unique(core.hole[rows], return_inverse=True))

    @property
    def collars(self) -> np.ndarray:
        return self.core.collars[self.holes]

    @property
    def digest(self) -> str:
        scans = [self.core.digests[self.core.holes[n]] for n in self.holes]
        names = [each.name for each in self.elements]
        return fingerprint(names, scans, steady(self.collars), self.hole, self.core.depth_from[self.rows], self.grades)

    @property
    def minerals(self) -> list[Mineral]:
        """Those that occur in an assayed metre."""
        found = (self.core.abundance(self.rows, self.core.minerals) > 0).any(axis=0)
        return sorted(self.core.minerals[n] for n in np.flatnonzero(found))

    @property
    def has_top(self) -> np.ndarray:
        """Whether each hole has an assay in each element's top class."""
        tops = (each.assayed[self.rows] == len(each.cutoffs) for each in self.elements)
        return np.column_stack([np.bincount(self.hole, top) > 0 for top in tops])


def train(job: Job, settings: CoreGrades, labels: Labels, domains: Mapping[str, np.ndarray], folder: Path) -> None:
    from gossan.models.grades.evaluation import Assayed, GradeStudies

    minerals, has_top = labels.minerals, labels.has_top
    prospect, apart = prospects(labels.collars, np.bincount(labels.hole), has_top, settings.prospect)
    metres = Assayed(labels.core.zones(labels.rows, minerals), labels.grades, prospect[labels.hole])
    fitted = _classifier(job, job, labels).fit(*metres)
    fitted.model_.save(folder)
    Familiarity.fit(metres.X[:, 2]).save(folder)
    write_json(folder / "minerals.json", minerals)
    random = fitted.random_split(metres.X, metres.y)
    studies = _studies(job, fitted, metres, {name: holes[labels.hole] for name, holes in domains.items()})
    elements = {
        each.name: _described(each, fitted, n)
        | {"prospects_with_top_class": len(set(prospect[has_top[:, n]]))}
        | _validation(each, fitted.held_out_[n], random[n], metres.groups)
        | {"studies": GradeStudies(**{study: results[n] for study, results in studies.items()}).model_dump()}
        for n, each in enumerate(labels.elements)
    }
    sizes = {"metres": len(labels.rows), "holes": len(labels.holes), "prospects": len(set(prospect))}
    training = sizes | {"prospect_distance": apart, "minerals": len(minerals)}
    too_small = [name for name, holes in domains.items() if len(set(prospect[holes])) < FEWEST_GROUPS]
    about = {"model": settings.model, "calls": settings.calls, "training": training, "domains_left_out": too_small}
    write_json(folder / "metrics.json", about | {"elements": elements})


def _classifier(job: Job, settings: CoreGrades, labels: Labels) -> GradeClassifier:
    from gossan.models.grades.classifier import GradeClassifier

    return GradeClassifier(
        [each.classes for each in labels.elements],
        settings.model,
        balanced=settings.calls == "balanced",
        epochs=settings.epochs,
        checkpoints=job.checkpoints if settings.epochs else None,  # the usual training is over in seconds
        mapper=partial(in_parallel, job.workers, "Learn grades", "fits"),
    )


def _described(element: Element, fitted: GradeClassifier, n: int) -> dict[str, Any]:
    return {
        "classes": element.class_names,
        "cutoffs_ppm": element.cutoffs.tolist(),
        "percentiles": list(element.classes.bounds) if element.classes.percentiles else None,
        "assayed_metres": element.counts.tolist(),
        "model": fitted.model_.calibrations[n].learner,
        "log_loss": fitted.losses_[n],
    }


def _validation(element: Element, held_out: HeldOutGrades, random: HeldOutGrades, groups: np.ndarray) -> dict[str, Any]:
    from gossan.models.grades import evaluation

    return evaluation.validate(held_out, random, element.class_names, groups).model_dump()


def _studies(
    settings: CoreGrades, fitted: GradeClassifier, metres: Assayed, domains: Mapping[str, np.ndarray]
) -> dict[str, Any]:
    from gossan.models.grades.evaluation import by_cutoff, by_domain, by_samples

    asked = {"cutoff": by_cutoff, "samples": by_samples}
    results: dict[str, Any] = {name: study(fitted, metres) for name, study in asked.items() if name in settings.studies}
    if domains:
        results["domains"], results["transfer"] = by_domain(fitted, metres, domains)
    return results
