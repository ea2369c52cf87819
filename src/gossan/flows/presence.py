"""Which runs are alive.

Prefect shows a killed run as Running for ever. So each run locks a file named after it in the
output folder, and the system frees that lock however the run dies.
"""

import logging
from contextlib import suppress
from pathlib import Path
from typing import Any
from uuid import UUID

from filelock import FileLock, Timeout
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas import FlowRun
from prefect.exceptions import ObjectNotFound
from prefect.states import Cancelled, Crashed

from gossan.config.project import Project
from gossan.errors import as_input_error
from gossan.flows.alerts import report_ending

_held: dict[Path, Any] = {}  # until the process ends, which is after Prefect has recorded how the run did
log = logging.getLogger(__name__)


class Presence:
    def __init__(self, output: Path) -> None:
        self._folder = output / ".runs"
        self.guard = FileLock(self._folder / ".lock")  # held to add a run, or to judge one

    def arrive(self, run: UUID | str) -> None:
        file = self._folder / f"{run}.run"
        with as_input_error(self._folder.parent, "Check the disk's space and permissions.", OSError), self.guard:
            _held.setdefault(file, FileLock(file)).acquire()

    def is_alive(self, run: UUID | str) -> bool:
        file = self._folder / f"{run}.run"
        try:
            if file.exists():
                with FileLock(file, blocking=False):
                    pass
        except Timeout:
            return True
        return False

    def bury_dead(self, client: SyncPrefectClient, project: Project) -> None:
        with self.guard:
            for file in self._folder.glob("*.run"):
                if not self.is_alive(file.stem):
                    with suppress(ObjectNotFound, ValueError):  # it ran against another server
                        bury(client, project, client.read_flow_run(UUID(file.stem)))
                    file.unlink(missing_ok=True)


def bury(client: SyncPrefectClient, project: Project, run: FlowRun) -> None:
    """Mark a dead run as crashed, which also frees any concurrency slot that it holds."""
    state = run.state
    if state and state.is_cancelling():  # it was asked to stop
        client.set_flow_run_state(run.id, state := Cancelled(), force=True)
    elif not (state and state.is_final()):
        log.warning("Run %s died without finishing", run.name)
        client.set_flow_run_state(run.id, state := Crashed(message="Its process died."), force=True)
    if state.is_crashed():
        report_ending(client, project, run, state)
