"""Tiled GeoTIFF copies of rasters that GDAL cannot read, misreads, or cannot read by window.

They are Zarr stores, of which GDAL knows only version 2, netCDF files that it misplaces, Geosoft grids, and
Grid eXchange Files (revision 3).
"""

from __future__ import annotations

import html
import math
import re
import shlex
import struct
import zlib
from collections.abc import Iterator
from contextlib import suppress
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, NamedTuple

import numpy as np
import rasterio
from pyproj import CRS
from pyproj.exceptions import CRSError

from gossan.errors import InputError, as_input_error

if TYPE_CHECKING:
    import xarray as xr

LAYOUT = {"driver": "GTiff", "tiled": True, "interleave": "band", "bigtiff": True, "sparse_ok": True}
MOST_PIXELS = 20_000_000_000
LONGEST_SIDE = 2_000_000

# An axis goes by its name, or by its `axis`, `standard_name` or `units`.
X = re.compile(r"x|lon|long|longitude|east|eastings?|projection_x_coordinate|degrees?_east", re.IGNORECASE)
Y = re.compile(r"y|lat|latitude|north|northings?|projection_y_coordinate|degrees?_north", re.IGNORECASE)
METRES = {r"km|kilomet(er|re)s?": 1000.0, r"ft|feet|foot": 0.3048, r"us_survey_f(oo|ee)t": 1200 / 3937}
PIECE = 1024  # pixels along the side of what is copied at once, unless chunks are larger
FAULTS = (OSError, ValueError, KeyError, RuntimeError)
CF_REMEDY = "Check that it is whole, and that xarray opens it."

HEADER = struct.Struct("<5i7d436x")
COMPRESSED = 1024  # added to the element size
BLOCK_PREFIX = 16  # bytes before each zlib stream
RUN_BYTES = 1 << 24
COLOUR = 3
# By size and sign flag: the element's type, and its dummy value.
ELEMENTS = {
    (1, 0): ("u1", 255), (1, 1): ("i1", -127), (2, 0): ("<u2", 65535), (2, 1): ("<i2", -32767),
    (4, 0): ("<u4", 4294967295), (4, 1): ("<i4", -2147483647), (4, 2): ("<f4", -1e32), (8, 2): ("<f8", -1e32),
}  # fmt: skip
GEOSOFT_REMEDY = "Download it again, or export it as an uncompressed grid."

# A label, of which four letters count, then its data: on the same line or on the next that is not blank.
OBJECT = re.compile(r"^#(MAP_\w|\w{4})\w*\s+([^#\s].*(?:\n(?!#).*)*)", re.MULTILINE)
DEFAULTS = {"PTSE": "1", "RWSE": "1", "XORI": "0", "YORI": "0", "ROTA": "0", "SENS": "1", "GTYP": "0", "DUMM": "nan"}
BY_COLUMNS = (-1, 2, -3, 4)  # senses; 1 to 4 are the corners, clockwise from the south-west
BASE = 90  # of a GXF file's compressed values
ZERO = ord("%")
GXF_REMEDY = "Download it again, or export it as a GeoTIFF."


def require_copiable(file: Path, height: int, width: int, bands: int) -> None:
    if height * width * bands > MOST_PIXELS or max(height, width) > LONGEST_SIDE:
        cause = f"has {width:,} by {height:,} pixels, past the limit of {MOST_PIXELS:,}, or {LONGEST_SIDE:,} a side"
        raise InputError(file, cause, "Check that it is undamaged, or export it as a tiled GeoTIFF.")


def from_south_west(x: float, y: float, across: float, up: float, rotation: float, height: int) -> rasterio.Affine:
    """The transform of a grid that turns by `rotation` degrees anticlockwise about its south-west node."""
    cos = math.cos(math.radians(rotation))
    sin = math.sin(math.radians(rotation))
    a = across * cos
    b = up * sin
    d = across * sin
    e = -up * cos
    last = height - 0.5
    return rasterio.Affine(a, b, x - a / 2 - b * last, d, e, y - d / 2 - e * last)


def new_copy(
    file: Path, target: Path, shape: tuple[int, ...], transform: rasterio.Affine, crs: str | None, dtype: Any
) -> rasterio.io.DatasetWriter:
    """An empty copy of `file`, whose `shape` is rows and columns, after the number of bands if there are several."""
    bands, height, width = (1, *shape)[-3:]
    require_copiable(file, height, width, bands)
    return rasterio.open(
        target, "w", width=width, height=height, count=bands, crs=crs, transform=transform, dtype=dtype, **LAYOUT
    )


def is_zarr(file: Path) -> bool:
    return any((file / name).is_file() for name in (".zgroup", "zarr.json"))


