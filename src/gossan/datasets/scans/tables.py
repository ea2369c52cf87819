"""Tables of mineral abundances: TSG's and GSWA's exports, and any other."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from gossan.config.core_scans import CoreScans
from gossan.datasets.drillholes.columns import text
from gossan.datasets.drillholes.names import one_spelling
from gossan.datasets.scans.bins import Binned, binned
from gossan.datasets.scans.cells import as_numbers
from gossan.datasets.scans.columns import PERCENT, Column, Layout, layout_of, sensor_in
from gossan.datasets.scans.minerals import FEATURELESS, group_of, is_mineral, is_rock, plain
from gossan.datasets.scans.naming import FEWEST_METRES, NEGLIGIBLE
from gossan.datasets.scans.results import MASK, MASKED, bin_long, is_weight
from gossan.datasets.tables import Table, open_table, parquet
from gossan.datasets.tables.table import HEAD_ROWS
from gossan.errors import InputError

GSWA_DEPTHS = {"x": "Depth_from_(m)", "y": "Depth_to_(m)"}  # they mark the header, beneath a block of metadata
WHOLE = 1.005  # allowing for rounding
COMPLETE = (0.95, 1.05)  # the sum of a sample's fractions


def open_scans(file: Path, settings: CoreScans) -> tuple[Table, Layout]:
    table = open_table(file, settings.model_copy(update=GSWA_DEPTHS))
    layout = layout_of(table, settings)
    if file.suffix.lower() in parquet.SUFFIXES and table.geometry is None:
        table = parquet.with_native_floats(table, {*layout.amounts, layout.top, layout.base})
    return table, layout


def hole_of(file: Path) -> str:
    """The hole of a table that does not name one on each row: GSWA's `Dataset`, or the file's name."""
    with file.open(encoding="utf-8-sig", errors="replace") as stream:
        start = stream.read(1 << 14)
    stated = re.search(r'^"?Dataset"?[,;\t]"?([^,;\t"\r\n]*[^,;"\s])"?[,;\t ]*$', start, re.MULTILINE)
    return stated[1].strip() if stated else re.sub(r"^SM_|(_tsg(_tir)?)?\.\w+(\.(gz|bz2|xz))?$", "", file.name)


def parsed(table: Table, layout: Layout, batch: pl.DataFrame) -> pl.DataFrame:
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


def whole_of(table: Table, layout: Layout, first: pl.DataFrame, unit: str | None) -> float:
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


def _adds_up_to_one(layout: Layout, rows: pl.DataFrame) -> bool:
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


def as_results(layout: Layout, batch: pl.DataFrame, whole: float) -> pl.DataFrame:
    """In the form that `bin_results` takes."""
    columns = {
        name: pl.col(f"{key}=") / whole if is_weight(name) else _text(key) for key, name in layout.results.items()
    }
    return batch.select("hole", "top", "base", **columns)


def bin_wide(layout: Layout, batch: pl.DataFrame, whole: float, by: str) -> Iterator[Binned]:
    for sensor in dict.fromkeys(column.sensor for column in layout.minerals):
        columns = [column for column in layout.minerals if column.sensor == sensor]
        if len(read := batch.filter(_has_reading(columns))):
            sums: dict[str, list[str]] = {}
            for key, _, name in (column for column in columns if is_mineral(column.name)):
                sums.setdefault(group_of(name) if by == "group" else name, []).append(f"{key}=")
            values = read.select(pl.sum_horizontal(keys).alias(keys[0]) for keys in sums.values()).to_numpy(order="c")
            yield binned(sensor, list(sums), read, values / np.float32(whole) if sums else np.empty((len(read), 0)))


def whole_samples(layout: Layout, rows: pl.DataFrame, whole: float, settings: CoreScans) -> pl.DataFrame:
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


def require_told_apart(table: Table, layout: Layout, batch: pl.DataFrame) -> None:
    """Rows that repeat a place would be averaged, which is wrong if a column that tells them apart was missed."""
    places = batch.select("hole", "top", *layout.long.values())
    if (layout.top and layout.hole) or places.n_unique() > 0.6 * len(places):
        return
    what, key = ("hole", "hole") if layout.top else ("depth", "depth_from")
    columns = ", ".join(list(table.headers.values())[:12])
    raise InputError(table.file, f"has no obvious column for the {what}", f"Name '{key}' from its columns: {columns}.")


def _has_reading(columns: list[Column]) -> pl.Expr:
    """Blanks beside a number are zeros. Where a table accounts for featureless rock, a row of zeros is no reading."""
    rock = pl.col([f"{column.key}=" for column in columns if is_rock(column.name)])
    complete = any(plain(column.name) in FEATURELESS for column in columns)
    return pl.any_horizontal(pl.lit(False), rock > 0 if complete else rock.is_not_null())


def _text(key: str) -> pl.Expr:
    return text(pl.col(key))
