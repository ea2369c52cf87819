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
    """Columns of lists of minerals, if they have no usual names."""
    rocks: Names | None = None
    """The same for rocks."""


class Training(Lists):
    """Deposits of known type. Their places are optional."""

    type: Text
    """The column of types."""
    group: Text | None = None
    """The column of broader groups."""
    region: Text | None = None
    """A column to hold out by, in place of blocks of ground."""
    min_deposits: int = Field(default=3, ge=1)
    """The fewest for a type to be trained."""


class Sites(Lists):
    """The occurrences to classify. Their places are optional."""

    id: Text | None = None
    """The column of identifiers. Without one, a site goes by its row."""
    name: Text | None = None
    """The column of names."""


class Tracts(Rows):
    """Permissive tracts, as polygons."""

    column: Text | None = None
    """Names the groups or types that each permits, between semicolons. Without it, each permits all."""


class Synonyms(Settings):
    """Words of your own, such as `{bleiglanz: galena}`. A synonym of `""` drops a word."""

    minerals: dict[Text, Text] = {}
    """For minerals."""
    rocks: dict[Text, Text] = {}
    """For rocks."""


class Classifier(Settings):
    """See [Deposit types](deposit-types.md#models). A name may stand alone."""

    name: Literal["auto", "pnn"] = "auto"
    """`pnn` is the published probabilistic neural network."""
    minerals: Literal["all", "paper"] = "all"
    """Which minerals are read. `paper` is the default for `pnn`."""
    rocks: Literal["all", "paper"] = "all"
    """`paper` keeps only six groups, and is the default for `pnn`."""
    priors: Priors = "training"
    """Types without a weight weigh 1."""
    costs: dict[Text, Cost] = {}
    """The cost of missing a type, `{VMS: 5}`, or of one mistake, `{VMS: {SEDEX: 5}}`. The rest cost 1."""
    calibrate: bool = True
    """`false` leaves the model's own probabilities as they are."""

    @model_validator(mode="before")
    @classmethod
    def _as_in_the_paper(cls, data: Any) -> Any:
        is_pnn = isinstance(data, dict) and data.get("name") == "pnn"
        return {"minerals": "paper", "rocks": "paper"} | data if is_pnn else data

    def named_types(self) -> list[str]:
        called = [name for cost in self.costs.values() if isinstance(cost, dict) for name in cost]
        return [*(self.priors if isinstance(self.priors, dict) else []), *self.costs, *called]


class DepositTypes(Settings):
    """See [Deposit types](deposit-types.md)."""

    training: Training
    """Deposits of known type."""
    sites: Sites
    """The occurrences to classify."""
    tracts: Tracts | None = None
    """Ground that is permissive. Without it, terranes are outlined from the sites."""
    synonyms: Synonyms = Synonyms()
    """Words of your own."""
    model: Classifier = Classifier()
    """A name, or a name with settings."""
    min_probability: Share = 0.5
    """What `confident` needs of the best type."""
    min_fit: Share = 0.1
    """What it needs of `fit`."""
    terrane_link: Metres | None = None
    """Metres between neighbours in a terrane. Default: twice the median distance to a group's second-nearest site, from
    1 to 50 km."""

    @field_validator("model", mode="before")
    @classmethod
    def _name_alone(cls, model: Any) -> Any:
        return {"name": model} if isinstance(model, str) else model
