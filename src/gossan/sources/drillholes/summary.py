"""A row for each drillhole in a release, so that the next can be compared with it hole by hole."""

import shutil
from functools import partial
from pathlib import Path

import polars as pl

from gossan.datasets.drillholes import Drillholes
from gossan.sources.protocol import Source

FOLDER = "drillholes"
TABLE = "holes.parquet"


def summarise(source: Source, holes: Drillholes, reading: Path) -> None:
    made = source.cache.folder([TABLE, reading.name], partial(_write, holes))
    (source.staging / FOLDER).mkdir(exist_ok=True)
    shutil.copyfile(made / TABLE, source.staging / FOLDER / f"{source.name}.parquet")


def _write(holes: Drillholes, folder: Path) -> None:
    """A geometric mean follows a change of units exactly, and a new intercept hardly at all."""
    means = holes.assays.group_by("hole").agg(pl.col(holes.elements).replace(0, None).log().mean().exp())
    holes.collars.join(means, "hole", "left", maintain_order="left").write_parquet(folder / TABLE)
