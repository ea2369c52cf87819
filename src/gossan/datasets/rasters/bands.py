"""A raster's bands, each readable by window as float32 with NaN for its gaps."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import numpy as np
import rasterio
import rasterio.shutil
from pydantic import BaseModel
from rasterio._err import CPLE_BaseError
from rasterio.enums import ColorInterp, MaskFlags
from rasterio.errors import NotGeoreferencedWarning, RasterioError

from gossan.datasets.crs import resolve_crs
from gossan.datasets.rasters import gaps
from gossan.errors import InputError, blaming
from gossan.grid import Window

TEXT_DRIVERS = {"AAIGrid", "GRASSASCIIGrid", "GSAG", "GXF", "XYZ", "ZMap"}
OVERVIEW_SIDE = 2048
SAMPLE_SIDE = 128

warnings.filterwarnings("ignore", category=NotGeoreferencedWarning)  # such a raster is refused by name


class Band(BaseModel, frozen=True):
    file: Path  # as the user knows it
    dataset: str  # what GDAL opens
    band: int
    name: str  # empty for a file's only band
    crs: str
    transform: tuple[float, float, float, float, float, float]
    height: int
    width: int
    scale: float
    offset: float
    unit: str | None
    gap_codes: tuple[float, ...]
    zero_fill: Path | None = None  # a coarse map of where zero means no data

    @property
    def whole(self) -> Window:
        return Window(0, 0, self.height, self.width)

    def read(self, window: Window) -> np.ndarray:
        with _opened(self.file, self.dataset) as raster:
            values = self._stored(raster, window)
        if self.zero_fill:
            fill = np.load(self.zero_fill, mmap_mode="r")
            rows = np.arange(window.top, window.bottom) * fill.shape[0] // self.height
            columns = np.arange(window.left, window.right) * fill.shape[1] // self.width
            values[fill[rows][:, columns] & (values == 0)] = np.nan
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
            codes = np.array(self.gap_codes, np.float32)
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
        band = self.model_copy(update={"gap_codes": (*self.gap_codes, *codes)})
        if classes or not gaps.may_have_zero_fill(sample):
            return band
        shape = min(self.height, OVERVIEW_SIDE), min(self.width, OVERVIEW_SIDE)
        fill = gaps.zero_fill(band._stored(raster, self.whole, shape))
        if fill is None:
            return band
        from scipy.ndimage import binary_dilation

        np.save(fill_map, binary_dilation(fill, np.ones((3, 3))) if shape != self.whole.shape else fill)
        return band.model_copy(update={"zero_fill": fill_map})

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
) -> list[Band]:
    """Every band of a file. `nodata` adds gap codes; an empty list trusts the file, and scans for none."""
    bands, serial = [], count()
    for variable, dataset in _datasets(file).items():
        with _opened(file, dataset) as raster:
            if raster.transform.is_identity:
                raise InputError(file, "is not georeferenced", "Export it with its position, or add a world file.")
            system = resolve_crs(file, crs, raster.crs.to_wkt() if raster.crs else assumed_crs)
            if _slow_by_window(raster):
                dataset = str(scratch / f"{next(serial)}.tif")
                rasterio.shutil.copy(raster, dataset, driver="GTiff", tiled=True, interleave="band", bigtiff=True)
        with _opened(file, dataset) as raster:
            for n, name in _band_names(raster).items():
                declared = [code for code in [raster.nodatavals[n], *(nodata or [])] if code is not None]
                band = Band(
                    file=file,
                    dataset=dataset,
                    band=n + 1,
                    name="_".join(filter(None, [variable, name])),
                    crs=system.srs,
                    transform=raster.transform[:6],
                    height=raster.height,
                    width=raster.width,
                    scale=raster.scales[n],
                    offset=raster.offsets[n],
                    unit=raster.units[n],
                    gap_codes=tuple(code for code in declared if abs(code) < gaps.IMPOSSIBLE),
                )
                fill_map = scratch / f"{next(serial)}.npy"
                bands.append(band if nodata == [] else band._with_undeclared_gaps(raster, classes, fill_map))
    return bands


@contextmanager
def _opened(file: Path, dataset: str) -> Iterator[rasterio.DatasetReader]:
    remedy = "Check that it is a whole raster, in a format that GDAL reads."
    with (
        blaming(file, remedy, RasterioError, CPLE_BaseError),
        rasterio.Env(GDAL_CACHEMAX=64 << 20, GDAL_PAM_ENABLED=True),
        rasterio.open(dataset) as raster,
    ):
        yield raster


def _datasets(file: Path) -> dict[str, str]:
    """The grids in a file, by variable where it holds several."""
    with _opened(file, str(file)) as raster:
        if raster.count:
            return {"": str(file)}
        names = [name for key, name in raster.tags(ns="SUBDATASETS").items() if key.endswith("_NAME")]
    located = {}
    for name in names:
        with _opened(file, name) as raster:
            if not raster.transform.is_identity:
                located[name.rpartition(":")[2].strip('/"')] = name
    if not located:
        raise InputError(file, "holds no georeferenced grid", "Export it as a GeoTIFF.")
    return located if len(located) > 1 else {"": located.popitem()[1]}


def _band_names(raster: rasterio.DatasetReader) -> dict[int, str]:
    data = [n for n, role in enumerate(raster.colorinterp) if role != ColorInterp.alpha]
    if len(data) == 1:
        return {data[0]: ""}
    described = [raster.descriptions[n] for n in data]
    distinct = all(described) and len(set(described)) == len(data)
    return {n: raster.descriptions[n] if distinct else str(n + 1) for n in data}


def _slow_by_window(raster: rasterio.DatasetReader) -> bool:
    """Whether each tile would have to decode far more than it uses."""
    wide_strips = raster.compression and raster.block_shapes[0][1] > OVERVIEW_SIDE
    return raster.driver in TEXT_DRIVERS or bool(wide_strips)
