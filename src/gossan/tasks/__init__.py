"""Stages as Prefect tasks, with their progress and their gates' results as artifacts."""

from collections.abc import Callable
from typing import Any

from prefect import task
from prefect.cache_policies import NO_CACHE

from gossan.stages.pipeline import Result, Runner
from gossan.store.workers import on_progress
from gossan.tasks.artifacts import Progress, describe_gate
from gossan.validations.gates import Gate


class TrackedRunner(Runner):
    """Runs each stage as one task. Gossan's fingerprints decide what to skip, so Prefect caches nothing."""

    def __init__(self) -> None:
        self.tasks_started = 0

    def stage(self, name: str, function: Callable[..., Result], *arguments: Any) -> Result:
        # Bound here, since Prefect would search arguments, however large, for the results of other tasks.
        @task(name=name, task_run_name=_literal(name), cache_policy=NO_CACHE, persist_result=False)
        def tracked() -> Callable[[], Result]:
            watching = on_progress.set(Progress())
            try:
                result = Runner.stage(self, name, function, *arguments)
            finally:
                on_progress.reset(watching)
            return lambda: result

        self.tasks_started += 1
        return tracked()()

    def gate(self, gate: Gate) -> None:
        super().gate(gate)
        describe_gate(gate)


def _literal(name: str) -> str:
    """Prefect treats a run's name as a template."""
    return name.replace("{", "{{").replace("}", "}}")
