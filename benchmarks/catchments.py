"""Ground searched to find planted deposits, by catchment and by inverse distance; and the memory for a continent.

Each sample is the mean of the ground upstream of it, with 15% scatter, and is recorded up to a cell and a half from its
stream. `search` is the mean share of the area that ranks above a deposit. Ground with no value ranks last.
"""

import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
import pyflwdir
import rasterio
from scipy.ndimage import gaussian_filter, zoom
from scipy.stats import rankdata

from benchmarks.projects import run_gossan, write_project
from gossan.features.catchments import own_ground, trace
from gossan.features.inverse_distance import idw, sample_spacing
from gossan.grid import Window
from gossan.sources.geochem.catchments import MOST_CELLS, SNAP


class StreamSurvey(NamedTuple):
    elevation: np.ndarray
    positions: np.ndarray
    ppm: np.ndarray
    deposits: np.ndarray  # the numbers of their cells


def terrain(side: int, rng: np.random.Generator) -> np.ndarray:
    relief = np.zeros((side, side), np.float32)
    for scale in (64, 16, 4):
        coarse = rng.standard_normal((side // scale + 2,) * 2, np.float32)
        relief += scale * zoom(coarse, scale, order=1)[:side, :side]
    return relief + np.linspace(500, 500 + 3 * side, side, dtype=np.float32)


def stream_survey(seed: int, side: int = 400) -> StreamSurvey:
    rng = np.random.default_rng(seed)
    elevation = terrain(side, rng)
    flow = pyflwdir.from_dem(elevation)
    area = flow.upstream_area()
    ground = 30 * np.exp(8 * gaussian_filter(rng.standard_normal((side, side)), 12))
    deposits = rng.choice(side * side, side * side // 8000, replace=False)
    ground.flat[deposits] += 30_000
    sampled = rng.choice(np.flatnonzero(area > 40), side * side // 200, replace=False)
    ppm = (flow.accuflux(ground) / area).flat[sampled] * rng.lognormal(0, 0.15, len(sampled))
    positions = np.column_stack([sampled % side, sampled // side]) + 0.5 + rng.uniform(-1, 1, (len(sampled), 2))
    return StreamSurvey(elevation, positions, ppm, deposits)


def search(scores: np.ndarray, deposits: np.ndarray) -> float:
    return float(rankdata(-np.nan_to_num(scores.ravel(), nan=-np.inf))[deposits].mean() / scores.size)


def write_continent(folder: Path, side: int, samples: int = 200_000) -> Path:
    """The largest grid that is traced cell by cell, at 500 m."""
    rng = np.random.default_rng(0)
    place = "EPSG:3577", rasterio.Affine(500, 0, 0, 0, -500, 500 * side)
    with rasterio.open(folder / "dem.tif", "w", "GTiff", side, side, 1, *place, "float32", tiled=True) as out:
        out.write(terrain(side, rng) / 4, 1)
    x, y = rng.uniform(0, 500 * side, (2, samples))
    pl.DataFrame({"x": x, "y": y, "Cu_ppm": rng.lognormal(3, 0.5, samples)}).write_csv(folder / "streams.csv")
    sources = {
        "dem": {"kind": "raster", "path": "dem.tif", "quantity": "elevation", "derive": []},
        "streams": {"kind": "geochem", "path": "streams.csv", "crs": place[0], "medium": "stream", "elevation": "dem"},
    }
    grid = {"crs": place[0], "cell": 500, "area": [0, 0, 500 * side, 500 * side]}
    return write_project(folder, {"name": "continent", "grid": grid, "sources": sources})


def main(surveys: int = 10, continent: int = 1) -> None:
    found = []
    for seed in range(surveys):
        elevation, positions, ppm, deposits = stream_survey(seed)
        catchments = trace(elevation, positions, SNAP)
        gridded = idw(positions, np.log(ppm)[:, None], Window(0, 0, *elevation.shape), sample_spacing(positions))
        found.append([search(own_ground(catchments, ppm)[catchments.cells], deposits), search(gridded, deposits)])
    ours, theirs = np.transpose(found)
    print(f"Search: {ours.mean():.1%} by catchment, {theirs.mean():.1%} by inverse distance")
    print(f"  Catchments are better in {(ours < theirs).sum()} of {surveys} surveys")
    if continent:
        side = int(MOST_CELLS**0.5)
        with tempfile.TemporaryDirectory() as scratch:
            whole = run_gossan(write_continent(Path(scratch), side))
        print(f"A whole run on {side**2:,} cells: {whole.seconds:.0f} s and {whole.peak_mb:.0f} MB (target 4,000)")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
