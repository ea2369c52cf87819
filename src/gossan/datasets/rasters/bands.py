"""A raster's bands, each readable by window as float32 with NaN for its gaps."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import count, product
from pathlib import Path

import numpy as np
import rasterio
from pydantic import BaseModel
from pyproj import CRS
from rasterio.enums import ColorInterp, MaskFlags

from gossan.datasets.geometry import resolve_crs
from gossan.datasets.rasters import gaps
from gossan.datasets.rasters.class_names import class_names
from gossan.datasets.rasters.formats import Dataset, chosen, datasets, opened
from gossan.errors import InputError
from gossan.grid import Window

OVERVIEW_SIDE = 2048
SAMPLE_SIDE = 128


class Band(BaseModel, frozen=True):
    file: Path  # as the user knows it
    dataset: str  # what GDAL opens
    format: str
    band: int
    name: str  # empty for a file's only band
    crs: str
    transform: tuple[float, float, float, float, float, float]
    height: int
    width: int
    scale: float
    offset: float
    unit: str | None
    variable: str  # with `band`, which of the file's grids this is
    declared_codes: tuple[float, ...]  # of gaps, by the file or the project
    undeclared_codes: tuple[float, ...] = ()  # that cannot be measurements here
    found_codes: tuple[float, ...] = ()  # those of them that the scan saw
    zero_fill: Path | None = None  # a coarse map of where zero means no data
    classes: tuple[tuple[float, str], ...] = ()  # every value in order, with its name, if the file names its classes
    class_codes: tuple[float, ...] = ()  # what each of those values is read as

    @property
    def whole(self) -> Window:
        return Window(0, 0, self.height, self.width)

    def read(self, window: Window) -> np.ndarray:
        with opened(self.file, self.dataset) as raster:
            values = self._stored(raster, window)
        if self.zero_fill:
            fill = np.load(self.zero_fill, mmap_mode="r")
            rows = np.arange(window.top, window.bottom) * fill.shape[0] // self.height
            columns = np.arange(window.left, window.right) * fill.shape[1] // self.width
            values[fill[rows][:, columns] & (values == 0)] = np.nan
        if self.class_codes:
            places = np.searchsorted([value for value, _ in self.classes], values)  # gaps sort last
            return np.array([*self.class_codes, np.nan], np.float32)[places]
        if (self.scale, self.offset) != (1, 0):
            values = (values.astype(float) * self.scale + self.offset).astype(np.float32)
        return values

    def _stored(
        self, raster: rasterio.DatasetReader, window: Window, shape: tuple[int, int] | None = None
    ) -> np.ndarray:
        where = {"window": ((window.top, window.bottom), (window.left, window.right)), "out_shape": shape}
        stored = raster.read(self.band, **where)
        with np.errstate(over="ignore"):
            values = stored.astype(np.float32, copy=False)
            codes = np.array(self.declared_codes + self.undeclared_codes, np.float32)
        low, high = np.fmin.reduce(values, axis=None), np.fmax.reduce(values, axis=None)
        for code in codes[(codes >= low) & (codes <= high)]:
            values[values == code] = np.nan
        if max(-low, high) > gaps.IMPOSSIBLE:
            values[np.abs(values) > gaps.IMPOSSIBLE] = np.nan
        if MaskFlags.per_dataset in raster.mask_flag_enums[self.band - 1]:
            values[raster.read_masks(self.band, **where) == 0] = np.nan
        return values

    def _with_undeclared_gaps(self, raster: rasterio.DatasetReader, classes: bool, fill_map: Path) -> Band:
        sample = np.concatenate([self._stored(raster, window).ravel() for window in self._sample_windows()])
        codes = [code for code in gaps.undeclared_codes(sample) if code < 0 or not classes]
        low, high = np.fmin.reduce(sample), np.fmax.reduce(sample)
        found = tuple(code for code in codes if low <= code <= high and (sample == np.float32(code)).any())
        band = self.model_copy(update={"undeclared_codes": tuple(codes), "found_codes": found})
        if classes or not gaps.may_have_zero_fill(sample):
            return band
        shape = min(self.height, OVERVIEW_SIDE), min(self.width, OVERVIEW_SIDE)
        fill = gaps.zero_fill(band._stored(raster, self.whole, shape))
        if fill is None:
            return band
        from scipy.ndimage import binary_dilation

        np.save(fill_map, binary_dilation(fill, np.ones((3, 3))) if shape != self.whole.shape else fill)
        return band.model_copy(update={"zero_fill": fill_map})

    def _with_class_names(self, raster: rasterio.DatasetReader) -> Band:
        if not (names := class_names(self.file, raster, self.band)):
            return self
        present: set[float] = set()
        for top, left in product(range(0, self.height, OVERVIEW_SIDE), range(0, self.width, OVERVIEW_SIDE)):
            values = self._stored(raster, Window(top, left, OVERVIEW_SIDE, OVERVIEW_SIDE).overlap(self.whole))
            present.update(np.unique(values[~np.isnan(values)]).tolist())
        classes = tuple((value, names.get(value, f"{value:.10g}")) for value in sorted(present | names.keys()))
        return self.model_copy(update={"classes": classes})

    def _sample_windows(self) -> list[Window]:
        if self.height * self.width <= 1 << 20:
            return [self.whole]
        tops, lefts = (np.linspace(0, max(side - SAMPLE_SIDE, 0), 5, dtype=int).tolist() for side in self.whole.shape)
        return [Window(top, left, SAMPLE_SIDE, SAMPLE_SIDE).overlap(self.whole) for top in tops for left in lefts]


def open_bands(
    file: Path,
    scratch: Path,
    crs: str | None = None,
    nodata: list[float] | None = None,
    classes: bool = False,
    assumed_crs: str | None = None,
    variables: Sequence[str] = (),
) -> list[Band]:
    """A file's bands: all, or those of the named variables or bands.

    `nodata` adds gap codes; an empty list trusts the file, and scans for none.
    """
    bands, serial = [], count()
    grids = datasets(file, scratch, variables)
    for dataset in grids:
        with opened(file, dataset.path) as raster:
            system = resolve_crs(file, crs, raster.crs.to_wkt() if raster.crs else assumed_crs)
            transform = _transform(dataset, raster, system)
            middle = rasterio.transform.xy(transform, raster.height // 2, raster.width // 2)
            if system.is_geographic and abs(middle[1]) > 90:
                cause = f"its coordinates are not degrees, but its CRS is {system.name}"
                raise InputError(file, cause, "Add the right 'crs' beside its path.")
            numbers = _band_numbers(raster)
            names = chosen(file, numbers, dataset.bands)
            for name in names:
                n = numbers[name]
                own = raster.nodatavals[n] if dataset.nodata is None else dataset.nodata
                declared = [code for code in [own, *(nodata or [])] if code is not None]
                band = Band(
                    file=file,
                    dataset=dataset.path,
                    format=dataset.format,
                    band=n + 1,
                    name="_".join(
                        filter(None, [dataset.variable if len(grids) > 1 else "", name if len(names) > 1 else ""])
                    ),
                    crs=system.srs,
                    transform=transform[:6],
                    height=raster.height,
                    width=raster.width,
                    scale=raster.scales[n],
                    offset=raster.offsets[n],
                    unit=raster.units[n] or None,
                    variable=dataset.variable,
                    declared_codes=tuple(code for code in declared if np.isfinite(code)),
                )
                fill_map = scratch / f"{next(serial)}.npy"
                band = band if nodata == [] else band._with_undeclared_gaps(raster, classes, fill_map)
                bands.append(band._with_class_names(raster) if classes else band)
    return bands


def _transform(dataset: Dataset, raster: rasterio.DatasetReader, crs: CRS) -> rasterio.Affine:
    """In the CRS's unit. Headers seldom tell the two kinds of foot apart, so the CRS decides between them."""
    transform = dataset.transform or raster.transform
    factor = dataset.metres / crs.axis_info[0].unit_conversion_factor if dataset.metres and crs.is_projected else 1
    return transform if math.isclose(factor, 1, rel_tol=1e-5) else rasterio.Affine(*(factor * n for n in transform[:6]))


def _band_numbers(raster: rasterio.DatasetReader) -> dict[str, int]:
    """Bands by description, if that tells them apart, or else by number. Transparency is not a band."""
    data = [n for n, role in enumerate(raster.colorinterp) if role != ColorInterp.alpha]
    described = [raster.descriptions[n] for n in data]
    distinct = all(described) and len(set(described)) == len(data)
    return {raster.descriptions[n] if distinct else str(n + 1): n for n in data}
