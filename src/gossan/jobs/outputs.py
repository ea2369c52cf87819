"""What every kind of job does in making its products."""

import shutil
import warnings
from collections.abc import Callable, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple, TypeVar

import numpy as np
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


class VectorLayer(NamedTuple):
    table: pl.DataFrame
    shapes: np.ndarray
    kind: str  # of geometry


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


def write_package(file: Path, crs: str, layers: Mapping[str, VectorLayer]) -> None:
    """A GeoPackage. It is drafted elsewhere, since GDAL's bindings misread some characters in a folder's name."""
    with TemporaryDirectory() as scratch:
        for name, features in layers.items():
            _write_layer(Path(scratch, file.name), name, features, crs)
        shutil.copyfile(Path(scratch, file.name), file)


def read_package(file: Path) -> Any:
    """From memory, for the same reason. GDAL then warns that the file's name has no suffix."""
    import geopandas

    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        return geopandas.read_file(file.read_bytes())


def _write_layer(file: Path, name: str, features: VectorLayer, crs: str) -> None:
    import shapely
    from pyogrio import write_arrow
    from pyogrio.errors import DataLayerError, DataSourceError
    from pyproj import CRS

    table = features.table.with_columns(geom=pl.Series(shapely.to_wkb(features.shapes).tolist(), dtype=pl.Binary))
    arrow = table.to_arrow(compat_level=pl.CompatLevel.oldest())
    geometry = {"geometry_type": features.kind, "crs": CRS(crs).to_wkt()}
    try:
        write_arrow(arrow, file, name, "GPKG", "geom", **geometry, dataset_options={"VERSION": "1.2"})
    except (DataLayerError, DataSourceError) as error:
        raise OSError(str(error)) from error
