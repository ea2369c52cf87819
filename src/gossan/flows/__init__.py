"""The graph of tasks, the Prefect flows that run it, and what keeps them running unattended."""

import os
from typing import Any

# Prefect reads its settings as it is imported. Gossan reports to the terminal; Prefect's logs go to its UI.
os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")
# For flows called from Python with no server: making a new database can outlast the default of 20 s.
os.environ.setdefault("PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS", "300")

FLOWS = ("national_update", "regional_rescore", "training")


def __getattr__(name: str) -> Any:
    """The flows load Prefect, which an untracked run does without."""
    if name not in FLOWS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from gossan.flows import update

    return getattr(update, name)
