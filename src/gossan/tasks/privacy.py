"""Keep the words of a task that has read confidential data out of logs, Prefect and alerts."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager

from gossan.config.project import Project
from gossan.errors import (
    DeadlineError,
    FullDiskError,
    GateError,
    GossanError,
    InputError,
    TransientError,
    UnsettledError,
)
from gossan.store.releases import FAILURE
from gossan.tasks.records import Run
from gossan.validations.log import LoggedGateError

READ_NO_VALUES = ("fetch", "area", "mirror")
QUOTE_NO_VALUES = (DeadlineError, FullDiskError, LoggedGateError, UnsettledError, KeyboardInterrupt)


@contextmanager
def private_errors(run: Run, task: str, subject: str) -> Iterator[None]:
    """Any message may quote a cell, so it goes to a private file. The error that is raised only says where."""
    try:
        yield
    except BaseException as error:  # a panic in Polars is no Exception
        if isinstance(error, QUOTE_NO_VALUES) or not _reads_confidential(run.project, task, subject):
            raise
        file = run.releases.work / FAILURE / "errors.txt"
        file.parent.mkdir(exist_ok=True)
        with file.open("a", encoding="utf-8") as errors:
            errors.write(f"{error}\n" if isinstance(error, GossanError) else traceback.format_exc())
        place = f"{task} {subject}".strip()
        cause = "failed, and its message may quote confidential data"
        remedy = f"Read it in {file}"
        kind = next((each for each in (TransientError, InputError) if isinstance(error, each)), None)
        if kind:
            raise kind(place, cause, remedy) from None
        other = next((each for each in (GateError, GossanError) if isinstance(error, each)), RuntimeError)
        raise other(f"{place}: {cause}. {remedy}") from None


def _reads_confidential(project: Project, task: str, subject: str) -> bool:
    confidential = project.confidential
    if task in READ_NO_VALUES or not confidential:
        return False
    names = set(subject.split(", "))
    if not names <= set(project.subjects):  # it is about the whole release
        return True
    reads_the_cube = {
        *project.jobs_on_grid,
        *(name for name, each in project.gridded.items() if each.kind == "expression"),
    }
    return bool(names & confidential or (names & reads_the_cube and confidential & project.gridded.keys()))
