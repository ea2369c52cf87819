"""What the stages of one run share."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from gossan.config.project import Project
from gossan.errors import GateError
from gossan.grid import Grid, Window
from gossan.stages.inputs import Inputs
from gossan.stages.previous import Previous
from gossan.store.arrays import Arrays
from gossan.store.cache import Cache
from gossan.store.engine import Engine
from gossan.validations.gates import Gate

AREA = "area.zarr/area"


@dataclass
class Build:
    file: Path
    project: Project
    inputs: Inputs
    cache: Cache
    engine: Engine
    previous: Previous | None
    retrain: bool
    announce: Callable[[Gate], None]
    gates: list[Gate] = field(default_factory=list)
    quarantines: list[Path] = field(default_factory=list)
    readings: dict[str, Path] = field(default_factory=dict)  # what was read of each down-hole source
    confidential: set[str] = field(default_factory=set)  # sources, and those computed from them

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
    def checkpoints(self) -> Path:
        return self.cache.root.with_name("checkpoints")

    @cached_property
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

    @property
    def comparable(self) -> Previous | None:
        """The last release, if it has the same cells."""
        if not self.previous or self.previous.arrays.grid != self.grid:
            return None
        published = [self.previous.digest(AREA, tile) for tile in self.grid.tiles()]
        return self.previous if published == self.engine.digests(AREA) else None

    def note(self, gate: Gate) -> Gate:
        """Record and announce a gate's result, without the values that it quotes from a confidential source."""
        self.gates.append(gate)
        self.announce(shown := self.public(gate))
        return shown

    def public(self, gate: Gate) -> Gate:
        return gate.without_values() if gate.subject in self.confidential and gate.edge != "drift" else gate

    def require(self, gate: Gate) -> None:
        if not (shown := self.note(gate)).passed:
            raise GateError(shown.complaint)

    def kept(self, section: str, name: str, basis: str) -> dict[str, Any] | None:
        """The last release's record of a source or a job, if it was fitted on the same basis."""
        record = self.previous.record(section, name) if self.previous and not self.retrain else None
        return record if record and record["basis"] == basis else None
