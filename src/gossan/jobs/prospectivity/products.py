"""What people open: each job's GeoTIFF, targets and report."""

import shutil
from functools import partial
from pathlib import Path
from typing import Any

from gossan.config.prospectivity import PredictedDeposits
from gossan.reports.prospectivity import STYLE, write_report, write_style
from gossan.stages.build import Build
from gossan.stages.outputs import add_metrics
from gossan.stages.prospectivity.model import LEARNT, UNDERSTANDING, Model
from gossan.stages.prospectivity.score import map_array
from gossan.stages.prospectivity.stored import stored_cube
from gossan.stages.prospectivity.training import Job
from gossan.store.files import read_json
from gossan.store.geotiff import write_cog


def make_products(build: Build, jobs: list[Job]) -> None:
    for job in jobs:
        model, scores = Model.load(job.folder / "model"), map_array(job.name, "score")
        image = build.cache.folder([build.grid, build.engine.digests(scores)], partial(_write_image, build, scores))
        shutil.copytree(image, job.folder, dirs_exist_ok=True)
        write_style(job.folder / "score.qml", [model.threshold(1 - percentile / 100) for percentile in STYLE])
        if isinstance(job.settings.deposits, PredictedDeposits):
            add_metrics(job.folder, {"predicted_labels": job.settings.deposits.model_dump()})
        if job.validated:
            _targets_and_report(build, job, model)


def _write_image(build: Build, scores: str, folder: Path) -> None:
    write_cog(build.arrays, scores, build.tiles, folder / "score.tif")


def _targets_and_report(build: Build, job: Job, model: Model) -> None:
    from gossan.stages.prospectivity import ground
    from gossan.stages.prospectivity.presentation import Presenter
    from gossan.stages.prospectivity.reasons import Explainer
    from gossan.stages.prospectivity.targets import find_targets, write_targets

    understanding = read_json(job.folder / "model" / UNDERSTANDING)
    explainer = Explainer(build, stored_cube(build.arrays), model, job.record["model"], understanding)
    names = ground.deposit_names(build, job.settings.deposits)
    targets = find_targets(build, job, explainer, ground.exclusions(build), names)
    write_targets(job.folder, build.grid, targets)

    presenter = Presenter(build, job, explainer)
    account = presenter.understanding()
    metrics = _final_metrics(build, job, account, presenter.area_above())
    data = {
        "pictures": presenter.overviews(),
        "sites": presenter.sites(names),
        "targets": [presenter.card(target) for target in targets],
        "base": model.scorer.base,
        "understanding": account,
        "curves": read_json(job.folder / "model" / LEARNT).get("curves"),
    }
    write_report(
        job.folder,
        metrics,
        data,
        project=build.project,
        job=job.name,
        grid=build.grid,
        model=job.settings.model.name,
        against_barren=job.settings.background == "barren",
        targets=[target.facts for target in targets],
        confidential=build.confidential,
        stale=map_array(job.name, "score") in build.engine.stale,
    )


def _final_metrics(
    build: Build, job: Job, account: dict[str, Any], area_above: list[dict[str, float]]
) -> dict[str, Any]:
    validation = read_json(job.folder / "metrics.json")["validation"]
    if validation.get("by_cover", {}).get("source") in build.confidential:
        del validation["by_cover"]
    by_layer = {layer["name"]: layer["importance"] for layer in account["layers"] if layer["importance"]}
    importance = {"sources": account["sources"], "layers": by_layer}
    return add_metrics(job.folder, {"validation": validation, "area_above": area_above, "importance": importance})
