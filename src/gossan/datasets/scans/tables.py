"""Tables of mineral abundances: TSG's and GSWA's exports, and any other.

Hundreds of columns are read as numbers together, and only odd cells one by one.
"""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from gossan.config.drillholes import CoreScans
from gossan.datasets.drillholes.columns import VOCABULARY as DRILLHOLES
from gossan.datasets.drillholes.columns import Columns, text
from gossan.datasets.drillholes.holes import one_spelling
from gossan.datasets.geochem.analytes import parse_header
from gossan.datasets.geochem.layout import GAP_CODES, Censor, parse_cell
from gossan.datasets.notation import LENGTHS, METRES_IN
from gossan.datasets.scans.archive import FEWEST_METRES, NEGLIGIBLE
from gossan.datasets.scans.results import (
    FEATURELESS,
    MASK,
    MASKED,
    VOCABULARY,
    Binned,
    bin_long,
    binned,
    group_of,
    is_any_result,
    is_mineral,
    is_rock,
    is_weight,
    lacking,
    plain,
    result_name,
    sounds_like_a_result,
    unversioned,
    words,
)
from gossan.datasets.tables import Table, open_table
from gossan.datasets.tables.table import HEAD_ROWS
from gossan.datasets.tables.vector import PARQUET_SUFFIXES, with_native_floats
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

GSWA_DEPTHS = {"x": "Depth_from_(m)", "y": "Depth_to_(m)"}  # they mark the header, beneath a block of metadata
WHOLE = 1.005  # allowing for rounding
COMPLETE = (0.95, 1.05)  # the sum of a sample's fractions

UNREADABLE = -1.0  # which no rule accepts


class MineralColumn(NamedTuple):
    key: str
    sensor: str
    name: str


@dataclass(frozen=True)
class ScanLayout:
    """A table holds TSG's `results`, or has `minerals` side by side, or lists them down its `long` columns."""

    hole: str | None
    top: str | None
    base: str | None
    metres: float
    mask: str | None
    results: dict[str, str]  # usual names, by key
    minerals: list[MineralColumn]
    long: dict[str, str]  # the keys of `mineral`, `abundance` and perhaps `sensor`

    @property
    def amounts(self) -> list[str]:
        weights = [key for key, name in self.results.items() if is_weight(name)]
        return weights or [column.key for column in self.minerals] or [self.long["abundance"]]

    @property
    def keys(self) -> list[str]:
        places = filter(None, (self.hole, self.top, self.base, self.mask))
        return list(dict.fromkeys([*places, *self.results, *self.long.values(), *self.amounts]))


def layout_of(table: Table, settings: CoreScans) -> ScanLayout:
    top = part(table, "depth_from", settings.depth_from)
    base = part(table, "depth_to", settings.depth_to)
    hole = part(table, "hole", settings.hole) or (None if top else part(table, "sample"))
    found = {key: name for key, header in table.headers.items() if (name := result_name(header))}
    long = {} if found or settings.minerals else _long(table)
    wide = [] if found or long else list(_wide(table, settings, {hole, top, base}))
    _require_abundances(table, list(found.values()), wide, long, settings.by)
    metres = METRES_IN[settings.depth_unit or (top and Columns(table).unit(top)) or "m"]
    return ScanLayout(hole, top, base, metres, part(table, "mask"), found, wide, long)


def part(table: Table, role: str, stated: str | None = None) -> str | None:
    """The key of the column that is stated, or that has a usual header for this role, with or without a unit."""
    if stated:
        return table.column(stated)
    inherited = (name for each in DRILLHOLE_PARTS.get(role, ()) for name in DRILLHOLES["columns"][each])
    names = [*inherited, *VOCABULARY["columns"][role]]
    units = ["", *LENGTHS] if role.startswith("depth") else ["", "pct"]
    headers = {unversioned(header): header for header in table.headers.values()}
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
    return bool({"ppm", "ppb", "gpt"} & set(said)) or (bare and not sounds_like_a_result(header))


def _long(table: Table) -> dict[str, str]:
    keys = {role: key for role in ("mineral", "abundance", "sensor") if (key := part(table, role))}
    return keys if keys.keys() >= {"mineral", "abundance"} else {}


