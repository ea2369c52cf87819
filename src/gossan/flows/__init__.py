"""Prefect flows, and what keeps them running unattended."""

import os

# Prefect reads its settings as it is imported. Gossan reports to the terminal; Prefect's logs go to its UI.
os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")
# For flows called from Python with no server: making a new database can outlast the default of 20 s.
os.environ.setdefault("PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS", "300")

from gossan.flows.update import national_update, regional_rescore, run_tracked, training

__all__ = ["national_update", "regional_rescore", "run_tracked", "training"]
