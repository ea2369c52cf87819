"""Write blocks.zarr. A task scores one chunk of whole columns, writes its files, and hands back only its totals."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gossan.models.blocks.geometry import BlockGrid, Chunk
from gossan.models.blocks.model import FittedBlockModel, summarise
from gossan.store.arrays import CODEC
from gossan.store.workers import Workers, in_parallel

STORE = "blocks.zarr"
AXES = ("z", "y", "x")
VARIABLES: dict[str, tuple[str, dict[str, str]]] = {
    "rock": ("u1", {"long_name": "position in rock_type of the likeliest rock"}),
    "confidence": ("<f4", {"long_name": "probability of the likeliest rock"}),
    "entropy": ("<f4", {"long_name": "entropy of the probabilities", "units": "bit"}),
    "distance": ("<f4", {"long_name": "distance to the nearest logged sample", "units": "m"}),
    "air": ("?", {"long_name": "whether the block's centre is above the ground"}),
}


@dataclass(frozen=True)
class Site:
    layout: BlockGrid
    ground: np.ndarray  # elevation, by y and x
    open_sky: bool  # whether blocks above it are air
    samples: np.ndarray  # x, y and z of the logged composites
    bands: np.ndarray  # the distances from them at which tonnage is split
    crs: str | None


class Totals(NamedTuple):
    """Sums over the blocks that are not air, by band of distance and rock."""

    blocks: np.ndarray
    expected: np.ndarray  # of probabilities
    grades: np.ndarray  # with a plane for each element
    soundness: dict[str, float]


def score_blocks(workers: Workers, model: FittedBlockModel, site: Site, store: Path, title: str) -> Totals:
    side = site.layout.chunk_side(len(model.rocks))
    for name in ("probability", *VARIABLES, *model.grades):
        (store / name).mkdir(parents=True)
    task = partial(_score_chunk, model, site, store, side)
    parts = in_parallel(workers, "Blocks", "chunks", task, site.layout.chunks(side))
    _describe(model, site, store, side, title)
    blocks, expected, grades, checks = zip(*parts, strict=True)
    worst = {name: float(np.max([each[name] for each in checks])) for name in checks[0]}
    return Totals(np.sum(blocks, axis=0), np.sum(expected, axis=0), np.sum(grades, axis=0), worst)


def _score_chunk(model: FittedBlockModel, site: Site, store: Path, side: int, chunk: Chunk) -> Totals:
    columns = site.layout.columns(chunk, site.ground)
    probability, grades = model.down(columns)
    air = (columns.elevations > columns.tops[:, 2:]) & site.open_sky
    distance = columns.distances(site.samples)
    band = np.where(air, -1, np.searchsorted(site.bands, distance))
    rock, confidence, entropy, expected, error = summarise(probability, band, len(site.bands) + 1)
    write = partial(_write_chunk, store, site.layout, side, chunk)
    for plane in range(len(model.rocks)):
        write(f"probability/{plane}.", probability[..., plane])
    for name, values in zip(VARIABLES, (rock, confidence, entropy, distance, air), strict=True):
        write(f"{name}/", values)
    for name, grade in grades.items():
        write(f"{name}/", np.where(air, np.nan, grade).astype(np.float32))
    cells = (band * len(model.rocks) + rock)[~air]
    weights = [None, *(grade[~air] for grade in grades.values())]
    sums = np.array([np.bincount(cells, each, expected.size).reshape(expected.shape) for each in weights], float)
    extreme = np.max([each.max() for each in (distance, *grades.values())])
    return Totals(sums[0], expected, sums[1:], {"error": error, "extreme": extreme, "solid": len(cells)})


def _write_chunk(store: Path, layout: BlockGrid, side: int, chunk: Chunk, prefix: str, values: np.ndarray) -> None:
    """`values` are by column and level. A chunk at an edge is padded, as Zarr requires."""
    (y, x), whole = chunk, np.zeros(_chunk_shape(layout, side), values.dtype)
    height, width = y.stop - y.start, x.stop - x.start
    whole[:, :height, :width] = values.T.reshape(-1, height, width)
    (store / f"{prefix}0.{y.start // side}.{x.start // side}").write_bytes(CODEC.encode(whole))


def _chunk_shape(layout: BlockGrid, side: int) -> tuple[int, ...]:
    return layout.shape[0], *(min(side, count) for count in layout.shape[1:])


def _describe(model: FittedBlockModel, site: Site, store: Path, side: int, title: str) -> None:
    """The metadata comes last, so that a store that a crash left unfinished does not open."""
    import dask.array
    import pyproj
    import xarray as xr

    shape, chunks = site.layout.shape, _chunk_shape(site.layout, side)
    coordinates: dict[str, Any] = {axis: (axis, at, {"units": "m"}) for axis, at in site.layout.centres.items()}
    coordinates["rock_type"], located = np.array(model.rocks, str), {}
    if site.crs:
        coordinates["spatial_ref"], located = ((), 0, pyproj.CRS(site.crs).to_cf()), {"grid_mapping": "spatial_ref"}
    grades = {name: ("<f4", {"long_name": f"estimated grade of {name}", "units": "ppm"}) for name in model.grades}
    variables: dict[str, Any] = {
        name: (AXES, dask.array.empty(shape, dtype=dtype, chunks=-1), attributes | located)
        for name, (dtype, attributes) in (VARIABLES | grades).items()
    }
    encoding: dict[str, Any] = {name: {"chunks": chunks, "compressors": CODEC} for name in variables}
    stack = dask.array.empty((len(model.rocks), *shape), dtype="<f4", chunks=-1)
    variables["probability"] = ("rock_type", *AXES), stack, located
    encoding["probability"] = {"chunks": (1, *chunks), "compressors": CODEC}
    blocks, metadata = xr.Dataset(variables, coordinates, {"title": title, "size": site.layout.size}), dict[str, Any]()
    blocks["ground"] = AXES[1:], site.ground, {"long_name": "elevation of the ground", "units": "m"} | located
    blocks.to_zarr(metadata, zarr_format=2, consolidated=True, compute=False, safe_chunks=False, encoding=encoding)
    for name, content in metadata.items():
        (store / name).parent.mkdir(exist_ok=True)
        (store / name).write_bytes(content.to_bytes())
