"""What people open: each job's GeoTIFF and report."""

import shutil
from functools import partial
from pathlib import Path

from gossan.reports.prospectivity import write_report
from gossan.stages.build import Build
from gossan.stages.model import Model
from gossan.stages.score import map_array
from gossan.stages.training import Job
from gossan.store.files import read_json
from gossan.store.geotiff import read_overview, write_cog

MAP_PIXELS = 1400


def make_products(build: Build, jobs: list[Job]) -> None:
    for job in jobs:
        metrics = read_json(job.folder / "metrics.json")
        scores = build.engine.digests(map_array(job.name, "score"))
        shown = [
            build.project.name,
            build.project.description,
            job.name,
            job.record["basis"],
            job.record["model"],
            metrics,
        ]
        folder = build.cache.folder([build.grid, scores, shown], partial(_make, build, job, metrics))
        shutil.copytree(folder, job.folder, dirs_exist_ok=True)


def _make(build: Build, job: Job, metrics: dict, folder: Path) -> None:
    grid = build.grid
    write_cog(build.arrays, map_array(job.name, "score"), build.tiles, folder / "score.tif")
    if job.validated:
        percentile = Model.load(job.folder / "model").percentile(read_overview(folder / "score.tif", MAP_PIXELS))
        sites = {"Known deposit": job.labels.deposits, "Barren site": job.labels.barren}
        write_report(folder / "report.html", build.project, job.name, metrics, grid, percentile, sites)
