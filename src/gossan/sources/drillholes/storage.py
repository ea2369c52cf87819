"""Where a source waits between its reading and its jobs. Columns are mapped from disk, so unused ones cost nothing."""

from pathlib import Path

import polars as pl
from pyarrow.feather import read_table

from gossan.datasets.drillholes.holes import INTERVAL, Drillholes
from gossan.features.desurvey import Traces, directions
from gossan.features.intervals import Intervals
from gossan.store.files import read_json, write_json


def save_collars(folder: Path, crs: str | None, collars: pl.DataFrame, stations: pl.DataFrame) -> None:
    write_json(folder / "crs.json", {"crs": crs})
    collars.write_ipc(folder / "collars.arrow")
    stations.write_ipc(folder / "stations.arrow")


def save_intervals(folder: Path, table: str, names: pl.Series, intervals: Intervals) -> None:
    frame = {"hole": names.gather(intervals.holes), "depth_from": intervals.depth_from, "depth_to": intervals.depth_to}
    (folder / table).mkdir()
    pl.DataFrame(frame).write_ipc(folder / f"{table}.arrow")


def save_column(folder: Path, table: str, column: pl.Series) -> None:
    column.to_frame().write_ipc(folder / table / f"{column.name}.arrow")


def open_holes(folder: Path) -> Drillholes:
    collars, stations = _mapped(folder / "collars.arrow"), _mapped(folder / "stations.arrow")
    hole, depth, azimuth, dip = (stations[name].to_numpy() for name in ("collar", "depth", "azimuth", "dip"))
    traces = Traces.of(collars["x", "y", "z"].to_numpy(), hole, depth, directions(azimuth, dip))
    return Drillholes(
        crs=read_json(folder / "crs.json")["crs"],
        collars=collars["hole", "x", "y", "z", "length"],
        assays=_table(folder, "assays"),
        lithology=_table(folder, "lithology", rock=pl.String),
        trace=traces.at,
        aliases=[collars[part].to_list() for part in ("number", "alias")],
    )


def _table(folder: Path, table: str, **columns: type[pl.DataType]) -> pl.DataFrame:
    if not (folder / table).exists():
        return pl.DataFrame(schema=INTERVAL | columns)
    files = [folder / f"{table}.arrow", *sorted((folder / table).iterdir())]
    return pl.DataFrame([column for file in files for column in _mapped(file)])


def _mapped(file: Path) -> pl.DataFrame:
    return pl.DataFrame(read_table(file, memory_map=True))
