"""Summarise maps a tile at a time. Results are cached, so that an update reads only the tiles that it changed."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from gossan.grid import Window
from gossan.jobs.protocol import Job

TileResults = dict[str, np.ndarray]


class Thinning(NamedTuple):
    """Every `stride`th cell of a grid, along both axes."""

    whole: Window
    stride: int

    @classmethod
    def to(cls, pixels: int, whole: Window) -> Self:
        return cls(whole, -(-max(whole.shape) // pixels))

    def blank(self, *planes: int) -> np.ndarray:
        return np.full([*planes, *(-(-side // self.stride) for side in self.whole.shape)], np.nan, np.float32)

    def of(self, tile: Window, values: np.ndarray) -> np.ndarray:
        return values[-tile.top % self.stride :: self.stride, -tile.left % self.stride :: self.stride]

    def place(self, tile: Window, thinned: np.ndarray, into: np.ndarray) -> None:
        window = Window(-(-tile.top // self.stride), -(-tile.left // self.stride), *thinned.shape[-2:])
        into[..., *window.within(self.whole)] = thinned


def by_tile(
    job: Job, label: str, inputs: Mapping[Window, object], compute: Callable[[Window], TileResults]
) -> dict[Window, TileResults]:
    """`compute` of each tile in `inputs`, which holds all that the tile's results depend on."""
    keys = {tile: [label, job.grid, tile, own] for tile, own in inputs.items()}
    folders = {tile: found for tile, key in keys.items() if (found := job.cache.find(key))}

    def keep(made: tuple[Window, TileResults]) -> None:
        folders[made[0]] = job.cache.folder(keys[made[0]], partial(_save, made[1]))

    task = partial(_computed, compute)
    job.workers.run(label, [(task, tile) for tile in keys if tile not in folders], keep)
    return {tile: _load(folders[tile]) for tile in keys}


def _computed(compute: Callable[[Window], TileResults], tile: Window) -> tuple[Window, TileResults]:
    return tile, compute(tile)


def _save(results: TileResults, folder: Path) -> None:
    """As one record, which reads several times faster than an archive of small arrays."""
    layout = [(name, values.dtype, values.shape) for name, values in results.items()]
    np.save(folder / "results.npy", np.array(tuple(results.values()), layout))


def _load(folder: Path) -> TileResults:
    record = np.load(folder / "results.npy")
    return {name: record[name] for name in record.dtype.names}