def _wide(table: Table, settings: CoreScans, taken: set[str | None]) -> Iterator[MineralColumn]:
    chosen = {key for pattern in settings.minerals for key in _matching(table, pattern)}
    for key, header in table.headers.items():
        name = re.sub(r"[_\s]*\([_\s]*\)|[_\s]*\[[_\s]*\]", "", TAGS.sub("", header)).strip(" _:./-")
        sensor = sensor_in(header, settings.sensor)
        wanted = key in chosen if chosen else _is_abundance(name, tagged=bool(sensor_in(header, "")))
        if wanted and sensor and name and key not in taken and not is_assay(name):
            yield MineralColumn(key, sensor, name)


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
    return tagged or sounds_like_a_result(name)


def _require_abundances(
    table: Table, found: list[str], wide: list[MineralColumn], long: dict[str, str], by: str
) -> None:
    named = found or [f"{column.name} ({column.sensor})" for column in wide]
    if twice := [name for n, name in enumerate(named) if plain(name) in map(plain, named[:n])]:
        raise InputError(table.file, f"has two columns for {twice[0]}", "Remove one, or list the 'minerals' to read.")
    if missing := lacking(found, by):
        raise InputError(table.file, f"has no column '{missing[0]}'", "Export each mineral with its weight.")
    if not (found or long) and any(map(is_any_result, table.headers.values())):
        raise InputError(table.file, "has no system results for SWIR or TIR", "Export sTSAS, sjCLST or sTSAT.")
    if not (found or long or any(is_mineral(column.name) for column in wide)):
        headers = listing(table.headers.values())
        raise InputError(table.file, "has no obvious minerals", f"List its 'minerals' from these columns: {headers}.")


def open_scans(file: Path, settings: CoreScans) -> tuple[Table, ScanLayout]:
    table = open_table(file, settings.model_copy(update=GSWA_DEPTHS))
    layout = layout_of(table, settings)
    if file.suffix.lower() in PARQUET_SUFFIXES and table.geometry is None:
        table = with_native_floats(table, {*layout.amounts, layout.top, layout.base})
    return table, layout


def hole_of(file: Path) -> str:
    """The hole of a table that does not name one on each row: GSWA's `Dataset`, or the file's name."""
    with file.open(encoding="utf-8-sig", errors="replace") as stream:
        start = stream.read(1 << 14)
    stated = re.search(r'^"?Dataset"?[,;\t]"?([^,;\t"\r\n]*[^,;"\s])"?[,;\t ]*$', start, re.MULTILINE)
    return stated[1].strip() if stated else re.sub(r"^SM_|(_tsg(_tir)?)?\.\w+(\.(gz|bz2|xz))?$", "", file.name)


def parsed(table: Table, layout: ScanLayout, batch: pl.DataFrame) -> pl.DataFrame:
    """A batch with `hole`, `top`, `base`, the mask, and each of the layout's amounts as a number in `<key>=`."""
    numbers = as_numbers(table, batch, [key for key in (layout.top, layout.base) if key], layout.amounts)
    top = numbers[layout.top] * layout.metres if layout.top else pl.lit(0.0)
    base = numbers[layout.base] * layout.metres if layout.top and layout.base else top
    return batch.with_columns(
        *numbers[layout.amounts].cast(pl.Float32).rename(lambda key: f"{key}="),
        (~_text(layout.mask).str.to_lowercase().is_in(MASKED) if layout.mask else pl.lit(1)).cast(pl.Int8).alias(MASK),
        hole=_text(layout.hole) if layout.hole else pl.lit(hole_of(table.file)),
        top=top,
        base=base,
    )


