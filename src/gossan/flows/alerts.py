"""Tell a webhook of a run that went wrong, once."""

import html
import logging

import requests
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas import FlowRun, State
from prefect.settings import get_current_settings

from gossan.config.project import Event, Project
from gossan.errors import InputError

REPORTED = "reported"  # the tag of a run whose ending needs no further alert
ENDINGS: dict[str | None, Event] = {"GateFailed": "gate", "Held": "held", "BadInput": "error"}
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
    try:
        if not (url := project.alerts.url(event)):
            return True
        status = requests.post(url, json=alert, timeout=TIMEOUT_SECONDS, allow_redirects=False).status_code
        if status < 300:
            return True
        fault = f"the webhook answered {status}"
    except InputError as error:
        fault = str(error)
    except (OSError, ValueError) as error:
        fault = type(error).__name__  # its own words would quote the URL
    log.warning("The '%s' alert was not delivered: %s", event, fault)
    return False
