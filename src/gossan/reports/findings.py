"""A job's held-out result in one sentence, which the command prints and the report opens with."""

from importlib import import_module

from gossan.store.release import Release


def finding(release: Release, job: str) -> str:
    kind = release.folder(job).parent.name
    return import_module(f"gossan.reports.{kind}").finding(release.metrics(job))
