"""Small results of each tile, kept between runs, so that an update reads only the tiles that it changed."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

import numpy as np

from gossan.grid import Window
from gossan.jobs.protocol import Job

Results = dict[str, np.ndarray]


def by_tile(
    job: Job, label: str, inputs: Mapping[Window, object], compute: Callable[[Window], Results]
) -> dict[Window, Results]:
    """`compute` of each tile in `inputs`, which holds all that the tile's results depend on."""
    keys = {tile: [label, job.grid, tile, own] for tile, own in inputs.items()}
    folders = {tile: found for tile, key in keys.items() if (found := job.cache.find(key))}

    def keep(made: tuple[Window, Results]) -> None:
        folders[made[0]] = job.cache.folder(keys[made[0]], partial(_save, made[1]))

    task = partial(_computed, compute)
    job.workers.run(label, [(task, tile) for tile in keys if tile not in folders], keep)
    return {tile: _load(folders[tile]) for tile in keys}


def _computed(compute: Callable[[Window], Results], tile: Window) -> tuple[Window, Results]:
    return tile, compute(tile)


def _save(results: Results, folder: Path) -> None:
    """As one record, which reads several times faster than an archive of small arrays."""
    layout = [(name, values.dtype, values.shape) for name, values in results.items()]
    np.save(folder / "results.npy", np.array(tuple(results.values()), layout))


def _load(folder: Path) -> Results:
    record = np.load(folder / "results.npy")
    return {name: record[name] for name in record.dtype.names}
