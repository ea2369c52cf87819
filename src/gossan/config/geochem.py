"""Settings of a geochemistry source. A known archive is a set of defaults for the same keys."""

import re
from typing import Literal

from pydantic import PositiveFloat, field_validator

from gossan.config.files import Metres, Names, Rows, Settings, Share, Text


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
    certified: dict[Text, dict[Text, PositiveFloat]] = {}
    """Each standard's certified values, by element and in ppm."""
    tolerance: PositiveFloat = 0.2
    """How far a standard may be above its value, as a share of it. The same ratio holds beneath it."""
    max_failed: Share = 0.25
    """The largest share of an element's batches that may fail one kind of check."""

    @field_validator("certified")
    @classmethod
    def _of_elements(cls, certified: dict[str, dict[str, float]]) -> dict[str, dict[str, float]]:
        for name in (name for values in certified.values() for name in values):
            _symbol(name)
        return certified


def _symbol(name: str) -> str:
    if not re.fullmatch("[A-Z][a-z]?", name):
        raise ValueError(f"has '{name}', which is not an element's symbol. Write them like Au and Cu")
    return name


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
    """A source of units, on which to level series that never meet."""
    radius: Metres | None = None
    """How far a sample informs the grid, in metres. Default: the distance within which nine samples in ten have 12
    neighbours."""
    gridding: Literal["idw", "kriging"] = "idw"
    """How samples become a layer."""
    derive: Names | None = None
    """[Derived layers](layers.md#geochemistry), in place of `components`."""
