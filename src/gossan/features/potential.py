"""Fourier filters for magnetic and gravity grids, after Blakely's Potential Theory (1995), chapter 12.

They work on a whole north-up grid, in float32. Lengths are metres, and gaps come back as gaps.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import fft

from gossan.features.geomagnetism import Direction
from gossan.features.kernel import kernel

LEAST_PADDING = 32  # cells
MOST_PADDING = 512  # between the two, it is half of the grid's side
LEAST_INCLINATION = 20.0  # degrees
STRIP = 32  # rows or columns transformed at once, so that a filter never needs a grid of its own

Response = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray | float]  # of wavenumbers: east, north, radial

TENSION = 0.1  # 0 would be minimum curvature, which overshoots far from the data; 1 would leave a kink at its edge
FEWEST_SWEEPS = 8
MOST_SWEEPS = 64


class Plane(NamedTuple):
    """A regional trend: its value at the first cell, and its rise for each column and each row."""

    level: float
    across: float
    down: float

    def add(self, values: np.ndarray, sign: int = 1) -> np.ndarray:
        values += (sign * (self.level + self.down * np.arange(len(values)))).astype(np.float32)[:, None]
        values += (sign * self.across * np.arange(values.shape[1])).astype(np.float32)
        return values


class Gradient(NamedTuple):
    """First derivatives, in the field's unit per metre. `down` is positive over a dense or magnetic body."""

    east: np.ndarray
    north: np.ndarray
    down: np.ndarray

    def horizontal(self) -> np.ndarray:
        """The total horizontal derivative, which peaks over a body's edges."""
        return np.hypot(self.east, self.north)

    def tilt(self) -> np.ndarray:
        """The gradient's dip in degrees: positive over a body, and zero near its edges, whatever its depth."""
        angle = self.horizontal()
        return np.degrees(np.arctan2(self.down, angle, out=angle), out=angle)

    def analytic_signal(self) -> np.ndarray:
        """The gradient's length, which depends little on the direction of magnetisation."""
        length = self.horizontal()
        return np.hypot(length, self.down, out=length)


