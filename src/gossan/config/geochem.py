"""Settings of a geochemistry source. A known archive is a set of defaults for the same keys."""

import re
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, PositiveFloat

from gossan.config.files import Metres, Names, Rows, Settings, Share, Text


def _symbol(name: str) -> str:
    if not re.fullmatch("[A-Z][a-z]?", name):
        raise ValueError("is not an element's symbol. Write them like Au and Cu")
    return name


def _group_name(name: str) -> str:
    if not re.fullmatch(r"[^\W_][\w-]{0,39}", name):
        raise ValueError("cannot name a layer. Use letters, digits and '_'")
    return name


Symbol = Annotated[str, AfterValidator(_symbol)]
GroupName = Annotated[str, AfterValidator(_group_name)]


class ResultColumns(Settings):
    """The parts that any table of assays may have."""

    analyte: Text | None = None
    """The element or oxide of each result."""
    value: Text | None = None
    """The result."""
    unit: Text | None = None
    """Its unit."""
    method: Text | None = None
    """Its method."""
    limit: Text | None = None
    """Its detection limit."""
    flag: Text | None = None
    """A mark such as `<`, in a column of its own."""


class GeochemColumns(ResultColumns):
    """Which column plays which part, where it has no usual name. A table with an analyte and a value is long."""

    medium: Names | None = None
    """What was sampled. Several columns are joined."""
    campaign: Names | None = None
    """The survey that took the sample, for levelling. Default: the file."""
    hole: Text | None = None
    """The drillhole, which counts once."""


class Quality(Settings):
    """A source's [quality control](geochemistry.md#quality-control). Columns with usual names are found."""

    type: Text | None = None
    """The column that marks standards, blanks and duplicates."""
    standard: Text | None = None
    """The column of standards' names."""
    sample: Text | None = None
    """The column of samples' names."""
    duplicate_of: Text | None = None
    """The column that names a duplicate's original."""
    batch: Text | None = None
    """The column of the laboratory's batches."""
    order: Text | None = None
    """The column of the order of analysis, as numbers or dates that begin with the year. Default: the rows' order."""
    certified: dict[Text, dict[Symbol, PositiveFloat]] = {}
    """Each standard's certified values, by element and in ppm."""
    tolerance: PositiveFloat = 0.2
    """How far a standard may be above its value, as a share of it. The same ratio holds beneath it."""
    max_failed: Share = 0.25
    """The largest share of an element's batches that may fail one kind of check."""


class ResultRows(Rows):
    """What every table of assays takes."""

    archive: str | None = None
    """A known archive, whose defaults to take. Default: the one whose headers these are. `none` turns that off."""
    prefix: Names = []
    """Prefixes of headers to ignore."""
    rename: dict[Text, Text] = {}
    """Corrections to headers."""
    elements: Names | None = None
    """Reads only these."""
    unit: Text | None = None
    """The unit of columns that state none. A unit is never guessed."""
    units: dict[Text, Text] = {}
    """Exceptions to `unit`, by formula or for `oxides`."""
    zeros: Literal["below", "missing"] | None = None
    """Whether zero is below detection or not analysed. Default: told from the major elements."""
    methods: Names = []
    """Methods to prefer, by part of their name."""


class Geochem(ResultRows):
    """Wide or long tables of assays. See [Geochemistry](geochemistry.md)."""

    kind: Literal["geochem"]
    columns: GeochemColumns = GeochemColumns()
    """Which column plays which part."""
    medium: Text | None = None
    """One medium for every row."""
    media: dict[Text, Text] = {}
    """A medium for each value of the medium's column."""
    holes: Literal["mean", "max"] = "mean"
    """A hole's value."""
    targeted: bool | None = None
    """Whether samples were taken on what was already known. Default: for `drill` and `rock`; Gossan asks about an
    unknown medium that looks like them."""
    exclusion: Metres = 2000
    """Metres within which a targeted sample is no evidence."""
    quality: Quality | None = None
    """Columns, certified values and limits for quality control."""
    level: bool = True
    """Levels campaigns and methods."""
    geology: str | None = None
    """A source of units, for levelling and for the background of anomalies."""
    pathfinders: dict[GroupName, Annotated[list[Symbol], Field(min_length=1)]] | None = None
    """Named groups of elements to score, in place of [the usual ones](geochemistry.md#anomalies)."""
    elevation: str | None = None
    """The source on which to trace [catchments](geochemistry.md#catchments), or `none`. Default: the project's one
    raster whose `quantity` is `elevation`."""
    snap: Metres | None = None
    """How far a sample may be moved to its stream, in metres. Default: two and a half cells."""
    radius: Metres | None = None
    """How far a sample informs the grid, in metres. Default: the distance within which nine samples in ten have 12
    neighbours."""
    gridding: Literal["idw", "kriging"] = "idw"
    """How samples become a layer."""
    derive: Names | None = None
    """[Derived layers](layers.md#geochemistry), in place of `components`."""
