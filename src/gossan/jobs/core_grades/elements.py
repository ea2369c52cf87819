"""The elements that a job predicts, and the classes that its settings ask for."""

import re
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gossan.config.core_grades import USUAL_CUTOFF, CoreGrades
from gossan.datasets.units import WHOLE, unit_factor
from gossan.errors import InputError, suggestion
from gossan.jobs.core_grades.core import Core
from gossan.models.grades.model import Classes, class_of
from gossan.models.splitters import FEWEST_GROUPS
from gossan.validations.core_grades import FEWEST_METRES

NUMBER = r"(\d*\.?\d+)"
PERCENTILE = re.compile(rf"p\s*{NUMBER}|{NUMBER}\s*(?:st|nd|rd|th)?\s*percentile")
GRADE = re.compile(rf"{NUMBER}\s*(\D+)")
EXAMPLES = "Write a grade with its unit, such as 0.3 % or 1150 ppm, or a percentile, such as p90."
# A percentile says nothing of what pays, so its classes are never called ore.
ABOVE_BACKGROUND = {
    False: ("anomalous", "low grade", "ore"),
    True: ("slightly elevated", "moderately elevated", "elevated"),
}


class Element(NamedTuple):
    name: str
    classes: Classes
    grades: np.ndarray  # of every metre of the core

    @property
    def cutoffs(self) -> np.ndarray:
        return self.classes.cutoffs(self.grades)

    @property
    def class_names(self) -> list[str]:
        return ["background", *ABOVE_BACKGROUND[self.classes.percentiles][-len(self.classes.bounds) :]]

    @property
    def assayed(self) -> np.ndarray:
        return class_of(self.grades, self.cutoffs)

    @property
    def counts(self) -> np.ndarray:
        return np.bincount(self.assayed + 1, minlength=len(self.class_names) + 1)[1:]

    @property
    def description(self) -> str:
        classes = zip(self.class_names, [0, *self.cutoffs], self.counts, strict=True)
        return ", ".join(f"{count:,} m {name}" + f" from {low:g} ppm" * bool(low) for name, low, count in classes)

    def summary(self, core: Core) -> dict[str, Any]:
        known, counts = ~np.isnan(self.grades), self.counts
        return {
            "name": self.name,
            "holes": np.count_nonzero(np.bincount(core.hole[known])),
            "fewest": counts.min(),
            "rarest": self.class_names[counts.argmin()],
            "low": np.fmin.reduce(self.grades, initial=np.nan),
            "high": np.fmax.reduce(self.grades, initial=np.nan),
        }


def chosen_elements(file: Path, name: str, job: CoreGrades, core: Core) -> list[Element]:
    """Those that the job names, or else every one that has enough assays."""
    known = {each.casefold(): each for each in core.drillholes.elements}
    if not known:
        raise InputError(file, f"the job '{name}' needs assays, but '{job.drillholes}' has none", "Add 'assays' to it.")
    found = {}
    for asked, cutoffs in (job.elements or {each: [USUAL_CUTOFF] for each in known.values()}).items():
        if not (element := known.get(asked.casefold())):
            raise InputError(file, f"'{job.drillholes}' has no assays of {asked}", suggestion(asked, known.values()))
        found[element] = Element(element, parse_classes(file, asked, cutoffs), core.grades(element))
    return [each for each in found.values() if job.elements or _learnable(each.summary(core))]


def parse_classes(file: Path, element: str, cutoffs: Sequence[str]) -> Classes:
    def refusal(cause: str, remedy: str) -> InputError:
        return InputError(file, f"the cut-offs of {element} {cause}", remedy)

    parsed = sorted(_parsed(file, element, text) for text in cutoffs)
    if not 1 <= len(parsed) <= 3:
        raise refusal(f"number {len(parsed)}", "Give one to three, for two to four classes.")
    if len({is_percentile for _, is_percentile in parsed}) > 1:
        raise refusal("mix grades and percentiles", "Use one kind.")
    if any(low == high for low, high in pairwise(parsed)):
        raise refusal("repeat a value", "Remove one.")
    return Classes(tuple(bound for bound, _ in parsed), parsed[0][1])


def _parsed(file: Path, element: str, text: str) -> tuple[float, bool]:
    """A bound, and whether it is a percentile rather than ppm."""
    words = text.strip().casefold()
    if (found := PERCENTILE.fullmatch(words)) and 0 < (bound := float(found[1] or found[2])) < 100:
        return bound, True
    found = GRADE.fullmatch(words)  # and rounded, so that 0.07 % is exactly 700 ppm
    if found and 0 < (bound := float(f"{float(found[1]) * (unit_factor(found[2]) or 0):.12g}")) <= WHOLE:
        return bound, False
    raise InputError(file, f"'{text}' is no cut-off for {element}", EXAMPLES)


def _learnable(summary: dict[str, Any]) -> bool:
    return summary["holes"] >= FEWEST_GROUPS and summary["fewest"] >= FEWEST_METRES
