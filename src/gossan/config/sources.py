"""Settings of each kind of source."""

from __future__ import annotations

import datetime
from typing import Annotated, Any, Literal, Self

from pydantic import Field, PlainSerializer, field_validator, model_validator

from gossan.config.drillholes import CoreScans, DrillholeTables, HoleSummaries
from gossan.config.files import File, GapCodes, Limits, Marked, Metres, Names, Rows, Settings, Text
from gossan.config.geochem import Geochem


class Derivable(Settings):
    derive: Names | None = None
    """[Derived layers](layers.md), in place of the defaults of its kind and quantity. `default` stands for those."""


class Measured(Derivable):
    """What rasters and surveys share."""

    quantity: str | None = None
    """What is measured, such as `magnetic` or `gravity`, which selects the derived layers."""
    bands: dict[Text, Text] = {}
    """Which band is which, for ratios: `{K: 1, Th: 2, U: 3}`."""
    continuation: Metres | None = None
    """Metres for `upward` and `residual`. Default: 10 cells or pixels, whichever are larger."""
    date: Annotated[datetime.date, PlainSerializer(str)] | None = None
    """A magnetic survey's date or year, from 1900 to 2029, for the field's direction from IGRF-14. Gossan asks
    for it [where it matters](layers.md#potential-fields)."""
    inclination: float | None = Field(None, ge=-90, le=90)
    """The field's degrees down from horizontal, in place of IGRF's."""
    declination: float | None = Field(None, ge=-360, le=360)
    """Its degrees east of true north. Give both or neither."""

    @field_validator("date", mode="before")
    @classmethod
    def _middle_of_a_year(cls, date: Any) -> Any:
        return f"{date}-07-01" if str(date).isdigit() else date

    @model_validator(mode="after")
    def _one_direction(self) -> Self:
        if (self.inclination is None) != (self.declination is None):
            raise ValueError("has half of the field's direction. Give both 'inclination' and 'declination'")
        if (self.date or self.inclination is not None) and self.quantity != "magnetic":
            raise ValueError("has a 'date' or 'inclination' that nothing uses. They need 'quantity: magnetic'")
        return self


class Raster(Measured, File):
    """Grids and images. See [Geophysics](geophysics.md#rasters)."""

    kind: Literal["raster"]
    nodata: GapCodes | None = None
    """More gap codes, as stored, before any unpacking. `[]` turns off the search for undeclared codes and zero fill."""
    scale: float | None = Field(None, allow_inf_nan=False)
    """What stored values are multiplied by. Default: the file's own, or 1."""
    offset: float | None = Field(None, allow_inf_nan=False)
    """What is then added. Default: the file's own, or 0."""
    categorical: bool = False
    """The values are classes. An attribute table gives their names."""
    classes: dict[int, Text] | None = None
    """Their names by value, for a file that has no such table: `{1: basalt, 2: granite}`."""
    units: Text | None = None
    """The units of its values, in place of the file's own. They are shown, and convert nothing."""
    variable: Names = []
    """Variables of a netCDF file or Zarr store; in other formats, bands by description or number. Default: all."""
    mosaic: bool = False
    """Joins a glob's files into one layer for each band."""
    level: bool | None = None
    """Removes constant shifts between a mosaic's surveys. Default: only for `magnetic` and `magnetic_rtp`, since other
    quantities are calibrated."""
    feather: Metres | None = None
    """Metres over which a survey fades in from its edge, up to 256 cells. Default: 8 cells."""
    gate: Limits = Limits()
    """Limits for its gates."""

    @model_validator(mode="after")
    def _named_once(self) -> Self:
        if self.classes and not self.categorical:
            raise ValueError("names 'classes' but is not categorical. Add 'categorical: true'")
        if self.classes and len(set(self.classes.values())) < len(self.classes):
            raise ValueError("gives two 'classes' one name. Name each differently")
        return self

    @property
    def levelled(self) -> bool:
        wanted = self.quantity in ("magnetic", "magnetic_rtp") if self.level is None else self.level
        return wanted and not self.categorical


class Survey(Measured, Rows):
    """Flight lines and stations. See [Geophysics](geophysics.md#flight-lines-and-stations)."""

    kind: Literal["survey"]
    column: Names = []
    """The columns to grid, unless there is only one measurement. Coordinates, heights, times and line numbers are never
    the default."""
    line: str | None = None
    """The column that names each line, if it has no usual name."""
    tie_lines: bool = False
    """Grids tie lines too."""
    nodata: GapCodes | None = None
    """As for rasters, though zero is always a reading."""
    radius: Metres | None = None
    """Metres from the readings within which cells get a value, up to 1,000 cells. Default: from the spacing."""


class VectorRows(Derivable, Rows):
    reach: Metres | None = None
    """Metres at which distances are capped. Default: 200 cells."""
    step: Metres | None = None
    """Metres between the rings of `stepped_distance`. Default: 5 cells."""


class Lines(VectorRows):
    """Faults, dykes and other lines. See [Layers](layers.md#geology)."""

    kind: Literal["lines"]
    column: str | None = None
    """The column of types, each of which gets a distance of its own."""


class Points(VectorRows):
    """Points that are evidence. See [Layers](layers.md#geology)."""

    kind: Literal["points"]


class Polygons(VectorRows):
    """A map of units, or outlines of bodies. See [Layers](layers.md#geology)."""

    kind: Literal["polygons"]
    column: str | None = None
    """The column of units. Without it, the polygons are bodies."""
    value: str | None = None
    """A column of numbers, such as an expert's weights, to make the one layer `<source>_value` instead."""
    elsewhere: Literal["unmapped", "absent"] | None = None
    """Whether ground outside the units is a gap or a class. Default: `unmapped` if they fill most of their outline.
    With `value`, `absent` ground is 0."""

    @model_validator(mode="after")
    def _one_column(self) -> Self:
        if self.column and self.value:
            raise ValueError("has both 'column' and 'value'. Make a source for each")
        return self


class Formula(Derivable):
    """A layer computed from others. See [Layers](layers.md#expressions)."""

    kind: Literal["expression"]
    confidential: Marked = False
    """[Withholds it](releases.md#confidential-sources), and whatever would show it."""
    formula: Text
    """Up to 2,000 characters, over any layers, derived ones and other expressions included, in any order."""
    units: Text | None = None
    """For the cube's attributes."""
    evidence: bool = True
    """`false` publishes the layer and keeps it from models."""
    gate: Limits = Limits()
    """Limits for its gates."""


Gridded = Raster | Survey | Lines | Points | Polygons | Geochem | HoleSummaries | Formula
DownHole = DrillholeTables | CoreScans
Source = Annotated[Gridded | DownHole, Field(discriminator="kind")]
