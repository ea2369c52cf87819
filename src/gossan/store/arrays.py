"""The gridded arrays under a release's folder, read and written a tile at a time, and the one writer of Zarr.

An array is named by its path in the release, such as `cube.zarr/faults_distance`. A tile is one
chunk of it, so no two writers ever share a file. A stack of arrays is one variable, whose planes are named by `plane`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numcodecs import Blosc, blosc

from gossan.errors import as_input_error
from gossan.grid import Grid, Window

if TYPE_CHECKING:
    import xarray as xr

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
        import xarray as xr

        grid = self.grid
        x, y = grid.coordinates(np.arange(grid.width) + 0.5, np.arange(grid.height) + 0.5)
        coordinates: dict[str, Any] = {
            "x": ("x", x, {"standard_name": "projection_x_coordinate", "units": "m", "axis": "X"}),
            "y": ("y", y, {"standard_name": "projection_y_coordinate", "units": "m", "axis": "Y"}),
        }
        layers: dict[str, Any] = {
            name: (("y", "x"), written_by_chunk(grid.whole.shape), own) for name, own in variables.items()
        }
        chunks = {"y": grid.tile, "x": grid.tile}
        for name, (dimension, labels) in (stacked or {}).items():
            coordinates[dimension] = np.array(labels, str)
            layers[name] = (dimension, "y", "x"), written_by_chunk((len(labels), *grid.whole.shape)), variables[name]
            chunks[dimension] = 1
        write_zarr(self.root / store, xr.Dataset(layers, coordinates, attributes), chunks, grid.crs, grid.transform)


def written_by_chunk(shape: tuple[int, ...], dtype: str = "<f4") -> Any:
    """Stands in a dataset for an array whose chunks' files are written by those who compute them."""
    import dask.array

    return dask.array.empty(shape, dtype=dtype, chunks=-1)


def write_zarr(
    store: Path,
    dataset: "xr.Dataset",
    chunks: Mapping[str, int],
    crs: str | None = None,
    transform: Sequence[float] | None = None,
) -> None:
    """Write any of Gossan's stores, as consolidated Zarr 2, which GDAL reads too.

    `chunks` gives a chunk's length by dimension. Any other dimension is whole, and so is each index.
    """
    if crs:
        dataset = _georeferenced(dataset, crs, transform)
    encoding = {
        name: {"chunks": [chunks.get(str(axis), size) for axis, size in each.sizes.items()], "compressors": [CODEC]}
        for name, each in dataset.variables.items()
        if each.ndim and name not in dataset.indexes
    }
    options: dict[str, Any] = {"zarr_format": 2, "consolidated": True, "encoding": encoding}
    if not any(each.chunks for each in dataset.variables.values()):
        dataset.to_zarr(store, mode="w", **options)
        return
    files: dict[str, Any] = {}  # drafted in memory, since Zarr would empty a folder of the chunks that are there
    dataset.to_zarr(files, compute=False, safe_chunks=False, **options)
    for name, content in files.items():
        (store / name).parent.mkdir(parents=True, exist_ok=True)
        (store / name).write_bytes(content.to_bytes())


def _georeferenced(dataset: "xr.Dataset", crs: str, transform: Sequence[float] | None) -> "xr.Dataset":
    """xarray drops rioxarray's `grid_mapping` when it is given an encoding, so it is an attribute here."""
    import pyproj
    import rioxarray  # noqa: F401
    import xarray as xr
    from rasterio import Affine

    reference = xr.Dataset().rio.write_crs(crs)
    wkt = pyproj.CRS(crs).to_wkt()
    reference["spatial_ref"].attrs.update(crs_wkt=wkt, spatial_ref=wkt)  # rioxarray's older WKT drops datum ensembles
    located: dict[str, Any] = {"grid_mapping": reference.rio.grid_mapping}
    if transform:
        reference = reference.rio.write_transform(Affine(*transform))
        located["_CRS"] = {"wkt": wkt}  # where GDAL looks for a map's
    variables = {name: each.assign_attrs(located) for name, each in dataset.data_vars.items()}
    return dataset.assign(variables).assign_coords(reference.coords)
