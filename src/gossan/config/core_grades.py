"""Settings of a `core_grades` job."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, field_validator

from gossan.config.files import Metres, Name, Names, Reference, Rows, Settings, Text, listed

USUAL_CUTOFF = "p90"


class Domains(Rows):
    """Polygons of geological domains, for the [study](core-grades.md#validation) of training within each."""

    column: Text
    """The column of their names."""
    buffer: float = Field(3000, ge=0, allow_inf_nan=False)
    """Metres by which each is shrunk."""


class CoreGrades(Settings):
    """See [Grades from core scans](core-grades.md)."""

    drillholes: Name
    """A `drillholes` source with assays."""
    core_scans: Name
    """A `core_scans` source."""
    elements: dict[Text, Names] = {}
    """Each with one to three cut-offs: grades with units, or percentiles. A name alone means `p90`. Default: all with
    enough assays."""
    model: Literal["auto", "trees", "network"] = "auto"
    """`auto` takes either, or their mean, whichever does best on held-out prospects, element by element."""
    epochs: int | None = Field(None, ge=1, le=100_000)
    """The network's training, in epochs of 3,200 metres. Default: 4 to 32, by size."""
    calls: Literal["balanced", "likeliest"] = "balanced"
    """`balanced` calls the class that is likeliest were all equally common, which misses little. `likeliest` uses the
    real rates, and raises fewer false alarms."""
    prospect: Metres = 2000
    """Holes whose collars are within this many metres, directly or through other holes, are one prospect."""
    studies: Annotated[list[Literal["cutoff", "samples"]], BeforeValidator(listed)] = []
    """Accuracy against the cut-off, and against the number of samples."""
    domains: Domains | None = None
    """Adds the study of domains."""

    @field_validator("elements", mode="before")
    @classmethod
    def _with_usual_cutoffs(cls, given: Any) -> Any:
        """An element may stand alone, in a list, or with its cut-offs."""
        found: dict[Any, Any] = {}
        for each in listed(given):
            found |= each if isinstance(each, dict) else {str(each): None}
        return {element: USUAL_CUTOFF if cutoffs is None else cutoffs for element, cutoffs in found.items()}

    def references(self) -> Iterator[Reference]:
        yield Reference("sources", self.drillholes, "drillholes")
        yield Reference("sources", self.core_scans, "core_scans")