def whole_of(table: Table, layout: ScanLayout, first: pl.DataFrame, unit: str | None) -> float:
    """1 for fractions, or 100 for percentages. A few values over 1 are mistakes, and do not decide it."""
    if unit:
        return 100.0 if unit == "percent" else 1.0
    labels = [table.headers[key] + (table.notes or {}).get(key, "") for key in layout.amounts]
    highest = first.select(pl.max_horizontal(f"{key}=" for key in layout.amounts)).to_series()
    signed = first.head(HEAD_ROWS).select(pl.col(layout.amounts).cast(pl.String).str.contains("%").any()).row(0)
    if any(map(PERCENT.search, labels)) or any(signed) or 5 * (highest > WHOLE).sum() > (highest > 0).sum():
        return 100.0
    sensors = first[layout.long["sensor"]].drop_nulls().unique() if "sensor" in layout.long else labels
    is_spectral = any(sensor_in(each, "") or plain(each) in FEATURELESS for each in sensors)
    if layout.results or is_spectral or not (highest > 0).any() or _adds_up_to_one(layout, first):
        return 1.0
    remedy = "Add unit: fraction or unit: percent beside its path."
    raise InputError(table.file, "has small abundances, which could be fractions or traces in per cent", remedy)


def _adds_up_to_one(layout: ScanLayout, rows: pl.DataFrame) -> bool:
    """Whether most samples are all accounted for, as fractions."""
    if layout.long:
        weight = pl.col(f"{layout.long['abundance']}=")
        totals = rows.group_by("hole", "top", "base", *filter(None, [layout.long.get("sensor")])).agg(
            total=weight.sum()
        )
    else:
        own = [f"{column.key}=" for column in layout.minerals if column.sensor == layout.minerals[0].sensor]
        totals = rows.select(total=pl.sum_horizontal(own))
    return 2 * totals["total"].is_between(*COMPLETE).sum() > (totals["total"] > 0).sum()


def as_results(layout: ScanLayout, batch: pl.DataFrame, whole: float) -> pl.DataFrame:
    """In the form that `bin_results` takes."""
    columns = {
        name: pl.col(f"{key}=") / whole if is_weight(name) else _text(key) for key, name in layout.results.items()
    }
    return batch.select("hole", "top", "base", **columns)


def bin_wide(layout: ScanLayout, batch: pl.DataFrame, whole: float, by: str) -> Iterator[Binned]:
    for sensor in dict.fromkeys(column.sensor for column in layout.minerals):
        columns = [column for column in layout.minerals if column.sensor == sensor]
        if len(read := batch.filter(_has_reading(columns))):
            sums: dict[str, list[str]] = {}
            for key, _, name in (column for column in columns if is_mineral(column.name)):
                sums.setdefault(group_of(name) if by == "group" else name, []).append(f"{key}=")
            values = read.select(pl.sum_horizontal(keys).alias(keys[0]) for keys in sums.values()).to_numpy(order="c")
            yield binned(sensor, list(sums), read, values / np.float32(whole) if sums else np.empty((len(read), 0)))


def whole_samples(layout: ScanLayout, rows: pl.DataFrame, whole: float, settings: CoreScans) -> pl.DataFrame:
    """A long table's samples whose rows are all `sound`. The rest of another would say that it lacks a mineral."""
    sensor = _text(layout.long["sensor"]).fill_null("") if "sensor" in layout.long else pl.lit("")
    weight = pl.col(f"{layout.long['abundance']}=").cast(pl.Float64) / whole
    rows = rows.select("hole", "top", "base", "sound", sensor=sensor, name=_text(layout.long["mineral"]), weight=weight)
    sensors = {text: sensor_in(text, text or settings.sensor) for text in rows["sensor"].unique()}
    rows = rows.with_columns(pl.col("sensor").replace_strict(sensors, return_dtype=pl.String))
    rows = rows.with_columns(**{column: one_spelling(rows[column]) for column in ("hole", "sensor", "name")})
    return rows.filter(pl.col("sound").all().over("hole", "top", "base", "sensor")).drop("sound")


