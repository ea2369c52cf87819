"""The share of damaged inputs that the gates stop, and the share of sound updates that they hold.

Each trial publishes one input, changes it, and runs again under the default settings. The changes are those of
`tests/updates.py`. Real rasters are cut to windows of the tests' grid, real soils are scaled to fit it, and real holes
stay as they are. Arguments: the first seed, the number of seeds, and optionally the kinds of input.
"""

import logging
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import rasterio

from benchmarks.projects import REAL_DATA

sys.path.append(str(Path(__file__).parents[1] / "tests"))
updates = import_module("updates")
support = import_module("support")

RASTERS = ("curnamona/Magnetics", "curnamona/Gravity", "curnamona/Radiometrics", "jiangxi-lithium/geochemistry")
SOILS = (("usa/soils.csv", "Longitude", "Latitude"), ("yilgarn-laterite/laterites.csv", "LONGITUDE", "LATITUDE"))
HOLE_COLUMNS = {"BHID": "hole", "FROM": "depth_from", "TO": "depth_to", "ROCK": "rock"}


def real_window(rng: np.random.Generator) -> np.ndarray:
    """One with no gap."""
    while True:
        files = sorted((REAL_DATA / rng.choice(RASTERS)).glob("*.tif"))
        with rasterio.open(files[rng.integers(len(files))]) as raster:
            values = raster.read(1, masked=True).astype(float).filled(np.nan)
        top, left = rng.integers(0, np.maximum(np.subtract(values.shape, (support.HEIGHT, support.WIDTH)), 1))
        window = values[top : top + support.HEIGHT, left : left + support.WIDTH]
        if window.shape == (support.HEIGHT, support.WIDTH) and np.isfinite(window).all() and window.all():
            return window


def real(kind: str, rng: np.random.Generator) -> Any:
    if kind == "raster":
        return updates.raster(real_window(rng), real_window(rng))
    if kind == "geochem":
        file, *axes = SOILS[rng.integers(len(SOILS))]
        table = pd.read_csv(REAL_DATA / file, usecols=[*axes, *updates.BOTH]).dropna()
        table = table.query("Cu_ppm > 0 and Zn_ppm > 0")
        east, north = ((table[axis] - table[axis].min()) / np.ptp(table[axis]) for axis in axes)
        x, y = support.centres((1 - north) * (support.HEIGHT - 1), east * (support.WIDTH - 1))
        return updates.geochem(table.drop(columns=axes).assign(x=x, y=y))
    if kind not in ("assays", "lithology"):
        return None
    folder = REAL_DATA / "dh-wolfpass"
    collars = pd.read_csv(folder / "Wolfpass_collar.csv").iloc[:, :4].set_axis(["hole", "x", "y", "z"], axis=1)
    name = "assay" if kind == "assays" else "lith"
    table = pd.read_csv(folder / f"Wolfpass_WP_{name}.csv").rename(columns=HOLE_COLUMNS)
    if kind == "assays":  # gold in ppb stands in for a second element
        copper, gold = (pd.to_numeric(table[column], errors="coerce") for column in ("CU_pct", "AU_gpt"))
        table = table.assign(Cu_ppm=copper * 1e4, Zn_ppm=gold * 1e3).query("Cu_ppm > 0 and Zn_ppm > 0")
    return updates.drilling(kind, collars, table.filter([*HOLE_COLUMNS.values(), *updates.BOTH]))


def trials(seed: int, kinds: list[str], folder: Path) -> Iterator[tuple[str, str, str, list[str]]]:
    """The data, the group of changes, the change, and why it was stopped."""
    for number, kind in enumerate(updates.DAMAGE):
        rng = np.random.default_rng([seed, number])
        subjects = {"synthetic": updates.synthetic(kind, rng), "real": real(kind, rng) if REAL_DATA.exists() else None}
        for data, subject in subjects.items():
            if subject and kind in kinds:
                own = updates.Trials(folder / f"{kind}-{data}", subject)
                for group, changes in updates.CHANGES.items():
                    for name, change in changes.get(kind, {}).items():
                        yield data, group, f"{kind}: {name}", own.is_stopped(change, rng)


def main(first: int = 100, seeds: int = 5, *kinds: str) -> None:
    logging.disable(logging.WARNING)
    tried = Counter[tuple[str, str]]()
    stopped = Counter[tuple[str, str]]()
    for seed in range(int(first), int(first) + int(seeds)):
        with tempfile.TemporaryDirectory() as folder:
            for data, group, name, reasons in trials(seed, list(kinds or updates.DAMAGE), Path(folder)):
                tried[group, data] += 1
                stopped[group, data] += bool(reasons)
                if bool(reasons) == ("growth" in group):
                    print(f"Seed {seed}, {data} {name}: {' '.join(reasons) or 'published'}", flush=True)
        for (group, data), count in sorted(tried.items()):
            print(f"After seed {seed}, {group} of {data} data: {stopped[group, data]} of {count} stopped", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])  # type: ignore[arg-type]
