"""Settings of prospectivity jobs and their targets."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from gossan.config.files import Metres, Name, Names, Reference, Rows, Settings, Text


class Deposits(Rows):
    size: str | None = None
    name: str | None = None


class PredictedDeposits(Settings):
    """The sites that a `deposit_types` job is confident of, in any of these types or groups."""

    deposit_types: Text
    type: Names = []
    group: Names = []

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


class Model(BaseModel):
    """A model's name, beside settings that the model itself checks."""

    model_config = ConfigDict(frozen=True, extra="allow")
    name: str = "auto"

    @model_validator(mode="before")
    @classmethod
    def _name_alone(cls, data: Any) -> Any:
        return {"name": data} if isinstance(data, str) else data


class Prospectivity(Settings):
    deposits: Deposits | PredictedDeposits | None = None
    barren: Rows | None = None
    background: Literal["unlabelled", "barren"] = "unlabelled"
    model: Model = Model()
    always_replace: bool = False
    block: Metres | None = None
    products: list[Literal["score", "report"]] = Field(["score", "report"], min_length=1)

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
    top: float = Field(default=0.02, ge=0.001, le=0.1)  # share of the area
    min_cells: int = Field(default=4, ge=1)
    count: int = Field(default=50, ge=1, le=500)
    beside: Metres | None = None
    exclude: dict[Name, Rows] = {}
