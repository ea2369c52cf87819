"""Rasters and their sidecars, in formats that GDAL does not write."""

import struct

import pandas as pd
import pyogrio
from support import CELL, HEIGHT, NORTH, SOUTH, WEST, WIDTH


def write_table(raster, **columns):
    pyogrio.write_dataframe(pd.DataFrame(columns), f"{raster}.vat.dbf", driver="ESRI Shapefile")


def write_arcinfo(folder, values):
    """Floats, in one uncompressed tile."""
    folder.mkdir(parents=True)
    layout = struct.pack(">8s8x2i232x2d16x5i", b"GRID1.2", 2, 1, CELL, CELL, 1, 1, WIDTH, 1, HEIGHT)
    (folder / "hdr.adf").write_bytes(layout)
    (folder / "dblbnd.adf").write_bytes(struct.pack(">4d", WEST, SOUTH, WEST + WIDTH * CELL, NORTH))
    (folder / "sta.adf").write_bytes(bytes(32))
    words = values.size * 2
    for name, body in [("w001001", struct.pack(">H", words) + values.astype(">f4").tobytes()),
                       ("w001001x", struct.pack(">2i", 50, words))]:  # fmt: skip
        header = struct.pack(">6s18xi72x", b"\0\0\x27\x0a\xff\xff", 50 + len(body) // 2)
        (folder / f"{name}.adf").write_bytes(header + body)
