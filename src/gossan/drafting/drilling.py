"""Tell drillhole tables apart, and gather them, and any core scans, into sources."""

from contextlib import suppress
from itertools import pairwise, takewhile
from operator import eq
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl
from pyproj import CRS

from gossan.config.files import UNKNOWN
from gossan.config.geochem import Geochem
from gossan.datasets.drillholes.columns import Columns, holds_attributes
from gossan.datasets.geochem.layout import AssayLayout, with_archive
from gossan.datasets.tables import Table
from gossan.drafting.found import LEFT_OUT, Found
from gossan.errors import InputError, listing

TABLES = ("collars", "surveys", "assays", "lithology")
ROLES = (*TABLES, "attributes", "intervals")  # the last has depths, and nothing else that Gossan knows
DEEPEST = 20_000  # in metres or feet
AXES = (("longitude", "latitude"), ("easting", "northing"))
BY_OWNER = {"dhsurveyid": "surveys", "dhgeologyid": "lithology", "dhgeochemistryid": "assays", "collarid": "collars"}


class Cells(NamedTuple):
    """A table's first rows, for when its headers say nothing."""

    hole: str  # the header of what may be the holes' names
    names: pl.Series
    numbers: dict[str, pl.Series]  # the other columns that hold numbers, by header

    @classmethod
    def of(cls, table: Table) -> "Cells":
        numbers = {key: table.plain_numbers(table.head[key]) for key in table.headers}
        numbers = {key: values for key, values in numbers.items() if values.count() > table.head[key].count() / 2}
        key = [*Columns(table).keys("hole"), *(key for key in list(table.headers)[:3] if key not in numbers), "c0"][0]
        others = {table.headers[other]: values for other, values in numbers.items() if other != key}
        return cls(table.headers[key], table.head[key].str.strip_chars().str.to_lowercase(), others)

    def depths(self) -> dict[str, str]:
        """Two columns side by side in which each of a hole's rows starts where the last ended, or below."""
        same_hole = self.names == self.names.shift()
        for (top, tops), (base, bases) in pairwise(self.numbers.items()):
            onward = (tops >= bases.shift()).filter(same_hole)
            if onward.sum() > 0.8 * len(onward) and (tops < bases).sum() > 0.9 * len(tops):
                return {"depth_from": top, "depth_to": base}
        return {}

    def has_dips(self) -> bool:
        """Unlike a latitude, a dip has few decimals."""
        return any(
            each.abs().is_between(0, 90).all() and (each.round(2) == each).all() and (each.abs() > 30).any()
            for each in self.numbers.values()
        )

    def are_surveys(self) -> bool:
        small = all((each.abs() < DEEPEST).all() for each in self.numbers.values())
        three = len(self.numbers) == 3 or (len(self.numbers) > 3 and self.names.is_duplicated().any())
        return small and three and self.has_dips()


def hole_tables(path: str, table: Table, layer: dict[str, str], columns: Columns | None = None) -> list[Found]:
    """The parts that a table could play in a `drillholes` source. One table may hold both assays and rocks."""

    def playing(role: str) -> Found:
        return Found(path, role, dict(layer), table=table)

    columns = columns or Columns(table)
    if holds_attributes(table):
        return [Found(path, "attributes", {"of": next(role for key, role in BY_OWNER.items() if table.find(key))})]
    if not (columns.has("hole") or columns.has("number")):
        return []
    assays = _assays(playing("assays"), table)
    if columns.has("depth_from", "depth_to"):
        rocks = playing("lithology")
        advice = "'column' should name the rock; list any codes that are not rock under 'ignore'"
        rocks.guess("column", columns.header("rock"), advice)
        return assays + [rocks] * columns.has("rock") or [playing("intervals")]
    if (
        columns.has("dip", "azimuth")
        and columns.has("depth")
        and not (columns.has("z") and table.head[_naming(columns)].is_unique().all())
    ):
        return [playing("surveys")]
    if is_placed(table) and not assays and any(map(columns.has, ("z", "length", "dip"))):
        return [_collars(playing("collars"), columns)]
    return []


