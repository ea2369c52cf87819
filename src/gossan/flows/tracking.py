"""Run the graph's tasks as Prefect's, and send fits to a training pool."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from concurrent.futures import CancelledError, Future
from contextlib import suppress
from functools import cache
from typing import Any

from prefect import Task as PrefectTask
from prefect import task as prefect_task
from prefect.cache_policies import NO_CACHE
from prefect.client.schemas import State
from prefect.deployments import run_deployment
from prefect.exceptions import ObjectNotFound
from prefect.futures import PrefectConcurrentFuture
from prefect.states import Completed
from prefect.task_runners import ThreadPoolTaskRunner
from pydantic import TypeAdapter

from gossan.errors import GossanError, InputError, TransientError
from gossan.flows.artifacts import Progress, describe_gate
from gossan.flows.execution import Machine, Task, may_pass, pauses_for, title
from gossan.store.workers import on_progress
from gossan.tasks.records import Record, Run, Sampled

FIT_POLL_SECONDS = 1
log = logging.getLogger(__name__)


class Tracked:
    """Prefect sees each task's inputs, and retries the task that met a passing fault.

    Its own cache is off: it cannot tell that a file has gone. A task that finds nothing to do ends as Cached.
    """

    def __init__(self, run: Run, pauses: Sequence[float] = (), trainer: str | None = None) -> None:
        self._run = run
        self._pauses = list(pauses)
        self._trainer = trainer
        self._machine = Machine(run)
        self._threads: ThreadPoolTaskRunner[Any] = ThreadPoolTaskRunner(self._machine.cores)
        self._futures: list[PrefectConcurrentFuture[Any]] = []
        self._failures: list[BaseException] = []
        self._definition = cache(self._define)

    def __enter__(self) -> Tracked:
        self._threads.__enter__()
        return self

    def __exit__(self, *details: Any) -> None:
        self._threads.__exit__(*details)

    @property
    def finished(self) -> int:
        """How many tasks ran to an end."""
        futures = [each.wrapped_future for each in self._futures]
        return sum(not (each.cancelled() or each.exception()) and each.result().is_final() for each in futures)

    def submit(self, task: Task, subject: str, *inputs: Any) -> PrefectConcurrentFuture[Any]:
        parameters = {"title": title(task.__name__, subject), "subject": subject, "inputs": inputs}
        future = self._threads.submit(self._definition(task), parameters)
        self._futures.append(future)
        future.wrapped_future.add_done_callback(self._stop_on_failure)
        return future

    def result(self, future: PrefectConcurrentFuture[Any]) -> Record:
        with suppress(CancelledError):
            if (state := future.wrapped_future.result()).is_completed():
                return state.result()
        self._threads.cancel_all()  # which waits for the tasks that are still running
        if may_pass(fault := self._failures[0]):
            fault.retried = True
        raise fault

    def _define(self, task: Task) -> PrefectTask[..., Any]:
        pauses = pauses_for(task) + self._pauses

        @prefect_task(
            name=task.__name__,
            description=task.__doc__,
            task_run_name="{title}",
            cache_policy=NO_CACHE,
            persist_result=False,
            retries=len(pauses),
            retry_delay_seconds=pauses or None,
            retry_condition_fn=lambda task, run, state: may_pass(state.data),
        )
        def tracked(title: str, subject: str, inputs: tuple[Any, ...]) -> State[Record]:
            on_progress.set(Progress())  # each task runs in a context of its own
            sent = task.__name__ == "train" and self._send_fit(subject, *inputs)
            try:
                record = self._machine.perform(task, subject, inputs)
            finally:
                for logged in self._machine.gates(task, subject):
                    describe_gate(logged.public)
            return Completed(name="Cached" if record.cached and not sent else "Completed", data=record)

        return tracked

    def _send_fit(self, place: str, sampled: Sampled) -> bool:
        """Whether the training pool was asked for a model. It leaves that in the cache, where `train` finds it."""
        from gossan.tasks.jobs import needs_fitting

        if not (self._trainer and needs_fitting(self._run, sampled.job(place))):
            return False
        log.info("Send the fits of %s to %s", place, self._trainer)
        parameters = {"run": _plain(self._run), "job": place, "sampled": _plain(sampled)}
        try:
            fitting: Any = run_deployment(
                self._trainer, parameters, flow_run_name=f"fit {place}", poll_interval=FIT_POLL_SECONDS, _sync=True
            )
        except ObjectNotFound:
            raise InputError(
                self._trainer, "is not a deployment on this Prefect server", "Restart 'gossan serve'."
            ) from None
        if fitting.state.name == "BadInput":
            raise GossanError(fitting.state.message)
        if needs_fitting(self._run, sampled.job(place)):
            cause = f"got no model from the training pool, whose run ended as {fitting.state.name}"
            raise TransientError(place, cause, "Check that worker's log, and that it shares this storage.")
        return True

    def _stop_on_failure(self, finished: Future[State[Any]]) -> None:
        if finished.cancelled():
            return
        if finished.exception() or finished.result().is_failed() or finished.result().is_crashed():
            self._failures.append(finished.exception() or finished.result().result(raise_on_failure=False))
            for each in list(self._futures):
                each.wrapped_future.cancel()


def _plain(record: object) -> Any:
    return TypeAdapter(type(record)).dump_python(record, mode="json")
