"""Many rasters as one layer: finer over coarser, levelled and feathered."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from gossan.datasets.geometry import transformer
from gossan.datasets.rasters import Band
from gossan.features import mosaics
from gossan.grid import Grid, Window
from gossan.sources.layers import Surface
from gossan.sources.warp import coarser, footprint, pixel_metres, warp

COMPARED_CELLS = 1 << 16  # an overlap is averaged down to about this many
FEATHER, WIDEST_FEATHER = 8, 256  # cells


class Sheet(NamedTuple):
    """One survey of a mosaic."""

    name: str
    band: Band
    content: str  # a fingerprint of its values
    footprint: Window
    shift: float = 0.0


@dataclass(frozen=True)
class Mosaic:
    grid: Grid
    sheets: Sequence[Sheet]  # the top one first
    feather: int  # cells
    classes: bool

    def inputs(self, window: Window) -> object:
        return [(sheet.content, sheet.shift) for sheet, _ in self._beneath(window)], self.feather, self.classes

    def compute(self, window: Window) -> list[np.ndarray]:
        return [mosaics.blend(window.shape, self._warped(window))]

    def surface(self) -> Surface:
        """The mosaic at the resolution of its top sheet, which is the finest."""
        top = self.sheets[0].band
        corner = transformer(top.crs, self.grid.crs).transform(top.transform[2], top.transform[5])
        corner = corner if np.isfinite(corner).all() else (self.grid.west, self.grid.north)
        content = [(sheet.content, sheet.shift) for sheet in self.sheets], self.feather
        return Surface(pixel_metres(top), corner, content, self._on)

    def _on(self, grid: Grid) -> tuple[Window, Callable[[Window], list[np.ndarray]]]:
        sheets = [sheet._replace(footprint=footprint(sheet.band, grid)) for sheet in self.sheets]
        boxes = [sheet.footprint for sheet in sheets if all(sheet.footprint.shape)] or [Window(0, 0, 0, 0)]
        top, left = min(box.top for box in boxes), min(box.left for box in boxes)
        bottom, right = max(box.bottom for box in boxes), max(box.right for box in boxes)
        feather = min(math.ceil(self.feather * self.grid.cell / grid.cell), WIDEST_FEATHER)
        return Window(top, left, bottom - top, right - left), Mosaic(grid, sheets, feather, self.classes).compute

    def _beneath(self, window: Window) -> list[tuple[Sheet, Window]]:
        return [(sheet, part) for sheet in self.sheets if all((part := sheet.footprint.overlap(window)).shape)]

    def _warped(self, window: Window) -> Iterator[tuple[tuple[slice, slice], np.ndarray, np.ndarray]]:
        for sheet, part in self._beneath(window):
            around = part.padded(mosaics.feather_reach(self.feather))
            values = warp(sheet.band, self.grid, around, self.classes)
            own = values[part.within(around)].astype(float) + sheet.shift
            yield part.within(window), own, mosaics.opacity(values, self.feather)


def stacked(sheets: Sequence[Sheet]) -> list[Sheet]:
    """Finer over coarser. Among pixels of about one size, the name that sorts last is on top."""
    by_name = sorted(sheets, key=lambda sheet: sheet.name, reverse=True)
    return sorted(by_name, key=lambda sheet: float(f"{pixel_metres(sheet.band):.2g}"))


def levelled(sheets: Sequence[Sheet], grid: Grid, fitted: Mapping[str, Any]) -> list[Sheet]:
    """Give each sheet a shift. Those that `fitted` holds unchanged keep theirs, and the rest are fitted to them."""
    known = [fitted.get(sheet.name, {}) for sheet in sheets]
    frozen = {n: old["shift"] for n, old in enumerate(known) if old.get("content") == sheets[n].content}
    steps = [
        mosaics.Step(one, other, *step)
        for one, other in combinations(range(len(sheets)), 2)
        if not (one in frozen and other in frozen) and (step := _step(sheets[one], sheets[other], grid))
    ]
    areas = [sheet.band.height * sheet.band.width * pixel_metres(sheet.band) ** 2 for sheet in sheets]
    shifts = mosaics.shifts(steps, areas, frozen)
    return [sheet._replace(shift=shift) for sheet, shift in zip(sheets, shifts, strict=True)]


def _step(one: Sheet, other: Sheet, grid: Grid) -> tuple[float, int] | None:
    shared = one.footprint.overlap(other.footprint)
    if not all(shared.shape):
        return None
    # Compared at the coarser survey's resolution, since detail that it lacks would bias a median.
    blur = min(max(pixel_metres(one.band), pixel_metres(other.band)) / grid.cell, min(shared.shape) / 8)
    factor = max(round(blur), math.ceil(math.sqrt(shared.height * shared.width / COMPARED_CELLS)))
    window = Window(*(side // factor for side in shared)).padded(1)
    step = mosaics.step_between(*(warp(sheet.band, coarser(grid, factor), window) for sheet in (one, other)))
    return step and (step[0], step[1] * factor**2)
