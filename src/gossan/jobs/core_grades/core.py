"""Scanned metres joined to their drillholes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from gossan.datasets.drillholes import Drillholes
from gossan.datasets.scans import Scans
from gossan.errors import listing
from gossan.features.downhole import zones
from gossan.features.intervals import PER_METRE, Intervals, along, covering
from gossan.store.fingerprints import fingerprint

Mineral = tuple[str, str]  # its sensor and its name


@dataclass(frozen=True, eq=False)
class Core:
    """Metres sorted by hole and depth. Where two scans of one hole overlap, the first by name serves."""

    drillholes: Drillholes
    scans: Scans
    matches: list[str | None]  # each scan's collar
    holes: list[str]
    hole: np.ndarray  # each metre's place in `holes`
    rows: np.ndarray  # each metre's row of the scans

    @classmethod
    def join(cls, drillholes: Drillholes, scans: Scans) -> Core:
        matches = drillholes.match(scans.holes)
        holes = sorted(set(filter(None, matches)))
        numbers: dict[str | None, int] = {name: n for n, name in enumerate(holes)}
        hole = np.array([numbers.get(name, -1) for name in matches])[scans.hole_numbers]
        rows = np.flatnonzero(hole >= 0)
        rows = rows[np.unique(along(hole[rows], scans.depth_from[rows]), return_index=True)[1]]
        return cls(drillholes, scans, matches, holes, hole[rows], rows)

    @cached_property
    def depth_from(self) -> np.ndarray:
        return self.scans.depth_from[self.rows].astype(float)

    @cached_property
    def position(self) -> np.ndarray:
        return along(self.hole, self.depth_from)

    @cached_property
    def names(self) -> pl.Series:
        return pl.Series("hole", self.holes, pl.String).gather(self.hole)

    @cached_property
    def places(self) -> np.ndarray:
        """The x, y and z of each metre's middle."""
        return self.drillholes.locate(self.names, self.depth_from + 0.5)

    @cached_property
    def collars(self) -> np.ndarray:
        return self.drillholes.collars.select("x", "y").to_numpy()[self.drillholes.rows(self.holes)]

    @property
    def unmatched(self) -> list[str]:
        return [scan for scan, collar in zip(self.scans.holes, self.matches, strict=True) if collar is None]

    @property
    def summary(self) -> dict[str, Any]:
        scanned, collars = listing(self.scans.holes, 3), listing(self.drillholes.collars["hole"], 3)
        return {"matched": len(self.holes), "scanned": scanned, "collars": collars}

    @cached_property
    def digests(self) -> dict[str, str]:
        """Of each hole's scans."""
        found: dict[str | None, list[str]] = {}
        for collar, digest in zip(self.matches, self.scans.digests, strict=True):
            found.setdefault(collar, []).append(digest)
        return {name: fingerprint(found[name]) for name in self.holes}

    @cached_property
    def minerals(self) -> list[Mineral]:
        return list(zip(self.scans.sensors, self.scans.minerals, strict=True))

    def grades(self, element: str) -> np.ndarray:
        """In ppm: the element's assay that covers most of each metre, or NaN."""
        assays, sampled, bins = self._sampled
        values, grades = self.drillholes.assays[element].to_numpy(), np.full(len(self.rows), np.nan)
        known = np.flatnonzero(~np.isnan(values))
        grades[sampled] = np.append(values[known], np.nan)[covering(assays.take(known), bins)]
        return grades

    @cached_property
    def _sampled(self) -> tuple[Intervals, np.ndarray, Intervals]:
        """All assays, and the rows and intervals of the metres that any of them touches."""
        table, collar = self.drillholes.assays, self.drillholes.rows
        assays = Intervals.of(collar(table["hole"]), table["depth_from"], table["depth_to"])
        tops = along(collar(self.holes)[self.hole], self.depth_from)
        sampled = np.flatnonzero(covering(assays, Intervals(tops, tops + PER_METRE)) >= 0)
        return assays, sampled, Intervals(tops[sampled], tops[sampled] + PER_METRE)

    def abundance(self, rows: np.ndarray, minerals: Sequence[Mineral]) -> np.ndarray:
        """Some metres' fractions of these minerals."""
        columns = [self.minerals.index(each) for each in minerals]
        return self.scans.abundance[self.rows[rows]].take(columns, axis=1)

    def zones(self, rows: np.ndarray, minerals: Sequence[Mineral]) -> np.ndarray:
        """What the models read of some metres."""
        whole = np.flatnonzero(np.isin(self.hole, self.hole[rows]))
        return zones(self.abundance(whole, minerals), self.position[whole], np.searchsorted(whole, rows))
