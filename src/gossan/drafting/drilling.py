"""Tell drillhole tables apart, and gather them, and any core scans, into sources."""

import os
from collections.abc import Iterator
from contextlib import suppress
from itertools import takewhile
from operator import eq
from pathlib import Path, PurePosixPath
from typing import Any

from gossan.config.files import UNKNOWN
from gossan.config.geochem import Geochem
from gossan.datasets.drillholes.attributes import holds_attributes
from gossan.datasets.drillholes.columns import Columns
from gossan.datasets.geochem.declared import with_archive
from gossan.datasets.geochem.layout import Layout
from gossan.datasets.tables import Table
from gossan.drafting.found import Found
from gossan.errors import InputError

TABLES = ("collars", "surveys", "assays", "lithology")
ROLES = (*TABLES, "attributes", "intervals")  # the last has depths, and nothing else that Gossan knows
AXES = (("longitude", "latitude"), ("easting", "northing"))
BY_OWNER = {"dhsurveyid": "surveys", "dhgeologyid": "lithology", "dhgeochemistryid": "assays", "collarid": "collars"}


def hole_tables(path: str, table: Table, layer: dict[str, Any]) -> list[Found]:
    """The parts that a table could play in a `drillholes` source. One table may hold both assays and rocks."""
    columns = Columns(table)
    if holds_attributes(table):
        return [Found(path, "attributes", {"of": next(role for key, role in BY_OWNER.items() if table.find(key))})]
    if not (columns.has("hole") or columns.has("number")):
        return []
    assays = _assays(Found(path, "assays", dict(layer)), table)
    if columns.has("depth_from", "depth_to"):
        rocks = Found(path, "lithology", layer | {"column": columns.header("rock")})
        rocks.notes["column"] = "'column' should name the rock; list any codes that are not rock under 'ignore'"
        return assays + [rocks] * columns.has("rock") or [Found(path, "intervals", dict(layer))]
    if (
        columns.has("dip", "azimuth")
        and columns.has("depth")
        and not (columns.has("z") and table.head[_naming(columns)].is_unique().all())
    ):
        return [Found(path, "surveys", dict(layer))]
    if is_placed(table) and not assays and any(map(columns.has, ("z", "length", "dip"))):
        return [_collars(Found(path, "collars", dict(layer)), columns)]
    return []


def is_placed(table: Table) -> bool:
    return table.geometry is not None or any(Columns(table).has(*axes) for axes in AXES)


def gather(tables: list[Found], scans: list[str], start: Path) -> tuple[list[Found], dict[str, str]]:
    """A source for each table of collars and one for the scans, and why any table is in none."""
    attributes = [each for each in tables if each.role == "attributes"]
    tables = [_with_attributes(each, attributes, start) for each in tables if each.role != "attributes"]
    groups = {each.path: {"collars": each} for each in tables if each.role == "collars"}
    skipped = {}
    for table in (each for each in tables if each.role != "collars"):
        group = max(groups.values(), key=lambda group: _kinship(group["collars"], table), default=None)
        if table.role not in TABLES:
            skipped[table.path] = "its intervals have no obvious assays or rock"
        elif not group:
            skipped[table.path] = f"it holds the {table.role} of drillholes, but no table holds their collars"
        elif (first := group.setdefault(table.role, table)) is not table:
            skipped[table.path] = f"{first.path} was taken for the {table.role}. To read both, make that path a glob"
    return [*(_source(group, start) for group in groups.values()), *_scans(scans, start)], skipped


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
        Layout.of(table, settings)
    except InputError as error:
        found.guess("unit", UNKNOWN, f"the file {error.args[1]}")
    with suppress(InputError):
        Layout.of(table, settings.model_copy(update={"unit": settings.unit or "ppm"}))
        return [found]
    return []


def _collars(found: Found, columns: Columns) -> Found:
    table = columns.table
    if not (table.crs or columns.layout.get("crs")):
        found.notes["crs"] = "the file states none; for a mine's own grid, it is local"
        for axes in (axes for axes in AXES if columns.has(*axes)):
            x, y = (columns.numbers(table.head, axis).drop_nulls().to_numpy() for axis in axes)
            found.bounds = (x.min(), y.min(), x.max(), y.max()) if len(x) and len(y) else None
    return found


def _with_attributes(table: Found, attributes: list[Found], start: Path) -> Found:
    """WAMEX puts the rest of `dhgeology.csv` in `dhgeologyattr.csv`."""
    for each in attributes:
        if each.path.casefold().replace("attr", "") == table.path.casefold():
            table.role = each.settings["of"]
            table.settings["attributes"] = {"path": (start / each.path).as_posix()}
    return table


def _kinship(collars: Found, table: Found) -> tuple[int, bool]:
    """Tables that belong together are kept together, and named alike."""
    alike = len(list(takewhile(bool, map(eq, collars.path, table.path))))
    return alike, ("attributes" in collars.settings) == ("attributes" in table.settings)


def _source(group: dict[str, Found], start: Path) -> Found:
    collars = group["collars"]
    source = Found("holes", "down hole", {"kind": "drillholes"}, bounds=collars.bounds)
    if "crs" in collars.notes:
        source.guess("crs", UNKNOWN, collars.notes.pop("crs"))
    for role in (role for role in TABLES if role in group):
        source.settings[role] = {"path": (start / group[role].path).as_posix(), **group[role].settings}
        source.notes |= dict.fromkeys([role] * bool(group[role].notes), "; ".join(group[role].notes.values()))
    return source


def _scans(paths: list[str], start: Path) -> Iterator[Found]:
    if folders := {PurePosixPath(path).parent for path in paths}:
        common = os.path.commonpath(list(folders))
        pattern = "*.tsg" if len(folders) == 1 else "**/*.tsg"
        yield Found("scans", "down hole", {"kind": "core_scans", "path": (start / common / pattern).as_posix()})
