"""Geosoft grids, which GDAL does not read. They are streamed into a GeoTIFF."""

import html
import math
import re
import struct
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np
import rasterio
from pyproj import CRS
from pyproj.exceptions import CRSError

from gossan.datasets.rasters.copies import from_south_west, new_copy
from gossan.errors import InputError, as_input_error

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
REMEDY = "Download it again, or export it as an uncompressed grid."


class Header(NamedTuple):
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
        header = Header(*HEADER.unpack(stream.read(HEADER.size).ljust(HEADER.size, b"\0")))
    return header.element in {*ELEMENTS, (4, COLOUR)} and header.order in (1, -1) and min(header.shape) > 0


def copy_geosoft(file: Path, target: Path) -> None:
    with as_input_error(file, REMEDY, OSError, struct.error, zlib.error, ValueError), file.open("rb") as stream:
        header = Header(*HEADER.unpack(stream.read(HEADER.size)))
        if header.sign == COLOUR:
            raise InputError(file, "holds colours, not measurements", "Use the grid that the image was made from.")
        if not (np.isfinite(header).all() and header.factor and header.element_spacing and header.vector_spacing):
            raise InputError(file, "has a damaged header", REMEDY)
        done = 0
        with new_copy(file, target, header.shape, header.transform, _crs(file), "float32") as copy:
            for run in _inflated(stream, header) if header.size > COMPRESSED else _plain(stream, header):
                values = _values(run, header)[: header.vectors - done]
                first, done = done, done + len(values)
                if header.order == 1:
                    copy.write(
                        values[::-1], 1, window=((header.vectors - done, header.vectors - first), (0, header.elements))
                    )
                else:
                    copy.write(values.T[::-1], 1, window=((0, header.elements), (first, done)))
    if done < header.vectors:
        raise InputError(file, f"is truncated: it holds {done} of its {header.vectors} lines", REMEDY)


def _plain(stream: BinaryIO, header: Header) -> Iterator[bytes]:
    step = max(RUN_BYTES // header.vector_bytes, 1)
    for first in range(0, header.vectors, step):
        if len(run := stream.read(min(step, header.vectors - first) * header.vector_bytes)) >= header.vector_bytes:
            yield run


def _inflated(stream: BinaryIO, header: Header) -> Iterator[bytes]:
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


def _values(run: bytes, header: Header) -> np.ndarray:
    dtype, dummy = ELEMENTS[header.element]
    stored = np.frombuffer(run, dtype, len(run) // header.vector_bytes * header.elements).reshape(-1, header.elements)
    values = np.where(stored == dummy, np.nan, stored.astype(float)) / header.factor + header.base
    with np.errstate(over="ignore"):
        return values.astype(np.float32)


def _crs(file: Path) -> str | None:
    """The sidecar's CRS, by its code or exact name, provided that its kind and unit are the ones stated."""
    sidecar = next(filter(Path.is_file, (Path(f"{file}{suffix}") for suffix in (".xml", ".XML"))), None)
    text = sidecar.read_text("latin-1") if sidecar else ""
    if not (element := re.search(r"<projection\b([^>]*)>(.*?)</projection>", text, re.DOTALL)):
        return None
    stated = {key: html.unescape(value) for key, value in re.findall(r'(\w+)="([^"]*)"', element[1])}
    scale = re.search(r'unit_scale="([\d.]+)"', element[2])
    code, name = stated.get("wellknown_epsg"), stated.get("name", "")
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