def open_store(file: Path) -> xr.Dataset:
    import xarray as xr

    with as_input_error(file, CF_REMEDY, *FAULTS):
        if is_zarr(file):
            return xr.open_zarr(file, chunks=None, consolidated=False, decode_cf=False)
        return xr.open_dataset(file, decode_cf=False, cache=False)


def gdal_misplaces(netcdf: Path) -> bool:
    """GDAL takes the last two dimensions for y and x, and heeds their unit only where the file states its CRS."""
    with suppress(InputError), open_store(netcdf) as store:  # GDAL opens more kinds of netCDF than xarray does
        return any(
            grid.dims != store[name].dims or (axis_metres(grid) and not grid.attrs["crs"])
            for name, grid in grids_in(store).items()
        )
    return False


def axis_metres(array: xr.DataArray) -> float | None:
    unit = str(array[array.dims[-1]].attrs.get("units")).lower()
    return next((metres for spellings, metres in METRES.items() if re.fullmatch(spellings, unit)), None)


def grids_in(store: xr.Dataset) -> dict[str, xr.DataArray]:
    """The variables that lie on x and y, as stored, with those two dimensions last."""
    grids = {}
    for name, array in sorted(store.data_vars.items()):
        y, x = ([d for d in array.dims if d in store and _is_axis(store[d], axis)] for axis in (Y, X))
        if x and y and array.ndim <= 3 and array.dtype.kind in "fiu":
            grids[str(name)] = array.transpose(..., y[0], x[0]).assign_attrs(crs=_cf_crs(store, array))
    return grids


