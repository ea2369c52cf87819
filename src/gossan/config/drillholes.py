"""Settings of a `drillholes` source."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator

from gossan.config.files import Limits, Names, Rows, Settings, Text

LOCAL = "local"  # as a CRS: a grid with no known place on Earth
SPELLINGS = dict.fromkeys(["m", "metre", "metres", "meter", "meters"], "m") | dict.fromkeys(
    ["ft", "foot", "feet"], "ft"
)


def _abbreviated(unit: Any) -> Any:
    return SPELLINGS.get(str(unit).casefold(), unit)


LengthUnit = Annotated[Literal["m", "ft"], BeforeValidator(_abbreviated)]


class CollarColumns(Settings):
    hole: Text | None = None
    z: Text | None = None
    length: Text | None = None
    azimuth: Text | None = None
    dip: Text | None = None


class SurveyColumns(Settings):
    hole: Text | None = None
    depth: Text | None = None
    azimuth: Text | None = None
    dip: Text | None = None


class IntervalColumns(Settings):
    hole: Text | None = None
    depth_from: Text | None = None
    depth_to: Text | None = None


class AssayColumns(IntervalColumns):
    analyte: Text | None = None
    value: Text | None = None
    unit: Text | None = None
    method: Text | None = None
    limit: Text | None = None
    flag: Text | None = None


class HoleTable(Rows):
    """What the four tables share."""

    columns: Settings = Settings()
    lengths: LengthUnit | None = None
    attributes: Rows | None = None  # further columns, one cell to a row, as WAMEX keeps them


class Angled(HoleTable):
    dips: Literal["negative_down", "positive_down", "always_down", "from_vertical"] | None = None


class Collars(Angled):
    columns: CollarColumns = CollarColumns()
    elevations: LengthUnit | None = None


class Surveys(Angled):
    columns: SurveyColumns = SurveyColumns()


class Assays(HoleTable):
    """The other keys are those of a geochemistry source."""

    columns: AssayColumns = AssayColumns()
    archive: str | None = None
    prefix: Names = []
    rename: dict[Text, Text] = {}
    elements: Names | None = None
    unit: Text | None = None
    units: dict[Text, Text] = {}
    zeros: Literal["below", "missing"] | None = None
    methods: Names = []


class Lithology(HoleTable):
    columns: IntervalColumns = IntervalColumns()
    column: Names = []  # a row's rock is in the first of these that is filled
    ignore: Names = []


class DrillholeTables(Settings):
    kind: Literal["drillholes"]
    collars: Collars
    surveys: Surveys | None = None
    assays: Assays | None = None
    lithology: Lithology | None = None
    crs: str | None = None
    lengths: LengthUnit | None = None
    north: Literal["grid", "geographic"] | None = None
    gate: Limits = Limits()  # of any table that has none of its own
    licence: Text | None = None
    credit: Text | None = None
