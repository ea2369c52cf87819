"""Settings of each kind of source."""

from __future__ import annotations

import datetime
from typing import Annotated, Any, Literal, Self

from pydantic import Field, PlainSerializer, field_validator, model_validator

from gossan.config.core_scans import CoreScans
from gossan.config.drillholes import DrillholeTables
from gossan.config.files import File, GapCodes, Limits, Metres, Names, Rows, Settings, Text
from gossan.config.geochem import Geochem
from gossan.config.hole_summaries import HoleSummaries


class Derivable(Settings):
    derive: Names | None = None  # None stands for the defaults of the source's kind and quantity


class Measured(Derivable):
    """What rasters and surveys share."""

    quantity: str | None = None
    bands: dict[Text, Text] = {}
    continuation: Metres | None = None
    date: Annotated[datetime.date, PlainSerializer(str)] | None = None
    inclination: float | None = Field(None, ge=-90, le=90)
    declination: float | None = Field(None, ge=-360, le=360)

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
    kind: Literal["raster"]
    nodata: GapCodes | None = None
    categorical: bool = False
    variable: Names = []
    mosaic: bool = False
    level: bool = True
    feather: Metres | None = None
    gate: Limits = Limits()


class Survey(Measured, Rows):
    kind: Literal["survey"]
    column: Names = []
    line: str | None = None
    tie_lines: bool = False
    nodata: GapCodes | None = None
    radius: Metres | None = None


class Shapes(Derivable, Rows):
    reach: Metres | None = None
    step: Metres | None = None


class Lines(Shapes):
    kind: Literal["lines"]
    column: str | None = None


class Points(Shapes):
    kind: Literal["points"]


class Polygons(Shapes):
    kind: Literal["polygons"]
    column: str | None = None
    elsewhere: Literal["unmapped", "absent"] | None = None


class Formula(Derivable):
    kind: Literal["expression"]
    formula: Text
    units: Text | None = None
    evidence: bool = True
    gate: Limits = Limits()


Gridded = Raster | Survey | Lines | Points | Polygons | Geochem | HoleSummaries | Formula
DownHole = DrillholeTables | CoreScans
Source = Annotated[Gridded | DownHole, Field(discriminator="kind")]
