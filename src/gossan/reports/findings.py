"""A job's held-out result in one sentence, which the command prints and the report opens with."""

from importlib import import_module
from typing import Any

from gossan.store.release import Release


def finding(release: Release, job: str) -> str:
    return sentence(release.folder(job).parent.name, release.metrics(job))


def sentence(kind: str, metrics: dict[str, Any]) -> str:
    return import_module(f"gossan.reports.{kind}").finding(metrics)
