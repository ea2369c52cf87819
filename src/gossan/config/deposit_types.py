"""Settings of a `deposit_types` job."""

from __future__ import annotations

from typing import Annotated, Any, Literal

from pydantic import Discriminator, Field, Tag, field_validator, model_validator

from gossan.config.files import Metres, Names, Rows, Settings, Share, Text

Weight = Annotated[float, Field(gt=0, allow_inf_nan=False)]
# Without it, a fault would be reported against every form that the value might have had.
_FORM = Discriminator(lambda value: "types" if isinstance(value, dict) else "value")
ByType = Annotated[dict[Text, Weight], Tag("types")]
Priors = Annotated[ByType | Annotated[Literal["training", "equal"], Tag("value")], _FORM]
Cost = Annotated[ByType | Annotated[Weight, Tag("value")], _FORM]


class Lists(Rows):
    """A table whose cells list minerals and rocks. Columns that are not named are looked for under usual names."""

    minerals: Names | None = None
    rocks: Names | None = None


class Training(Lists):
    type: Text
    group: Text | None = None
    region: Text | None = None
    min_deposits: int = Field(default=3, ge=1)


class Sites(Lists):
    id: Text | None = None
    name: Text | None = None


class Tracts(Rows):
    column: Text | None = None  # the groups or types for which each is permissive


class Synonyms(Settings):
    minerals: dict[Text, Text] = {}
    rocks: dict[Text, Text] = {}


class Classifier(Settings):
    name: Literal["auto", "pnn"] = "auto"
    minerals: Literal["all", "paper"] = "all"
    rocks: Literal["all", "paper"] = "all"
    priors: Priors = "training"
    costs: dict[Text, Cost] = {}
    calibrate: bool = True

    @model_validator(mode="before")
    @classmethod
    def _as_in_the_paper(cls, data: Any) -> Any:
        is_pnn = isinstance(data, dict) and data.get("name") == "pnn"
        return {"minerals": "paper", "rocks": "paper"} | data if is_pnn else data

    def named_types(self) -> list[str]:
        called = [name for cost in self.costs.values() if isinstance(cost, dict) for name in cost]
        return [*(self.priors if isinstance(self.priors, dict) else []), *self.costs, *called]


class DepositTypes(Settings):
    training: Training
    sites: Sites
    tracts: Tracts | None = None
    synonyms: Synonyms = Synonyms()
    model: Classifier = Classifier()
    min_probability: Share = 0.5
    min_fit: Share = 0.1
    terrane_link: Metres | None = None

    @field_validator("model", mode="before")
    @classmethod
    def _name_alone(cls, model: Any) -> Any:
        return {"name": model} if isinstance(model, str) else model
