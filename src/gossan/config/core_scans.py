"""Settings of a `core_scans` source."""

from collections.abc import Iterator
from typing import Any, Literal, Self

from pydantic import field_validator, model_validator

from gossan.config.files import Names, Reference, Rows, Text
from gossan.config.nvcl import Nvcl, web_address, with_provider


class Aliases(Rows):
    """A table that [pairs each scan's name with its collar's](core-scans.md#holes-names). Its path may stand alone."""

    scan: Text | None = None
    """The column of scans' names."""
    hole: Text | None = None
    """The column of collars' names."""


class CoreScans(Rows):
    """TSG packages, a folder of them, zips of one each, or tables of abundances. See [Core scans](core-scans.md)."""

    kind: Literal["core_scans"]
    by: Literal["species", "group"] = "species"
    """`group` gives `WHITE-MICA` in place of `Muscovite`, `Phengite` and the rest."""
    aliases: Aliases | None = None
    """For scans whose names differ from their collars'."""
    nvcl: Nvcl | None = None
    """Harvests a web service in place of files. A provider's name may stand alone."""
    drillholes: str | None = None
    """A `drillholes` source. Scans with no collar in it are listed as `unmatched` in the manifest."""
    hole: Text | None = None
    """A table's column of holes, if it has no usual name."""
    depth_from: Text | None = None
    """Its column of depths, or of intervals' tops."""
    depth_to: Text | None = None
    """Its column of their bases."""
    depth_unit: Literal["m", "cm", "ft"] | None = None
    """Default: the header's, or else `m`."""
    minerals: Names = []
    """Its columns of abundances, or patterns such as `"xrd_*"`. Default: those recognised by name."""
    sensor: Text = "SWIR"
    """The sensor of columns that name none. It can be any word, such as `XRD`."""
    unit: Literal["fraction", "percent"] | None = None
    """Default: told from the headers and the values, or else Gossan asks."""
    unique_names: bool = False
    """Says that no two holes share a name, so that scans of one name are always joined."""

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
