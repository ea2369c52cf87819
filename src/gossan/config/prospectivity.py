"""Settings of prospectivity jobs and their targets."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from gossan.config.files import Metres, Name, Names, Reference, Rows, Settings, Text


class Deposits(Rows):
    """Known deposits, as a table or a vector file."""

    size: str | None = None
    """A column of sizes, by which deposits are weighed."""
    name: str | None = None
    """The column of names, if it has no usual name."""


class PredictedDeposits(Settings):
    """The sites that a `deposit_types` job is confident of, in any of these types or groups."""

    deposit_types: Text
    """The job."""
    type: Names = []
    """Types to take."""
    group: Names = []
    """Groups to take."""

    @property
    def path(self) -> str:
        return f"deposit_types/{self.deposit_types} ({', '.join([*self.type, *self.group])})"

    def references(self) -> Iterator[Reference]:
        yield Reference("deposit_types", self.deposit_types)

    @model_validator(mode="after")
    def _chooses(self) -> Self:
        if not (self.type or self.group):
            raise ValueError("does not say which sites to take. Add 'type' or 'group'")
        return self


SWITCHES = ("attention",)  # the only settings of a model that are true or false


def _switched(value: Any, key: str = "") -> Iterator[str]:
    """The keys that are given `true` or `false`, however deep. Scikit-learn would take those for 1 and 0."""
    if isinstance(value, bool):
        yield key
    elif isinstance(value, dict | list):
        for name, each in value.items() if isinstance(value, dict) else ((key, each) for each in value):
            yield from _switched(each, name)


class Model(BaseModel):
    """A model's name, beside [its own settings](models.md#families). The name may stand alone."""

    model_config = ConfigDict(frozen=True, extra="allow", use_attribute_docstrings=True)
    name: str = "auto"
    """One of [the families](models.md#families)."""

    @property
    def starting_folder(self) -> str | None:
        start = (self.model_extra or {}).get("start_from")
        return start if isinstance(start, str) else None

    @model_validator(mode="before")
    @classmethod
    def _name_alone(cls, data: Any) -> Any:
        return {"name": data} if isinstance(data, str) else data

    @model_validator(mode="after")
    def _no_number_is_true(self) -> Self:
        if key := next((key for key in _switched(self.model_extra) if key not in SWITCHES), None):
            raise ValueError(f"has true or false for '{key}'. Give a number or a name, or leave it out")
        return self


class Prospectivity(Settings):
    """See [Models](models.md) and [Targets and reports](reports.md)."""

    deposits: Deposits | PredictedDeposits | None = None
    """Only some models need none."""
    barren: Rows | None = None
    """Sites that were tested and found barren."""
    background: Literal["unlabelled", "barren"] = "unlabelled"
    """`unlabelled` trains against random cells and any barren sites; `barren` against barren sites alone."""
    model: Model = Model()
    """A name, or such as `{name: auto, trees: 800}`."""
    always_replace: bool = False
    """Uses a retrained model even when it is [clearly worse](updates.md#training)."""
    block: Metres | None = None
    """The side of a validation block, in metres. Chosen if not given."""
    products: list[Literal["score", "report"]] = Field(["score", "report"], min_length=1)
    """`[score]` publishes the score alone, without validation or a report. The score is the same either way."""

    @property
    def validated(self) -> bool:
        return "report" in self.products

    @field_validator("deposits", mode="before")
    @classmethod
    def _file_or_job(cls, deposits: Any) -> Any:
        if isinstance(deposits, Settings):
            return deposits
        is_predicted = isinstance(deposits, dict) and "deposit_types" in deposits
        return (PredictedDeposits if is_predicted else Deposits).model_validate(deposits)

    @model_validator(mode="after")
    def _has_negatives(self) -> Self:
        if self.background == "barren" and not self.barren:
            raise ValueError("asks for a barren background but has no 'barren'. Name the barren sites")
        return self


class Targets(Settings):
    """See [Targets and reports](reports.md#targets)."""

    top: float = Field(default=0.02, ge=0.001, le=0.1)
    """The share of the area that counts as the best ground; more where scores tie at the top. Lower it if targets are
    too large."""
    min_cells: int = Field(default=4, ge=1)
    """The smallest target."""
    count: int = Field(default=50, ge=1, le=500)
    """The most targets for a job."""
    beside: Metres | None = None
    """How near a known deposit a target must be to count as beside it. Default: 2,000 m, or two cells if that is
    more."""
    exclude: dict[Name, Rows] = {}
    """Files of polygons. No target holds a cell that one of them reaches into. The maps are not masked."""
