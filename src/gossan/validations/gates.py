"""Rules, how Great Expectations runs them, and what a gate reports."""

from __future__ import annotations

import threading
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from gossan.store.manifest import Check

LARGEST = float(np.finfo(np.float32).max)
EXAMPLES = 3
NOTHING = np.inf, -np.inf  # a span that holds no value


class Rule(NamedTuple):
    """A column must lie in a range. A bare range check would pass gaps and infinities; this one does not."""

    column: str
    expectation: str
    complaint: str  # a template, filled from the row that breaks the rule
    low: float = -LARGEST
    high: float = LARGEST
    optional: bool = False


class Sieve:
    """Applies rules to batch after batch. A value between two that passed must pass, so it is not sent again."""

    def __init__(self) -> None:
        self._passed: dict[Rule, tuple[float, float]] = {}
        self._lock = threading.Lock()  # Great Expectations keeps its current context in a global

    def breaches(self, columns: Mapping[str, Any], rules: Sequence[Rule]) -> list[np.ndarray]:
        """For each rule, the positions of the rows that break it."""
        with self._lock:
            return self._breaches({rule: np.asarray(columns[rule.column], float) for rule in rules}, rules)

    def _breaches(self, values: Mapping[Rule, np.ndarray], rules: Sequence[Rule]) -> list[np.ndarray]:
        unseen = {rule: self._unseen(rule, values[rule]) for rule in rules}
        sent = {rule: values[rule][rows] for rule, rows in unseen.items() if len(rows)}
        broken = _validate(sent) if sent else {}
        for rule, rows in broken.items():
            sound, (low, high) = np.delete(sent[rule], rows), self._passed.get(rule, NOTHING)
            self._passed[rule] = sound.min(initial=low), sound.max(initial=high)
        return [unseen[rule][broken.get(rule, [])] for rule in rules]

    def _unseen(self, rule: Rule, values: np.ndarray) -> np.ndarray:
        low, high = self._passed.get(rule, NOTHING)
        return np.flatnonzero(
            (values < low) | (values > high) if rule.optional else ~((values >= low) & (values <= high))
        )


SIEVE = Sieve()  # one for the process, since each expectation costs about 20 ms and many sources share their rules


def _validate(columns: Mapping[Rule, np.ndarray]) -> dict[Rule, np.ndarray]:
    import great_expectations as gx
    import pandas as pd
    from great_expectations.data_context.types.base import (
        DataContextConfig,
        InMemoryStoreBackendDefaults,
        ProgressBarsConfig,
    )

    rules = list(columns)
    suite: list[Any] = [
        gx.expectations.ExpectColumnValuesToBeBetween(
            column=str(n), min_value=rule.low, max_value=min(rule.high, LARGEST)
        )
        for n, rule in enumerate(rules)
    ]
    # A range check skips nulls. They pad the shorter columns, and a real gap is sent as a value outside any range.
    frame = pd.DataFrame(
        {str(n): pd.Series(np.where(np.isnan(values), np.inf, values)) for n, values in enumerate(columns.values())}
    )
    stores, quiet = InMemoryStoreBackendDefaults(init_temp_docs_sites=False), ProgressBarsConfig(globally=False)
    settings = DataContextConfig(store_backend_defaults=stores, progress_bars=quiet, analytics_enabled=False)
    context = gx.get_context(settings, mode="ephemeral")  # one shared between threads miscounts
    asset = context.data_sources.add_pandas("gossan").add_dataframe_asset("rows")
    batch = asset.add_batch_definition_whole_dataframe("all").get_batch({"dataframe": frame})
    detail = {"result_format": "COMPLETE", "return_unexpected_index_query": False, "partial_unexpected_count": 0}
    broken = {}
    for outcome in batch.validate(gx.ExpectationSuite("gate", suite), result_format=detail).results:
        rule = rules[int(outcome.expectation_config.kwargs["column"])]  # type: ignore[union-attr]
        broken[rule] = np.sort(np.array(outcome.result["unexpected_index_list"], int))
    return {rule: broken[rule] for rule in rules}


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
        for rule, broken in zip(rules, SIEVE.breaches(columns, rules), strict=True)
    ]
