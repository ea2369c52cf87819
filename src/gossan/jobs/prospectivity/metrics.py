"""A job's `metrics.json`, and its result in one sentence. A run with nothing to do loads this, so it stays light."""

from typing import Any

from gossan.config.jobs import PredictedDeposits
from gossan.models.metrics import Metrics, Skill, omitted_if_none
from gossan.models.prospectivity.evaluation import SearchMetrics, SpatialValidation, SuccessRate

VERDICTS = {
    "beats_control": "The model beats nearness to known deposits",
    "like_control": "The model does not clearly beat nearness to known deposits",
    "behind_control": "The model does not beat nearness to known deposits",
    "like_chance": "The model does not clearly beat chance",
    "too_few": "There are too few deposits, or they are too clustered, to tell whether the model works",
}
NOTABLY_BEYOND = 0.05


class TrainingCounts(Metrics):
    deposits: int
    barren: int
    background: int
    sites_without_evidence: int
    cell: float | None = omitted_if_none()  # metres


class GroundSearched(SearchMetrics):
    for_half: float  # the share of the area that holds half of the deposits, best first
    for_all: float


class LaterDiscoveries(Metrics):
    """Counts are of cells. It has either the reason why it was `skipped`, or the figures."""

    year: int
    known: int
    later: int
    undated: int
    skipped: str | None = omitted_if_none()
    model: GroundSearched | None = omitted_if_none()
    control: GroundSearched | None = omitted_if_none()


class Transfer(Metrics):
    """Of a model that another project trained."""

    model: str
    beyond_training: dict[str, float]  # by layer, the share of its values outside the range of training
    deposits: int  # cells, in this area
    at_deposits: SuccessRate | None = omitted_if_none()
    unfamiliar: float | None = omitted_if_none()  # the share of the map with a novelty above 1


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
    """A model's own file has the first four fields, and the job's adds the rest."""

    training: TrainingCounts
    validation: SpatialValidation
    discoveries: LaterDiscoveries | None = omitted_if_none()
    transfer: Transfer | None = omitted_if_none()
    predicted_labels: PredictedDeposits | None = omitted_if_none()
    known_deposits: int | None = omitted_if_none()  # `training` counts the cells that hold them
    by_hand: bool | None = omitted_if_none()  # whether a person wrote the model's rules
    area_above: list[AreaAbove] | None = omitted_if_none()
    importance: PermutationImportance | None = omitted_if_none()


def finding(document: dict[str, Any]) -> str:
    """From the content of a job's `metrics.json`."""
    metrics = ProspectivityMetrics.model_validate(document)
    caveat = " These deposits are predicted from their minerals, not known." if metrics.predicted_labels else ""
    if metrics.transfer:
        return _transferred(metrics.transfer) + caveat
    return _result(metrics) + _later(metrics) + caveat


def _transferred(transfer: Transfer) -> str:
    sentences = ["The model was trained in another project, and is not validated here."]
    if transfer.unfamiliar is not None:
        sentences.append(f"{transfer.unfamiliar:.0%} of this ground is unlike its training, where 5% is usual.")
    if (beyond := max(transfer.beyond_training.values(), default=0)) >= NOTABLY_BEYOND:
        layer = max(transfer.beyond_training, key=transfer.beyond_training.__getitem__)
        sentences.append(f"{beyond:.0%} of {layer} lies beyond the values that it was trained on.")
    if found := transfer.at_deposits:
        sentences.append(
            f"Of {transfer.deposits} cells with deposits here, {found.top10:.0%} fall in the best tenth, against 10% "
            f"by chance, and the average one is found after searching {found.search:.0%} of the area, against 50%."
        )
    return " ".join(sentences)


def _later(metrics: ProspectivityMetrics) -> str:
    if not (test := metrics.discoveries):
        return ""
    if not (test.model and test.control):
        return f" It was not tested on later discoveries: {test.skipped}."
    origin = "With the same rules" if metrics.by_hand else f"Trained on what was known by {test.year}"
    return (
        f" {origin}, it finds half of the {test.later} discoveries after {test.year} in {test.model.for_half:.0%} of "
        f"the area, against {test.control.for_half:.0%} by nearness alone."
    )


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


def skill(document: dict[str, Any]) -> list[Skill]:
    held_out = ProspectivityMetrics.model_validate(document).validation
    if not (held_out.model and held_out.control):
        return []
    low, high = held_out.model.intervals["search"]
    name = "the share of the area that a held-out deposit outranks"
    control = 1 - held_out.control.search
    return [Skill(name=name, value=1 - held_out.model.search, margin=(high - low) / 2, chance=0.5, control=control)]


def caution(document: dict[str, Any]) -> str | None:
    """Why its targets are unproven, unless the model beats its control."""
    metrics = ProspectivityMetrics.model_validate(document)
    verdict = metrics.validation.verdict
    if metrics.transfer or not verdict:
        return "The model is not validated here."
    return None if verdict == "beats_control" else f"{VERDICTS[verdict]}."
