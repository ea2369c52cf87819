"""A project: its grid, its sources and its jobs."""

from __future__ import annotations

import json
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from gossan.config.files import GapCodes, Metres, Name, Rows, Settings, Text
from gossan.config.operations import Operations
from gossan.config.releasing import Releasing
from gossan.config.sources import Source


class AreaFile(Rows):
    nodata: GapCodes | None = None


class GridSettings(Settings):
    crs: str
    cell: Metres
    area: tuple[float, float, float, float] | AreaFile
    tile: int = Field(512, ge=32, le=2048, multiple_of=16)

    @field_validator("area", mode="before")
    @classmethod
    def _file_or_box(cls, area: Any) -> Any:
        if isinstance(area, str | dict):
            return AreaFile.model_validate(area if isinstance(area, dict) else {"path": area})
        numbers = isinstance(area, list) and len(area) == 4 and all(isinstance(n, int | float) for n in area)
        if not (numbers and -1e9 < area[0] < area[2] < 1e9 and -1e9 < area[1] < area[3] < 1e9):
            raise ValueError("is neither a file nor a box. Give a path, or [xmin, ymin, xmax, ymax]")
        return area


class Deposits(Rows):
    size: str | None = None
    name: str | None = None


class Regions(Rows):
    column: str


class Model(BaseModel):
    """A model's name, beside settings that the model itself checks."""

    model_config = ConfigDict(frozen=True, extra="allow")
    name: str = "auto"

    @model_validator(mode="before")
    @classmethod
    def _name_alone(cls, data: Any) -> Any:
        return {"name": data} if isinstance(data, str) else data


class Prospectivity(Settings):
    deposits: Deposits | None = None
    barren: Rows | None = None
    background: Literal["unlabelled", "barren"] = "unlabelled"
    model: Model = Model()
    always_replace: bool = False
    block: Metres | None = None
    products: list[Literal["score", "report"]] = Field(["score", "report"], min_length=1)

    @model_validator(mode="after")
    def _has_negatives(self) -> Self:
        if self.background == "barren" and not self.barren:
            raise ValueError("asks for a barren background but has no 'barren'. Name the barren sites")
        return self


class Targets(Settings):
    top: float = Field(default=0.02, ge=0.001, le=0.1)  # share of the area
    min_cells: int = Field(default=4, ge=1)
    count: int = Field(default=50, ge=1, le=500)
    beside: Metres | None = None
    exclude: dict[Name, Rows] = {}


class Project(Operations):
    name: Text
    description: Text = ""
    output: str = "out"
    grid: GridSettings | None = None
    releases: Releasing = Releasing()
    regions: Regions | None = None
    sources: dict[Name, Source] = {}
    prospectivity: dict[Name, Prospectivity] = {}
    targets: Targets = Targets()

    @property
    def confidential(self) -> set[str]:
        return {name for name, source in self.sources.items() if getattr(source, "confidential", False)}

    def recipe(self) -> dict[str, Any]:
        """The settings that decide what a release holds, which its manifest records."""
        return json.loads(
            self.model_dump_json(exclude={"output", "releases", *Operations.model_fields}, exclude_none=True)
        )

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if self.prospectivity and not self.sources:
            raise ValueError("has a job but no evidence. Add 'sources'")
        if self.sources and not self.grid:
            raise ValueError("has sources but no 'grid'. Add one, with 'crs', 'cell' and 'area'")
        sites = [sites for job in self.prospectivity.values() for sites in (job.deposits, job.barren)]
        outlines = [self.regions, self.grid and self.grid.area, *self.targets.exclude.values()]
        if any(getattr(file, "confidential", False) for file in [*sites, *outlines]):
            raise ValueError(
                "marks sites or an outline as confidential, but every map shows them. Only a source can be"
            )
        for names in (self.sources, self.prospectivity):
            if len({name.casefold() for name in names}) < len(names):
                raise ValueError("has names that differ only in letter case. Rename one")
        return self
