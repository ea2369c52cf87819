"""Settings of a `core_scans` source."""

from collections.abc import Iterator
from typing import Any, Literal

from pydantic import field_validator

from gossan.config.files import Names, Reference, Rows, Text


class Aliases(Rows):
    """A table that pairs each scan's name with its collar's."""

    scan: Text | None = None
    hole: Text | None = None


class CoreScans(Rows):
    kind: Literal["core_scans"]
    by: Literal["species", "group"] = "species"
    aliases: Aliases | None = None
    drillholes: str | None = None
    hole: Text | None = None
    depth_from: Text | None = None
    depth_to: Text | None = None
    depth_unit: Literal["m", "cm", "ft"] | None = None
    minerals: Names = []
    sensor: Text = "SWIR"
    unit: Literal["fraction", "percent"] | None = None

    @field_validator("aliases", mode="before")
    @classmethod
    def _path_alone(cls, aliases: Any) -> Any:
        return {"path": aliases} if isinstance(aliases, str) else aliases

    def references(self) -> Iterator[Reference]:
        if self.drillholes:
            yield Reference("sources", self.drillholes, "drillholes")
