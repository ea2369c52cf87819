"""Take over a model that was trained on another area. Its scores stay, and its percentiles become this area's."""

import shutil
from functools import partial
from pathlib import Path

import numpy as np

from gossan.config.jobs import Prospectivity
from gossan.errors import InputError
from gossan.features.neighbourhood import fit_ranks
from gossan.jobs.outputs import read_training_metrics, write_metrics
from gossan.jobs.plans import HELD_OUT
from gossan.jobs.prospectivity.features import FeatureCube, layers_of
from gossan.jobs.prospectivity.labels import noted_labels
from gossan.jobs.prospectivity.metrics import ProspectivityMetrics, Transfer
from gossan.jobs.prospectivity.model import (
    INTERPRETATION,
    PERCENTILE_LEVELS,
    DepositContributions,
    Interpretation,
    LayerProfile,
    MapModel,
)
from gossan.jobs.prospectivity.sampling import PATCH_POOL, gather, pool_of
from gossan.jobs.protocol import Job
from gossan.models.devices import Hardware
from gossan.models.prospectivity.evaluation import SpatialValidation, success
from gossan.models.storage import read_description, write_description
from gossan.reports.pictures import SHADES
from gossan.store.files import write_json


def adopt(job: Job[Prospectivity], published: Path, folder: Path) -> Hardware:
    ignored = shutil.ignore_patterns(HELD_OUT)
    shutil.copytree(published, folder, ignore=ignored, copy_function=shutil.copyfile, dirs_exist_ok=True)
    model = MapModel.load(folder)
    cube = FeatureCube.of(job)

    def values_at(cells: np.ndarray) -> dict[str, np.ndarray]:
        return {name: job.arrays.sample(cube.layers[name].array, cells) for name in layers_of(model.features)}

    def scores_at(cells: np.ndarray) -> np.ndarray:
        cells = cells[np.any([~np.isnan(each) for each in values_at(cells).values()], axis=0)]
        inputs = gather(job, "features", partial(cube.at, model.features, reach=model.scorer.reach), cells)
        return model.scorer.score(inputs) if len(cells) else np.empty(0)

    pool = pool_of(job)[: PATCH_POOL if model.scorer.reach else None]
    if not len(scores := scores_at(pool)):
        raise InputError(job.name, "has no data in the layers that its model reads", "Check the area and the sources.")
    write_description(folder, read_description(folder) | {"percentiles": fit_ranks(scores, PERCENTILE_LEVELS)})
    values = {name: known for name, each in values_at(pool).items() if len(known := each[~np.isnan(each)])}
    if (folder / INTERPRETATION).exists():
        _localise(folder / INTERPRETATION, values)
    at_deposits = scores_at(noted_labels(job).deposits)
    transfer = Transfer(
        model=str(job.settings.model.published_folder),
        beyond_training=_beyond_training(model, values),
        deposits=len(at_deposits),
        at_deposits=success(at_deposits, scores) if len(at_deposits) else None,
    )
    validation = SpatialValidation(block=0, buffer=0, folds=0, skipped="its model was trained in another project")
    training = read_training_metrics(ProspectivityMetrics, published).training
    write_metrics(folder, ProspectivityMetrics(training=training, validation=validation, transfer=transfer))
    return Hardware()


def _beyond_training(model: MapModel, values: dict[str, np.ndarray]) -> dict[str, float]:
    """Features are ranks among the training values, so the model takes any value beyond them for the most extreme."""
    ranges = {signal.layer: (signal.ranks[0][0], signal.ranks[-1][0]) for signal, _ in model.features if signal.ranks}
    shares = {name: float(np.mean(own != own.clip(*ranges[name]))) for name, own in values.items() if name in ranges}
    return dict(sorted(shares.items(), key=lambda each: -each[1]))


def _localise(file: Path, values: dict[str, np.ndarray]) -> None:
    """Reasons call a value high among this area's, and the training deposits' cells mean nothing on this grid."""

    def local(layer: LayerProfile) -> LayerProfile:
        if not (layer.quantiles and layer.name in values):
            return layer
        quantiles = np.quantile(values[layer.name], np.linspace(0, 1, SHADES + 1))
        return layer.model_copy(update={"quantiles": quantiles.tolist()})

    stored = Interpretation.model_validate_json(file.read_bytes())
    no_deposits = DepositContributions(cells=[], layers=[], contributions=[])
    changes = {"layers": [local(layer) for layer in stored.layers], "deposits": no_deposits}
    write_json(file, stored.model_copy(update=changes).model_dump())
