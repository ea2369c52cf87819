"""A deposit-type job's `metrics.json`, and its finding."""

from collections.abc import Mapping
from typing import Any

from gossan.models.figures import OutlierMetrics, TypeMetrics
from gossan.models.metrics import Metrics, Skill, omitted_if_none


class TrainedType(Metrics):
    group: str
    deposits: int


class TrainingDeposits(Metrics):
    deposits: int
    after_repeats: int
    minerals: list[str]
    held_out_by: str
    spatial: bool


class TypeTrainingMetrics(Metrics):
    """The part that is kept with the model. `validation` and `guard` are by form of query."""

    model: str
    types: dict[str, TrainedType]
    training: TrainingDeposits
    validation: dict[str, TypeMetrics]
    guard: dict[str, OutlierMetrics]


class SiteCounts(Metrics):
    count: int
    placed: int
    confident: int
    doubts: dict[str, int]
    by_type: dict[str, int]  # of the confident
    by_group: dict[str, int]


class UnrecognisedWord(Metrics):
    field: str
    word: str
    records: int


class UnrecognisedWords(Metrics):
    count: int
    commonest: list[UnrecognisedWord]


class SitesInTracts(Metrics):
    sites: int
    inside: int
    share: float | None


class TractSummary(Metrics):
    by_group: dict[str, SitesInTracts]
    exceptions: int
    unmatched: list[str]


class TerraneSummary(Metrics):
    count: int
    sites: int
    link: float  # metres


class DepositTypesMetrics(TypeTrainingMetrics):
    crs: str | None
    sites: SiteCounts
    unrecognised: dict[str, UnrecognisedWords]  # by table
    tracts: TractSummary | None = omitted_if_none()
    terranes: TerraneSummary | None = omitted_if_none()


def finding(published: Mapping[str, Any]) -> str:
    metrics = DepositTypesMetrics.model_validate(published)
    sites = metrics.sites
    full, _, thin = (each.accuracy for each in metrics.validation.values())
    return (
        f"{sites.confident:,} of {sites.count:,} sites can be given one of {len(metrics.types)} trained types "
        f"with confidence; with {metrics.training.held_out_by} held out, {full:.0%} of known deposits are named "
        f"rightly from their full records, and {thin:.0%} from three minerals and no rocks."
    )


def skill(published: Mapping[str, Any]) -> list[Skill]:
    full = next(iter(DepositTypesMetrics.model_validate(published).validation.values()))
    margin = 2 * (full.accuracy * (1 - full.accuracy) / max(full.count, 1)) ** 0.5
    name = "the held-out accuracy for types"
    return [Skill(name=name, value=full.accuracy, margin=margin, chance=full.control, control=full.control)]


def caution(published: Mapping[str, Any]) -> str | None:
    """Why its calls are unproven, unless the model beats its control."""
    (types,) = skill(published)
    return None if types.value - types.margin > types.control else "The model does not clearly beat its control."
