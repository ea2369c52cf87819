"""Grid eXchange Files, revision 3.

GDAL misplaces most senses and every rotation, scales only compressed values, and takes -9 for the dummy -9999.
So it reads only the projection.
"""

import re
import shlex
from contextlib import suppress
from pathlib import Path

import numpy as np
import rasterio
from pyproj import CRS
from pyproj.exceptions import CRSError

from gossan.datasets.rasters.copies import from_south_west, new_copy, require_copiable
from gossan.errors import InputError, as_input_error

# A label, of which four letters count, then its data: on the same line or on the next that is not blank.
OBJECT = re.compile(r"^#(MAP_\w|\w{4})\w*\s+([^#\s].*(?:\n(?!#).*)*)", re.MULTILINE)
DEFAULTS = {"PTSE": "1", "RWSE": "1", "XORI": "0", "YORI": "0", "ROTA": "0", "SENS": "1", "GTYP": "0", "DUMM": "nan"}
BY_COLUMNS = (-1, 2, -3, 4)  # senses; 1 to 4 are the corners, clockwise from the south-west
BASE, ZERO = 90, ord("%")  # of compressed values
REMEDY = "Download it again, or export it as a GeoTIFF."


def is_gxf(file: Path) -> bool:
    if not file.is_file():
        return False
    with file.open("rb") as stream:
        return file.suffix.lower() == ".gxf" or bool(re.search(rb"(?m)^#POINTS\s", stream.read(8192)))


def copy_gxf(file: Path, target: Path) -> float | None:
    """Returns the metres in a unit of the copy's coordinates, if the header states them."""
    text = file.read_text("utf-8-sig", errors="replace")
    head, _, body = re.sub(r"(?im)^#GRID\s*$", "\0", text, count=1).partition("\0")
    header = {label.upper(): data for label, data in OBJECT.findall(re.sub(r"\\[ \t]*\n", "", head))}
    if not header.keys() >= {"POIN", "ROWS"}:
        raise InputError(file, "does not state its #POINTS and #ROWS", REMEDY)
    with as_input_error(file, REMEDY, ValueError, IndexError):
        number = {key: float(_fields((DEFAULTS | header)[key])[0]) for key in ("POIN", "ROWS", *DEFAULTS)}
        packing = _fields(header.get("TRAN", "1 0"))
        scale, offset = map(float, packing[:2])
        values = _stored(file, body, int(number["ROWS"]), int(number["POIN"]), int(number["GTYP"]), number["DUMM"])
        values = _north_up(values, int(number["SENS"]))
        metres = float(_fields(header["UNIT"])[1]) if "UNIT" in header else None
    across, up = (number["RWSE"], number["PTSE"]) if number["SENS"] in BY_COLUMNS else (number["PTSE"], number["RWSE"])
    transform = from_south_west(number["XORI"], number["YORI"], across, up, number["ROTA"], len(values))
    with new_copy(file, target, values.shape, transform, _crs(header), "float64") as copy:
        copy.scales = [scale]
        copy.offsets = [offset]
        copy.units = packing[2:3] or [""]
        copy.write(values, 1)
    return metres


def _fields(data: str) -> list[str]:
    return shlex.split(data.partition("\n")[0].replace(",", " "))


def _stored(file: Path, body: str, rows: int, points: int, digits: int, dummy: float) -> np.ndarray:
    require_copiable(file, rows, points, 1)
    body = re.sub(r"(?m)^\$.*|\x1a", "", body)  # comments, and DOS's end of file
    if digits:
        values, repeats = _compressed(body, digits)
    else:
        values = np.fromstring(body.replace(",", " "), sep=" ")
        values[np.isclose(values, dummy, rtol=1e-7, atol=0)] = np.nan
        repeats = np.ones(len(values), np.uint8)
    if repeats.sum() != rows * points:
        cause = f"is truncated or damaged: it holds {repeats.sum():,} values, and states {rows * points:,}"
        raise InputError(file, cause, REMEDY)
    return values.repeat(repeats).reshape(rows, points)


def _compressed(body: str, digits: int) -> tuple[np.ndarray, np.ndarray]:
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


def _crs(header: dict[str, str]) -> str | None:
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
