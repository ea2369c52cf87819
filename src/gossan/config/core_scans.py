"""Settings of a `core_scans` source."""

from collections.abc import Iterator
from typing import Any, Literal, Self

from pydantic import field_validator, model_validator

from gossan.config.files import Names, Reference, Rows, Text
from gossan.config.nvcl import Nvcl, web_address, with_provider


class Aliases(Rows):
    """A table that pairs each scan's name with its collar's."""

    scan: Text | None = None
    hole: Text | None = None


class CoreScans(Rows):
    kind: Literal["core_scans"]
    by: Literal["species", "group"] = "species"
    aliases: Aliases | None = None
    nvcl: Nvcl | None = None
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

    @model_validator(mode="before")
    @classmethod
    def _known_provider(cls, data: Any) -> Any:
        return with_provider(data) if isinstance(data, dict) else data

    @model_validator(mode="after")
    def _services_have_an_address(self) -> Self:
        if self.nvcl:
            web_address(self.path)
        return self

    def references(self) -> Iterator[Reference]:
        if self.drillholes:
            yield Reference("sources", self.drillholes, "drillholes")
