"""The evidence that a job's settings call for, checked against the cube: its layers, and a published model's."""

from collections.abc import Sequence
from pathlib import Path

from gossan.config.jobs import Prospectivity
from gossan.errors import InputError, listing, suggestion
from gossan.jobs.outputs import METRICS, read_training_metrics
from gossan.jobs.prospectivity.features import FeatureCube
from gossan.jobs.prospectivity.metrics import ProspectivityMetrics
from gossan.jobs.prospectivity.model import INTERPRETATION, SCORER, MapModel
from gossan.jobs.protocol import Job
from gossan.store.release import MANIFEST, Release


def by_evidence(jobs: Sequence[Job[Prospectivity]]) -> list[list[Job[Prospectivity]]]:
    """Jobs that read the same layers share one pass over the cube."""
    groups: dict[frozenset[str], list[Job[Prospectivity]]] = {}
    for job in jobs:
        groups.setdefault(frozenset(FeatureCube.of(job).layers), []).append(job)
    return list(groups.values())


def check_layers(job: Job[Prospectivity]) -> None:
    settings = job.settings
    own = FeatureCube.of(job)
    lists = [("layers", settings.layers or [], FeatureCube.whole(job))]
    lists += [(f"components.{name}", names, own) for name, names in settings.components.items()]
    for key, names, cube in lists:
        for name in names:
            if not cube.named([name]):
                cause = f"'prospectivity.{job.name}.{key}' has '{name}', which is no layer or source that it may read"
                raise InputError(job.file, cause, suggestion(name, [*cube.sources, *cube.layers]))
    if settings.components and (withheld := job.confidential.intersection(own.sources)):
        cause = f"the components of '{job.name}' would reveal what {listing(sorted(withheld))} adds to its score"
        raise InputError(job.file, cause, "Remove 'components', or choose 'layers' that are not confidential.")


def published_model(job: Job[Prospectivity]) -> Path | None:
    """The folder of `model: {from: PATH}`, provided that its model can read this cube."""
    if not (path := job.settings.model.published_folder):
        return None
    folder = job.file.absolute().parent / path
    if not ((folder / SCORER).is_dir() and (folder / METRICS).is_file()):
        raise InputError(path, "is not a prospectivity model", "Give a release's folder prospectivity/JOB/model.")
    model = MapModel.load(folder)
    layers = FeatureCube.of(job).layers
    if missing := sorted(model.layers - layers.keys()):
        remedy = "Give these sources and their files the names, 'quantity' and 'derive' that they had in its project."
        raise InputError(path, f"reads layers that '{job.name}' lacks: {listing(missing)}", remedy)
    in_cells = model.scorer.reach or any(statistic != "value" for _, statistic in model.features)
    if in_cells and (cell := _trained_cell(folder)) and cell != job.grid.cell:
        cause = f"measures texture in cells of {cell:g} m, and these are {job.grid.cell:g} m"
        raise InputError(path, cause, f"Set 'grid.cell' to {cell:g}.")
    if job.settings.validated and not (folder / INTERPRETATION).exists():
        remedy = "Publish it with its report, or give this job 'products: [score]' too."
        raise InputError(path, "was published with the score alone, so it cannot explain targets", remedy)
    return folder


def _trained_cell(folder: Path) -> float | None:
    """The first models did not state it, but their releases do."""
    if cell := read_training_metrics(ProspectivityMetrics, folder).training.cell:
        return cell
    release = folder.resolve().parent.parent.parent
    grid = Release(release).record.grid if (release / MANIFEST).exists() else None
    return grid.grid.cell if grid else None
