"""`map`, on a run's workers."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from gossan.store.workers import Workers


def in_parallel(workers: Workers, label: str, unit: str, function: Callable[..., Any], *lists: Iterable[Any]) -> list:
    """The results, in order. `function` is shipped once, so bind large inputs to it."""
    numbered, results = partial(_numbered, function), dict[int, Any]()
    calls = [(numbered, number, arguments) for number, arguments in enumerate(zip(*lists, strict=True))]
    workers.run(label, calls, results.update, unit)
    return [results[number] for number in range(len(calls))]


def _numbered(function: Callable[..., Any], number: int, arguments: tuple[Any, ...]) -> dict[int, Any]:
    return {number: function(*arguments)}
