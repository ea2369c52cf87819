"""The expectations that a user lists under a `gate`, on a table's own columns or on a source's layers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from gossan.config.files import Limits
from gossan.datasets.tables import Table
from gossan.errors import InputError, listing, suggestion
from gossan.store.manifest import Check, Expectation
from gossan.validations.suites import NOT_LIMITS, ExpectationResult, build, validate

ON_HEADERS = ("expect_table_column", "expect_column_to_exist")
ON_TEXT = ("regex", "length", "like_pattern", "strftime", "json", "parseable", "null", "unique")
ON_NUMBERS = ("greater", "sum", "creasing", "z_score", "quantile")


def listed_expectations(subject: str, limits: Limits) -> list[Expectation]:
    """A slip in one is reported before any row is read."""
    found = [Expectation(type=each.type, kwargs=each.model_extra or {}) for each in limits.expectations or []]
    for each in found:
        from great_expectations.exceptions import GreatExpectationsError

        try:
            build(each)
        except (GreatExpectationsError, ValueError, TypeError) as error:
            cause = f"its gate cannot use {each.type} ({' '.join(str(error).split())})"
            raise InputError(subject, cause, "Check its name and arguments against Great Expectations'.") from error
    return found


def columns_of(expectation: Expectation) -> list[str]:
    if expectation.type.startswith(ON_HEADERS):
        return []
    named = [expectation.kwargs[key] for key in NOT_LIMITS if key in expectation.kwargs]
    return [name for each in named for name in (each if isinstance(each, list) else [each])]


def on_columns(subject: str, columns: Mapping[str, Any], expectations: Sequence[Expectation]) -> list[Check]:
    if absent := [name for each in expectations for name in columns_of(each) if name not in columns]:
        raise InputError(subject, f"has no '{absent[0]}' for its gate to check", suggestion(absent[0], columns))
    return [_check(subject, outcome, columns) for outcome in validate(f"source.{subject}", columns, expectations)]


def require_applied(subject: str, expectations: Sequence[Expectation], checks: Sequence[Check]) -> None:
    """One whose column is misspelt must not pass for having found no table."""
    for each in expectations:
        if not any(check.configuration == each for check in checks):
            cause = f"has no table with {listing(columns_of(each))} for its gate to check"
            raise InputError(subject, cause, "Correct the column's name.")


@dataclass
class TableExpectations:
    """Uniqueness or a mean is a fact of the whole table, so the columns that are named are kept as rows stream by."""

    subject: str
    expectations: Sequence[Expectation]
    _headers: dict[str, None] = field(default_factory=dict)
    _text: list[pl.DataFrame] = field(default_factory=list)
    _numbers: list[pl.DataFrame] = field(default_factory=list)
    _rows: int = 0

    def keys(self, table: Table) -> list[str]:
        self._headers |= dict.fromkeys(table.headers.values())
        return [table.column(name) for each in self.expectations for name in columns_of(each)]

    def add(self, table: Table, batch: pl.DataFrame) -> None:
        self._rows += len(batch)
        text = {name: batch[table.column(name)].cast(pl.String) for name in self._named(numeric=False)}
        numbers = {name: table.numbers(batch[table.column(name)]) for name in self._named(numeric=True)}
        self._text.append(pl.DataFrame(text).select(pl.all().str.strip_chars().replace("", None)))
        self._numbers.append(pl.DataFrame(numbers))

    def checks(self) -> list[Check]:
        if not (self.expectations and self._rows):
            return []
        headers = [each for each in self.expectations if each.type.startswith(ON_HEADERS)]
        checks = on_columns(self.subject, {name: [] for name in self._headers}, headers)
        for numeric, parts in ((False, self._text), (True, self._numbers)):
            table = pl.concat(parts).to_pandas().reindex(range(self._rows))
            own = [each for each in self.expectations if each not in headers and _is_numeric(each) == numeric]
            checks += on_columns(self.subject, table, own)
        return checks

    def _named(self, numeric: bool) -> list[str]:
        return [name for each in self.expectations if _is_numeric(each) == numeric for name in columns_of(each)]


def _is_numeric(expectation: Expectation) -> bool:
    """Cells are text. They are read as numbers for an expectation that compares them with numbers."""
    kwargs = expectation.kwargs
    if any(word in expectation.type for word in ON_TEXT):
        return False
    partition = kwargs.get("partition_object") or {}
    bounds = [kwargs.get("min_value"), kwargs.get("max_value"), *(kwargs.get("value_set") or [])]
    bounds += partition.get("bins") or partition.get("values") or []
    return any(word in expectation.type for word in ON_NUMBERS) or any(isinstance(x, int | float) for x in bounds)


def _check(subject: str, outcome: ExpectationResult, columns: Mapping[str, Any]) -> Check:
    expectation = outcome.expectation
    names = columns_of(expectation)
    description = f"{expectation.type} on {listing(names)}" if names else expectation.type
    if outcome.error:
        raise InputError(subject, f"its gate cannot evaluate {description}", "Check its arguments and its column.")
    if len(outcome.rows) and names:
        seen = f"{len(outcome.rows):,} values break it, such as '{columns[names[0]][outcome.rows[0]]}'"
    else:
        seen = f"it observed {outcome.observed}"
    return outcome.check(description, f"{description} is not met: {seen}. Correct the data, or its 'expectations'.")