def copy_array(file: Path, array: xr.DataArray, target: Path) -> None:
    (north, down), (west, across) = (_axis(file, array[name]) for name in array.dims[-2:])
    transform = rasterio.Affine(across, 0, west, 0, down, north)
    stated = array.attrs
    chunks = [array.encoding.get("preferred_chunks", {}).get(name, 1) for name in array.dims[-2:]]
    steps = [chunk * max(PIECE // chunk, 1) for chunk in chunks]
    with (
        as_input_error(file, CF_REMEDY, *FAULTS),
        new_copy(file, target, array.shape, transform, stated["crs"], array.dtype.name) as copy,
    ):
        # Zarr's default fill value is 0, and says nothing about gaps.
        fill = stated.get("_FillValue")
        copy.nodata = stated.get("missing_value", None if fill == 0 and is_zarr(file) else fill)
        copy.scales = [stated.get("scale_factor", 1)] * copy.count
        copy.offsets = [stated.get("add_offset", 0)] * copy.count
        copy.units = [str(stated.get("units", ""))] * copy.count
        if array.ndim == 3 and array.dims[0] in array.coords:
            copy.descriptions = [str(label) for label in array[array.dims[0]].values]
        for top, left in product(*(range(0, side, step) for side, step in zip(copy.shape, steps, strict=True))):
            piece = array[..., top : top + steps[0], left : left + steps[1]].values.astype(array.dtype.name)
            height, width = piece.shape[-2:]
            copy.write(piece.reshape(-1, height, width), window=((top, top + height), (left, left + width)))


def _is_axis(coordinate: xr.DataArray, axis: re.Pattern[str]) -> bool:
    words = [coordinate.name, *map(coordinate.attrs.get, ("axis", "standard_name", "units"))]
    return any(axis.fullmatch(str(word)) for word in words)


def _axis(file: Path, coordinate: xr.DataArray) -> tuple[float, float]:
    """Where an axis of pixel centres starts, and its step."""
    centres = coordinate.values.astype(float)
    step = (centres[-1] - centres[0]) / max(len(centres) - 1, 1)
    if not (np.abs(centres - np.linspace(centres[0], centres[-1], len(centres))) < 0.1 * abs(step)).all():
        raise InputError(file, f"its '{coordinate.name}' is not evenly spaced", "Resample it to a regular grid.")
    return centres[0] - step / 2, step


def _cf_crs(store: xr.Dataset, array: xr.DataArray) -> str | None:
    """By GDAL's convention, or by CF's."""
    with suppress(CRSError, KeyError):
        if "_CRS" in array.attrs:
            return array.attrs["_CRS"]["wkt"]
        return CRS.from_cf(store[array.attrs.get("grid_mapping", "spatial_ref")].attrs).to_wkt()
    return None


class GeosoftHeader(NamedTuple):
    """A grid is a run of vectors from its south-west node: rows if `order` is 1, columns if it is -1."""

    size: int
    sign: int
    elements: int
    vectors: int
    order: int
    element_spacing: float
    vector_spacing: float
    x: float
    y: float
    rotation: float  # degrees anticlockwise
    base: float
    factor: float

    @property
    def element(self) -> tuple[int, int]:
        return self.size % COMPRESSED, self.sign

    @property
    def vector_bytes(self) -> int:
        return self.element[0] * self.elements

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.vectors, self.elements)[:: self.order]

    @property
    def transform(self) -> rasterio.Affine:
        across, up = (self.element_spacing, self.vector_spacing)[:: self.order]
        return from_south_west(self.x, self.y, across, up, self.rotation, self.shape[0])


def is_geosoft(file: Path) -> bool:
    """The format has no signature, but no other that is called .grd starts with these numbers."""
    if file.suffix.lower() != ".grd" or not file.is_file():
        return False
    with file.open("rb") as stream:
        header = GeosoftHeader(*HEADER.unpack(stream.read(HEADER.size).ljust(HEADER.size, b"\0")))
    return header.element in {*ELEMENTS, (4, COLOUR)} and header.order in (1, -1) and min(header.shape) > 0


def copy_geosoft(file: Path, target: Path) -> None:
    with as_input_error(file, GEOSOFT_REMEDY, OSError, struct.error, zlib.error, ValueError), file.open("rb") as stream:
        header = GeosoftHeader(*HEADER.unpack(stream.read(HEADER.size)))
        if header.sign == COLOUR:
            raise InputError(file, "holds colours, not measurements", "Use the grid that the image was made from.")
        if not (np.isfinite(header).all() and header.factor and header.element_spacing and header.vector_spacing):
            raise InputError(file, "has a damaged header", GEOSOFT_REMEDY)
        done = 0
        with new_copy(file, target, header.shape, header.transform, _geosoft_crs(file), "float32") as copy:
            for run in _inflated(stream, header) if header.size > COMPRESSED else _plain(stream, header):
                values = _geosoft_values(run, header)[: header.vectors - done]
                first = done
                done = done + len(values)
                if header.order == 1:
                    copy.write(
                        values[::-1], 1, window=((header.vectors - done, header.vectors - first), (0, header.elements))
                    )
                else:
                    copy.write(values.T[::-1], 1, window=((0, header.elements), (first, done)))
    if done < header.vectors:
        raise InputError(file, f"is truncated: it holds {done} of its {header.vectors} lines", GEOSOFT_REMEDY)


def _plain(stream: BinaryIO, header: GeosoftHeader) -> Iterator[bytes]:
    step = max(RUN_BYTES // header.vector_bytes, 1)
    for first in range(0, header.vectors, step):
        if len(run := stream.read(min(step, header.vectors - first) * header.vector_bytes)) >= header.vector_bytes:
            yield run


def _inflated(stream: BinaryIO, header: GeosoftHeader) -> Iterator[bytes]:
    blocks, vectors = struct.unpack("<8x2i", stream.read(16))
    if not (0 < blocks <= header.vectors and vectors > 0):
        raise ValueError("its index of blocks is damaged")
    index = struct.unpack(f"<{blocks}q{blocks}i", stream.read(12 * blocks))
    for offset, size in zip(index[:blocks], index[blocks:], strict=True):
        stream.seek(offset + BLOCK_PREFIX)
        inflater = zlib.decompressobj()
        run = inflater.decompress(stream.read(size), vectors * header.vector_bytes + 1)
        if not inflater.eof:
            raise ValueError("a compressed block is truncated or damaged")
        yield run


def _geosoft_values(run: bytes, header: GeosoftHeader) -> np.ndarray:
    dtype, dummy = ELEMENTS[header.element]
    stored = np.frombuffer(run, dtype, len(run) // header.vector_bytes * header.elements).reshape(-1, header.elements)
    values = np.where(stored == dummy, np.nan, stored.astype(float)) / header.factor + header.base
    with np.errstate(over="ignore"):
        return values.astype(np.float32)


def _geosoft_crs(file: Path) -> str | None:
    """The sidecar's CRS, by its code or exact name, provided that its kind and unit are the ones stated."""
    sidecar = next(filter(Path.is_file, (Path(f"{file}{suffix}") for suffix in (".xml", ".XML"))), None)
    text = sidecar.read_text("latin-1") if sidecar else ""
    if not (element := re.search(r"<projection\b([^>]*)>(.*?)</projection>", text, re.DOTALL)):
        return None
    stated = {key: html.unescape(value) for key, value in re.findall(r'(\w+)="([^"]*)"', element[1])}
    scale = re.search(r'unit_scale="([\d.]+)"', element[2])
    code = stated.get("wellknown_epsg")
    name = stated.get("name", "")
    with suppress(CRSError):
        crs = CRS(f"EPSG:{code}" if code else name)
        unit = crs.axis_info[0].unit_conversion_factor if crs.is_projected else 1
        same_kind = crs.is_geographic == (stated.get("type") == "GEOGRAPHIC")
        if (
            (code or crs.name == name)
            and same_kind
            and (not scale or math.isclose(unit, float(scale[1]), rel_tol=1e-7))
        ):
            return crs.to_wkt()
    return None


def is_gxf(file: Path) -> bool:
    if not file.is_file():
        return False
    with file.open("rb") as stream:
        return file.suffix.lower() == ".gxf" or bool(re.search(rb"(?m)^#POINTS\s", stream.read(8192)))


def copy_gxf(file: Path, target: Path) -> float | None:
    # GDAL misplaces most senses and every rotation, scales only compressed values, and takes -9 for the dummy -9999.
    # So it reads only the projection.
    """Returns the metres in a unit of the copy's coordinates, if the header states them."""
    text = file.read_text("utf-8-sig", errors="replace")
    head, _, body = re.sub(r"(?im)^#GRID\s*$", "\0", text, count=1).partition("\0")
    header = {label.upper(): data for label, data in OBJECT.findall(re.sub(r"\\[ \t]*\n", "", head))}
    if not header.keys() >= {"POIN", "ROWS"}:
        raise InputError(file, "does not state its #POINTS and #ROWS", GXF_REMEDY)
    with as_input_error(file, GXF_REMEDY, ValueError, IndexError):
        number = {key: float(_gxf_fields((DEFAULTS | header)[key])[0]) for key in ("POIN", "ROWS", *DEFAULTS)}
        packing = _gxf_fields(header.get("TRAN", "1 0"))
        scale, offset = map(float, packing[:2])
        values = _gxf_values(file, body, int(number["ROWS"]), int(number["POIN"]), int(number["GTYP"]), number["DUMM"])
        values = _north_up(values, int(number["SENS"]))
        metres = float(_gxf_fields(header["UNIT"])[1]) if "UNIT" in header else None
    across, up = (number["RWSE"], number["PTSE"]) if number["SENS"] in BY_COLUMNS else (number["PTSE"], number["RWSE"])
    transform = from_south_west(number["XORI"], number["YORI"], across, up, number["ROTA"], len(values))
    with new_copy(file, target, values.shape, transform, _gxf_crs(header), "float64") as copy:
        copy.scales = [scale]
        copy.offsets = [offset]
        copy.units = packing[2:3] or [""]
        copy.write(values, 1)
    return metres


def _gxf_fields(data: str) -> list[str]:
    return shlex.split(data.partition("\n")[0].replace(",", " "))


def _gxf_values(file: Path, body: str, rows: int, points: int, digits: int, dummy: float) -> np.ndarray:
    require_copiable(file, rows, points, 1)
    body = re.sub(r"(?m)^\$.*|\x1a", "", body)  # comments, and DOS's end of file
    if digits:
        values, repeats = _gxf_decompressed(body, digits)
    else:
        values = np.fromstring(body.replace(",", " "), sep=" ")
        values[np.isclose(values, dummy, rtol=1e-7, atol=0)] = np.nan
        repeats = np.ones(len(values), np.uint8)
    if repeats.sum() != rows * points:
        cause = f"is truncated or damaged: it holds {repeats.sum():,} values, and states {rows * points:,}"
        raise InputError(file, cause, GXF_REMEDY)
    return values.repeat(repeats).reshape(rows, points)


def _gxf_decompressed(body: str, digits: int) -> tuple[np.ndarray, np.ndarray]:
    """Values, and how often each occurs. `!` is a dummy, and `"` is followed by a count and the value to repeat."""
    words = np.frombuffer("".join(body.split()).encode(), np.uint8).reshape(-1, digits)
    values = (words - ZERO) @ float(BASE) ** np.arange(digits)[::-1]
    runs = np.flatnonzero(words[:, 0] == ord('"'))
    repeats = np.ones(len(values), int)
    repeats[runs] = repeats[runs + 1] = 0
    repeats[runs + 2] = values[runs + 1]
    return np.where(words[:, 0] == ord("!"), np.nan, values), repeats


def _north_up(values: np.ndarray, sense: int) -> np.ndarray:
    if abs(sense) not in (1, 2, 3, 4):
        raise ValueError(f"its #SENSE is {sense}")
    rows = values.T if sense in BY_COLUMNS else values
    return rows[:: -1 if abs(sense) in (1, 4) else 1, :: -1 if abs(sense) > 2 else 1]


def _gxf_crs(header: dict[str, str]) -> str | None:
    """By its exact name, which brings its datum, or else by its parameters. Those are in metres, whatever the unit."""
    if not (projection := header.get("MAP_P", "").strip()):
        return None
    name = projection.partition("\n")[0].strip('" \t')
    with suppress(CRSError):
        if (named := CRS(name)).name == name:
            return named.to_wkt()
    alone = f"#POINTS\n1\n#ROWS\n1\n#UNIT_LENGTH\nm,1\n#MAP_PROJECTION\n{projection}\n#GRID\n0\n"
    with rasterio.MemoryFile(alone.encode(), ext=".gxf") as memory, memory.open() as raster:
        return raster.crs.to_wkt() if raster.crs else None
