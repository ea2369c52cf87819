"""Rules, how Great Expectations runs them, and the gates after ingestion.

Each of those gates judges a summary: one row for each layer, feature, map or file.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple

import numpy as np

from gossan.config.files import Limits
from gossan.errors import listing
from gossan.store.manifest import Check, Expectation, Gate
from gossan.validations.suites import expect, plain, validate

LARGEST = float(np.finfo(np.float32).max)
EXAMPLES = 3
EMPTY_SPAN = np.inf, -np.inf  # a span that holds no value

Summary = Sequence[Mapping[str, Any]]
FEWEST_SITES = 3
RETRAIN = "Run again with --retrain."
# Wide enough for any of the usual units, so that only a gap code or a wrong scale falls outside.
POSSIBLE = {
    "elevation": (-36_000, 30_000),
    "cover_thickness": (-500, 70_000),
    "magnetic": (-500_000, 500_000),
    "magnetic_rtp": (-500_000, 500_000),
    "gravity": (-20_000, 10_000_000),
}
LARGEST_CODE = 2**24  # float32 holds every whole number up to this


class Rule(NamedTuple):
    """A column must lie in a range. A bare range check would pass gaps and infinities; this one does not."""

    column: str
    expectation: str
    complaint: str  # a template, filled from the row that breaks the rule
    low: float = -LARGEST
    high: float = LARGEST
    optional: bool = False

    @property
    def limit(self) -> dict[str, float]:
        bounds = {"min_value": self.low, "max_value": self.high}
        return {key: float(bound) for key, bound in bounds.items() if abs(bound) < LARGEST}

    @property
    def configuration(self) -> Expectation:
        high = min(self.high, LARGEST)
        return expect("column_values_to_be_between", column=self.column, min_value=self.low, max_value=high)


class RangeValidator:
    """Applies rules to batch after batch. A value between two that passed must pass, so it is not sent again."""

    def __init__(self) -> None:
        self._passed: dict[Rule, tuple[float, float]] = {}

    def breaches(self, columns: Mapping[str, Any], rules: Sequence[Rule], suite: str = "rows") -> list[np.ndarray]:
        """For each rule, the positions of the rows that break it."""
        values = {rule.column: np.asarray(columns[rule.column], float) for rule in rules}
        if _directly.get():
            return [
                np.flatnonzero(_outside(rule, values[rule.column], rule.low, min(rule.high, LARGEST))) for rule in rules
            ]
        unseen = {rule: _outside(rule, values[rule.column], *self._passed.get(rule, EMPTY_SPAN)) for rule in rules}
        broken = {rule: np.empty(0, int) for rule in rules}
        if due := [rule for rule, rows in unseen.items() if rows.any()]:
            rows = np.flatnonzero(np.logical_or.reduce([unseen[rule] for rule in due]))
            sent = {rule.column: values[rule.column][rows] for rule in due}
            # A range check skips nulls, so they have an expectation of their own.
            gaps = [rule for rule in due if not rule.optional and np.isnan(sent[rule.column]).any()]
            expectations = [rule.configuration for rule in due]
            expectations += [expect("column_values_to_not_be_null", column=rule.column) for rule in gaps]
            for rule, outcome in zip([*due, *gaps], validate(suite, sent, expectations), strict=True):
                if outcome.error:
                    raise RuntimeError(outcome.error)
                broken[rule] = np.union1d(broken[rule], rows[outcome.rows])
            for rule in due:
                self._remember(rule, np.delete(values[rule.column], broken[rule]))
        return [broken[rule] for rule in rules]

    def _remember(self, rule: Rule, sound: np.ndarray) -> None:
        low, high = self._passed.get(rule, EMPTY_SPAN)
        self._passed[rule] = np.fmin.reduce(sound, initial=low), np.fmax.reduce(sound, initial=high)


# One for the process, since each expectation takes time and many sources share their rules.
VALIDATOR = RangeValidator()


def _outside(rule: Rule, values: np.ndarray, low: float, high: float) -> np.ndarray:
    return (values < low) | (values > high) if rule.optional else ~((values >= low) & (values <= high))


_directly = ContextVar("directly", default=False)


@contextmanager
def checked_directly() -> Iterator[None]:
    """Apply the same rules without Great Expectations, which takes longer to load than most tables do to read."""
    token = _directly.set(True)
    try:
        yield
    finally:
        _directly.reset(token)


def check(rows: Sequence[Mapping[str, Any]], rules: Sequence[Rule]) -> list[Check]:
    """Apply rules to a summary, such as one row for each layer."""
    columns = {rule.column: np.array([row[rule.column] for row in rows], float) for rule in rules}
    return [
        Check(
            expectation=rule.expectation,
            passed=not len(broken),
            failures=len(broken),
            examples=[rule.complaint.format_map(rows[n]) for n in broken[:EXAMPLES]],
            observed=_span(columns[rule.column]),
            limit=rule.limit,
            configuration=rule.configuration,
        )
        for rule, broken in zip(rules, VALIDATOR.breaches(columns, rules, "summary"), strict=True)
    ]


def _span(values: np.ndarray) -> dict[str, float | None]:
    return plain({"min": np.fmin.reduce(values, initial=np.inf), "max": np.fmax.reduce(values, initial=-np.inf)})


def raster_gate(source: str, files: Summary) -> Gate:
    rules = [Rule("overlaps", "each file overlaps the grid", "{file} lies outside the grid. Check its 'crs'.", 1)]
    return Gate(edge="source", subject=source, checks=check(files, rules))


def cube_gate(source: str, layers: Summary, limits: Limits) -> Gate:
    rules = [
        Rule(
            "valid",
            "no layer is empty",
            "Layer {name}, from {file}, has no value in the area. Check its 'crs' and 'nodata', or leave it out.",
            1,
        ),
        Rule(
            "coverage",
            "layers cover enough of the area",
            "Layer {name}, from {file}, covers only {coverage:.1%} of the area. Check it, or lower 'min_coverage'.",
            limits.min_coverage,
        ),
        Rule("extreme", "values are finite", "Layer {name}, from {file}, holds {extreme}. Check its scale."),
        Rule(
            "excess",
            "values are physically possible",
            "Layer {name}, from {file}, runs from {low:g} to {high:g}, outside {range}. Check its units and "
            "'nodata', or set 'range' under its 'gate'.",
            high=0,
        ),
        Rule(
            "largest_code",
            "class codes can be stored exactly",
            "Layer {name}, from {file}, has the class {largest_code:.0f}. Number classes below 16,777,216.",
            high=LARGEST_CODE - 1,
        ),
    ]
    names = [layer["name"] for layer in layers]
    expected = [{"name": name, "found": name in names, "names": listing(names)} for name in limits.expect]
    schema = Rule("found", "the expected layers exist", "There is no layer {name}, only {names}. Check the file.", 1)
    return Gate(
        edge="cube", subject=source, checks=check(layers, rules) + (check(expected, [schema]) if expected else [])
    )


def features_gate(features: Summary) -> Gate:
    rules = [
        Rule("count", "some evidence varies", "No layer varies across the area. Add evidence that does.", 1),
        Rule("extreme", "features are finite", "A feature holds {extreme}. Check the sources' values."),
    ]
    return Gate(edge="features", subject="the sampled features", checks=check(features, rules))


def training_gate(job: str, classes: Summary) -> Gate:
    rules = [
        Rule(
            "cells",
            "each class has enough sites",
            f"{{file}}: only {{cells}} {{name}} cells lie in the area and have evidence, and a model needs "
            f"{FEWEST_SITES}. Add sites, or check their 'crs' and 'where'.",
            FEWEST_SITES,
        )
    ]
    return Gate(edge="training", subject=job, checks=check(classes, rules))


def maps_gate(job: str, maps: Summary) -> Gate:
    rules = [
        Rule("unscored", "every cell with evidence is scored", "{unscored} cells have no score. " + RETRAIN, 0, 0),
        Rule("extreme", "scores are finite", "A score is {extreme}. " + RETRAIN),
    ]
    return Gate(edge="maps", subject=job, checks=check(maps, rules))


def release_gate(files: Summary) -> Gate:
    rules = [Rule("whole", "every file is whole", "{file} is missing or cut short. Check the disk, and run again.", 1)]
    return Gate(edge="release", subject="the staged files", checks=check(files, rules))
