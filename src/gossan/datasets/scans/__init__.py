"""Mineral abundances down drillholes, from hyperspectral scans or any other measurement."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from gossan.store.fingerprints import fingerprint


@dataclass(frozen=True, eq=False)
class Scans:
    """One-metre intervals, sorted by hole and depth. A metre that no sensor read has no row."""

    holes: list[str]
    starts: np.ndarray  # hole n has the rows from starts[n] up to starts[n + 1]
    depth_from: np.ndarray
    minerals: list[str]
    sensors: list[str]  # one for each mineral, since two sensors can see the same one
    abundance: np.ndarray  # (interval, mineral) fractions; NaN where the mineral's sensor has no reading

    @property
    def hole_numbers(self) -> np.ndarray:
        """Each interval's position in `holes`."""
        return np.repeat(np.arange(len(self.holes)), np.diff(self.starts))

    @cached_property
    def digests(self) -> list[str]:
        """Each hole's content. A mineral or a sensor that only other holes have does not change it."""
        return [self._digest(slice(*rows)) for rows in pairwise(self.starts)]

    def _digest(self, rows: slice) -> str:
        values = self.abundance[rows]
        found = np.flatnonzero(np.fmax.reduce(values, initial=0) > 0)
        read = {sensor: ~np.isnan(values[:, self.sensors.index(sensor)]) for sensor in set(self.sensors)}
        return fingerprint(
            self.depth_from[rows],
            {sensor: metres for sensor, metres in read.items() if metres.any()},
            [(self.sensors[n], self.minerals[n]) for n in found],
            values[:, found],
        )
