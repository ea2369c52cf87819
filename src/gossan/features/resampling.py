"""Move a raster's pixels onto the grid's cells, and join overlapping surveys by shifting and blending them.

Projecting every cell is what makes warping slow, so only a lattice of cell centres is projected and
the rest are interpolated. The lattice belongs to the grid, not to the tile.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from gossan.features.kernel import kernel
from gossan.grid import Window

MOST_CLASSES = 1 << 16  # in one cell

FEWEST_CELLS = 16  # that a step is measured from
PINHOLE = 2  # cells across the widest gap that is not an edge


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
    seen = np.empty(MOST_CLASSES, np.float32)
    votes = np.empty(MOST_CLASSES)
    for row in range(out.shape[0]):
        i, down = divmod(row + first_row, step)
        for j in range(columns.shape[1] - 1):
            x, x_stride, across = _along_row(columns, i, j, down, step, turn)
            y, y_stride, tall = _along_row(rows, i, j, down, step, 0.0)
            if not np.isfinite(x + y + across + tall):
                continue
            across = across if across > 1.01 else narrowest
            tall = tall if tall > 1.01 else narrowest
            start = j * step - first_column
            for column in range(max(start, 0), min(start + step, out.shape[1])):
                at_x = x + x_stride * (column - start) - left
                at_y = y + y_stride * (column - start) - top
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
    total = 0.0
    weight = 0.0
    for row in _covered(y, tall, values.shape[0]):
        share = _overlap(row, y, tall)
        for column in _covered(x, across, values.shape[1]):
            if not np.isnan(values[row, column]):
                part = share * _overlap(column, x, across)
                total = total + part * values[row, column]
                weight = weight + part
    return total / weight if weight >= across * tall / 2 or _centre_is_valid(values, x, y) else np.nan


@kernel
def _mode(
    values: np.ndarray, x: float, y: float, across: float, tall: float, seen: np.ndarray, votes: np.ndarray
) -> float:
    found = 0
    weight = 0.0
    for row in _covered(y, tall, values.shape[0]):
        for column in _covered(x, across, values.shape[1]):
            code = values[row, column]
            n = 0
            if np.isnan(code):
                continue
            while n < found and seen[n] != code:
                n += 1
            if n == len(seen):
                continue
            if n == found:
                seen[n] = code
                votes[n] = 0.0
                found += 1
            part = _overlap(row, y, tall) * _overlap(column, x, across)
            votes[n] += part
            weight += part
    if weight >= across * tall / 2 or _centre_is_valid(values, x, y):
        return seen[np.argmax(votes[:found])]
    return np.nan


class LevelStep(NamedTuple):
    """How much higher one survey reads than another."""

    one: int
    other: int
    height: float
    cells: int


def step_between(one: np.ndarray, other: np.ndarray) -> tuple[float, int] | None:
    """The median difference where two surveys overlap, or else across their border, and the cells behind it."""
    overlap = one - other
    border = [one[1:] - other[:-1], one[:-1] - other[1:], one[:, 1:] - other[:, :-1], one[:, :-1] - other[:, 1:]]
    for parts in [overlap], border:
        differences = np.concatenate([part[~np.isnan(part)] for part in parts])
        if len(differences) >= FEWEST_CELLS:
            return float(np.median(differences)), len(differences)
    return None


def fit_shifts(steps: Sequence[LevelStep], sizes: Sequence[float], frozen: Mapping[int, float]) -> list[float]:
    """What to add to each survey to leave the least steps, by least squares.

    Frozen surveys keep their shifts. In a connected group with none, the largest survey keeps its level.
    """
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components
    from scipy.sparse.linalg import spsolve

    one, other, heights, cells = np.array(steps, float).reshape(-1, 4).T
    rows = np.tile(np.arange(len(steps)), 2)
    columns = np.concatenate([one, other]).astype(int)
    weights = np.sqrt(np.sqrt(cells))  # neighbouring cells are far from independent
    design = coo_array((np.concatenate([weights, -weights]), (rows, columns)), (len(steps), len(sizes))).tocsc()
    found = np.zeros(len(sizes))
    free = np.ones(len(sizes), bool)
    found[list(frozen)] = list(frozen.values())
    free[list(frozen)] = False
    count, groups = connected_components(design.T @ design, directed=False)
    for members in (np.flatnonzero(groups == group) for group in range(count)):
        if free[members].all():
            free[members[np.take(sizes, members).argmax()]] = False
    if free.any():
        own = design[:, free]
        found[free] = spsolve((own.T @ own).tocsc(), own.T @ (-heights * weights - design @ found))
    return found.tolist()


def feather_reach(feather: int) -> int:
    return feather + PINHOLE


def opacity(values: np.ndarray, feather: int) -> np.ndarray:
    """Rises smoothly from a survey's edge to 1, `feather` cells in. It is smaller by the reach on every side."""
    from scipy import ndimage

    gaps = np.isnan(values)
    reach = feather_reach(feather)
    beyond = ndimage.maximum_filter(ndimage.minimum_filter(gaps, PINHOLE + 1), PINHOLE + 1)
    depth = np.minimum(ndimage.distance_transform_edt(~beyond) / (feather + 1), 1) if beyond.any() else 1
    return (depth * depth * (3 - 2 * depth) * ~gaps)[reach:-reach, reach:-reach]


def blend(shape: tuple[int, int], sheets: Iterable[tuple[tuple[slice, slice], np.ndarray, np.ndarray]]) -> np.ndarray:
    """Look down through sheets of (place, values, opacity), the top one first, until nothing more can show."""
    total = np.zeros(shape)
    weight = np.zeros(shape)
    showing = np.ones(shape)
    for place, values, opaque in sheets:
        share = showing[place] * opaque
        total[place] += np.where(share > 0, share * values, 0)
        weight[place] += share
        showing[place] *= 1 - opaque
        if not showing.any():
            break
    with np.errstate(invalid="ignore"):
        return (total / weight).astype(np.float32)
