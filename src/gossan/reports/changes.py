"""The change report."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gossan.config.project import Project
from gossan.grid import Grid
from gossan.reports.pages import render


class Mark(NamedTuple):
    fate: str
    x: float
    y: float
    label: str


def write_changes(
    file: Path,
    project: Project,
    grid: Grid,
    changes: dict[str, Any],
    pictures: dict[str, np.ndarray | None],
    records: dict[str, Any],
) -> None:
    maps = {
        job: _map(grid, pictures[job], marks)
        for job, moved in changes["jobs"].items()
        if (marks := _marks(moved["targets"])) or pictures[job] is not None
    }
    file.write_text(render("changes.html", project=project, maps=maps, records=records, **changes), encoding="utf-8")


def _marks(targets: dict[str, Any] | None) -> list[Mark]:
    """The targets that did anything but stay at about their rank."""
    if not targets:
        return []
    marks = [Mark("Came", each["x"], each["y"], str(each["rank"])) for each in targets["came"]]
    marks += [Mark("Went", each["x"], each["y"], f"was {each['rank']}") for each in targets["went"]]
    marks += [
        Mark("Rose" if each["rank"] < each["was"] else "Fell", each["x"], each["y"], f"{each['was']}→{each['rank']}")
        for each in targets["stayed"]
        if each["large"]
    ]
    regrouped = [each for group in targets["regrouped"] for each in group["now"]]
    return marks + [Mark("Merged or split", each["x"], each["y"], str(each["rank"])) for each in regrouped]


def _map(grid: Grid, picture: np.ndarray | None, marks: list[Mark]) -> str:
    from gossan.reports import figures  # Matplotlib is slow to load

    return figures.embedded(figures.change_map(grid, picture, marks), dpi=100)
