"""What a block model knows before it learns anything: composites, the ground, the blocks and the densities."""

from dataclasses import replace

import numpy as np

from gossan.config.block_models import OTHER_ROCKS, BlockModel, Elevation
from gossan.datasets.drillholes import Drillholes
from gossan.datasets.drillholes.names import called
from gossan.errors import InputError, listing, suggestion
from gossan.jobs.block_models.composites import composite, logged_ends, near_extent
from gossan.jobs.block_models.records import FEWEST_HOLES, Deposit
from gossan.jobs.block_models.surface import check_datum, read_surface
from gossan.jobs.protocol import Job
from gossan.models.blocks.geometry import BlockGrid, Composites
from gossan.sources.drillholes import load
from gossan.store.manifest import Gate
from gossan.validations.gates import Rule, check

MOST_BLOCKS, MOST_ALONG, MOST_COLUMNS = 100_000_000, 10_000, 4_000_000


def read_deposit(job: Job[BlockModel]) -> Deposit:
    settings = job.settings
    where = f"block_models.{job.name}"
    holes, near = near_extent(load(job, settings.drillholes), settings.extent)
    samples, length = composite(holes, settings, where)
    drilled = logged_ends(holes)
    layout = _layout(settings, drilled, where)
    densities = _densities(settings, samples.rocks, where)
    job.gates.require(_drilling_gate(job, samples, layout, drilled))
    xyz = samples.points
    tops = _tops(holes, samples.holes, xyz)[near]
    surface = read_surface(job, holes.crs, tops)
    if surface.raster and isinstance(settings.surface, Elevation):
        check_datum(surface.raster, tops, settings.surface.path)
    samples = replace(samples, points=np.column_stack([xyz, surface.at(xyz[:, :2]) - xyz[:, 2]]))
    return Deposit(samples, length, holes.collars["hole"].to_list(), tops, layout, densities, holes.crs)


def _tops(holes: Drillholes, numbers: np.ndarray, xyz: np.ndarray) -> np.ndarray:
    """A hole drilled upwards shows that there is rock above its collar."""
    tops, order = holes.collars.select("x", "y", "z").to_numpy().copy(), np.argsort(xyz[:, 2], kind="stable")
    higher = order[xyz[order, 2] > tops[numbers[order], 2]]
    tops[numbers[higher]] = xyz[higher]
    return tops


def _layout(settings: BlockModel, drilled: np.ndarray, where: str) -> BlockGrid:
    low, high = (
        (settings.extent[:3], settings.extent[3:]) if settings.extent else (drilled.min(axis=0), drilled.max(axis=0))
    )
    with np.errstate(over="ignore"):
        counts = np.ceil(np.subtract(high, low) / settings.size - 1e-6).clip(1)
    if counts.max() > MOST_ALONG or counts.prod() > MOST_BLOCKS or counts[:2].prod() > MOST_COLUMNS:
        limits = f"{MOST_BLOCKS:,} blocks, {MOST_COLUMNS:,} in plan and {MOST_ALONG:,} along an axis"
        cause = f"has {' x '.join(f'{count:,.6g}' for count in counts)} blocks, and the limits are {limits}"
        raise InputError(where, cause, "Raise 'size', or give a smaller 'extent'.")
    return BlockGrid.covering(low, high, settings.size) if settings.extent else BlockGrid.around(drilled, settings.size)


def _densities(settings: BlockModel, rocks: list[str], where: str) -> np.ndarray:
    stated: dict[str, float] = {}
    for name, density in settings.density.items():
        if name == OTHER_ROCKS:
            continue
        if not (meant := called(name, rocks)):
            raise InputError(where, f"'density' names '{name}', which is not logged", suggestion(name, rocks))
        if twice := [rock for rock in meant if stated.setdefault(rock, density) != density]:
            remedy = "Give one, or if they are two rocks, add match_case: true to the lithology."
            raise InputError(where, f"'density' has two values for '{twice[0]}'", remedy)
    if OTHER_ROCKS not in settings.density and (missing := [rock for rock in rocks if rock not in stated]):
        raise InputError(
            where, f"'density' lacks {listing(missing)}", f"Add them, or '{OTHER_ROCKS}' for all the rest."
        )
    return np.array([stated.get(rock) or settings.density[OTHER_ROCKS] for rock in rocks])


def _drilling_gate(job: Job[BlockModel], samples: Composites, layout: BlockGrid, drilled: np.ndarray) -> Gate:
    logged = samples.take(samples.logged)
    holes = len(np.unique(logged.holes))
    drilling = {
        "source": job.settings.drillholes,
        "holes": holes,
        "spare": len(logged) - holes,
        "rocks": len(np.unique(logged.labels)),
        "inside": int(layout.holds(logged.points).sum()),
        "span": np.r_[np.floor(drilled.min(axis=0)), np.ceil(drilled.max(axis=0))].astype(int).tolist(),
    }
    rules = [
        Rule(
            "holes",
            "enough holes are logged",
            f"Only {{holes}} holes of {{source}} are logged, and holding holes out needs {FEWEST_HOLES}. Add logs.",
            FEWEST_HOLES,
        ),
        Rule(
            "spare",
            "the logs are longer than one composite",
            "No hole of {source} is logged for more than one composite. Check the depths, or lower 'composite'.",
            1,
        ),
        Rule(
            "rocks",
            "the logs tell rocks apart",
            "The logs of {source} have only one rock type. Check the lithology's 'column' and 'ignore'.",
            2,
        ),
        Rule(
            "inside",
            "some logged rock lies inside the extent",
            "No logged rock lies inside the extent. The drilling spans {span}, as xmin, ymin, zmin, xmax, ymax, zmax.",
            1,
        ),
    ]
    return Gate(edge="training", subject=job.name, checks=check([drilling], rules))
