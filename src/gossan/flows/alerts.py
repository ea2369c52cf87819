"""Notice a run that died or went wrong, and tell a webhook of it, once.

Prefect shows a killed run as Running for ever. So each run locks a file named after it in the
output folder, and the system frees that lock however the run dies.
"""

import html
import logging
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any
from uuid import UUID

import requests
from filelock import FileLock, Timeout
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas import FlowRun, State
from prefect.exceptions import ObjectNotFound
from prefect.settings import get_current_settings
from prefect.states import Cancelled, Crashed

from gossan.config.project import Event, Project
from gossan.errors import InputError, as_input_error
from gossan.flows.pipeline import LIVE_RUNS

REPORTED = "reported"  # the tag of a run whose ending needs no further alert
STALE = "Stale"  # the state of a run that succeeded with an earlier copy of some source
ENDINGS: dict[str | None, Event] = {"GateFailed": "gate", "Held": "held", "BadInput": "error", STALE: "stale"}
TIMEOUT_SECONDS = 10
log = logging.getLogger(__name__)
logging.getLogger("urllib3").setLevel(logging.ERROR)  # below this it logs whole URLs


def report_ending(client: SyncPrefectClient, project: Project, run: FlowRun, state: State) -> bool:
    """A run stays untagged until its alert is delivered, so that `gossan serve` sends it again."""
    event = ENDINGS.get(state.name, "crash")
    # Only Gossan's own messages are sure to hold no secret.
    message = "The run stopped unexpectedly. The next one takes up its work." if event == "crash" else state.message
    return report_once(client, project, run, event, message or "", REPORTED)


def report_once(client: SyncPrefectClient, project: Project, run: FlowRun, event: Event, text: str, tag: str) -> bool:
    """Whether the alert has been delivered, now or earlier."""
    if tag in run.tags:
        return True
    if delivered := _delivered(project, run, event, text):
        client.update_flow_run(run.id, tags=[*run.tags, tag])
    return delivered


def _delivered(project: Project, run: FlowRun, event: Event, message: str) -> bool:
    ui = get_current_settings().ui_url
    alert = {
        "event": event,
        "project": project.name,
        "message": message,
        "run": str(run.id),
        "link": ui and f"{ui}/runs/flow-run/{run.id}",
        "text": html.escape(f"{project.name}, run {run.name}: {message}", quote=False),  # what chat services show
    }
    return _sent(f"The '{event}' alert", partial(project.alerts.url, event), partial(requests.post, json=alert))


def ping_monitor(project: Project) -> None:
    _sent("The monitor's ping", project.alerts.monitor_url, requests.get)


def _sent(what: str, address: Callable[[], str | None], send: Callable[..., requests.Response]) -> bool:
    try:
        if not (url := address()):
            return True
        status = send(url, timeout=TIMEOUT_SECONDS, allow_redirects=False).status_code
        if status < 300:
            return True
        fault = f"the webhook answered {status}"
    except InputError as error:
        fault = str(error)
    except (OSError, ValueError) as error:
        fault = type(error).__name__  # its own words would quote the URL
    log.warning("%s was not delivered: %s", what, fault)
    return False


_held: dict[Path, Any] = {}  # until the process ends, which is after Prefect has recorded how the run did


class Presence:
    def __init__(self, output: Path) -> None:
        self._folder = output / LIVE_RUNS
        self.guard = FileLock(self._folder / ".lock")  # held to add a run, or to judge one

    def arrive(self, run: UUID | str) -> None:
        file = self._folder / f"{run}.run"
        with as_input_error(self._folder.parent, "Check the disk's space and permissions.", OSError), self.guard:
            _held.setdefault(file, FileLock(file)).acquire()

    @staticmethod
    def leave() -> None:
        """For a process whose runs Prefect has recorded as finished."""
        while _held:
            file, lock = _held.popitem()
            with Presence(file.parents[1]).guard:
                lock.release(force=True)
                file.unlink(missing_ok=True)

    def is_alive(self, run: UUID | str) -> bool:
        file = self._folder / f"{run}.run"
        try:
            if file.exists():
                with FileLock(file, blocking=False):
                    pass
        except Timeout:
            return True
        return False

    def mark_dead_as_crashed(self, client: SyncPrefectClient, project: Project) -> None:
        with self.guard:
            for file in self._folder.glob("*.run"):
                if not self.is_alive(file.stem):
                    with suppress(ObjectNotFound, ValueError):  # it ran against another server
                        mark_crashed(client, project, client.read_flow_run(UUID(file.stem)))
                    file.unlink(missing_ok=True)


def mark_crashed(client: SyncPrefectClient, project: Project, run: FlowRun) -> None:
    """Mark a dead run as crashed, which also frees any concurrency slot that it holds."""
    state = run.state
    if state and state.is_cancelling():  # it was asked to stop
        client.set_flow_run_state(run.id, state := Cancelled(), force=True)
    elif not (state and state.is_final()):
        log.warning("Run %s died without finishing", run.name)
        client.set_flow_run_state(run.id, state := Crashed(message="Its process died."), force=True)
    if state.is_crashed():
        report_ending(client, project, run, state)
