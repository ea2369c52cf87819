"""A job's `metrics.json`, and its result in one sentence. A run with nothing to do loads this, so it stays light."""

from typing import Any

from gossan.config.jobs import PredictedDeposits
from gossan.models.metrics import Metrics, omitted_if_none
from gossan.models.prospectivity.evaluation import SpatialValidation

VERDICTS = {
    "beats_control": "The model beats nearness to known deposits",
    "like_control": "The model does not clearly beat nearness to known deposits",
    "behind_control": "The model does not beat nearness to known deposits",
    "like_chance": "The model does not clearly beat chance",
    "too_few": "There are too few deposits, or they are too clustered, to tell whether the model works",
}


class TrainingCounts(Metrics):
    deposits: int
    barren: int
    background: int
    sites_without_evidence: int


class AreaAbove(Metrics):
    probability: float
    cells: int
    area_km2: float
    share: float


class AucLoss(Metrics):
    """The held-out AUC that is lost when some evidence is shuffled."""

    mean: float
    spread: float


class PermutationImportance(Metrics):
    sources: dict[str, AucLoss]
    layers: dict[str, AucLoss]


class ProspectivityMetrics(Metrics):
    """A model's own file has the first two fields, and the job's adds the rest."""

    training: TrainingCounts
    validation: SpatialValidation
    predicted_labels: PredictedDeposits | None = omitted_if_none()
    area_above: list[AreaAbove] | None = omitted_if_none()
    importance: PermutationImportance | None = omitted_if_none()


def finding(document: dict[str, Any]) -> str:
    """From the content of a job's `metrics.json`."""
    metrics = ProspectivityMetrics.model_validate(document)
    caveat = " These deposits are predicted from their minerals, not known." if metrics.predicted_labels else ""
    return _result(metrics.validation, metrics.training.deposits) + caveat


def _result(held_out: SpatialValidation, deposits: int) -> str:
    if not (held_out.verdict and held_out.model and held_out.control):
        return f"Trained on {deposits} deposits, and not validated: {held_out.skipped}."
    return (
        f"{VERDICTS[held_out.verdict]}: with their ground held out, {held_out.model.top10:.0%} of {deposits} deposits "
        f"fall in the best tenth of the area, and the average one is found after searching {held_out.model.search:.0%} "
        f"of it, against {held_out.control.search:.0%} by nearness alone."
    )
