"""What to harvest from a node of the National Virtual Core Library."""

from importlib.resources import files
from typing import Annotated, Any, Literal, Self

from pydantic import PlainSerializer, PlainValidator, model_validator
from ruamel.yaml import YAML

from gossan.config.files import Names, Settings
from gossan.config.locations import Location, locate
from gossan.errors import suggestion

SERVICES = "/nvcldataservices"


def web_address(value: Any) -> Location:
    location = value if isinstance(value, Location) else locate(value if isinstance(value, str) else "")
    if not location.url or location.url.scheme == "s3":
        raise ValueError("is not the address of a web service. Write it as https://HOST/SERVICE")
    return location


class Nvcl(Settings):
    """What to harvest from the [National Virtual Core Library](core-scans.md#nvcl)."""

    provider: str | None = None
    """`WA`, `SA`, `NSW`, `QLD`, `NT`, `VIC`, `TAS` or `CSIRO`. Their addresses are in `config/nvcl.yaml`."""
    wfs: Annotated[Location, PlainValidator(web_address, str), PlainSerializer(str, str)] | None = None
    """The service that lists boreholes. For another node, give this, and its `NVCLDataServices` address as `path`."""
    cql: bool = True
    """`false` for a WFS that cannot filter, such as NT's. It is then paged by POST."""
    holes: Names = []
    """Names or identifiers. Default: all."""
    bounds: tuple[float, float, float, float] | None = None
    """West, south, east and north, in degrees."""
    names: Literal["name", "id"] = "name"
    """`id` calls holes by their identifiers. Holes that share a name become `NAME (id)`."""

    @model_validator(mode="after")
    def _can_be_placed(self) -> Self:
        if self.bounds:
            west, south, east, north = self.bounds
            if not (-180 <= west < east <= 180 and -90 <= south < north <= 90):
                raise ValueError("has impossible 'bounds'. Give [west, south, east, north] in degrees")
            if not self.wfs:
                raise ValueError("has 'bounds', but nothing says where the holes are. Add 'wfs' or 'provider'")
        return self


def with_provider(source: dict[str, Any]) -> dict[str, Any]:
    """A source's keys, with its provider's addresses beneath them. A `path` to the services needs no other key."""
    nvcl = source.get("nvcl")
    if nvcl is None:
        path = str(source.get("path")).casefold().rstrip("/")
        return source | {"nvcl": {}} if path.startswith("http") and path.endswith(SERVICES) else source
    nvcl = {"provider": nvcl} if isinstance(nvcl, str) else nvcl
    if not isinstance(nvcl, dict) or not (name := nvcl.get("provider")):
        return source
    providers = YAML(typ="safe").load((files("gossan.config") / "nvcl.yaml").read_bytes())
    if not (known := providers.get(str(name).upper())):
        raise ValueError(f"has an unknown NVCL provider '{name}'. {suggestion(str(name), providers)}")
    return {"path": known.pop("path")} | source | {"nvcl": known | nvcl}
