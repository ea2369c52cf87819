"""Where tile tasks run: on Dask's threads, or on a `dask.distributed` cluster with shared storage."""

import os
import uuid
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from typing import Any

from dask import threaded
from dask.system import CPU_COUNT
from dask.task_spec import DataNode, Task, TaskRef
from tqdm import tqdm

from gossan.errors import TransientError

Call = tuple[Callable[..., Any], *tuple[Any, ...]]
on_progress: ContextVar[Callable[[tqdm], None] | None] = ContextVar("on_progress", default=None)


class _Bar(tqdm):
    def update(self, n: float | None = 1) -> None:
        super().update(n)
        if observer := on_progress.get():
            observer(self)


def progress(label: str, total: int | None, unit: str) -> tqdm:
    """A bar that appears once a step has run for a second, and is sparing in a log file."""
    interval = 0.2 if os.isatty(2) else 10
    return _Bar(desc=label, total=total, unit=f" {unit}", delay=1, mininterval=interval, leave=False)


@dataclass(frozen=True)
class Workers:
    scheduler: str | None = None

    def run(self, label: str, calls: Sequence[Call], collect: Callable[[Any], None], unit: str = "tiles") -> None:
        """Make each call as one Dask task, and pass its result to `collect` on this thread.

        A function is shipped once however many calls use it, so bind large inputs to the function.
        """
        graph: dict[str, Any] = {}
        tasks, batch = [], uuid.uuid4().hex
        for number, (function, *arguments) in enumerate(calls):
            shared, task = f"step-{batch}{id(function):x}", f"tile-{batch}{number:08x}"
            graph[shared] = DataNode(shared, function)
            graph[task] = Task(task, partial(_apply, arguments), TaskRef(shared))
            tasks.append(task)
        with progress(label, len(tasks), unit) as bar:

            def finished(result: Any) -> None:
                collect(result)
                bar.update()

            if tasks:
                (self._on_cluster if self.scheduler else _on_threads)(graph, tasks, finished)

    def _on_cluster(self, graph: dict[str, Any], tasks: list[str], finished: Callable[[Any], None]) -> None:
        from distributed import Client, as_completed

        try:
            client = Client(self.scheduler, set_as_default=False)
        except (OSError, ValueError) as error:
            raise TransientError(self.scheduler, "no Dask scheduler answers", "Check the address.") from error
        with client, client.as_current():
            for _, result in as_completed(client.get(graph, tasks, sync=False), with_results=True):
                finished(result)


def _apply(arguments: list[Any], function: Callable[..., Any]) -> Any:
    return function(*arguments)


def _on_threads(graph: dict[str, Any], tasks: list[str], finished: Callable[[Any], None]) -> None:
    after_task = (None, None, None, lambda key, result, *_: finished(result), None)
    # A pool of our own is joined on the way out, so no task outlives a failure.
    with threaded.ContextAwareThreadPoolExecutor(CPU_COUNT) as pool:
        threaded.get(graph, tasks, pool=pool, callbacks=[after_task])
