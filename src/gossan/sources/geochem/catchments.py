"""Layers of stream sediments by catchment, traced on an elevation source."""

import math
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from gossan.config.geochem import Geochem
from gossan.errors import InputError, listing, suggestion
from gossan.features.catchments import Catchments, own_ground, trace
from gossan.grid import Grid, Window
from gossan.sources.layers import Gridder, NativeSurface, Samples
from gossan.sources.protocol import Source
from gossan.store.layers import Layer

DRAINAGE = ("stream", "sediment", "concentrate")
OTHER_MEDIA = ("drill", "rock", "soil", "till", "vegetation")
MOST_CELLS = 40_000_000  # that are traced, which bounds the memory. A larger grid is traced on blocks of cells
BLOCK = 1024
SNAP = 2.5  # cells
FINE_ENOUGH = 1 / 6  # of the gridding radius, which is about a third of the samples' spacing


def require_drainage(source: Source[Geochem], media: list[str]) -> None:
    settings = source.settings
    if settings.elevation in (None, "none"):
        return
    surfaces = [name for name, each in source.project.gridded.items() if each.kind in ("raster", "survey")]
    if settings.elevation not in surfaces:
        cause = f"its 'elevation', '{settings.elevation}', is not a raster or a survey"
        raise InputError(settings.path, cause, suggestion(settings.elevation, [*surfaces, "none"]))
    if all(medium in OTHER_MEDIA for medium in media):
        cause = f"has an 'elevation' for catchments, but its media are {listing(media)}"
        raise InputError(settings.path, cause, "Remove it, or state 'medium: stream'.")


def by_catchment(
    source: Source[Geochem], medium: str, layers: list[Layer], samples: Samples, radius: float
) -> list[Gridder]:
    """Unless it is asked for by name, only for stream sediments whose spacing the elevation resolves."""
    name = source.project.elevation_for(source.name)
    asked = source.settings.elevation is not None
    if not name or (medium in OTHER_MEDIA if asked else medium not in DRAINAGE):
        return []
    grid = source.grid
    ground = source.neighbours[name]()[0]
    stride = math.ceil(math.sqrt(grid.height * grid.width / MOST_CELLS))
    pixel = ground.origin.pixel / grid.cell if isinstance(ground.origin, NativeSurface) else 1
    if not asked and max(pixel, stride) > FINE_ENOUGH * radius:
        return []
    snap = source.settings.snap / grid.cell / stride if source.settings.snap else SNAP
    inputs = [source.readings[name].name, grid, samples.positions, snap]
    folder = source.cache.folder(inputs, partial(_trace, ground, grid, samples.positions / stride, stride, snap))
    catchments = Catchments(*(np.load(folder / f"{part}.npy", mmap_mode="r") for part in Catchments._fields))
    ppm = np.array([own_ground(catchments, np.exp(each.astype(float))) for each in samples.values.T])
    made = [
        replace(
            each, name=f"{each.name}_catchment", description=f"{each.description}, by catchment", derivation="catchment"
        )
        for each in layers
    ]
    numbers = partial(_numbers, folder / "cells.npy", stride)

    def inputs_within(window: Window) -> object:
        """Numbers change with any sample, so a tile depends on the shapes and their values alone."""
        present, first, shapes = np.unique(numbers(window), return_index=True, return_inverse=True)
        return first[shapes], ppm[:, present[first.argsort()]]

    return [Gridder(made, inputs_within, partial(_painted, ppm, numbers))]


def _trace(ground: Gridder, grid: Grid, positions: np.ndarray, stride: int, snap: float, folder: Path) -> None:
    """A block of cells has the height of its lowest, so that valleys stay open."""
    ground.prepare()
    elevation = np.empty([-(-side // stride) for side in grid.whole.shape], np.float32)
    whole = Window(0, 0, *elevation.shape)
    side = BLOCK // stride
    for row, column in np.ndindex(-(-whole.height // side), -(-whole.width // side)):
        part = Window(row * side, column * side, side, side).overlap(whole)
        heights = next(iter(ground.compute(Window(*(stride * each for each in part)))))
        elevation[part.within(whole)] = np.fmin.reduce(heights.reshape(part.height, stride, -1, stride), axis=(1, 3))
    for name, values in trace(elevation, positions, snap)._asdict().items():
        np.save(folder / f"{name}.npy", values)


def _numbers(file: Path, stride: int, window: Window) -> np.ndarray:
    rows = np.arange(window.top, window.bottom) // stride
    columns = np.arange(window.left, window.right) // stride
    return np.load(file, mmap_mode="r")[np.ix_(rows, columns)]


def _painted(ppm: np.ndarray, numbers: partial[np.ndarray], window: Window) -> np.ndarray:
    return ppm[:, numbers(window)]