@dataclass(frozen=True)
class Spectrum:
    """A field's one forward transform. Each product costs one inverse transform."""

    coefficients: np.ndarray
    padded_width: int
    gaps: np.ndarray
    spacing: tuple[float, float]
    trend: Plane
    inducing: Direction | None = None
    rolls_off: bool = False

    @classmethod
    def of(cls, values: np.ndarray, spacing: tuple[float, float]) -> Spectrum:
        """Transform a grid whose cells are `spacing` metres wide and tall.

        The plane through the data's outline is set aside. Gaps and padding are then filled as one smooth
        surface that wraps round, so the transform meets no step.
        """
        height, width = values.shape
        shape = [fft.next_fast_len(n + min(max(n // 2, LEAST_PADDING), MOST_PADDING), real=True) for n in values.shape]
        gaps = ~np.isfinite(values)
        padded = np.full(shape, np.nan, np.float32)
        trend = _plane_through_outline(values, gaps)
        np.copyto(padded[:height, :width], values, where=~gaps)
        trend.add(padded[:height, :width], -1)
        fill(padded)
        return cls(fft.fft(fft.rfft(padded), axis=0, overwrite_x=True), shape[1], gaps, spacing, trend)

    def reduced_to_pole(self, inducing: Direction) -> Spectrum:
        """The same total-field anomaly under a vertical field, taking magnetisation to be induced.

        Within 20° of the magnetic equator the phase is still corrected in full, but the amplitude as if
        at 20°, so no wave grows more than 8.5 times. Asking twice reduces once.
        """
        return replace(self, inducing=inducing)

    def rolled_off(self) -> Spectrum:
        """Without the steps that resampling leaves in a grid: waves fade out from four cells long to two."""
        return replace(self, rolls_off=True)

    def field(self) -> np.ndarray:
        return self.upward(0)

    def upward(self, height: float) -> np.ndarray:
        """The field as it would be measured `height` metres higher."""
        return self.trend.add(self._filtered(lambda east, north, k: _decay(k, height)))

    def residual(self, height: float) -> np.ndarray:
        """The field less its continuation to `height` metres, which leaves the shallow sources."""
        return self._filtered(lambda east, north, k: 1 - _decay(k, height))

    def vertical_derivative(self, order: float = 1) -> np.ndarray:
        """Downwards, in the field's unit per metre to the power of `order`."""
        return self._filtered(lambda east, north, k: k ** np.float32(order))

    def gradient(self) -> Gradient:
        eastward = self._filtered(lambda east, north, k: 1j * _differenced(east, self.spacing[0]))
        eastward += np.float32(self.trend.across / self.spacing[0])
        northward = self._filtered(lambda east, north, k: 1j * _differenced(north, self.spacing[1]))
        northward -= np.float32(self.trend.down / self.spacing[1])
        return Gradient(eastward, northward, self.vertical_derivative())

    def _filtered(self, response: Response) -> np.ndarray:
        height, width = self.gaps.shape
        rows, columns = self.coefficients.shape
        eastward = (2 * np.pi * fft.rfftfreq(self.padded_width, self.spacing[0])).astype(np.float32)
        north = (-2 * np.pi * fft.fftfreq(rows, self.spacing[1])).astype(np.float32)[:, None]  # rows run south
        halfway = np.empty((height, columns), np.complex64)
        for start in range(0, columns, STRIP):
            strip = np.s_[start : start + STRIP]
            east = eastward[strip]
            k = np.sqrt(east * east + north * north)
            filtered = self.coefficients[:, strip] * response(east, north, k)
            if self.inducing:
                filtered *= _to_pole(east, north, k, self.spacing, self.inducing)
            if self.rolls_off:
                filtered *= _roll_off(east, self.spacing[0]) * _roll_off(north, self.spacing[1])
            halfway[:, strip] = fft.ifft(filtered, axis=0, overwrite_x=True)[:height]
        out = np.empty((height, width), np.float32)
        for start in range(0, height, STRIP):
            out[start : start + STRIP] = fft.irfft(halfway[start : start + STRIP], self.padded_width)[:, :width]
        np.copyto(out, np.float32(np.nan), where=self.gaps)
        return out


def reduced_by_parts(spectrum: Spectrum, directions: Sequence[Sequence[Direction]]) -> Spectrum:
    """Reduce to the pole a grid so wide that the field turns across it.

    `directions` are at evenly spaced rows of places, from edge to edge. Their reductions are blended bilinearly.
    """
    if len(directions) == len(directions[0]) == 1:
        return spectrum.reduced_to_pole(directions[0][0])
    height, width = spectrum.gaps.shape
    blend = np.zeros((height, width), np.float32)
    for down, row in zip(_tents(len(directions), height), directions, strict=True):
        for across, direction in zip(_tents(len(row), width), row, strict=True):
            part = spectrum.reduced_to_pole(direction).field()
            part *= down[:, None]
            part *= across
            blend += part
    return Spectrum.of(blend, spectrum.spacing)


def _tents(count: int, cells: int) -> np.ndarray:
    """The weight that each of `count` evenly spaced places has at each cell of a side."""
    return np.maximum(1 - np.abs(np.linspace(0, count - 1, cells) - np.arange(count)[:, None]), 0).astype(np.float32)


def _roll_off(wavenumber: np.ndarray, spacing: float) -> np.ndarray:
    return np.sin(np.maximum(np.abs(wavenumber) * np.float32(spacing), np.float32(np.pi / 2))) ** 2


def _decay(k: np.ndarray, height: float) -> np.ndarray:
    return np.exp(-np.minimum(k * np.float32(height), 30))  # the cap keeps clear of subnormals, which are slow


def _differenced(wavenumber: np.ndarray, spacing: float) -> np.ndarray:
    """A wavenumber as a seven-point difference sees it: true for long waves, and zero for the shortest.

    The true one flips its sign there, which would make any sharp feature ring along its whole row.
    """
    turn = wavenumber * np.float32(spacing)
    return (45 * np.sin(turn) - 9 * np.sin(2 * turn) + np.sin(3 * turn)) / np.float32(30 * spacing)


def _to_pole(
    east: np.ndarray, north: np.ndarray, k: np.ndarray, spacing: tuple[float, float], inducing: Direction
) -> np.ndarray:
    """`1/θ²`, where `θ = sin I + i cos I cos(D - azimuth)`, as a phase times a bounded gain."""
    inclination, declination = map(math.radians, inducing)
    steep = max(abs(inclination), math.radians(LEAST_INCLINATION))
    signed_east = _differenced(east, spacing[0]) * math.sin(declination)
    signed_north = _differenced(north, spacing[1]) * math.cos(declination)
    east = east * math.sin(declination)
    north = north * math.cos(declination)
    per_k = 1 / np.maximum(k, 1e-15)
    along = (signed_east + signed_north) * per_k  # cos(D - azimuth)
    squared = np.abs(east * east + north * north + 2 * signed_east * signed_north) * per_k * per_k
    vertical = math.sin(inclination) ** 2
    horizontal = math.cos(inclination) ** 2 * squared
    size = (vertical + horizontal + 1e-20) * (math.sin(steep) ** 2 + math.cos(steep) ** 2 * squared)
    out = np.empty(k.shape, np.complex64)
    out.real = (vertical - horizontal) / size
    out.imag = -math.sin(2 * inclination) * along / size
    out[k == 0] = 1
    return out


def _plane_through_outline(values: np.ndarray, gaps: np.ndarray) -> Plane:
    """Fitted to the ends of the data in each row and column, so that an anomaly within does not tilt it."""
    rows = np.flatnonzero(~gaps.all(axis=1))
    columns = np.flatnonzero(~gaps.all(axis=0))
    if not len(rows):
        return Plane(0.0, 0.0, 0.0)
    height, width = gaps.shape
    row = np.r_[rows, rows, gaps.argmin(axis=0)[columns], height - 1 - gaps[::-1].argmin(axis=0)[columns]]
    column = np.r_[gaps.argmin(axis=1)[rows], width - 1 - gaps[:, ::-1].argmin(axis=1)[rows], columns, columns]
    outline = values[row, column].astype(float)
    places = np.column_stack([column - column.mean(), row - row.mean()])
    across, down = np.linalg.lstsq(places, outline - outline.mean())[0]
    return Plane(outline.mean() - across * column.mean() - down * row.mean(), across, down)


def fill(values: np.ndarray, sweeps: int = FEWEST_SWEEPS) -> None:
    """Replace the NaNs of a float32 grid, in place, by a spline in tension that wraps round its edges.

    The gaps are filled at half the resolution first, and that surface is relaxed against the data.
    """
    gaps = np.isnan(values)
    if gaps.all() or not gaps.any():
        values[gaps] = 0
        return
    height, width = values.shape
    coarse = np.empty(((height + 1) // 2, (width + 1) // 2), np.float32)
    _halve(values, coarse)
    fill(coarse, min(2 * sweeps, MOST_SWEEPS))
    runs = np.flatnonzero(np.diff(gaps, axis=1, prepend=False, append=False)).reshape(-1, 2)
    rows = np.arange(-2, height + 2) % height
    columns = np.arange(-2, width + 2) % width
    _relax(coarse, runs, rows, columns, sweeps, values)


@kernel
def _halve(values: np.ndarray, out: np.ndarray) -> None:
    for row in range(out.shape[0]):
        for column in range(out.shape[1]):
            total = 0.0
            count = 0
            for corner in range(4):
                down = 2 * row + corner // 2
                across = 2 * column + corner % 2
                if down < values.shape[0] and across < values.shape[1] and not math.isnan(values[down, across]):
                    total = total + values[down, across]
                    count = count + 1
            out[row, column] = total / count


@kernel
def _relax(
    coarse: np.ndarray, runs: np.ndarray, rows: np.ndarray, columns: np.ndarray, sweeps: int, values: np.ndarray
) -> None:
    """Interpolate `coarse` into the runs of gaps, then sweep them. `rows` and `columns` wrap indexes from -2."""
    stiff = 1 - TENSION
    taut = TENSION
    centre = 20 * stiff + 4 * taut
    near = np.float32((8 * stiff + taut) / centre)
    far = np.float32(stiff / centre)
    for sweep in range(-1, sweeps):
        for run in range(len(runs)):
            row, first = divmod(runs[run, 0], values.shape[1] + 1)
            above = values[rows[row + 1]]
            here = values[row]
            below = values[rows[row + 3]]
            far_above = values[rows[row]]
            far_below = values[rows[row + 4]]
            own = coarse[row // 2]
            other = coarse[rows[row + 1 + 2 * (row % 2)] // 2]
            last = first + runs[run, 1] - runs[run, 0]
            if sweep < 0:
                for n in range(first, last):
                    beside = columns[n + 3 if n % 2 else n + 1] // 2
                    here[n] = (9 * own[n // 2] + 3 * (own[beside] + other[n // 2]) + other[beside]) / 16
                continue
            # Each cell waits for the one before it, so that one stays in a register and is added last.
            # Unsigned indexes spare the test for a negative one.
            at_west = here[columns[first + 1]]
            at_far_west = here[columns[first]]
            for n in range(first, last):
                cell = np.uint64(n)
                west = np.uint64(columns[cell + np.uint64(1)])
                east = np.uint64(columns[cell + np.uint64(3)])
                sides = above[cell] + below[cell] + here[east]
                corners = above[west] + above[east] + below[west] + below[east]
                beyond = far_above[cell] + far_below[cell] + here[np.uint64(columns[cell + np.uint64(4)])] + at_far_west
                at_far_west = at_west
                at_west = near * sides - far * (corners + corners + beyond) + near * at_west
                here[cell] = at_west
