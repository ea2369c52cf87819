"""Prefect flows. They only wire stages together."""

import os

# Prefect reads its settings as it is imported. The user's own take precedence.
for _name, _value in {
    "LOGGING_HANDLERS_CONSOLE_LEVEL": "CRITICAL",  # Gossan reports to the terminal; Prefect's logs go to its UI
    "SERVER_ALLOW_EPHEMERAL_MODE": "true",
    "SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS": "180",
    "SERVER_SERVICES_TASK_RUN_RECORDER_BATCH_SIZE": "200",
    "SERVER_SERVICES_TASK_RUN_RECORDER_READ_BATCH_SIZE": "200",
    "SERVER_SERVICES_TASK_RUN_RECORDER_FLUSH_INTERVAL": "0.2",
}.items():
    os.environ.setdefault(f"PREFECT_{_name}", _value)

from gossan.flows.update import run_tracked, update  # noqa: E402

__all__ = ["run_tracked", "update"]