def bin_listed(file: Path, rows: pl.DataFrame, settings: CoreScans) -> Iterator[Binned]:
    """Bin the `whole_samples` of a table that has one mineral on each row."""
    rows = rows.drop_nulls().filter(pl.col("name").is_in(list(filter(is_rock, rows["name"].drop_nulls().unique()))))
    weight = pl.col("weight")
    # A repeated row is not twice as much.
    rows = rows.group_by(pl.exclude("weight"), maintain_order=True).agg(
        weight.mean(), spread=weight.max() - weight.min()
    )
    twice = rows.filter(pl.col("spread") > NEGLIGIBLE).filter(pl.col("top").n_unique().over("hole") >= FEWEST_METRES)
    if len(twice) and not settings.unique_names:
        hole, mineral, depth = twice["hole", "name", "top"].row(0)
        cause = f"gives {hole} two abundances of {mineral} at {depth:g} m, and at other depths"
        raise InputError(file, cause, "If they are two holes, name them apart. If not, add unique_names: true.")
    if settings.by == "group":
        rows = rows.with_columns(pl.col("name").replace({name: group_of(name) for name in rows["name"].unique()}))
    for (sensor_name,), own in rows.group_by("sensor", maintain_order=True):
        samples = own[["hole", "top", "base"]].unique(maintain_order=True).with_row_index("sample")
        yield bin_long(sensor_name, samples, own.join(samples, ["hole", "top", "base"], maintain_order="left"))


def require_told_apart(table: Table, layout: ScanLayout, batch: pl.DataFrame) -> None:
    """Rows that repeat a place would be averaged, which is wrong if a column that tells them apart was missed."""
    places = batch.select("hole", "top", *layout.long.values())
    if (layout.top and layout.hole) or places.n_unique() > 0.6 * len(places):
        return
    what, key = ("hole", "hole") if layout.top else ("depth", "depth_from")
    columns = ", ".join(list(table.headers.values())[:12])
    raise InputError(table.file, f"has no obvious column for the {what}", f"Name '{key}' from its columns: {columns}.")


def _has_reading(columns: list[MineralColumn]) -> pl.Expr:
    """Blanks beside a number are zeros. Where a table accounts for featureless rock, a row of zeros is no reading."""
    rock = pl.col([f"{column.key}=" for column in columns if is_rock(column.name)])
    complete = any(plain(column.name) in FEATURELESS for column in columns)
    return pl.any_horizontal(pl.lit(False), rock > 0 if complete else rock.is_not_null())


def _text(key: str) -> pl.Expr:
    return text(pl.col(key))


def as_numbers(table: Table, batch: pl.DataFrame, depths: list[str], amounts: list[str]) -> pl.DataFrame:
    """Null where nothing was measured. An amount that was not detected is 0, and one below a limit is half of it."""
    cells = batch[list(dict.fromkeys(depths + amounts))]
    numbers = cells.with_columns(pl.col(pl.String).cast(pl.Float64, strict=False))
    odd = _odd(cells, numbers)
    if table.settings.decimal == "," or any(texts.str.contains(r"\d,\d").any() for texts in odd):
        numbers = numbers.with_columns(map(table.plain_numbers, cells.select(pl.col(pl.String))))
        odd = _odd(cells, numbers)
    for texts in odd:
        key = texts.name
        meanings = {text: _amount(table, text, key) if key in amounts else table.number(text, key) for text in texts}
        understood = cells[key].replace_strict(meanings, default=None, return_dtype=pl.Float64)
        numbers = numbers.with_columns(numbers[key].fill_null(understood))
    sound = numbers.select(pl.all().is_between(0, math.inf).all())
    value = pl.col([each.name for each in sound if not each[0]])
    return numbers.with_columns(pl.when(~(value.is_nan() | value.is_in(GAP_CODES) | (value < -1e9))).then(value))


def _odd(cells: pl.DataFrame, numbers: pl.DataFrame) -> list[pl.Series]:
    """The texts that are not plain numbers, in each column that has some."""
    unclear = (each for each in cells if numbers[each.name].null_count() > each.null_count())
    return [each.filter(numbers[each.name].is_null()).drop_nulls().unique() for each in unclear]


def _amount(table: Table, text: str, key: str) -> float | None:
    value, censor, factor = parse_cell(text, lambda digits: table.number(digits, key))
    if censor == Censor.BELOW:
        return (value or 0) / 2
    return UNREADABLE if value is not None and (math.isnan(value) or (factor and "%" not in text)) else value
