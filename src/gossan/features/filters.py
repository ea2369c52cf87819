"""From grid to grid: potential-field filters, terrain, singularity, ratios, log-ratios and filling.

Each takes a `DataArray` that has a CRS in metres, and gives one on the same coordinates, whichever way they run.
Gaps stay gaps. A run's tiles call the array kernels beneath these, to save the time that labelling each would take.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from gossan.features import geochemistry, surface
from gossan.features.geomagnetism import Direction, grid_bearing
from gossan.features.potential import Gradient, Spectrum, fill, reduced_by_parts
from gossan.grid import Grid

if TYPE_CHECKING:
    import xarray as xr

PER_KM = np.float32(1000)
EVEN = 0.01  # of a cell, by which rounded coordinates may stray


class NorthUp:
    """Turns a labelled grid's values into the rows that kernels expect, north to south and west to east, and back."""

    def __init__(self, like: xr.DataArray) -> None:
        import rioxarray  # noqa: F401

        crs = like.rio.crs
        if not (crs and crs.is_projected and crs.linear_units_factor[1] == 1):
            raise ValueError("The grid needs a projected CRS in metres: use rio.write_crs or rio.reproject.")
        self.crs = crs.to_wkt()
        self.axes = like.rio.y_dim, like.rio.x_dim
        if like.ndim != 2 or not all(axis in like.indexes for axis in self.axes):
            raise ValueError(f"The grid must have two dimensions, x and y, with coordinates. It has {like.dims}.")
        y, x = (like[axis].to_numpy().astype(float) for axis in self.axes)
        across, down = like.rio.resolution()
        self.spacing = _spacing(x, across), _spacing(y, down)
        self.west = float(x.min()) - self.spacing[0] / 2
        self.north = float(y.max()) + self.spacing[1] / 2
        self.middle = float(x[0] + x[-1]) / 2, float(y[0] + y[-1]) / 2
        self._turn = np.s_[:: 1 if y[0] > y[-1] else -1, :: 1 if x[0] < x[-1] else -1]
        self._dims = like.dims
        self._coordinates = like.coords.to_dataset()  # without the values, which may be large
        self._grid_mapping = like.rio.grid_mapping

    @property
    def grid(self) -> Grid:
        """For kernels that work in square cells."""
        across, down = self.spacing
        if not math.isclose(across, down, rel_tol=1e-6):
            raise ValueError(f"The grid's cells must be square, but are {across:g} by {down:g} m: use rio.reproject.")
        height, width = (self._coordinates.sizes[axis] for axis in self.axes)
        return Grid(self.crs, across, self.west, self.north, height, width, max(height, width))

    def values(self, grid: xr.DataArray) -> np.ndarray:
        return np.ascontiguousarray(_with_gaps(grid).transpose(*self.axes).to_numpy()[self._turn])

    def labelled(self, values: np.ndarray, units: str | None = None) -> xr.DataArray:
        import xarray as xr

        grid = xr.DataArray(values[self._turn], self._coordinates.coords, self.axes).transpose(*self._dims)
        return _described(grid, units, self._grid_mapping)


class PotentialField:
    """A magnetic or gravity grid, transformed once. Give it to several filters, and they share the work.

    With `directions`, as `reduced_by_parts` takes them, the filters see the field reduced to the pole.
    """

    def __init__(self, grid: xr.DataArray, directions: Sequence[Sequence[Direction]] = ()) -> None:
        self.frame = NorthUp(grid)
        self.units = grid.attrs.get("units")
        self.directions = directions
        self.measured = Spectrum.of(self.frame.values(grid), self.frame.spacing)

    @cached_property
    def spectrum(self) -> Spectrum:
        return reduced_by_parts(self.measured, self.directions) if self.directions else self.measured

    @cached_property
    def gradient(self) -> Gradient:
        return self.spectrum.rolled_off().gradient()

    def to_xarray(self) -> xr.DataArray:
        return self.frame.labelled(self.spectrum.field(), self.units)


def per_km(units: str | None) -> str:
    return f"{units}/km" if units else "per km"


def reduction_to_pole(grid: xr.DataArray, inclination: float, declination: float) -> xr.DataArray:
    """A total-field anomaly as it would be under a vertical field. Angles are degrees, down and east of true north."""
    frame = NorthUp(grid)
    direction = Direction(inclination, grid_bearing(frame.crs, *frame.middle, declination))
    return PotentialField(grid, [[direction]]).to_xarray()


def upward_continuation(grid: xr.DataArray | PotentialField, height: float) -> xr.DataArray:
    """The field as it would be measured `height` metres higher."""
    field = _transformed(grid)
    return field.frame.labelled(field.spectrum.upward(_upward(height)), field.units)


def residual(grid: xr.DataArray | PotentialField, height: float) -> xr.DataArray:
    """The field less its continuation to `height` metres, which leaves the shallow sources."""
    field = _transformed(grid)
    return field.frame.labelled(field.spectrum.residual(_upward(height)), field.units)


def vertical_derivative(grid: xr.DataArray | PotentialField) -> xr.DataArray:
    """Per kilometre downwards, so that it is positive over a dense or magnetic body."""
    field = _transformed(grid)
    return field.frame.labelled(field.gradient.down * PER_KM, per_km(field.units))


def horizontal_derivative(grid: xr.DataArray | PotentialField) -> xr.DataArray:
    """The total horizontal derivative per kilometre, which peaks over a body's edges."""
    field = _transformed(grid)
    return field.frame.labelled(field.gradient.horizontal() * PER_KM, per_km(field.units))


