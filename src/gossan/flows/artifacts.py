"""What a run shows in Prefect's UI."""

import logging
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from uuid import UUID

import httpx
from prefect import get_run_logger
from prefect.artifacts import (
    create_markdown_artifact,
    create_progress_artifact,
    create_table_artifact,
    update_progress_artifact,
)
from tqdm import tqdm

from gossan.config.project import Project
from gossan.flows.pipeline import Outcome
from gossan.jobs import finding
from gossan.store.manifest import Gate

PROGRESS_SECONDS = 5
MOST_FIGURES = 100
log = logging.getLogger(__name__)


@contextmanager
def _if_possible() -> Iterator[None]:
    """Hours of work are not thrown away because the server that watches them is restarting."""
    try:
        yield
    except httpx.HTTPError as error:
        log.warning("  Prefect did not record an artifact (%s)", type(error).__name__)


class Progress:
    """One bar for a stage, which follows whichever of its steps is under way."""

    def __init__(self) -> None:
        self._artifact: UUID | None = None
        self._due = 0.0

    @_if_possible()
    def __call__(self, bar: tqdm) -> None:
        if not bar.total or (bar.n < bar.total and time.monotonic() < self._due):
            return
        self._due = time.monotonic() + PROGRESS_SECONDS
        percent, words = min(100 * bar.n / bar.total, 100), _plain(f"{bar.desc}: {bar.n:,} of {bar.total:,}{bar.unit}")
        if self._artifact:
            update_progress_artifact(self._artifact, percent, words)
        else:
            self._artifact = create_progress_artifact(percent, description=words)  # type: ignore[assignment]


@_if_possible()
def describe_gate(gate: Gate) -> None:
    title = f"The {gate.edge} gate {'passed' if gate.passed else 'failed'} for {gate.subject}"
    get_run_logger().info("%s", title)
    rows = [check.model_dump() | {"examples": " ".join(check.examples)} for check in gate.checks]
    create_table_artifact(rows, description=_plain(title))


@_if_possible()
def describe_release(project: Project, outcome: Outcome) -> None:
    """Keyed artifacts, so that the UI keeps a history of each project's releases and each job's figures."""
    release = outcome.release
    title = "Held" if outcome.held else "Published" if outcome.is_new else "Nothing has changed since"
    points = list(outcome.held)
    if outcome.is_new:
        for job in release.jobs:
            points.append(f"{job}: {finding(release, job)}")
            if rows := [{"metric": name, "value": value} for name, value in headlines(release.metrics(job))]:
                create_table_artifact(rows, slug(project.name, job, "metrics"), _plain(f"Metrics of {job}"))
        points += [
            f"{step}: {tiles['computed']:,} tiles computed, {tiles['reused']:,} reused"
            for step, tiles in release.manifest["tiles"].items()
        ]
        points += [f"What changed: {report}" for report in release.path.glob("changes.html")]
    lines = [f"{title} `{release.id}`", "", *(f"- {_plain(point)}" for point in points)]
    create_markdown_artifact("\n".join(lines), slug(project.name, "release"), "Release")


def slug(*names: str) -> str:
    """What Prefect accepts as a key or a deployment's name."""
    return "-".join(re.findall(r"[a-z0-9]+", " ".join(names).lower()))


def headlines(metrics: dict[str, Any]) -> list[tuple[str, float]]:
    """The least nested figures, since some jobs have more for each of hundreds of classes."""
    shown = sorted(_figures(metrics), key=lambda figure: len(figure[0]))[:MOST_FIGURES]
    return [(".".join(place), round(value, 4)) for place, value in shown]


def _figures(metrics: dict[str, Any], within: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], float]]:
    for name, value in metrics.items():
        if isinstance(value, dict):
            yield from _figures(value, (*within, name))
        elif isinstance(value, int | float):
            yield (*within, name), value


def _plain(text: str) -> str:
    """Text that Markdown shows as it is."""
    return re.sub(r"([\\`*_\[\]<>&|~#])", r"\\\1", " ".join(text.split()))
