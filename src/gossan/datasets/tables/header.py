"""Find the header among the first rows of a sheet, beneath any titles and above any units."""

from collections.abc import Sequence
from typing import NamedTuple

from gossan.config.files import Rows
from gossan.datasets.numbers import number, tidy
from gossan.datasets.tables.table import is_nothing, key, simplified
from gossan.datasets.units import ANGLES, LENGTHS, unit_factor

# Usual names of x and y, simplified.
GEOGRAPHIC = (
    ("longitude", "lon", "long", "lng", "x", "londeg", "longdeg", "longitudedeg"),
    ("latitude", "lat", "y", "latdeg", "latitudedeg"),
)
PROJECTED = ("easting", "east", "x"), ("northing", "north", "y")

Cells = Sequence[str | None]


class Header(NamedTuple):
    names: list[str]
    notes: dict[str, str]
    rows: int  # how many come before the data
    certain: bool  # it holds the coordinate columns


def find_header(rows: Sequence[Cells], settings: Rows) -> Header:
    x_names = {simplified(settings.x)} if settings.x else {*GEOGRAPHIC[0], *PROJECTED[0]}
    y_names = {simplified(settings.y)} if settings.y else {*GEOGRAPHIC[1], *PROJECTED[1]}
    filled = [{simplified(cell) for cell in row if cell and cell.strip()} for row in rows]
    located = [n for n, cells in enumerate(filled) if cells & x_names and cells & y_names]
    fullest = max(map(len, filled))
    start = next(n for n, cells in enumerate(filled) if len(cells) > 0.6 * fullest)
    if located and located[0] > start and has_number(rows[located[0]]) and not has_number(rows[start]):
        located = []  # a row of data, with codes such as X and Y
    if start + 2 < len(rows) and not any(filled[start] & each for each in filled[start + 1 : start + 3]):
        above_units = _states_units(rows[start + 2]) and any(map(unit_factor, filter(None, rows[start + 2])))
        start += above_units and len(filled[start + 1]) >= len(filled[start])  # a laboratory's methods come first
    start = located[0] if located else start
    names = [tidy(cell or "") for cell in rows[start]]
    if start + 1 < len(rows) and _states_units(rows[start + 1]):
        notes = {key(n): tidy(cell) for n, cell in enumerate(rows[start + 1]) if cell and not is_nothing(cell)}
        return Header(names, notes, start + 2, bool(located))
    return Header(names, {}, start + 1, bool(located))


def _states_units(row: Cells) -> bool:
    cells = [tidy(cell).strip("()[]") for cell in row if cell]
    units = any(unit_factor(cell) or cell.lower() in {*LENGTHS, *ANGLES} for cell in cells)
    return (units and not has_number(cells)) or (bool(cells) and all(map(is_nothing, cells)))


def has_number(row: Cells) -> bool:
    return any(number(tidy(cell), ".") is not None for cell in row if cell)