def tilt(grid: xr.DataArray | PotentialField) -> xr.DataArray:
    """The gradient's dip in degrees: positive over a body, and zero near its edges."""
    field = _transformed(grid)
    return field.frame.labelled(field.gradient.tilt(), "degrees")


def analytic_signal(grid: xr.DataArray | PotentialField) -> xr.DataArray:
    """The gradient's length per kilometre.

    It is of the field as measured, so that it stands where remanence or a low latitude spoils a reduction to the pole.
    """
    field = _transformed(grid)
    gradient = field.measured.rolled_off().gradient() if field.directions else field.gradient
    return field.frame.labelled(gradient.analytic_signal() * PER_KM, per_km(field.units))


def fill_gaps(grid: xr.DataArray) -> xr.DataArray:
    """The grid with a spline in tension across its gaps."""
    frame = NorthUp(grid)
    values = frame.values(grid).astype(np.float32)
    height, width = values.shape
    padded = np.pad(values, ((0, height), (0, width)), constant_values=np.nan)  # the spline wraps round the edges
    if not np.isnan(values).all():
        fill(padded)
    return frame.labelled(padded[:height, :width].copy(), grid.attrs.get("units"))


def slope(elevation: xr.DataArray, step: int = 1) -> xr.DataArray:
    """Degrees from the horizontal, over cells `step` apart. Elevations are metres, unless their `units` are feet."""
    frame = NorthUp(elevation)
    return frame.labelled(surface.slope(_padded_metres(frame, elevation, step), frame.grid.cell, step), "degrees")


def roughness(elevation: xr.DataArray, step: int = 1) -> xr.DataArray:
    """The root-mean-square departure in metres from the best plane through nine cells, `step` apart."""
    frame = NorthUp(elevation)
    return frame.labelled(surface.roughness(_padded_metres(frame, elevation, step), step), "m")


def local_singularity(concentration: xr.DataArray) -> xr.DataArray:
    """Cheng's exponent: below 2 where an element is enriched, and above where it is depleted."""
    frame = NorthUp(concentration)
    padded = np.pad(frame.values(concentration).astype(float), geochemistry.SINGULARITY_REACH, constant_values=np.nan)
    return frame.labelled(geochemistry.singularity(padded))


def band_ratio(numerator: xr.DataArray, denominator: xr.DataArray) -> xr.DataArray:
    """A ratio of radioelements or reflectances. The denominator counts for at least a tenth of its median."""
    frame = NorthUp(numerator)
    other = NorthUp(denominator)
    above = frame.values(numerator)
    below = other.values(denominator)
    offset = math.hypot(frame.west - other.west, frame.north - other.north) / min(frame.spacing)
    alike = above.shape == below.shape and np.allclose(frame.spacing, other.spacing) and offset < EVEN
    if not alike or numerator.rio.crs != denominator.rio.crs:
        raise ValueError("The two grids must have the same cells: use rio.reproject_match.")
    units = surface.ratio_units(numerator.attrs.get("units"), denominator.attrs.get("units"))
    return frame.labelled(surface.ratio(above, below, surface.fit_floor(below)), units)


def centred_log_ratios(parts: xr.DataArray, dim: str = "element") -> xr.DataArray:
    """The log of each concentration along `dim` over the geometric mean of all. A gap in one is a gap in all."""
    ordered = _with_gaps(parts).transpose(dim, ...)
    ratios = ordered.copy(data=geochemistry.clr(ordered.to_numpy()))
    return _described(ratios.transpose(*parts.dims), None, parts.rio.grid_mapping)


def isometric_log_ratios(parts: xr.DataArray, dim: str = "element") -> xr.DataArray:
    """Pivot coordinates: each concentration along `dim` but the last, against those that follow it."""
    ordered = _with_gaps(parts).transpose(dim, ...)
    ratios = ordered[:-1].copy(data=geochemistry.ilr(ordered.to_numpy()))
    return _described(ratios.transpose(*parts.dims), None, parts.rio.grid_mapping)


def _spacing(centres: np.ndarray, stated: float) -> float:
    """The stated size of a cell is exact, but is out of date in a grid that has been thinned."""
    measured = float(np.ptp(centres)) / max(len(centres) - 1, 1)
    steps = np.diff(centres) * np.sign(centres[-1] - centres[0])
    if not measured or np.abs(steps - measured).max() > EVEN * measured:
        raise ValueError("The grid must have two or more evenly spaced cells along each axis.")
    return abs(stated) if math.isclose(abs(stated), measured, rel_tol=1e-6) else measured


def _with_gaps(grid: xr.DataArray) -> xr.DataArray:
    import rioxarray  # noqa: F401

    nodata = grid.rio.nodata
    return grid if nodata is None or np.isnan(nodata) else grid.where(grid != nodata)


def _described(grid: xr.DataArray, units: str | None, grid_mapping: str) -> xr.DataArray:
    grid.attrs = {"units": units} if units else {}
    grid.encoding = {"grid_mapping": grid_mapping}
    return grid


def _transformed(grid: xr.DataArray | PotentialField) -> PotentialField:
    return grid if isinstance(grid, PotentialField) else PotentialField(grid)


def _upward(height: float) -> float:
    if height < 0:
        raise ValueError("The height must not be negative, since continuing downward amplifies noise without bound.")
    return height


def _padded_metres(frame: NorthUp, elevation: xr.DataArray, step: int) -> np.ndarray:
    metres = frame.values(elevation) * np.float32(surface.metres_in(elevation.attrs.get("units")))
    return np.pad(metres, step, constant_values=np.nan)
