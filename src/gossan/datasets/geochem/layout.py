"""Which of a table's columns hold results, and which describe them. A long table is a wide one with one such column."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import polars as pl

from gossan.config.geochem import Geochem
from gossan.datasets.geochem.cells import Censor, parse_cell
from gossan.datasets.geochem.declared import VOCABULARY
from gossan.datasets.geochem.elements import OXIDES, element_in
from gossan.datasets.geochem.headers import FORMULAE, Analyte, is_partial, parse_header
from gossan.datasets.numbers import number, tidy
from gossan.datasets.tables import ROW, Table
from gossan.datasets.tables.table import is_nothing, simplified
from gossan.datasets.units import unit_factor
from gossan.errors import InputError, listing

PARTS = ("analyte", "unit", "method", "limit", "flag")
UNSTATED = "unstated"
REPEAT = "repeat"  # the medium of a duplicate that names none, until it takes its original's
MOST_HEADER_ROWS = 6


@dataclass(frozen=True)
class Assays:
    """A column of results."""

    key: str
    analyte: Analyte | None  # as its header gives it
    described_by: dict[str, str] = field(default_factory=dict)  # keys of other columns, by the part they play


@dataclass(frozen=True)
class Layout:
    table: Table
    settings: Geochem
    assays: list[Assays]
    medium: list[str]
    campaign: list[str]
    hole: list[str]
    sample: list[str]  # what tells one sample of a hole from another

    @classmethod
    def of(cls, table: Table, settings: Geochem) -> "Layout":
        table = _under_laboratory_header(table)
        parts = {part: _playing(table, settings, part) for part in VOCABULARY["columns"]}
        shared = {part: parts[part][0] for part in PARTS if parts[part]}
        if parts["analyte"] and parts["value"]:
            assays = [Assays(parts["value"][0], None, shared)]
        else:
            assays = _wide(table, settings, {part: shared[part] for part in ("unit", "method") if part in shared})
        layout = cls(table, settings, assays, parts["medium"], parts["campaign"], parts["hole"], parts["sample"])
        layout._require_units()
        return layout

    @property
    def keys(self) -> list[str]:
        results = [key for column in self.assays for key in (column.key, *column.described_by.values())]
        return [*results, *self.medium, *self.campaign, *self.hole, *self.sample]

    def analyte(self, name: str) -> Analyte | None:
        return _analyte(name, self.settings)

    def default_unit(self, formula: str) -> str | None:
        units = {FORMULAE.get(name.casefold(), name.casefold()): unit for name, unit in self.settings.units.items()}
        oxide = units.get("oxides") if formula in OXIDES else None
        return units.get(formula) or oxide or self.settings.unit

    def medium_of(self, cells: list[str], in_hole: bool) -> str:
        stated = self.settings.medium or " ".join(
            tidy(cell).removesuffix(".0") for cell in cells if not is_nothing(cell)
        )
        declared = {simplified(value): medium for value, medium in self.settings.media.items()}
        words = re.findall(r"[^\W_]+", declared.get(simplified(stated), stated).casefold())
        known = (medium for medium, signs in VOCABULARY["media"].items() if set(signs) & set(words))
        if simplified(stated) in declared:
            return "_".join(words)[:40] or UNSTATED
        own = "_".join(word for word in words if word not in (*VOCABULARY["repeats"], *VOCABULARY["routine"]))
        unnamed = UNSTATED if set(words).isdisjoint(VOCABULARY["repeats"]) else REPEAT
        return next(known, own[:40] or ("drill" if in_hole else unnamed))

    def _require_units(self) -> None:
        file, settings = self.table.file, self.settings
        named = [*(settings.elements or []), *(name for name in settings.units if name.casefold() != "oxides")]
        if unknown := [name for name in named if name.casefold() not in FORMULAE]:
            remedy = "Write them like elements: [Cu, Au] and units: {Au: ppb}."
            raise InputError(file, f"'{unknown[0]}' is not an element or an oxide", remedy)
        if not self.assays:
            remedy = "Name them like Cu_ppm, or for a long table, name its 'analyte' and 'value' under 'columns'."
            raise InputError(file, "has no column of assays", remedy)
        for unit in filter(None, [settings.unit, *settings.units.values()]):
            if not unit_factor(unit):
                raise InputError(file, f"'{unit}' is not a unit of concentration", "Use ppm, ppb, g/t or '%'.")
        unstated = [
            self.table.headers[column.key]
            for column in self.assays
            if column.analyte
            and not ("unit" in column.described_by or column.analyte.unit or self.default_unit(column.analyte.formula))
        ]
        if unstated:
            remedy = "Add 'unit: ppm', with any exceptions as in units: {Au: ppb, oxides: '%'}; or list 'elements'."
            raise InputError(file, f"states no unit for {listing(unstated)}", remedy)


def _playing(table: Table, settings: Geochem, part: str) -> list[str]:
    if part == "sample":
        names = [simplified(name) for name in VOCABULARY["columns"][part] if _playing(table, settings, "hole")]
        return [key for name in names for key, header in table.headers.items() if simplified(header) == name][:1]
    stated = getattr(settings.columns, part)
    if stated is not None:
        return [table.column(name) for name in (stated if isinstance(stated, list) else [stated])]
    return [found] if (found := table.find(*VOCABULARY["columns"][part])) else []


def _analyte(name: str, settings: Geochem) -> Analyte | None:
    name = {simplified(old): new for old, new in settings.rename.items()}.get(simplified(name), name)
    name = next((name[len(start) :] for start in settings.prefix if name.lower().startswith(start.lower())), name)
    analyte = parse_header(name)
    wanted = {FORMULAE.get(element.casefold()) for element in settings.elements or []}
    return analyte if analyte and (not wanted or wanted & {analyte.formula, element_in(analyte.formula)[0]}) else None


def _wide(table: Table, settings: Geochem, shared: dict[str, str]) -> list[Assays]:
    stated = [table.find(name) for name in (settings.x, settings.y) if name]
    # A bare Y is a northing beside an X, and N a northing beside an E.
    coordinates = stated + [table.find(y) for x, y in ("xy", "en") if table.find(x)]
    found = {
        key: _noted(table, key, analyte)
        for key, header in table.headers.items()
        if key not in coordinates and (analyte := _analyte(header, settings))
    }
    columns = {
        key: analyte
        for key, analyte in found.items()
        if analyte.part == "value" and (unit_factor(analyte.unit) if analyte.unit else _holds_results(table.head[key]))
    }
    assays, seen = [], Counter[Analyte]()
    for key, analyte in columns.items():
        if not _is_displaced(table, settings, key, columns):
            seen[analyte] += 1
            method = f"{analyte.method} {seen[analyte]}".strip() if seen[analyte] > 1 else analyte.method
            assays.append(Assays(key, analyte._replace(method=method), _companions(analyte, found, shared)))
    return assays


def _is_displaced(table: Table, settings: Geochem, key: str, columns: dict[str, Analyte]) -> bool:
    """Whether a column holds text, or only a part of an element, beside one that holds the element."""

    def is_element(key: str) -> bool:
        method = columns[key].method
        wished = any(wish.upper() in method for wish in settings.methods)
        return (wished or not is_partial(method)) and _holds_results(table.head[key])

    element = element_in(columns[key].formula)[0]
    others = [other for other in columns if other != key and element_in(columns[other].formula)[0] == element]
    return bool(others) and not is_element(key) and any(map(is_element, others))


def _under_laboratory_header(table: Table) -> Table:
    """A table with any further rows of analytes, methods, units and limits moved from its data to its header."""
    labels = {simplified(name): part for part in PARTS[:4] for name in VOCABULARY["columns"][part]}
    head = table.head.filter(pl.any_horizontal(pl.col(list(table.headers)).is_not_null()))
    taken = 0
    for row in head.head(MOST_HEADER_ROWS).select(list(table.headers)).iter_rows(named=True):
        cells = {key: tidy(cell) for key, cell in row.items() if isinstance(cell, str) and not is_nothing(cell)}
        label = simplified(next(iter(cells.values()), "")).rstrip(":")
        numbers = any(re.fullmatch(r"[<>≤≥+-]?[\d\s.,]+", cell) for cell in cells.values())
        analytes = {key for key, header in table.headers.items() if parse_header(header)}
        named = {key: cell for key, cell in cells.items() if parse_header(cell)}
        if labels.get(label) == "limit":
            table = replace(table, limits=cells)
        elif label in ("upperdetection", "upperlimit", "udl", "udetection"):
            pass
        elif numbers or table.geometry is not None or not (named or cells.keys() & analytes):
            break
        elif any(map(unit_factor, cells.values())):
            table = replace(table, notes=cells)
        elif len(named) >= max(len(analytes), 1) and labels.get(label) != "method":
            table = replace(table, headers=table.headers | named, methods={key: table.headers[key] for key in named})
        elif labels.get(label) == "method" or cells.keys() <= analytes:
            table = replace(table, methods=cells)
        else:
            break
        taken += 1
    read = table.read

    def batches(keys: list[str]) -> Iterator[pl.DataFrame]:
        for n, rows in enumerate(read(keys)):
            yield rows if n else rows.filter(pl.col(ROW).rank() > taken)

    return replace(table, head=head[taken:], read=batches) if taken else table


def _noted(table: Table, key: str, analyte: Analyte) -> Analyte:
    """Add what the rows beneath the header say."""
    unit, method, limit = (notes.get(key) for notes in (table.notes or {}, table.methods, table.limits))
    return analyte._replace(
        unit=analyte.unit or unit,
        method=analyte.method or (method or "").upper(),
        limit=analyte.limit or (number(limit, ".") if limit else None),
    )


def _companions(analyte: Analyte, columns: dict[str, Analyte], shared: dict[str, str]) -> dict[str, str]:
    fallback = {part: key for part, key in shared.items() if not getattr(analyte, part)}
    return fallback | {
        other.part: key
        for key, other in columns.items()
        if other.part != "value" and other.formula == analyte.formula and other.method in ("", analyte.method)
    }


def _holds_results(cells: pl.Series) -> bool:
    """A column with no unit may be a company's Co or a month's Mo, so its cells must look the part."""
    cells = cells.drop_nulls()
    odd = cells.filter(cells.cast(pl.Float64, strict=False).is_null())
    parsed = [parse_cell(cell, lambda digits: number(digits, ".")) for cell in odd]
    unreadable = sum(cell.censor == Censor.MEASURED and cell.value != cell.value for cell in parsed)
    return 2 * unreadable <= len(cells)
