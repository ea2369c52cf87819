"""What people open: each job's GeoTIFF, targets and report."""

import shutil
from functools import partial
from pathlib import Path
from typing import Any

from gossan.config.jobs import PredictedDeposits
from gossan.jobs.outputs import add_metrics
from gossan.jobs.prospectivity.labels import noted_labels
from gossan.jobs.prospectivity.model import LEARNT, SITES, UNDERSTANDING, Model
from gossan.jobs.prospectivity.scoring import map_array
from gossan.jobs.prospectivity.stored import stored_cube
from gossan.jobs.protocol import Job
from gossan.reports.prospectivity import STYLE, write_report, write_style
from gossan.store.files import read_json, write_json
from gossan.store.fingerprints import folder_digest
from gossan.store.geotiff import write_cog


def report(job: Job) -> None:
    model = Model.load(job.folder / "model")
    scores = map_array(job.name, "score")
    labels = noted_labels(job)
    write_json(job.folder / SITES, {"deposits": labels.deposits.tolist(), "barren": labels.barren.tolist()})
    shutil.copyfile(job.folder / "model" / "metrics.json", job.folder / "metrics.json")
    image = job.cache.folder([job.grid, job.ledger.digests(scores)], partial(_write_image, job, scores))
    shutil.copytree(image, job.folder, dirs_exist_ok=True)
    write_style(job.folder / "score.qml", [model.threshold(1 - percentile / 100) for percentile in STYLE])
    if isinstance(job.settings.deposits, PredictedDeposits):
        add_metrics(job.folder, {"predicted_labels": job.settings.deposits.model_dump()})
    if job.settings.validated:
        _targets_and_report(job, model)


def _write_image(job: Job, scores: str, folder: Path) -> None:
    write_cog(job.arrays, scores, job.area.tiles, folder / "score.tif")


def _targets_and_report(job: Job, model: Model) -> None:
    from gossan.jobs.prospectivity import ground
    from gossan.jobs.prospectivity.presentation import Presenter
    from gossan.jobs.prospectivity.reasons import Explainer
    from gossan.jobs.prospectivity.targets import find_targets, write_targets

    understanding = read_json(job.folder / "model" / UNDERSTANDING)
    explainer = Explainer(job, stored_cube(job.arrays), model, folder_digest(job.folder / "model"), understanding)
    names = ground.deposit_names(job, job.settings.deposits)
    targets = find_targets(job, explainer, ground.exclusions(job), names)
    write_targets(job.folder, job.grid, targets)

    presenter = Presenter(job, explainer)
    account = presenter.understanding()
    metrics = _final_metrics(job, account, presenter.area_above())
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
        project=job.project,
        job=job.name,
        grid=job.grid,
        model=job.settings.model.name,
        against_barren=job.settings.background == "barren",
        targets=[target.facts for target in targets],
        confidential=job.confidential,
        stale=bool(job.ledger.stale(map_array(job.name, "score"))),
    )


def _final_metrics(job: Job, account: dict[str, Any], area_above: list[dict[str, float]]) -> dict[str, Any]:
    validation = read_json(job.folder / "metrics.json")["validation"]
    if validation.get("by_cover", {}).get("source") in job.confidential:
        del validation["by_cover"]
    by_layer = {layer["name"]: layer["importance"] for layer in account["layers"] if layer["importance"]}
    importance = {"sources": account["sources"], "layers": by_layer}
    return add_metrics(job.folder, {"validation": validation, "area_above": area_above, "importance": importance})
