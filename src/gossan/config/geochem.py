"""Settings of a geochemistry source. A known archive is a set of defaults for the same keys."""

from typing import Literal

from gossan.config.files import Metres, Names, Rows, Settings, Text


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
    level: bool = True
    """Levels campaigns and methods."""
    geology: str | None = None
    """A source of units, on which to level series that never meet."""
    radius: Metres | None = None
    """How far a sample informs the grid, in metres. Default: the distance within which nine samples in ten have 12
    neighbours."""
    gridding: Literal["idw", "kriging"] = "idw"
    """How samples become a layer."""
    derive: Names | None = None
    """[Derived layers](layers.md#geochemistry), in place of `components`."""
