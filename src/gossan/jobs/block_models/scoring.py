"""Write blocks.zarr. A task scores one chunk of whole columns, writes its files, and hands back only its totals."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gossan.config.jobs import BlockModel
from gossan.jobs.block_models.deposit import STORE, VARIABLES, BlockTotals, Deposit
from gossan.jobs.block_models.surface import read_surface
from gossan.jobs.notes import read_note, write_note
from gossan.jobs.outputs import load_model
from gossan.jobs.protocol import Job
from gossan.models.blocks.geometry import BlockGrid, Chunk
from gossan.models.blocks.model import FittedBlockModel, summarise
from gossan.store.arrays import CODEC, write_zarr, written_by_chunk
from gossan.store.engine import Engine
from gossan.store.manifest import Gate
from gossan.store.workers import Workers, in_parallel
from gossan.validations.gates import RETRAIN, Rule, check

AXES = ("z", "y", "x")


@dataclass(frozen=True)
class BlockSpace:
    layout: BlockGrid
    ground: np.ndarray  # elevation, by y and x
    open_sky: bool  # whether blocks above it are air
    samples: np.ndarray  # x, y and z of the logged composites
    bands: np.ndarray  # the distances from them at which tonnage is split
    crs: str | None


class ChunkTotals(NamedTuple):
    """Sums over the blocks that are not air, by band of distance and rock."""

    blocks: np.ndarray
    expected: np.ndarray  # of probabilities
    grades: np.ndarray  # with a plane for each element
    error: float  # the furthest that any block's probabilities are from summing to one
    extreme: float  # the greatest grade or distance


def score(jobs: Sequence[Job[BlockModel]], engine: Engine, earlier: Mapping[str, Path]) -> None:
    for job in jobs:
        deposit = read_note(job.notes, Deposit)
        model = load_model(FittedBlockModel.load, job.folder / "model")
        ground, from_collars = read_surface(job, deposit.crs, deposit.tops).over(deposit.layout)
        space = BlockSpace(
            layout=deposit.layout,
            ground=ground,
            open_sky=job.settings.surface != "none",
            samples=deposit.samples.points[deposit.samples.logged, :3],
            bands=np.unique(job.settings.distances),
            crs=deposit.crs,
        )
        chunks = score_blocks(job.workers, model, space, job.folder / STORE, job.project.name)
        job.gates.require(_blocks_gate(job.name, chunks))
        totals = BlockTotals(
            blocks=np.sum([each.blocks for each in chunks], axis=0),
            expected=np.sum([each.expected for each in chunks], axis=0),
            grades=dict(zip(model.grades, np.sum([each.grades for each in chunks], axis=0), strict=True)),
            ground_from_collars=from_collars,
        )
        write_note(job.notes, totals)


def score_blocks(
    workers: Workers, model: FittedBlockModel, space: BlockSpace, store: Path, title: str
) -> list[ChunkTotals]:
    side = space.layout.chunk_side(len(model.rocks))
    for name in ("probability", *VARIABLES, *model.grades):
        (store / name).mkdir(parents=True, exist_ok=True)
    task = partial(_score_chunk, model, space, store, side)
    chunks = in_parallel(workers, "Blocks", "chunks", task, space.layout.chunks(side))
    _describe(model, space, store, side, title)
    return chunks


def _score_chunk(model: FittedBlockModel, space: BlockSpace, store: Path, side: int, chunk: Chunk) -> ChunkTotals:
    columns = space.layout.columns(chunk, space.ground)
    probability, grades = model.down(columns)
    air = (columns.elevations > columns.tops[:, 2:]) & space.open_sky
    distance = columns.distances(space.samples)
    band = np.where(air, -1, np.searchsorted(space.bands, distance))
    rock, confidence, entropy, expected, error = summarise(probability, band, len(space.bands) + 1)
    write = partial(_write_chunk, store, space.layout, side, chunk)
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
    return ChunkTotals(sums[0], expected, sums[1:], error, extreme)


def _write_chunk(store: Path, layout: BlockGrid, side: int, chunk: Chunk, prefix: str, values: np.ndarray) -> None:
    """`values` are by column and level. A chunk at an edge is padded, as Zarr requires."""
    y, x = chunk
    whole = np.zeros(_chunk_shape(layout, side), values.dtype)
    height = y.stop - y.start
    width = x.stop - x.start
    whole[:, :height, :width] = values.T.reshape(-1, height, width)
    (store / f"{prefix}0.{y.start // side}.{x.start // side}").write_bytes(CODEC.encode(whole))


def _chunk_shape(layout: BlockGrid, side: int) -> tuple[int, ...]:
    return layout.shape[0], *(min(side, count) for count in layout.shape[1:])


def _describe(model: FittedBlockModel, space: BlockSpace, store: Path, side: int, title: str) -> None:
    """The metadata comes last, so that a store that a crash left unfinished does not open."""
    import xarray as xr

    layout = space.layout
    coordinates: dict[str, Any] = {axis: (axis, at, {"units": "m"}) for axis, at in layout.centres.items()}
    coordinates["rock_type"] = np.array(model.rocks, str)
    grades = {name: ("<f4", {"long_name": f"estimated grade of {name}", "units": "ppm"}) for name in model.grades}
    variables: dict[str, Any] = {
        name: (AXES, written_by_chunk(layout.shape, dtype), attributes)
        for name, (dtype, attributes) in (VARIABLES | grades).items()
    }
    variables["probability"] = ("rock_type", *AXES), written_by_chunk((len(model.rocks), *layout.shape))
    variables["ground"] = AXES[1:], space.ground, {"long_name": "elevation of the ground", "units": "m"}
    chunks = {"rock_type": 1, **dict(zip(AXES, _chunk_shape(layout, side), strict=True))}
    write_zarr(store, xr.Dataset(variables, coordinates, {"title": title, "size": layout.size}), chunks, space.crs)


def _blocks_gate(job: str, chunks: Sequence[ChunkTotals]) -> Gate:
    worst = {
        "error": float(np.max([each.error for each in chunks])),
        "extreme": float(np.max([each.extreme for each in chunks])),
        "solid": float(max(each.blocks.sum() for each in chunks)),
    }
    rules = [
        Rule("error", "probabilities sum to one", "A block's probabilities are off by {error}. " + RETRAIN, 0, 1e-4),
        Rule("extreme", "grades and distances are finite", "A block holds {extreme}. " + RETRAIN),
        Rule("solid", "some blocks are rock", "Every block is above the ground. Check 'extent' and 'surface'.", 1),
    ]
    return Gate(edge="blocks", subject=job, checks=check([worst], rules))
