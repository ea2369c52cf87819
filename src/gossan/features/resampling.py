"""Move a raster's pixels onto the grid's cells.

Projecting every cell is what makes warping slow, so only a lattice of cell centres is projected and
the rest are interpolated. The lattice belongs to the grid, not to the tile.
"""

from typing import NamedTuple

import numpy as np

from gossan.features.kernel import kernel
from gossan.grid import Window

MOST_CLASSES = 1 << 16  # in one cell


class Lattice(NamedTuple):
    """Where every `step`-th cell's centre falls in a raster, in pixels from its corner."""

    columns: np.ndarray
    rows: np.ndarray
    step: int
    turn: float = 0.0  # the columns in a turn of longitude, if they go round the Earth

    def pixels(self, window: Window) -> Window | None:
        """The window of the raster that a window's cells draw on."""
        columns, rows = (self._trimmed(nodes, window) for nodes in self[:2])
        finite = np.isfinite(columns) & np.isfinite(rows)
        if not finite.any():
            return None
        top, bottom = self._extent(rows[finite], self.rows)
        left, right = self._extent(columns[finite], self.columns)
        return Window(top, left, bottom - top + 1, right - left + 1)

    def _trimmed(self, nodes: np.ndarray, window: Window) -> np.ndarray:
        """The nodes, with the outer ones drawn in to the window's first and last cells."""
        for first, last in (window.top, window.bottom - 1), (window.left, window.right - 1):
            start = nodes[0] + (nodes[1] - nodes[0]) * (first % self.step / self.step)
            end = nodes[-2] + (nodes[-1] - nodes[-2]) * (last % self.step / self.step)
            nodes = np.vstack([start, nodes[1:-1], end]).T
        return nodes

    def _extent(self, centres: np.ndarray, nodes: np.ndarray) -> tuple[int, int]:
        strides = np.concatenate([np.diff(nodes, axis=n).ravel() for n in (0, 1)])
        margin = 0.75 * np.abs(strides[np.isfinite(strides)]).max(initial=0) / self.step + 2
        return int(centres.min() - margin), int(centres.max() + margin)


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
    turn: float,
    first_row: int,
    first_column: int,
    classes: bool,
    out: np.ndarray,
) -> None:
    narrowest = 1e-3 if classes else 1.0
    seen, votes = np.empty(MOST_CLASSES, np.float32), np.empty(MOST_CLASSES)
    for row in range(out.shape[0]):
        i, down = divmod(row + first_row, step)
        for j in range(columns.shape[1] - 1):
            x, x_stride, across = _along_row(columns, i, j, down, step, turn)
            y, y_stride, tall = _along_row(rows, i, j, down, step, 0.0)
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
def _along_row(nodes: np.ndarray, i: int, j: int, down: int, step: int, turn: float) -> tuple[float, float, float]:
    """One pixel coordinate along a row of a lattice square: its start, its stride, and a cell's span."""
    fall = _shorter(nodes[i + 1, j] - nodes[i, j], turn) / step
    start = nodes[i, j] + fall * down
    end = nodes[i, j + 1] + _shorter(nodes[i + 1, j + 1] - nodes[i, j + 1], turn) / step * down
    stride = _shorter(end - start, turn) / step
    return start, stride, np.sqrt(stride * stride + fall * fall)


@kernel
def _shorter(difference: float, turn: float) -> float:
    """A difference of columns, the short way round the Earth."""
    return difference - turn * np.rint(difference / turn) if turn else difference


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
