"""Settings of a `drillholes` source."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from gossan.config.files import Limits, Names, Rows, Settings, Text
from gossan.config.geochem import ResultColumns, ResultRows

LOCAL = "local"  # as a CRS: a grid with no known place on Earth
SPELLINGS = dict.fromkeys(["m", "metre", "metres", "meter", "meters"], "m") | dict.fromkeys(
    ["ft", "foot", "feet"], "ft"
)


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
