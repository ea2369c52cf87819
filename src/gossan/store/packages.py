"""GeoPackages, which hold a release's vector layers."""

import shutil
import warnings
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
import polars as pl


class VectorLayer(NamedTuple):
    table: pl.DataFrame
    shapes: np.ndarray
    kind: str  # of geometry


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
