"""Stages as Prefect tasks, with their gates' results as artifacts."""

from collections.abc import Callable
from typing import Any

from prefect import get_run_logger, task
from prefect.artifacts import create_table_artifact
from prefect.cache_policies import NO_CACHE

from gossan.stages.pipeline import Result, Runner
from gossan.validations.gates import Gate


class TrackedRunner(Runner):
    """Runs each stage as one task. Gossan's fingerprints decide what to skip, so Prefect caches nothing."""

    def __init__(self) -> None:
        self.tasks_started = 0

    def stage(self, name: str, function: Callable[..., Result], *arguments: Any) -> Result:
        # Bound here, since Prefect would search arguments, however large, for the results of other tasks.
        @task(name=name, task_run_name=name, cache_policy=NO_CACHE, persist_result=False)
        def tracked() -> Callable[[], Result]:
            result = Runner.stage(self, name, function, *arguments)
            return lambda: result

        self.tasks_started += 1
        return tracked()()

    def gate(self, gate: Gate) -> None:
        super().gate(gate)
        title = f"The {gate.edge} gate {'passed' if gate.passed else 'failed'} for {gate.subject}"
        rows = [check.model_dump() | {"examples": " ".join(check.examples)} for check in gate.checks]
        create_table_artifact(rows, description=title)
        get_run_logger().info(title)
