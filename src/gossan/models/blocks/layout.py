"""Where the blocks are. Arrays over them run upwards in z, southwards in y and eastwards in x."""

import math
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from gossan.models.blocks.columns import PATCH_ROWS, Columns

VALUES_IN_A_CHUNK = 2**22
Triple = tuple[float, float, float]
Chunk = tuple[slice, slice]  # of y and of x, from top to bottom of the model


class Layout(NamedTuple):
    corner: Triple  # the least x, y and z
    size: Triple
    counts: tuple[int, int, int]  # along x, y and z

    @classmethod
    def covering(cls, low: ArrayLike, high: ArrayLike, size: ArrayLike) -> Self:
        """From `low`, in as many whole blocks as reach `high`."""
        low, size = np.asarray(low, float), np.asarray(size, float)
        counts = [max(math.ceil(count - 1e-6), 1) for count in (np.asarray(high) - low) / size]
        return cls(tuple(low.tolist()), tuple(size.tolist()), (counts[0], counts[1], counts[2]))

    @classmethod
    def around(cls, points: np.ndarray, size: ArrayLike) -> Self:
        """Corners fall on multiples of the size, so that blocks stay where they are as drilling goes on."""
        size = np.asarray(size, float)
        return cls.covering(points.min(axis=0) // size * size, points.max(axis=0), size)

    @property
    def blocks(self) -> int:
        return math.prod(self.counts)

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.counts[::-1]

    @property
    def volume(self) -> float:
        """Of one block, in cubic metres."""
        return math.prod(self.size)

    @property
    def extent(self) -> list[float]:
        return [*self.corner, *(low + n * step for low, step, n in zip(*self, strict=True))]

    @property
    def centres(self) -> dict[str, np.ndarray]:
        x, y, z = (low + step * (np.arange(n) + 0.5) for low, step, n in zip(*self, strict=True))
        return {"x": x, "y": y[::-1], "z": z}

    def holds(self, points: np.ndarray) -> np.ndarray:
        return np.all((points[:, :3] >= self.extent[:3]) & (points[:, :3] <= self.extent[3:]), axis=1)

    def chunk_side(self, rocks: int) -> int:
        """Columns along each side of a chunk, so that its memory is the same for any model."""
        side = math.isqrt(VALUES_IN_A_CHUNK // (self.counts[2] * max(rocks, 8)))
        return side // PATCH_ROWS * PATCH_ROWS or max(side, 1)

    def chunks(self, side: int) -> list[Chunk]:
        xs, ys = ([slice(at, min(at + side, n)) for at in range(0, n, side)] for n in self.counts[:2])
        return [(y, x) for y in ys for x in xs]

    def columns(self, chunk: Chunk, ground: np.ndarray) -> Columns:
        """A chunk's columns, row by row. `ground` is the elevation over the whole model, by y and x."""
        centres = self.centres
        x, y = np.meshgrid(centres["x"][chunk[1]], centres["y"][chunk[0]])
        tops = np.column_stack([x.ravel(), y.ravel(), ground[chunk].ravel()])
        return Columns(tops, float(centres["z"][0]), self.size[2], self.counts[2], x.shape[1])