def tell_by_cells(found: list[Found]) -> None:
    """Find the tables whose headers are unknown, by the run of their depths and by the names that they share."""
    tables = {each: each.table for each in found if each.table and len(each.table.head) and each.table.headers}
    cells = {each: Cells.of(table) for each, table in tables.items() if each.role in (*ROLES, "deposits", LEFT_OUT)}
    unknown = [each for each in cells if each.role not in ROLES]
    roles = {each: "intervals" if cells[each].depths() else "surveys" * cells[each].are_surveys() for each in unknown}
    down = {name for each in cells if roles.get(each, each.role != "collars") for name in cells[each].names}
    for each in unknown:
        names = cells[each].names.drop_nulls()
        is_listed = names.is_unique().mean() or 0
        if not roles[each] and is_listed > 0.9 and len(cells[each].numbers) > 1 and down.intersection(names):  # type: ignore[operator]
            roles[each] = "collars"
    collared = {name for each in cells if roles.get(each, each.role) == "collars" for name in cells[each].names}
    for each in unknown:
        if roles[each] and (roles[each] == "collars" or collared.intersection(cells[each].names.drop_nulls())):
            found[(n := found.index(each)) : n + 1] = _with_columns(each, tables[each], roles[each], cells[each])


def _with_columns(unknown: Found, table: Table, role: str, cells: Cells) -> list[Found]:
    """Names and depths show in the cells. Which number is a dip or an easting, only the user can say."""
    layer = {key: value for key, value in unknown.settings.items() if key == "layer"}
    stated = {"hole": cells.hole, **(cells.depths() if role == "intervals" else {})}
    columns = Columns(table, {part: [header] for part, header in stated.items()})
    if role == "intervals":
        found = hole_tables(unknown.path, table, layer, columns)
    elif role == "surveys":
        found = [Found(unknown.path, role, layer, table=table)]
        stated |= {part: UNKNOWN for part in ("depth", "azimuth", "dip") if not columns.has(part)}
    else:
        found = [_collars(Found(unknown.path, role, layer, table=table), columns)]
        found[0].settings |= {} if is_placed(table) else {"x": UNKNOWN, "y": UNKNOWN}
        parts = ["z"] * (len(cells.numbers) > 2) + ["azimuth", "dip"] * (len(cells.numbers) > 4 and cells.has_dips())
        stated |= {part: UNKNOWN for part in parts if not columns.has(part)}
    for each in found:
        each.guess("columns", stated, f"told from its cells; it has {listing(table.headers.values(), 20)}")
    return found


def is_placed(table: Table) -> bool:
    return table.geometry is not None or any(Columns(table).has(*axes) for axes in AXES)


def gather(found: list[Found], start: Path) -> list[Found]:
    """With a source in place of each table of collars and those that go with it, and one for the scans."""
    attributes = [each for each in found if each.role == "attributes"]
    tables = [_with_attributes(each, attributes, start) for each in found if each.role in (*TABLES, "intervals")]
    groups = [{"collars": each} for each in tables if each.role == "collars"]
    for table in sorted((each for each in tables if each.role != "collars"), key=lambda each: each.role not in TABLES):
        group = max(groups, key=lambda group: _path_similarity(group["collars"], table), default=None)
        if table.role == "intervals" and group and "lithology" not in group:
            _ask_for_rock(table)
        if table.role not in TABLES:
            table.leave_out("its intervals have no obvious assays or rock")
        elif not group:
            table.leave_out(f"it holds the {table.role} of drillholes, but no table holds their collars")
        elif (first := group.setdefault(table.role, table)) is not table:
            table.leave_out(f"{first.path} was taken for the {table.role}. To read both, make that path a glob")
    for each in attributes:
        if each.role == "attributes":
            each.leave_out("it holds further columns of a table that is not here")
    used = {(each.path, each.settings.get("layer")) for each in found if each.role != LEFT_OUT}
    others = [
        each
        for each in found
        if each.role not in (*ROLES, "scans", "used")
        and not (each.role == LEFT_OUT and (each.path, each.settings.get("layer")) in used)
    ]
    scans = [
        Found("scans", "down hole", {"kind": "core_scans", "path": (start / each.path).as_posix()})
        for each in found
        if each.role == "scans"
    ]
    return [*others, *(_source(group, start) for group in groups), *scans]


