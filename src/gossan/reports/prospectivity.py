"""A prospectivity job's report."""

from pathlib import Path
from typing import Any

import numpy as np

from gossan.config.project import Project
from gossan.grid import Grid
from gossan.reports.findings import finding
from gossan.reports.pages import render


def write_report(
    file: Path,
    project: Project,
    job: str,
    metrics: dict[str, Any],
    grid: Grid,
    percentile: np.ndarray,
    sites: dict[str, np.ndarray],
) -> None:
    from gossan.reports import figures  # Matplotlib is slow to load

    validation = metrics["validation"]
    page = render(
        "prospectivity.html",
        project=project,
        job=job,
        grid=grid,
        finding=finding(metrics),
        map=figures.embedded(figures.prospectivity_map(grid, percentile, sites)),
        curve=None if "skipped" in validation else figures.embedded(figures.success_rate(validation)),
        **metrics,
    )
    file.write_text(page, encoding="utf-8")
