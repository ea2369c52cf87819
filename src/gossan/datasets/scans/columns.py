"""Which column of a table of mineral abundances is which."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import NamedTuple

from gossan.config.core_scans import CoreScans
from gossan.datasets.drillholes.columns import VOCABULARY as DRILLHOLES
from gossan.datasets.drillholes.columns import Columns
from gossan.datasets.geochem.headers import parse_header
from gossan.datasets.scans import minerals, results
from gossan.datasets.scans.minerals import VOCABULARY, plain, words
from gossan.datasets.tables import Table
from gossan.datasets.units import LENGTHS, METRES_IN
from gossan.errors import InputError, listing, suggestion

DRILLHOLE_PARTS = {
    "hole": ("hole", "number"),
    "collar": ("number", "hole"),
    "depth_from": ("depth_from",),
    "depth_to": ("depth_to",),
}
SENSORS = {"swir": "SWIR", "stsas": "SWIR", "tir": "TIR", "stsat": "TIR", "sjclst": "TIR"}
UNWANTED = re.compile(r"user|domained|vnir|mir|[ud](tsa[st]|jclst)|[sud]tsav")  # edited results, and other sensors
PERCENT = re.compile(r"(?i)(?<![a-z])(wt[ ._]?)?(%|pct|percent)(?![a-z])")
TAGS = re.compile(rf"(?i)(?<![a-z])({'|'.join(SENSORS)}|system)(?![a-z])|{PERCENT.pattern[4:]}")


class Column(NamedTuple):
    key: str
    sensor: str
    name: str


@dataclass(frozen=True)
class Layout:
    """A table holds TSG's `results`, or has `minerals` side by side, or lists them down its `long` columns."""

    hole: str | None
    top: str | None
    base: str | None
    metres: float
    mask: str | None
    results: dict[str, str]  # usual names, by key
    minerals: list[Column]
    long: dict[str, str]  # the keys of `mineral`, `abundance` and perhaps `sensor`

    @property
    def amounts(self) -> list[str]:
        weights = [key for key, name in self.results.items() if results.is_weight(name)]
        return weights or [column.key for column in self.minerals] or [self.long["abundance"]]

    @property
    def keys(self) -> list[str]:
        places = filter(None, (self.hole, self.top, self.base, self.mask))
        return list(dict.fromkeys([*places, *self.results, *self.long.values(), *self.amounts]))


def layout_of(table: Table, settings: CoreScans) -> Layout:
    top, base = part(table, "depth_from", settings.depth_from), part(table, "depth_to", settings.depth_to)
    hole = part(table, "hole", settings.hole) or (None if top else part(table, "sample"))
    found = {key: name for key, header in table.headers.items() if (name := results.result_name(header))}
    long = {} if found or settings.minerals else _long(table)
    wide = [] if found or long else list(_wide(table, settings, {hole, top, base}))
    _require_abundances(table, list(found.values()), wide, long, settings.by)
    metres = METRES_IN[settings.depth_unit or (top and Columns(table).unit(top)) or "m"]
    return Layout(hole, top, base, metres, part(table, "mask"), found, wide, long)


def part(table: Table, role: str, stated: str | None = None) -> str | None:
    """The key of the column that is stated, or that has a usual header for this role, with or without a unit."""
    if stated:
        return table.column(stated)
    inherited = (name for each in DRILLHOLE_PARTS.get(role, ()) for name in DRILLHOLES["columns"][each])
    names = [*inherited, *VOCABULARY["columns"][role]]
    units = ["", *LENGTHS] if role.startswith("depth") else ["", "pct"]
    headers = {results.unversioned(header): header for header in table.headers.values()}
    usual = (plain(name) + unit for name in names for unit in units)
    return table.find(*(headers[name] for name in usual if name in headers))


def sensor_in(text: str, otherwise: str) -> str | None:
    """The sensor that a header or a cell names, or None if its results are not to be used."""
    if any(map(UNWANTED.fullmatch, said := words(text))):
        return None
    return next((SENSORS[word] for word in said if word in SENSORS), otherwise)


def is_assay(header: str) -> bool:
    said = words(header)
    bare = any(parse_header(" ".join(said[start:])) for start in range(min(2, len(said))))  # as in C_Cu
    return bool({"ppm", "ppb", "gpt"} & set(said)) or (bare and not minerals.sounds_like_a_result(header))


def _long(table: Table) -> dict[str, str]:
    keys = {role: key for role in ("mineral", "abundance", "sensor") if (key := part(table, role))}
    return keys if keys.keys() >= {"mineral", "abundance"} else {}


def _wide(table: Table, settings: CoreScans, taken: set[str | None]) -> Iterator[Column]:
    chosen = {key for pattern in settings.minerals for key in _matching(table, pattern)}
    for key, header in table.headers.items():
        name = re.sub(r"[_\s]*\([_\s]*\)|[_\s]*\[[_\s]*\]", "", TAGS.sub("", header)).strip(" _:./-")
        sensor = sensor_in(header, settings.sensor)
        wanted = key in chosen if chosen else _is_abundance(name, tagged=bool(sensor_in(header, "")))
        if wanted and sensor and name and key not in taken and not is_assay(name):
            yield Column(key, sensor, name)


def _matching(table: Table, pattern: str) -> list[str]:
    if key := table.find(pattern):
        if is_assay(table.headers[key]):
            raise InputError(table.file, f"'{pattern}' is an assay, which cannot be an input", "List only 'minerals'.")
        return [key]
    if keys := [key for key, header in table.headers.items() if fnmatchcase(header.casefold(), pattern.casefold())]:
        return keys
    raise InputError(table.file, f"has no column '{pattern}'", suggestion(pattern, table.headers.values()))


def _is_abundance(name: str, tagged: bool) -> bool:
    said = set(words(name))
    is_sum = said & {"tot", "total"} and said.intersection(VOCABULARY["families"])
    if is_sum or said.intersection(VOCABULARY["not_abundances"]) or said <= {"tot", "total", "sum"}:
        return False
    return tagged or minerals.sounds_like_a_result(name)


def _require_abundances(table: Table, found: list[str], wide: list[Column], long: dict[str, str], by: str) -> None:
    named = found or [f"{column.name} ({column.sensor})" for column in wide]
    if twice := [name for n, name in enumerate(named) if plain(name) in map(plain, named[:n])]:
        raise InputError(table.file, f"has two columns for {twice[0]}", "Remove one, or list the 'minerals' to read.")
    if lacking := results.lacking(found, by):
        raise InputError(table.file, f"has no column '{lacking[0]}'", "Export each mineral with its weight.")
    if not (found or long) and any(map(results.is_any_result, table.headers.values())):
        raise InputError(table.file, "has no system results for SWIR or TIR", "Export sTSAS, sjCLST or sTSAT.")
    if not (found or long or any(minerals.is_mineral(column.name) for column in wide)):
        headers = listing(table.headers.values())
        raise InputError(table.file, "has no obvious minerals", f"List its 'minerals' from these columns: {headers}.")
