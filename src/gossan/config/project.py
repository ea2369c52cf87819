"""A project: its grid, its sources and its jobs."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any, Self

from pydantic import Field, field_validator, model_validator

from gossan.config.block_models import BlockModel
from gossan.config.core_grades import CoreGrades
from gossan.config.deposit_types import DepositTypes
from gossan.config.files import GapCodes, Metres, Name, Rows, Settings, Text, files_in, within
from gossan.config.operations import Operations
from gossan.config.prospectivity import Prospectivity, Targets
from gossan.config.releasing import Releasing
from gossan.config.sources import DownHole, Gridded, Source
from gossan.errors import suggestion


class AreaFile(Rows):
    """Polygons, or a raster whose valid cells are the area."""

    nodata: GapCodes | None = None
    """A raster's codes for what lies outside."""


class GridSettings(Settings):
    """See [The project file](project-file.md#the-grid)."""

    crs: str
    """A projected CRS in metres."""
    cell: Metres
    """The side of a cell, in metres."""
    area: tuple[float, float, float, float] | AreaFile
    """A path, a file with keys, or `[xmin, ymin, xmax, ymax]`."""
    tile: int = Field(512, ge=32, le=2048, multiple_of=16)
    """Cells along a tile and a Zarr chunk: a multiple of 16. It changes no value."""

    @field_validator("area", mode="before")
    @classmethod
    def _file_or_box(cls, area: Any) -> Any:
        if isinstance(area, str | dict):
            return AreaFile.model_validate(area if isinstance(area, dict) else {"path": area})
        numbers = isinstance(area, list) and len(area) == 4 and all(isinstance(n, int | float) for n in area)
        if not (numbers and -1e9 < area[0] < area[2] < 1e9 and -1e9 < area[1] < area[3] < 1e9):
            raise ValueError("is neither a file nor a box. Give a path, or [xmin, ymin, xmax, ymax]")
        return area


class Regions(Rows):
    """Named polygons, for [regional runs](updates.md#regional-runs)."""

    column: str
    """The column of names."""


class Project(Operations):
    """Only `name` is always required."""

    name: Text
    """The title of the project's pages."""
    description: Text = ""
    """A line shown beneath that title."""
    output: str = "out"
    """The folder to publish to."""
    grid: GridSettings | None = None
    """The cells of the cube and the maps. Drillholes, core scans and the jobs on them need none."""
    releases: Releasing = Releasing()
    """When releases are held, and how long they are kept."""
    regions: Regions | None = None
    """The regions that a run can be confined to."""
    sources: dict[Name, Source] = {}
    """Archives by name, each with a `kind`."""
    prospectivity: dict[Name, Prospectivity] = {}
    """Jobs by name that [map where deposits are likely](models.md)."""
    targets: Targets = Targets()
    """How those jobs' targets are drawn."""
    core_grades: dict[Name, CoreGrades] = {}
    """Jobs by name that [predict grades along scanned core](core-grades.md)."""
    block_models: dict[Name, BlockModel] = {}
    """Jobs by name that [model rock types between holes](block-models.md)."""
    deposit_types: dict[Name, DepositTypes] = {}
    """Jobs by name that [classify occurrences](deposit-types.md)."""

    @property
    def gridded(self) -> dict[str, Gridded]:
        """The sources that become layers of the cube."""
        return {name: source for name, source in self.sources.items() if not isinstance(source, DownHole)}

    @property
    def down_hole(self) -> dict[str, DownHole]:
        """Drillholes come first, since scans are matched to them."""
        found = {name: source for name, source in self.sources.items() if isinstance(source, DownHole)}
        return dict(sorted(found.items(), key=lambda named: named[1].kind != "drillholes"))

    @property
    def jobs(self) -> dict[str, dict[str, Any]]:
        """Jobs' settings by kind and name, with each kind after those whose results it can use."""
        return {kind: getattr(self, kind) for kind in ("deposit_types", "core_grades", "block_models", "prospectivity")}

    @property
    def jobs_on_grid(self) -> list[str]:
        """As `kind/name`, those that read the cube."""
        return [f"prospectivity/{name}" for name in self.prospectivity]

    @property
    def jobs_off_grid(self) -> list[str]:
        """The others, whose results the cube may hold."""
        return [f"{kind}/{name}" for kind, names in self.jobs.items() if kind != "prospectivity" for name in names]

    @property
    def subjects(self) -> list[str]:
        """The names of the sources and the jobs."""
        return [*self.sources, *self.jobs_off_grid, *self.jobs_on_grid]

    def settings_of(self, subject: str) -> Settings:
        kind, is_job, name = subject.partition("/")
        return self.jobs[kind][name] if is_job else self.sources[subject]

    def needs(self, subject: str) -> list[str]:
        """The other sources and jobs whose results this one reads, and those that they read in turn."""
        found = [subject]
        for each in found:
            if each == subject or each in self.gridded:
                found += [other for other in dict.fromkeys(self._named_by(each)) if other not in found]
        return found[1:]

    def _named_by(self, subject: str) -> Iterator[str]:
        settings = self.settings_of(subject)
        for section, name, _ in (each for part in within(settings) for each in part.references()):
            yield name if section == "sources" else f"{section}/{name}"
        if subject in self.gridded:
            # Layers' names begin with their source's, so only these sources' layers could share a name with its own.
            stems = {name: f"{name.casefold()}_" for name, each in self.gridded.items() if each.kind != "expression"}
            own = f"{subject.casefold()}_"
            yield from (name for name, stem in stems.items() if stem.startswith(own) or own.startswith(stem))
            yield from stems.keys() & {getattr(settings, "geology", None)}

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
        if self.prospectivity and not self.gridded:
            raise ValueError("has a prospectivity job but no evidence. Add 'sources' that can be gridded")
        if self.gridded and not self.grid:
            raise ValueError("has sources but no 'grid'. Add one, with 'crs', 'cell' and 'area'")
        shown = files_in([self.jobs, self.down_hole, self.regions, self.grid, self.targets])
        if any(file.confidential for file in shown):
            raise ValueError(
                "marks sites, holes or an outline as confidential, but the products show them. "
                "Only a source that is gridded can be"
            )
        for names in (self.sources, *self.jobs.values()):
            if len({name.casefold() for name in names}) < len(names):
                raise ValueError("has names that differ only in letter case. Rename one")
        return self

    @model_validator(mode="after")
    def _references(self) -> Self:
        for section, name, kind in (each for part in within(self) for each in part.references()):
            known = [key for key, each in getattr(self, section).items() if not kind or each.kind == kind]
            if name not in known:
                what = f"{kind} source" if kind else f"{section} job"
                raise ValueError(f"has no {what} called '{name}'. {suggestion(name, known) if known else 'Add it'}")
        return self
