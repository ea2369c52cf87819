"""What the stages of one run share."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from gossan.config.project import Project
from gossan.errors import GateError
from gossan.grid import Grid, Window
from gossan.stages.inputs import Inputs
from gossan.store.arrays import Arrays
from gossan.store.cache import Cache
from gossan.store.engine import Engine
from gossan.store.releases import Release
from gossan.validations.gates import Gate

AREA = "area.zarr/area"


@dataclass
class Build:
    project: Project
    inputs: Inputs
    cache: Cache
    engine: Engine
    frozen: Release | None  # the release whose fits and models still stand
    announce: Callable[[Gate], None]
    gates: list[Gate] = field(default_factory=list)
    quarantines: list[Path] = field(default_factory=list)

    @property
    def arrays(self) -> Arrays:
        return self.engine.arrays

    @property
    def grid(self) -> Grid:
        return self.arrays.grid

    @property
    def staging(self) -> Path:
        return self.arrays.root

    @property
    def tiles(self) -> list[Window]:
        """The tiles that hold some of the area. The others cost nothing."""
        return [tile for tile in self.grid.tiles() if self.engine.summary(AREA, tile).valid]

    @property
    def area_cells(self) -> int:
        return self.engine.summary(AREA).valid

    @property
    def ground(self) -> list[Any]:
        """The grid and the area, for the fingerprint of anything that depends on them."""
        return [self.grid, self.engine.digests(AREA)]

    def require(self, gate: Gate) -> None:
        self.gates.append(gate)
        self.announce(gate)
        if not gate.passed:
            raise GateError(gate.complaint)

    def kept(self, section: str, name: str, basis: str) -> dict[str, Any] | None:
        """The last release's record of a source or a job, if it was fitted on the same basis."""
        record = self.frozen.manifest[section].get(name) if self.frozen else None
        return record if record and record["basis"] == basis else None
