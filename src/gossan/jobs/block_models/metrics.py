"""A block model's `metrics.json`, and its finding."""

from collections.abc import Mapping
from typing import Any

from gossan.models.figures import BlockGradeValidation, HoleValidation, RandomSplitValidation
from gossan.models.metrics import Metrics, Skill


class LoggedSamples(Metrics):
    holes: int
    samples: int
    honoured: float  # the share of them that the model agrees with


class BlockTrainingMetrics(Metrics):
    """The part that is kept with the model."""

    model: str
    training: LoggedSamples
    learnt: dict[str, Any]  # what the estimator has to say of itself
    validation: HoleValidation
    random_split: RandomSplitValidation
    grades: dict[str, BlockGradeValidation]


class BlockSummary(Metrics):
    size: tuple[float, float, float]
    counts: tuple[int, int, int]
    extent: list[float]
    total: int
    air: int
    tonnes: float
    surface: str
    ground_from_collars: float
    composite: float


class BlockModelMetrics(BlockTrainingMetrics):
    blocks: BlockSummary


def finding(published: Mapping[str, Any]) -> str:
    metrics = BlockModelMetrics.model_validate(published)
    validation = metrics.validation
    low, high = validation.gain
    verdict = "beats" if low > 0 else "does not beat" if high < 0 else "does not clearly beat"
    return (
        f"The model {verdict} the nearest sample: with whole holes held out, it names the rock rightly along "
        f"{validation.model.accuracy:.0%} of {metrics.training.holes} holes' logs, against "
        f"{validation.nearest.accuracy:.0%}."
    )


def skill(published: Mapping[str, Any]) -> list[Skill]:
    held_out = BlockModelMetrics.model_validate(published).validation
    low, high = held_out.gain
    rocks = Skill(
        name="the held-out accuracy for rocks",
        value=held_out.model.accuracy,
        margin=(high - low) / 2,
        chance=held_out.commonest_rock,
        control=held_out.nearest.accuracy,
    )
    return [rocks]
