"""The gridded arrays under a release's folder, read and written a tile at a time.

An array is named by its path in the release, such as `cube.zarr/faults_distance`. A tile is one
chunk of it, so no two writers ever share a file. A stack of arrays is one variable, whose planes are named by `plane`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numcodecs import Blosc, blosc

from gossan.errors import as_input_error
from gossan.grid import Grid, Window

blosc.use_threads = False  # its threads write blocks in any order, and equal tiles must be equal bytes
# A tile reads its eight neighbours too. LZ4 decodes them three times as fast as Zstandard, in a tenth more space.
CODEC = Blosc("lz4", clevel=5, shuffle=Blosc.SHUFFLE)


def plane(stack: str, number: int) -> str:
    return f"{stack}:{number}"


@dataclass(frozen=True)
class Arrays:
    root: Path
    grid: Grid
    annex: Path | None = None  # holds any arrays that were withheld from `root`

    def chunk(self, array: str, tile: Window) -> str:
        folder, _, number = array.partition(":")
        return f"{folder}/{number and f'{number}.'}{tile.top // self.grid.tile}.{tile.left // self.grid.tile}"

    def tile_of(self, chunk: str) -> Window:
        row, column = map(int, chunk.rpartition("/")[2].split(".")[-2:])
        side = self.grid.tile
        return Window(row * side, column * side, side, side).overlap(self.grid.whole)

    def folder(self, array: str) -> Path:
        return self.root / array.partition(":")[0]

    def encode(self, values: np.ndarray) -> bytes:
        chunk = np.full((self.grid.tile, self.grid.tile), np.nan, "<f4")
        chunk[: values.shape[0], : values.shape[1]] = values
        return CODEC.encode(chunk)

    def read(self, array: str, window: Window) -> np.ndarray:
        """Any window of an array, with NaN where it has nothing and beyond the grid."""
        values = np.full(window.shape, np.nan, np.float32)
        root = self.annex if self.annex and (self.annex / array).exists() else self.root
        chunk = np.empty((self.grid.tile, self.grid.tile), "<f4")
        for tile in self.grid.tiles(window):
            if (file := root / self.chunk(array, tile)).exists():
                with as_input_error(file, "It is damaged: run again with --retrain.", RuntimeError, ValueError):
                    CODEC.decode(file.read_bytes(), chunk)
                part = tile.overlap(window)
                values[part.within(window)] = chunk[part.within(tile)]
        return values

    def sample(self, array: str, cells: np.ndarray) -> np.ndarray:
        """An array's values at numbered cells."""
        values = np.empty(len(cells), np.float32)
        for tile, which in self.grid.by_tile(cells).items():
            values[which] = self.read(array, tile)[self.grid.local(cells[which], tile)]
        return values

    def describe(
        self,
        store: str,
        variables: Mapping[str, Mapping[str, Any]],
        stacked: Mapping[str, tuple[str, Sequence[str]]] | None = None,
        **attributes: Any,
    ) -> None:
        """Write the metadata that makes a store's chunks a dataset for xarray and GDAL.

        `stacked` gives the variables that are stacks, each with its dimension and its planes' labels.
        It is written after the chunks, so a store that a crash left unfinished does not open at all.
        """
        import dask.array
        import pyproj
        import xarray as xr

        grid, crs = self.grid, pyproj.CRS(self.grid.crs)
        x, y = grid.coordinates(np.arange(grid.width) + 0.5, np.arange(grid.height) + 0.5)
        a, b, c, d, e, f = grid.transform
        coordinates: dict[str, Any] = {
            "x": ("x", x, {"standard_name": "projection_x_coordinate", "units": "m", "axis": "X"}),
            "y": ("y", y, {"standard_name": "projection_y_coordinate", "units": "m", "axis": "Y"}),
            "spatial_ref": ((), 0, crs.to_cf() | {"GeoTransform": f"{c} {a} {b} {f} {d} {e}"}),
        }
        unwritten = dask.array.empty(grid.whole.shape, dtype="<f4", chunks=-1)
        located = {"grid_mapping": "spatial_ref", "_CRS": {"wkt": crs.to_wkt()}}
        layers: dict[str, Any] = {name: (("y", "x"), unwritten, {**own, **located}) for name, own in variables.items()}
        chunked = {"chunks": (grid.tile, grid.tile), "compressors": CODEC, "_FillValue": np.nan}
        encoding = dict.fromkeys(variables, chunked)
        for name, (dimension, labels) in (stacked or {}).items():
            coordinates[dimension] = np.array(labels, str)
            layers[name] = (dimension, "y", "x"), dask.array.stack([unwritten] * len(labels)), layers[name][2]
            encoding[name] = chunked | {"chunks": (1, grid.tile, grid.tile)}
        metadata: dict[str, Any] = {}
        xr.Dataset(layers, coordinates, attributes).to_zarr(
            metadata,
            zarr_format=2,
            consolidated=True,
            compute=False,
            safe_chunks=False,
            encoding=encoding,
        )
        for name, content in metadata.items():
            file = self.root / store / name
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(content.to_bytes())
