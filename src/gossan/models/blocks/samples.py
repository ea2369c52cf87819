"""Even composites down the holes, which are all that a block model learns from."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

UNLOGGED = -1


@dataclass(frozen=True)
class Samples:
    points: np.ndarray  # x, y, z and depth below the ground, in metres
    holes: np.ndarray  # numbers
    labels: np.ndarray  # positions in `rocks`, or UNLOGGED
    grades: np.ndarray  # ppm, with a column for each element; NaN where it was not assayed
    rocks: list[str]
    elements: list[str]

    def __len__(self) -> int:
        return len(self.points)

    @property
    def logged(self) -> np.ndarray:
        return self.labels != UNLOGGED

    def take(self, rows: np.ndarray) -> Self:
        return replace(self, **{name: getattr(self, name)[rows] for name in ("points", "holes", "labels", "grades")})
