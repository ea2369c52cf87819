"""An archive as Zarr, in the form that is published."""

from pathlib import Path
from typing import Any

import numpy as np
import zarr

from gossan.datasets.scans import Scans
from gossan.store.arrays import CODEC
from gossan.store.files import read_json, write_json

STORE, INDEX = "scans.zarr", "index.json"
CHUNK_ROWS = 8192


def save(scans: Scans, folder: Path, by: str) -> None:
    share = {"units": "1", "long_name": "share of the sensor's spectrum", "coordinates": "hole depth_from sensor"}
    top = {"units": "m", "long_name": "top of a one-metre interval"}
    group = zarr.create_group(folder / STORE, zarr_format=2, attributes={"by": by})
    _write(group, "abundance", ["interval", "mineral"], scans.abundance, share)
    _write(group, "hole", ["interval"], np.array(scans.holes, object)[scans.hole_numbers], {})
    _write(group, "depth_from", ["interval"], scans.depth_from, top)
    _write(group, "mineral", ["mineral"], np.array(scans.minerals, object), {})
    _write(group, "sensor", ["mineral"], np.array(scans.sensors, object), {})
    zarr.consolidate_metadata(group.store, zarr_format=2)
    listed = {name: getattr(scans, name) for name in ("holes", "minerals", "sensors", "digests")}
    write_json(folder / INDEX, listed | {"starts": scans.starts.tolist()})


def _write(group: zarr.Group, name: str, dimensions: list[str], values: np.ndarray, about: dict[str, Any]) -> None:
    is_text = values.dtype == object
    array = group.create_array(
        name,
        shape=values.shape,
        dtype=str if is_text else values.dtype,
        chunks=(min(len(values), CHUNK_ROWS), *values.shape[1:]),
        compressors=CODEC,
        fill_value=None if is_text else np.nan,
        attributes=about | {"_ARRAY_DIMENSIONS": dimensions},
    )
    array[...] = values


def holes_in(folder: Path) -> list[str]:
    return read_json(folder / INDEX)["holes"]


def open_abundance(folder: Path) -> zarr.Array:
    """For those who need only some of the rows."""
    return zarr.open_array(folder / STORE / "abundance", mode="r")


def load(folder: Path) -> Scans:
    index = read_json(folder / INDEX)
    depths, abundance = (
        np.asarray(zarr.open_array(folder / STORE / name, mode="r")[...]) for name in ("depth_from", "abundance")
    )
    abundance.flags.writeable = False  # jobs share it
    scans = Scans(index["holes"], np.array(index["starts"]), depths, index["minerals"], index["sensors"], abundance)
    vars(scans)["digests"] = index["digests"]
    return scans
