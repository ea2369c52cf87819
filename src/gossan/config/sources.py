"""Settings of each kind of source."""

from __future__ import annotations

from typing import Annotated, Literal

from pydantic import Field

from gossan.config.files import File, GapCodes, Limits, Metres, Rows
from gossan.config.geochem import Geochem


class Raster(File):
    kind: Literal["raster"]
    nodata: GapCodes | None = None
    categorical: bool = False
    quantity: str | None = None
    gate: Limits = Limits()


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


Source = Annotated[Raster | Lines | Points | Polygons | Geochem, Field(discriminator="kind")]
