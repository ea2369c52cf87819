"""Move a raster's pixels onto the grid's cells.

Projecting every cell is what makes warping slow, so only a lattice of cell centres is projected and
the rest are interpolated. The lattice belongs to the grid, not to the tile.
"""

from typing import NamedTuple

import numpy as np

from gossan.features.kernel import kernel
from gossan.grid import Window


class Lattice(NamedTuple):
    """Where every `step`-th cell's centre falls in a raster, in pixels from its corner."""

    columns: np.ndarray
    rows: np.ndarray
    step: int

    def pixels(self) -> Window | None:
        """The window of the raster that the lattice's cells draw on."""
        finite = np.isfinite(self.columns) & np.isfinite(self.rows)
        if not finite.any():
            return None
        strides = np.concatenate([np.diff(axis, axis=n).ravel() for axis in self[:2] for n in (0, 1)])
        margin = np.abs(strides[np.isfinite(strides)]).max(initial=0) / self.step + 2
        top, left = int(self.rows[finite].min() - margin), int(self.columns[finite].min() - margin)
        bottom, right = int(self.rows[finite].max() + margin), int(self.columns[finite].max() + margin)
        return Window(top, left, bottom - top + 1, right - left + 1)


def lattice_positions(window: Window, step: int) -> list[np.ndarray]:
    """Positions of the lattice's nodes around a window, as 2D arrays of x and y."""
    x = np.arange(window.left // step, (window.right - 1) // step + 2) * step + 0.5
    y = np.arange(window.top // step, (window.bottom - 1) // step + 2) * step + 0.5
    return list(np.meshgrid(x, y))


def resample(values: np.ndarray, pixels: Window, lattice: Lattice, window: Window, classes: bool) -> np.ndarray:
    """Fill a window of the grid from `values`, which cover `pixels` of the raster with NaN for gaps.

    A cell weighs pixels by their overlap with its footprint, widened to at least one pixel. That is
    bilinear when refining and an average when coarsening. Classes take the pixel under the centre when
    refining and the mode when coarsening. A cell is valid if its centre or half of its weight is.
    """
    out = np.full(window.shape, np.nan, np.float32)
    offset = window.top % lattice.step, window.left % lattice.step
    _resample(values, pixels.top, pixels.left, *lattice, *offset, classes, out)
    return out


@kernel
def _resample(
    values: np.ndarray,
    top: int,
    left: int,
    columns: np.ndarray,
    rows: np.ndarray,
    step: int,
    first_row: int,
    first_column: int,
    classes: bool,
    out: np.ndarray,
) -> None:
    narrowest = 1e-3 if classes else 1.0
    seen, votes = np.empty(256, np.float32), np.empty(256)
    for row in range(out.shape[0]):
        i, down = divmod(row + first_row, step)
        for j in range(columns.shape[1] - 1):
            x, x_stride, across = _along_row(columns, i, j, down, step)
            y, y_stride, tall = _along_row(rows, i, j, down, step)
            if not np.isfinite(x + y + across + tall):
                continue
            across, tall = across if across > 1.01 else narrowest, tall if tall > 1.01 else narrowest
            start = j * step - first_column
            for column in range(max(start, 0), min(start + step, out.shape[1])):
                at_x, at_y = x + x_stride * (column - start) - left, y + y_stride * (column - start) - top
                if classes:
                    out[row, column] = _mode(values, at_x, at_y, across, tall, seen, votes)
                else:
                    out[row, column] = _mean(values, at_x, at_y, across, tall)


@kernel
def _along_row(nodes: np.ndarray, i: int, j: int, down: int, step: int) -> tuple[float, float, float]:
    """One pixel coordinate along a row of a lattice square: its start, its stride, and a cell's span."""
    fall = (nodes[i + 1, j] - nodes[i, j]) / step
    start = nodes[i, j] + fall * down
    stride = (nodes[i, j + 1] + (nodes[i + 1, j + 1] - nodes[i, j + 1]) / step * down - start) / step
    return start, stride, np.sqrt(stride * stride + fall * fall)


@kernel
def _covered(centre: float, span: float, size: int) -> range:
    return range(max(int(np.floor(centre - span / 2)), 0), min(int(np.ceil(centre + span / 2)), size))


@kernel
def _overlap(pixel: int, centre: float, span: float) -> float:
    return min(pixel + 1 - centre, span / 2) - max(pixel - centre, -span / 2)


@kernel
def _centre_is_valid(values: np.ndarray, x: float, y: float) -> bool:
    return 0 <= y < values.shape[0] and 0 <= x < values.shape[1] and not np.isnan(values[int(y), int(x)])


@kernel
def _mean(values: np.ndarray, x: float, y: float, across: float, tall: float) -> float:
    total, weight = 0.0, 0.0
    for row in _covered(y, tall, values.shape[0]):
        share = _overlap(row, y, tall)
        for column in _covered(x, across, values.shape[1]):
            if not np.isnan(values[row, column]):
                part = share * _overlap(column, x, across)
                total, weight = total + part * values[row, column], weight + part
    return total / weight if weight >= across * tall / 2 or _centre_is_valid(values, x, y) else np.nan


@kernel
def _mode(
    values: np.ndarray, x: float, y: float, across: float, tall: float, seen: np.ndarray, votes: np.ndarray
) -> float:
    found, weight = 0, 0.0
    for row in _covered(y, tall, values.shape[0]):
        for column in _covered(x, across, values.shape[1]):
            code, n = values[row, column], 0
            if np.isnan(code):
                continue
            while n < found and seen[n] != code:
                n += 1
            if n == len(seen):
                continue
            if n == found:
                seen[n], votes[n] = code, 0.0
                found += 1
            part = _overlap(row, y, tall) * _overlap(column, x, across)
            votes[n] += part
            weight += part
    if weight >= across * tall / 2 or _centre_is_valid(values, x, y):
        return seen[np.argmax(votes[:found])]
    return np.nan
