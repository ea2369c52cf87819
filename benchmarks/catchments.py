"""Ground searched to find planted deposits, by catchment and by inverse distance; and the memory for a continent.

Each sample is the mean of the ground upstream of it, with 15% scatter, and is recorded up to a cell and a half from its
stream. `search` is the mean share of the area that ranks above a deposit. Ground with no value ranks last.
"""

import resource
import sys
import time
from typing import NamedTuple

import numpy as np
import pyflwdir
from scipy.ndimage import gaussian_filter, zoom
from scipy.stats import rankdata

from gossan.features.catchments import own_ground, trace
from gossan.features.inverse_distance import idw, sample_spacing
from gossan.grid import Window
from gossan.sources.geochem_catchments import MOST_CELLS, SNAP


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
        rng = np.random.default_rng(0)
        side = int(MOST_CELLS**0.5)
        elevation = terrain(side, rng)
        start = time.process_time()
        trace(elevation, rng.uniform(0, side, (200_000, 2)), SNAP)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000
        print(f"{side**2:,} cells, the most that are traced: {time.process_time() - start:.0f} s and {peak:.0f} MB")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
