"""Settings of each kind of source."""

from __future__ import annotations

from typing import Annotated, Literal

from pydantic import Field

from gossan.config.files import File, GapCodes, Limits, Metres, Names, Rows
from gossan.config.geochem import Geochem


class Raster(File):
    kind: Literal["raster"]
    nodata: GapCodes | None = None
    categorical: bool = False
    quantity: str | None = None
    variable: Names = []
    mosaic: bool = False
    level: bool = True
    feather: Metres | None = None
    gate: Limits = Limits()


class Survey(Rows):
    kind: Literal["survey"]
    column: Names = []
    line: str | None = None
    tie_lines: bool = False
    nodata: GapCodes | None = None
    quantity: str | None = None
    radius: Metres | None = None


class Shapes(Rows):
    reach: Metres | None = None


class Lines(Shapes):
    kind: Literal["lines"]


class Points(Shapes):
    kind: Literal["points"]


class Polygons(Shapes):
    kind: Literal["polygons"]
    column: str | None = None
    elsewhere: Literal["unmapped", "absent"] | None = None


Source = Annotated[Raster | Survey | Lines | Points | Polygons | Geochem, Field(discriminator="kind")]
