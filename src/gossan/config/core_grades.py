"""Settings of a `core_grades` job."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, field_validator

from gossan.config.files import Metres, Name, Names, Reference, Rows, Settings, Text, _listed

USUAL_CUTOFF = "p90"


class Domains(Rows):
    column: Text
    buffer: float = Field(3000, ge=0, allow_inf_nan=False)  # metres, inwards


class CoreGrades(Settings):
    drillholes: Name
    core_scans: Name
    elements: dict[Text, Names] = {}  # each with its cut-offs; by default, all that have enough assays
    model: Literal["auto", "trees", "network"] = "auto"
    epochs: int | None = Field(None, ge=1, le=100_000)
    calls: Literal["balanced", "likeliest"] = "balanced"
    prospect: Metres = 2000
    studies: Annotated[list[Literal["cutoff", "samples"]], BeforeValidator(_listed)] = []
    domains: Domains | None = None

    @field_validator("elements", mode="before")
    @classmethod
    def _with_usual_cutoffs(cls, given: Any) -> Any:
        """An element may stand alone, in a list, or with its cut-offs."""
        found: dict[Any, Any] = {}
        for each in _listed(given):
            found |= each if isinstance(each, dict) else {str(each): None}
        return {element: USUAL_CUTOFF if cutoffs is None else cutoffs for element, cutoffs in found.items()}

    def references(self) -> Iterator[Reference]:
        yield Reference("sources", self.drillholes, "drillholes")
        yield Reference("sources", self.core_scans, "core_scans")
