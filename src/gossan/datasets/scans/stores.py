"""An archive as Zarr, in the form that is published."""

from pathlib import Path
from typing import Any

import numpy as np
import zarr

from gossan.datasets.scans import Scans
from gossan.store.arrays import write_zarr
from gossan.store.files import read_json, write_json

STORE, INDEX = "scans.zarr", "index.json"
CHUNK_ROWS = 8192


def save(scans: Scans, folder: Path, by: str) -> None:
    import xarray as xr

    share = {"units": "1", "long_name": "share of the sensor's spectrum"}
    coordinates: dict[str, Any] = {
        "hole": ("interval", np.array(scans.holes, object)[scans.hole_numbers]),
        "depth_from": ("interval", scans.depth_from, {"units": "m", "long_name": "top of a one-metre interval"}),
        "mineral": np.array(scans.minerals, object),
        "sensor": ("mineral", np.array(scans.sensors, object)),
    }
    dataset = xr.Dataset({"abundance": (("interval", "mineral"), scans.abundance, share)}, coordinates, {"by": by})
    write_zarr(folder / STORE, dataset, {"interval": min(len(scans.abundance), CHUNK_ROWS)})
    listed = {name: getattr(scans, name) for name in ("holes", "minerals", "sensors", "digests")}
    write_json(folder / INDEX, listed | {"starts": scans.starts.tolist()})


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
