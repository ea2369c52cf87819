"""Rules, how Great Expectations runs them, and what a gate reports."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from pydantic import BaseModel, computed_field

LARGEST = float(np.finfo(np.float32).max)
EXAMPLES = 3


class Rule(NamedTuple):
    """A column must lie in a range. A bare range check would pass gaps and infinities; this one does not."""

    column: str
    expectation: str
    complaint: str  # a template, filled from the row that breaks the rule
    low: float = -LARGEST
    high: float = LARGEST
    optional: bool = False


class Check(BaseModel, frozen=True):
    expectation: str
    passed: bool
    failures: int
    examples: list[str] = []


class Gate(BaseModel, frozen=True):
    edge: str
    subject: str
    checks: list[Check]

    @computed_field  # type: ignore[prop-decorator]
    @property
    def passed(self) -> bool:
        return all(check.passed for check in self.checks)

    def without_values(self) -> Gate:
        checks = [
            check.model_copy(update={"examples": [] if check.passed else [f"It is not so that {check.expectation}."]})
            for check in self.checks
        ]
        return self.model_copy(update={"checks": checks})

    @property
    def complaint(self) -> str:
        check = next(check for check in self.checks if not check.passed)
        more = check.failures - len(check.examples)
        lines = [*check.examples, *([f"And {more} more."] if more > 0 else [])]
        return "\n  ".join([f"The {self.edge} gate failed for {self.subject}, so nothing was published.", *lines])


class Sieve:
    """Applies rules to batch after batch. A value between two that passed must pass, so it is not sent again."""

    def __init__(self) -> None:
        self._passed: dict[Rule, tuple[float, float]] = {}

    def breaches(self, columns: Mapping[str, Any], rules: Sequence[Rule]) -> list[np.ndarray]:
        """For each rule, the positions of the rows that break it."""
        values = {rule: np.asarray(columns[rule.column], float) for rule in rules}
        spans = {rule: self._passed.get(rule, (np.inf, -np.inf)) for rule in rules}
        cleared = [(values[rule] >= low) & (values[rule] <= high) for rule, (low, high) in spans.items()]
        unseen = np.flatnonzero(~np.logical_and.reduce(cleared))
        if not len(unseen):
            return [unseen] * len(rules)
        broken = _validate({rule.column: values[rule][unseen] for rule in rules}, rules)
        for rule, rows in zip(rules, broken, strict=True):
            sound, (low, high) = np.delete(values[rule][unseen], rows), spans[rule]
            self._passed[rule] = np.fmin.reduce(sound, initial=low), np.fmax.reduce(sound, initial=high)
        return [unseen[rows] for rows in broken]


def _validate(columns: Mapping[str, Any], rules: Sequence[Rule]) -> list[np.ndarray]:
    import great_expectations as gx
    import pandas as pd
    from great_expectations.data_context.types.base import (
        DataContextConfig,
        InMemoryStoreBackendDefaults,
        ProgressBarsConfig,
    )

    suite: list[Any] = []
    for n, rule in enumerate(rules):
        about: dict[str, Any] = {"column": rule.column, "meta": {"rule": n}}
        suite.append(gx.expectations.ExpectColumnValuesToBeBetween(min_value=rule.low, max_value=rule.high, **about))
        if not rule.optional:
            suite.append(gx.expectations.ExpectColumnValuesToNotBeNull(**about))
    frame = pd.DataFrame({rule.column: np.asarray(columns[rule.column], float) for rule in rules}, copy=False)
    stores, quiet = InMemoryStoreBackendDefaults(init_temp_docs_sites=False), ProgressBarsConfig(globally=False)
    settings = DataContextConfig(store_backend_defaults=stores, progress_bars=quiet, analytics_enabled=False)
    context = gx.get_context(settings, mode="ephemeral")  # one shared between threads miscounts
    asset = context.data_sources.add_pandas("gossan").add_dataframe_asset("rows")
    batch = asset.add_batch_definition_whole_dataframe("all").get_batch({"dataframe": frame})
    detail = {"result_format": "COMPLETE", "return_unexpected_index_query": False, "partial_unexpected_count": 0}
    broken: list[list[int]] = [[] for _ in rules]
    for outcome in batch.validate(gx.ExpectationSuite("gate", suite), result_format=detail).results:
        rule_number = outcome.expectation_config.meta["rule"]  # type: ignore[union-attr]
        broken[rule_number] += outcome.result["unexpected_index_list"]
    return [np.unique(np.array(rows, int)) for rows in broken]


def check(rows: Sequence[Mapping[str, Any]], rules: Sequence[Rule]) -> list[Check]:
    """Apply rules to a summary, such as one row for each layer."""
    columns = {rule.column: [row[rule.column] for row in rows] for rule in rules}
    return [
        Check(
            expectation=rule.expectation,
            passed=not len(broken),
            failures=len(broken),
            examples=[rule.complaint.format_map(rows[n]) for n in broken[:EXAMPLES]],
        )
        for rule, broken in zip(rules, _validate(columns, rules), strict=True)
    ]
