"""What every kind of job does in making its products."""

from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import polars as pl

from gossan.errors import as_input_error
from gossan.models.metrics import Metrics
from gossan.store.files import read_json, write_json
from gossan.validations.gates import RETRAIN
from gossan.validations.rows import as_text

Model = TypeVar("Model")
Figures = TypeVar("Figures", bound=Metrics)
METRICS = "metrics.json"
ROWS_AT_ONCE = 50_000


def load_model(load: Callable[[Path], Model], folder: Path) -> Model:
    with as_input_error(folder, f"{RETRAIN} If a newer Gossan made it, upgrade instead.", ValueError):
        return load(folder)


def write_metrics(folder: Path, metrics: Metrics) -> None:
    write_json(folder / METRICS, metrics.model_dump())


def read_training_metrics(kind: type[Figures], model: Path) -> Figures:
    """The held-out figures that are kept with a model."""
    return load_model(lambda folder: kind.model_validate(read_json(folder / METRICS)), model)


def write_csv(file: Path, table: pl.DataFrame) -> None:
    """For a spreadsheet: no text runs as a formula, and a byte-order mark says that it is UTF-8."""
    table = table.with_columns(as_text(pl.col(pl.String)))
    with file.open("w", encoding="utf-8-sig", newline="") as out:  # Python's writes report a full disk as one
        for start in range(0, max(len(table), 1), ROWS_AT_ONCE):
            out.write(table.slice(start, ROWS_AT_ONCE).write_csv(include_header=not start))
