"""An archive as Zarr, in the form that is published."""

from pathlib import Path

import numpy as np

from gossan.datasets.scans import Scans
from gossan.store.arrays import CODEC
from gossan.store.files import read_json, write_json

STORE, INDEX = "scans.zarr", "index.json"
CHUNK_ROWS = 8192


def save(scans: Scans, folder: Path, by: str) -> None:
    import xarray as xr

    about = {"units": "1", "long_name": "share of the sensor's spectrum; NaN where it has no reading"}
    dataset = xr.Dataset(
        {"abundance": (("interval", "mineral"), scans.abundance, about)},
        {
            "hole": ("interval", np.array(scans.holes, object)[scans.hole_numbers]),
            "depth_from": ("interval", scans.depth_from, {"units": "m", "long_name": "top of a one-metre interval"}),
            "mineral": np.array(scans.minerals, object),
            "sensor": ("mineral", np.array(scans.sensors, object)),
        },
        {"by": by},
    )
    sizes = {"interval": CHUNK_ROWS, "mineral": len(scans.minerals)}
    encoding = {
        name: {"chunks": [sizes[str(dimension)] for dimension in variable.dims], "compressors": [CODEC]}
        for name, variable in dataset.variables.items()
    }
    dataset.to_zarr(folder / STORE, zarr_format=2, consolidated=True, encoding=encoding)
    listed = {name: getattr(scans, name) for name in ("holes", "minerals", "sensors", "digests")}
    write_json(folder / INDEX, listed | {"starts": scans.starts.tolist()})


def holes_in(folder: Path) -> list[str]:
    return read_json(folder / INDEX)["holes"]


def load(folder: Path) -> Scans:
    import zarr

    index = read_json(folder / INDEX)
    depths, abundance = (
        np.asarray(zarr.open_array(folder / STORE / name, mode="r")) for name in ("depth_from", "abundance")
    )
    abundance.flags.writeable = False  # jobs share it
    scans = Scans(index["holes"], np.array(index["starts"]), depths, index["minerals"], index["sensors"], abundance)
    vars(scans)["digests"] = index["digests"]
    return scans
