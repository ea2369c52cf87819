"""The change report."""

from pathlib import Path
from typing import Any

import numpy as np

from gossan.config.project import Project
from gossan.grid import Grid
from gossan.reports.pages import render


def write_changes(
    file: Path,
    project: Project,
    grid: Grid,
    changes: dict[str, Any],
    pictures: dict[str, np.ndarray | None],
    records: dict[str, Any],
) -> None:
    maps = {job: _map(grid, picture) for job, picture in pictures.items() if picture is not None}
    file.write_text(render("changes.html", project=project, maps=maps, records=records, **changes), encoding="utf-8")


def _map(grid: Grid, picture: np.ndarray) -> str:
    from gossan.reports import figures  # Matplotlib is slow to load

    return figures.embedded(figures.change_map(grid, picture), dpi=100)
