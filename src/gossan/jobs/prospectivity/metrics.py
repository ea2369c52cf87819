"""A job's `metrics.json`, and its result in one sentence. A run with nothing to do loads this, so it stays light."""

from typing import Any

from gossan.config.jobs import PredictedDeposits
from gossan.models.metrics import Metrics, omitted_if_none
from gossan.models.prospectivity.evaluation import SpatialValidation, SuccessRate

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
    known_deposits: int | None = omitted_if_none()  # `training` counts the cells that hold them
    by_hand: bool | None = omitted_if_none()  # whether a person wrote the model's rules
    area_above: list[AreaAbove] | None = omitted_if_none()
    importance: PermutationImportance | None = omitted_if_none()


def finding(document: dict[str, Any]) -> str:
    """From the content of a job's `metrics.json`."""
    metrics = ProspectivityMetrics.model_validate(document)
    caveat = " These deposits are predicted from their minerals, not known." if metrics.predicted_labels else ""
    return _result(metrics) + caveat


def _result(metrics: ProspectivityMetrics) -> str:
    validation = metrics.validation
    cells = metrics.training.deposits
    deposits = f"{cells} deposits"
    if (metrics.known_deposits or 0) > cells + metrics.training.sites_without_evidence:
        deposits = f"{cells} cells with deposits"
    if not (validation.verdict and validation.model and validation.control):
        origin = "Written by hand" if metrics.by_hand else f"Trained on {deposits}"
        return f"{origin}, and not validated: {validation.skipped}."
    test = "with their ground held out"
    if metrics.by_hand:
        test = "by rules whose author may have known these deposits, which is no independent test"
    return f"{VERDICTS[validation.verdict]}: {test}, {_figures(validation.model, validation.control, deposits)}."


def _figures(model: SuccessRate, control: SuccessRate, deposits: str) -> str:
    return (
        f"{model.top10:.0%} of {deposits} fall in the best tenth of the area, against {control.top10:.0%} by nearness "
        f"alone, and the average one is found after searching {model.search:.0%} of it, against {control.search:.0%}"
    )