def _ask_for_rock(found: Found) -> None:
    assert found.table
    cells = Cells.of(found.table)
    if words := [header for header in found.table.headers.values() if header not in (cells.hole, *cells.numbers)]:
        found.role = "lithology"
        found.guess("column", UNKNOWN, f"'column' is the rock's, of {listing(words)}; if none is, remove this line")


def possible_jobs(sources: dict[str, Found]) -> dict[str, dict[str, Any]]:
    """By kind and name, with examples for their settings."""
    scans = next((name for name, each in sources.items() if each.settings.get("kind") == "core_scans"), None)
    jobs: dict[str, dict[str, Any]] = {"block_models": {}, "core_grades": {}}
    for name, source in sources.items():
        if "lithology" in source.settings:
            jobs["block_models"][f"{name}_rock"] = {"drillholes": name, "size": 20, "density": 2.7}
        if scans and "assays" in source.settings:
            jobs["core_grades"][f"{name}_grades"] = {"drillholes": name, "core_scans": scans, "elements": {"Cu": "p90"}}
    return {kind: own for kind, own in jobs.items() if own}


def _naming(columns: Columns) -> str:
    return [*columns.keys("hole"), *columns.keys("number")][0]


def _assays(found: Found, table: Table) -> list[Found]:
    assert isinstance(table.settings, Geochem)
    table, settings = with_archive(table, table.settings)
    try:
        AssayLayout.of(table, settings)
    except InputError as error:
        found.guess("unit", UNKNOWN, f"the file {error.args[1]}")
    with suppress(InputError):
        AssayLayout.of(table, settings.model_copy(update={"unit": settings.unit or "ppm"}))
        return [found]
    return []


def _collars(found: Found, columns: Columns) -> Found:
    table = columns.table
    if not (table.crs or (columns.layout and columns.layout.crs)):
        found.notes["crs"] = "the file states none; for a mine's own grid, it is local, with lengths: ft if in feet"
        for axes in (axes for axes in AXES if columns.has(*axes)):
            x, y = (columns.numbers(table.head, axis).drop_nulls().to_numpy() for axis in axes)
            found.bounds = (x.min(), y.min(), x.max(), y.max()) if len(x) and len(y) else None
    depths = [key for part in ("z", "length") for key in columns.keys(part)]
    if not any(map(columns.unit, depths)) and _may_be_in_feet(found, table):
        found.notes["lengths"] = "m or ft, for depths, elevations and a local grid; the files do not say"
    return found


def _may_be_in_feet(collars: Found, table: Table) -> bool:
    """Whether the collars are on a grid in feet, or on one that is neither degrees nor like a UTM zone."""
    if table.crs:
        return "foot" in CRS(table.crs).axis_info[0].unit_name
    if not collars.bounds:
        return "crs" in collars.notes
    west, south, east, north = collars.bounds
    return max(map(abs, collars.bounds)) > 360 and not (1e5 < west <= east < 9e5 and 1e5 < south <= north < 1e7)


def _with_attributes(table: Found, attributes: list[Found], start: Path) -> Found:
    """WAMEX puts the rest of `dhgeology.csv` in `dhgeologyattr.csv`."""
    for each in attributes:
        if each.path.casefold().replace("attr", "") == table.path.casefold():
            table.role = each.settings["of"]
            table.settings["attributes"] = {"path": (start / each.path).as_posix()}
            each.role = "used"
    return table


def _path_similarity(collars: Found, table: Found) -> tuple[int, bool]:
    """Tables that belong together are kept together, and named alike."""
    alike = len(list(takewhile(bool, map(eq, collars.path, table.path))))
    return alike, ("attributes" in collars.settings) == ("attributes" in table.settings)


def _source(group: dict[str, Found], start: Path) -> Found:
    collars = group["collars"]
    source = Found("holes", "down hole", {"kind": "drillholes"}, bounds=collars.bounds)
    for key in ("crs", "lengths"):
        if key in collars.notes:
            source.guess(key, UNKNOWN, collars.notes.pop(key))
    for role in (role for role in TABLES if role in group):
        source.settings[role] = {"path": (start / group[role].path).as_posix(), **group[role].settings}
        source.notes |= dict.fromkeys([role] * bool(group[role].notes), "; ".join(group[role].notes.values()))
    return source
