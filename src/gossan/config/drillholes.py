"""Settings of the sources that come from drilling: `drillholes`, `hole_summaries` and `core_scans`."""

from collections.abc import Iterator
from importlib.resources import files
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, PlainSerializer, PlainValidator, field_validator, model_validator
from ruamel.yaml import YAML

from gossan.config.files import Limits, Location, Marked, Metres, Name, Names, Reference, Rows, Settings, Text, locate
from gossan.config.geochem import ResultColumns, ResultRows
from gossan.errors import suggestion

LOCAL = "local"  # as a CRS: a grid with no known place on Earth
SPELLINGS = dict.fromkeys(["m", "metre", "metres", "meter", "meters"], "m") | dict.fromkeys(
    ["ft", "foot", "feet"], "ft"
)


SERVICES = "/nvcldataservices"


def _abbreviated(unit: Any) -> Any:
    return SPELLINGS.get(str(unit).casefold(), unit)


LengthUnit = Annotated[Literal["m", "ft"], BeforeValidator(_abbreviated)]


class HoleColumns(Settings):
    hole: Text | None = None
    """The hole's name."""


class DirectionColumns(HoleColumns):
    azimuth: Text | None = None
    """Degrees clockwise from north."""
    dip: Text | None = None
    """Degrees from the horizontal."""
    date: Text | None = None
    """The date or the year of a magnetic azimuth."""


class CollarColumns(DirectionColumns):
    """Which column of the collars plays which part, where it has no usual name."""

    z: Names | None = None
    """The collar's elevation. Of several, a row uses the first that is filled."""
    length: Text | None = None
    """The hole's length."""


class SurveyColumns(DirectionColumns):
    """Which column of the surveys plays which part, where it has no usual name."""

    depth: Text | None = None
    """The station's depth down the hole."""


class IntervalColumns(HoleColumns):
    """Which column of the intervals plays which part, where it has no usual name."""

    depth_from: Text | None = None
    """The interval's top."""
    depth_to: Text | None = None
    """Its base."""


class AssayColumns(IntervalColumns, ResultColumns):
    """Which column of the assays plays which part. A table with an analyte and a value is long."""

    density: Text | None = None
    """The measured density, in tonnes or kilograms per cubic metre."""


class HoleTable(Rows):
    """What the four tables share."""

    columns: HoleColumns = HoleColumns()
    lengths: LengthUnit | None = None
    """In place of the source's."""
    attributes: Rows | None = None
    """A table of this one's further columns, one cell to a row, as WAMEX keeps them."""


class Angled(HoleTable):
    dips: Literal["negative_down", "positive_down", "always_down", "from_vertical"] | None = None
    """Which way is down. Default: the way that most of the drilling goes."""


class Collars(Angled):
    """Where each hole starts."""

    columns: CollarColumns = CollarColumns()
    """Which column plays which part."""
    elevations: LengthUnit | None = None
    """Their unit, if it is not that of `lengths`."""
    guess_elevations: bool = False
    """Says that no unread column holds an elevation, so that a collar with none takes the nearest's, or 0."""
    guess_directions: bool = False
    """Says that no unread column holds a dip or an azimuth, so that a hole with no direction is vertical."""


class Surveys(Angled):
    """Directions down the holes."""

    columns: SurveyColumns = SurveyColumns()
    """Which column plays which part."""


class Assays(HoleTable, ResultRows):
    """Assayed intervals, wide or long."""

    columns: AssayColumns = AssayColumns()
    """Which column plays which part."""


class Lithology(HoleTable):
    """Logged intervals."""

    columns: IntervalColumns = IntervalColumns()
    """Which column plays which part."""
    column: Names = []
    """The rock's column. Of several, a row uses the first that is filled."""
    ignore: Names = []
    """Codes that are not rock, such as for lost core."""
    match_case: bool = False
    """Keeps codes that differ only in case, such as `Sif` and `SIF`, as two rocks."""


class DrillholeTables(Settings):
    """Collars, surveys, assays and logs. See [Drillholes](drillholes.md)."""

    kind: Literal["drillholes"]
    confidential: Marked = False
    """[Withholds it](releases.md#confidential-sources), and whatever would show it."""
    collars: Collars
    """One row for each hole."""
    surveys: Surveys | None = None
    """Directions down the holes. Default: those of the collars, or else vertical."""
    assays: Assays | None = None
    """Assayed intervals."""
    lithology: Lithology | None = None
    """Logged intervals."""
    crs: str | None = None
    """The collars' CRS, or `local`. If they have their own, the one to work in."""
    lengths: LengthUnit | None = None
    """The unit of lengths whose columns state none. Default: metres."""
    north: Literal["grid", "geographic", "magnetic"] | None = None
    """The north of azimuths whose columns state none. Default: grid north, unless the collars are in degrees."""
    surveyed: Annotated[int, Field(ge=1900, le=2029)] | None = None
    """The year of magnetic azimuths in holes that have no date."""
    declination: Annotated[float, Field(ge=-360, le=360)] | None = None
    """Degrees clockwise from geographic north, or a local grid's, to magnetic north. Default: the reference field's."""
    gate: Limits = Limits()
    """The limits of any table that has none of its own."""
    licence: Text | None = None
    """The data's licence."""
    credit: Text | None = None
    """Who is to be credited."""


class HoleSummaries(Settings):
    """What each hole found, as layers. See [Drillholes](drillholes.md#layers-in-the-cube)."""

    kind: Literal["hole_summaries"]
    confidential: Marked = False
    """[Withholds it](releases.md#confidential-sources), and whatever would show it."""
    drillholes: Name
    """The source whose holes are summarised."""
    core_grades: Name | None = None
    """A job whose predictions are summarised too."""
    elements: Names | None = None
    """Summarises only these."""
    intercept: float = Field(10, ge=0.1, le=1000)
    """The length of a hole's best intercept, in metres."""
    cover: Names = []
    """The logged codes that are not basement. They give the depth to it."""
    rocks: Names = []
    """Logged codes whose share of each hole is wanted."""
    targeted: bool = True
    """Whether holes were drilled on what was already known, so that a cell's own are no evidence."""
    exclusion: Metres = 2000
    """Metres within which a targeted hole is no evidence."""
    radius: Metres | None = None
    """How far a hole informs the grid, in metres. Default: from the spacing of the clusters of holes."""
    derive: Names | None = None
    """No derived layer suits this source yet."""
    gate: Limits = Limits()
    """The limits of its layers."""

    def references(self) -> Iterator[Reference]:
        yield Reference("sources", self.drillholes, "drillholes")
        if self.core_grades:
            yield Reference("core_grades", self.core_grades)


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
